"""Which combinations of kernel, types and layout are claimed, and how many cases run each."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any, NamedTuple

from clvet.compute.dtypes import DType
from clvet.compute.errors import Refused
from clvet.compute.kernel import Kernel
from clvet.compute.layouts import Layout
from clvet.compute.operands import Operand
from clvet.compute.tensor_info import Storage
from clvet.fixtures import Case, OpenCLTarget, Operator, Target, operators
from clvet.validation.suite import Mode

FORMAT_VERSION = 1

_PROBES = 4

Others = tuple[tuple[str, DType], ...]
"""The name and type of each further input that every case has, and whose type may differ from the first's."""


class Combination(NamedTuple):
    operator: str
    src: DType
    dst: DType
    layout: Layout | None
    """The source's, if that is an image."""
    others: Others = ()

    @classmethod
    def of(cls, case: Case) -> "Combination":
        layout = case.src.layout if case.fixture.declared.image else None
        others = tuple((operand.name, case.inputs[operand.name].dtype) for operand in _typed(case.fixture))
        return cls(case.operator, case.src.dtype, case.dst.dtype, layout, others)


@dataclass(frozen=True)
class Cell:
    operator: str
    kernel: str
    src: DType
    dst: DType
    layout: Layout | None
    claimed: bool
    precommit: int
    nightly: int
    """Those of precommit included, as in a nightly run."""
    others: Others = ()

    @property
    def is_hole(self) -> bool:
        return self.claimed and not self.nightly


@dataclass(frozen=True)
class Coverage:
    cells: tuple[Cell, ...]
    """One for every kernel and every combination that the operator defines, claimed or not."""
    plain_only: tuple[Combination, ...]
    """What none but the kernel of the lowest priority claims, where an operator has several."""

    @property
    def holes(self) -> tuple[Cell, ...]:
        return tuple(cell for cell in self.cells if cell.is_hole)

    def by_kernel(self) -> dict[tuple[str, str], list[Cell]]:
        """The cells of each operator and kernel name."""
        groups: dict[tuple[str, str], list[Cell]] = {}
        for cell in self.cells:
            groups.setdefault((cell.operator, cell.kernel), []).append(cell)
        return groups

    def to_json(self) -> dict[str, Any]:
        claimed = sum(cell.claimed for cell in self.cells)
        return {
            "version": FORMAT_VERSION,
            "summary": {"claimed": claimed, "holes": len(self.holes), "plain_only": len(self.plain_only)},
            "cells": [_record(asdict(cell)) for cell in self.cells],
            "holes": [_record(asdict(cell)) for cell in self.holes],
            "plain_only": [_record(combination._asdict()) for combination in self.plain_only],
        }


def _record(fields: dict[str, Any]) -> dict[str, Any]:
    others = fields.pop("others")
    return fields | {f"{name}_dtype": dtype for name, dtype in others}


def coverage(target: Target, cases: Mapping[Mode, Iterable[Case]]) -> Coverage:
    """Count `cases`, which `target` accepts, for the operators among them. Needs no device.

    A target without OpenCL kernels claims what its cases show it to take.
    """
    seen: set[str] = set()
    counts: dict[Mode, Counter[tuple[str, Combination]]] = {mode: Counter() for mode in Mode}
    examples: dict[str, dict[Combination, Case]] = {}
    for mode, case in ((m, case) for m in Mode for case in cases.get(m, ())):
        if case.id in seen:
            continue
        seen.add(case.id)
        combination = Combination.of(case)
        examples.setdefault(case.operator, {}).setdefault(combination, case)
        for kernel in target.kernel_name(case).split("+"):
            counts[Mode.NIGHTLY][kernel, combination] += 1
            counts[Mode.PRECOMMIT][kernel, combination] += mode is Mode.PRECOMMIT
    cells: list[Cell] = []
    plain_only: list[Combination] = []
    for name, own in sorted(examples.items()):
        operator = next(iter(own.values())).fixture
        kernels = target.kernels_of(operator) if isinstance(target, OpenCLTarget) else ()
        layouts = [*Layout, *(layout for kernel in kernels for layout in kernel.claims.layout)]
        every = [*dict.fromkeys([*_defined(operator, list(own.values()), layouts), *own])]
        claims = {kernel.name: {c for c in every if _claims(kernel, operator, c)} for kernel in kernels}
        for kernel, combination in () if kernels else counts[Mode.NIGHTLY]:
            if combination.operator == name:
                claims.setdefault(kernel, set()).add(combination)
        plain = min(kernels, key=lambda kernel: kernel.priority, default=None)
        if plain and (tuned := [claims[k.name] for k in kernels if k.priority > plain.priority]):
            plain_only += filter(claims[plain.name].difference(*tuned).__contains__, every)
        for kernel, c in product(claims, every):
            precommit, nightly = (counts[mode][kernel, c] for mode in (Mode.PRECOMMIT, Mode.NIGHTLY))
            cells.append(
                Cell(name, kernel, c.src, c.dst, c.layout, c in claims[kernel], precommit, nightly, c.others)
            )
    return Coverage(tuple(cells), tuple(plain_only))


def _typed(operator: Operator) -> list[Operand]:
    return [operand for operand in operator.reads[1:] if operand.typed and not operand.optional]


def _result_types(operator: Operator) -> tuple[DType, ...]:
    return getattr(type(operator).info_type, "types", operator.declared.types)


def _defined(operator: Operator, cases: Sequence[Case], layouts: Sequence[Layout]) -> Iterator[Combination]:
    """Rules can only be asked about whole cases, so a few of `cases` are given each choice of types."""
    choices: dict[str, Any] = {"dtype": operator.declared.types} | {
        f"{o.name}_dtype": o.types or tuple(DType) for o in _typed(operator)
    }
    choices |= {"dst_dtype": _result_types(operator)} if "dst_dtype" in operator.table else {}
    plain = dict.fromkeys(axis for axis in (*operator.element_axes, "post_ops") if axis in operator.table)
    for types in product(*choices.values()):
        found = []
        # Such an operator takes every pair, though some of its options may not.
        if operator.declared.has_one_image and "dst_dtype" in choices and not operator.rules:
            found.append(Combination(operator.name, types[0], types[1], None))
        for case in () if found else cases[:: -(-len(cases) // _PROBES)]:
            with suppress(Refused):
                found.append(Combination.of(case.replace(**plain | dict(zip(choices, types, strict=True)))))
        for combination, layout in product(found, layouts if operator.declared.image else [None]):
            yield combination._replace(layout=layout)


def _claims(kernel: Kernel[Any], operator: Operator, combination: Combination) -> bool:
    claims, src = kernel.claims, combination.src
    types = {operator.reads[0].name: src, **dict(combination.others)}
    return (
        src in claims.dtype
        and combination.dst in (claims.dst_dtype or (src,))
        and combination.layout in (None, *claims.layout)
        and all(
            claims.takes(f"{o.name}_dtype", types[o.name], types[o.name] == o.default_dtype(types))
            for o in _typed(operator)
        )
    )


def support_page(target: OpenCLTarget) -> str:
    """docs/support.md: each kernel's claims and rules, as Markdown."""
    lines = [
        "# What each kernel takes",
        "",
        "`clvet coverage --support` writes this page from the kernels' claims, and a test keeps it current.",
        "Each section lists what all of an operator's kernels take, and then each kernel's own claims.",
        "The kernels are in order of priority: the first that accepts and suits a problem runs.",
        "Unless more is said, a result has its source's type and layout, and options are not narrowed.",
        "[rules.md](rules.md) explains the rules, which narrow a claim further.",
    ]
    for operator in operators():
        if kernels := target.kernels_of(operator):
            lines += ["", f"## {operator.name}", *_support_of(kernels, operator)]
    return "\n".join(lines) + "\n"


def _support_of(kernels: Iterable[Kernel[Any]], operator: Operator) -> Iterator[str]:
    """What all the kernels take, and then what each adds."""
    ranked = {k.name: _support(k, operator) for k in sorted(kernels, key=lambda k: -k.priority)}
    first = next(iter(ranked.values()))
    shared = {key: [x for x in first[key] if all(x in one[key] for one in ranked.values())] for key in first}
    yield ""
    yield from (f"- {line}" for line in _lines(shared))
    yield ""
    for place, (name, one) in enumerate(ranked.items(), 1):
        own = {key: [x for x in items if x not in shared[key]] for key, items in one.items()}
        yield ". ".join((f"{place}. `{name}`", *_lines(own)))


def _lines(claims: Mapping[str, Sequence[str]]) -> list[str]:
    return [f"{key}: {'; '.join(items)}" for key, items in claims.items() if items]


def _support(kernel: Kernel[Any], operator: Operator) -> dict[str, list[str]]:
    claims = kernel.claims
    extras = {
        "quantization": claims.quantized,
        "views": claims.views,
        "padded rows": claims.padded_rows,
        "post-ops": claims.post_ops,
        "zeroed lanes": claims.zeroed_lanes,
        "scales per channel or block": claims.block_quantized,
        "empty tensors": claims.empty,
        f"storage ({names(claims.storage, Storage)})": bool(claims.storage),
    }
    if not operator.declared.image:
        extras |= dict.fromkeys(("views", "padded rows", "zeroed lanes"), False)
    layouts = {
        "Layouts": [names(claims.layout, Layout)],
        "Result layouts": [names(claims.dst_layout, Layout)] if claims.dst_layout else [],
    }
    options = (
        f"`{name}` {'by a test' if callable(values) else ', '.join(map(str, values))}"
        for name, values in claims.options.items()
    )
    return {
        "Types": [names(claims.dtype, operator.declared.types)],
        "Result types": [names(claims.dst_dtype, _result_types(operator))] if claims.dst_dtype else [],
        **(layouts if operator.declared.image else {}),
        "Options": list(options),
        "Also": [name for name, taken in extras.items() if taken],
        "Rules": list(dict.fromkeys(f"`{rule.id}`" for rule in kernel.rules)),
    }


def names(some: Iterable[str], every: Iterable[str]) -> str:
    """`some` in the order of `every`, or "all"; then those of `some` that `every` lacks."""
    chosen, known = list(some), list(every)
    listed = ["all"] if set(known) <= set(chosen) else [name for name in known if name in chosen]
    return ", ".join((*listed, *(name for name in chosen if name not in known)))
