"""What a kernel says that it takes."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from clvet.compute.dtypes import DType
from clvet.compute.layouts import Layout
from clvet.compute.options import assign
from clvet.compute.problem import Problem
from clvet.compute.result import ResultOptions
from clvet.compute.rules import Rule
from clvet.compute.tensor_info import Storage, TensorInfo

ANY = "any"
"""As the claim for an option that is off until a kernel asks for it, such as `scale="any"`."""


@dataclass(frozen=True, init=False)
class Claims:
    """Types, layouts and option values. Anything beyond dense tensors of one type and layout is opt-in.

    Further keywords narrow options and dimensions, as in `rank=[2], kind=["max"]`, or by a test, as in
    `k=lambda k: k % 32 == 0`. They also opt in to an optional operand, or to an operand's own type, scales
    or storage: `bias=[False, True], b_quant=["block32"], b_storage=["dense", "transposed"]`.
    An option that they leave out has the `standard` values of its record, if that gives any.
    """

    dtype: tuple[DType, ...]
    layout: tuple[Layout, ...]
    dst_dtype: tuple[DType, ...] | None
    """None: the source's type only."""
    dst_layout: tuple[Layout, ...] | None
    """None: the source's layout only."""
    quantized: bool
    views: bool
    padded_rows: bool
    post_ops: bool
    zeroed_lanes: bool
    """Whether the kernel sets the unused lanes of a blocked destination to zero."""
    storage: tuple[Storage, ...]
    """The kinds of strides and offsets that its operands may have."""
    empty: bool
    """Whether it takes an extent of 0. It is not launched if the outputs are empty."""
    block_quantized: bool
    """Whether it takes every quantization per channel or block."""
    options: Mapping[str, tuple[Any, ...] | Callable[[Any], object]]

    def __init__(
        self,
        dtype: Iterable[Any] = ("float32",),
        layout: Iterable[str] = ("nchw",),
        *,
        dst_dtype: Iterable[Any] | None = None,
        dst_layout: Iterable[str] | None = None,
        quantized: bool = False,
        views: bool = False,
        padded_rows: bool = False,
        post_ops: bool = False,
        zeroed_lanes: bool = False,
        storage: Iterable[str] = (),
        empty: bool = False,
        block_quantized: bool = False,
        **options: Any,
    ) -> None:
        assign(
            self,
            dtype=tuple(map(DType.of, _listed(dtype))),
            layout=tuple(map(Layout.of, _listed(layout))),
            dst_dtype=None if dst_dtype is None else tuple(map(DType.of, _listed(dst_dtype))),
            dst_layout=None if dst_layout is None else tuple(map(Layout.of, _listed(dst_layout))),
            quantized=quantized,
            views=views,
            padded_rows=padded_rows,
            post_ops=post_ops,
            zeroed_lanes=zeroed_lanes,
            storage=tuple(Storage.parse(kind, "storage") for kind in _listed(storage)),
            empty=empty,
            block_quantized=block_quantized,
            options={name: v if _is_test(v) else _listed(v) for name, v in options.items()},
        )

    def takes(self, option: str, value: Any, otherwise: bool) -> bool:
        """`otherwise` is the answer for an option that is not claimed."""
        claimed = self.options.get(option)
        return (
            otherwise if claimed is None else bool(claimed(value)) if callable(claimed) else value in claimed
        )

    def rules(self) -> tuple[Rule[Problem], ...]:
        """The claims as rules, whose ids start with `unclaimed-`."""
        return (
            Rule(
                "unclaimed-type",
                lambda p: p.src.dtype not in self.dtype,
                lambda p: f"takes {', '.join(self.dtype)}, not {p.src.dtype}",
            ),
            Rule(
                "unclaimed-type",
                lambda p: p.dst.dtype not in (self.dst_dtype or (_plain_result(p),)),
                lambda p: f"does not turn {p.src.dtype} into {p.dst.dtype}",
            ),
            Rule(
                "unclaimed-layout",
                lambda p: p.src.layout not in self.layout,
                lambda p: f"takes {', '.join(self.layout)}, not {p.src.layout}",
            ),
            Rule(
                "unclaimed-layout",
                lambda p: p.dst.layout not in (self.dst_layout or (p.src.layout,)),
                lambda p: f"does not turn {p.src.layout} into {p.dst.layout}",
            ),
            *(_option_rule(name, values) for name, values in self.options.items()),
            Rule(
                "unclaimed-option",
                lambda p: bool(self._unasked(p)),
                lambda p: f"does not claim {self._unasked(p)} {p.option(self._unasked(p))}",
            ),
            Rule(
                "unclaimed-quantized",
                lambda p: not self.quantized and any(t.quant for t in p.tensors.values()),
                "takes no quantized tensors",
            ),
            Rule(
                "unclaimed-view",
                lambda p: not self.views and any(map(_is_part, p.tensors.values())),
                "takes no views",
            ),
            Rule(
                "unclaimed-view",
                lambda p: not self.views and Storage.OFFSET in self._unclaimed_storage(p),
                "takes no views or offsets",
            ),
            Rule(
                "unclaimed-storage",
                lambda p: bool(self._unclaimed_storage(p) - {Storage.OFFSET}),
                lambda p: f"takes no {min(self._unclaimed_storage(p) - {Storage.OFFSET})} operands",
            ),
            Rule(
                "unclaimed-empty",
                lambda p: not self.empty and not all(t.size for t in p.tensors.values()),
                "takes no empty tensors",
            ),
            Rule(
                "unclaimed-operand",
                lambda p: bool(self._unclaimed_operand(p)),
                lambda p: f"does not claim {self._unclaimed_operand(p)}",
            ),
            Rule(
                "unclaimed-padded-rows",
                lambda p: not self.padded_rows and bool(p.src.row_padding or p.dst.row_padding),
                "takes no padded rows",
            ),
            Rule(
                "unclaimed-post-ops",
                lambda p: not self.post_ops and bool(getattr(p.info, "post_ops", ())),
                "takes no post-ops",
            ),
        )

    def _unasked(self, problem: Problem) -> str:
        """The first option that these claims leave out, and that is beyond its standard values."""
        standard = getattr(problem.info, "standard", {}).items()
        return next(
            (n for n, values in standard if n not in self.options and problem.option(n) not in values), ""
        )

    def _unclaimed_storage(self, problem: Problem) -> set[Storage]:
        tensors = (t for name, t in problem.tensors.items() if f"{name}_storage" not in self.options)
        return {kind for tensor in tensors for kind in tensor.storage} - set(self.storage)

    def _unclaimed_operand(self, problem: Problem) -> str:
        """The first keyword that the problem needs and these claims lack."""
        types = {name: tensor.dtype for name, tensor in problem.reads.items()}
        types |= {name: tensor.dtype for name, tensor in problem.writes.items()}
        for name, tensor in problem.reads.items():
            if operand := problem.operands.get(name):
                needs = {
                    name: operand.optional is True,
                    f"{name}_dtype": tensor.dtype is not operand.default_dtype(types),
                    f"{name}_quant": tensor.scheme is not None and not self.block_quantized,
                    "packing": tensor.packing != 2,
                }
                if word := next((word for word in needs if needs[word] and word not in self.options), ""):
                    return word
        return ""


def _plain_result(problem: Problem) -> DType:
    """The source's type, unless the operator's declaration leaves no choice."""
    is_fixed = problem.extents and not isinstance(problem.info, ResultOptions)
    return problem.dst.dtype if is_fixed else problem.src.dtype


def _is_part(tensor: TensorInfo) -> bool:
    """Whether it is a range of another tensor's channels, in a way that its `storage` does not tell."""
    if tensor.is_strided or not tensor.is_view:
        return False
    where: dict[str, Any] = {name: getattr(tensor, name) for name in ("row_padding", "offset", "packing")}
    return tensor != TensorInfo(
        tensor.shape, tensor.dtype, tensor.layout, tensor.scheme or tensor.quant, **where
    )


def _listed(values: Any) -> tuple[Any, ...]:
    return tuple(values) if isinstance(values, Iterable) and not isinstance(values, str) else (values,)


def _is_test(claim: object) -> bool:
    return callable(claim) and not isinstance(claim, type)


def _option_rule(name: str, values: tuple[Any, ...] | Callable[[Any], object]) -> Rule[Problem]:
    if callable(values):
        # An id of its own lets the search for cases tell the tests apart.
        return Rule(
            f"unclaimed-{name}",
            lambda p: not values(p.option(name)),
            lambda p: f"does not take {name} {p.option(name)}",
        )

    def broken(problem: Problem) -> bool:
        is_open = values == (ANY,) and name in getattr(problem.info, "standard", ())
        if is_open or any(word in values for word in problem.words_for(name)):
            return False
        value = problem.option(name)
        if value is None and name.endswith(("_dtype", "_storage")) and name != "dst_dtype":
            return False
        # A claimed number stands for that number on every axis.
        return value not in values and not (
            value != () and isinstance(value, tuple) and any(_all(value, v) for v in values)
        )

    return Rule(
        "unclaimed-option",
        broken,
        lambda p: f"takes {name} {', '.join(map(str, values))}, not {p.option(name)}",
    )


def _all(value: object, number: object) -> bool:
    return all(_all(part, number) for part in value) if isinstance(value, tuple) else value == number
