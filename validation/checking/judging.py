"""From what a candidate returned for one case to a verdict, and to how much that verdict says."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from clvet.compute.dtypes import Array, DType
from clvet.compute.operands import Operand
from clvet.compute.precision import Precision
from clvet.fixtures import Finding
from clvet.fixtures.checking.arrays import count, is_float, on_host, type_name
from clvet.fixtures.checking.cases import Data
from clvet.fixtures.checking.reference import Arrays, Part
from clvet.reference.bounds import Bound
from clvet.reference.traced.regions import index, whole
from clvet.validation.diagnosis.lines import likenesses
from clvet.validation.diagnosis.places import places
from clvet.validation.judge import WORST_SHOWN, compared, mismatch
from clvet.validation.verdict import Outcome, Verdict

WIDEST = 1 / 16
"""A bound decides if half of an output's elements have less room than this, as a share of their size."""

_ANY_AXES = Operand("output", "*axes")
_NOISE = 2.0**-22
"""A float64 value below this share of its room is a zero that cancelled."""


@dataclass(frozen=True)
class Sharpness:
    """Of one output's bound, in one case."""

    room: float
    """The median, as a share of each element's size or of the output's RMS, whichever is larger."""
    is_trivial: bool
    """Whether the right output is zero or one constant, which shows little."""


@dataclass(frozen=True, eq=False)
class Judged:
    verdict: Verdict
    blocks: Mapping[Part, Array] = field(default_factory=dict)
    """The candidate's values that were compared."""
    sharpness: Mapping[str, Sharpness] = field(default_factory=dict)
    as_reference: bool = False
    """Whether the reference's own result is outside the bound wherever the candidate's is."""
    unsampled: int = 0
    """How many outputs were only compared with the reference's own."""


@np.errstate(all="ignore")
def judged(
    id: str, data: Data, got: Arrays, findings: Sequence[Finding], precision: Precision, seed: int
) -> Judged:
    misuse = compared(id, {}, {}, findings)
    got = {name: x for name, x in got.items() if name not in data.reference.updated}
    # A Python number has no type to be wrong in.
    got |= {
        n: x.astype(type_name(data.own[n]))
        for n, x in got.items()
        if n in data.own and _is_number(x, data.own[n])
    }
    if misfits := _misfits(data, got):
        return Judged(replace(misuse, status=Outcome.FAILED, reason=_joined(misuse.reason, *misfits)))
    parts = data.reference.parts(data.own, got, seed)
    blocks = {part: on_host(got[part[0]][index(part[1])]) for part in parts}
    bounds = bounds_of(data, blocks, precision)
    verdicts = {part: compared(id, {part[0]: blocks[part]}, {part[0]: bounds[part]}) for part in blocks}
    verdict = _together(misuse, verdicts, data.reference.shapes)
    verdict = replace(verdict, dst_dtype=type_name(got[parts[0][0]]))
    unsampled = max(sum(map(count, got.values())) - verdict.total, 0)
    if not verdict.wrong:
        sharpness = sharpness_of(bounds)
        if not verdict.reason and (wide := [name for name in sharpness if sharpness[name].room > WIDEST]):
            verdict = replace(
                verdict, status=Outcome.WEAK, reason=f"the bound of {wide[0]} is too wide to decide"
            )
        return Judged(verdict, {}, sharpness, unsampled=unsampled)
    wrong = {part: ~bounds[part].contains(blocks[part]) for part in blocks if verdicts[part].wrong}
    own = {part: on_host(data.own[part[0]][index(part[1])]).astype(blocks[part].dtype) for part in wrong}
    as_reference = not findings and not any(
        (bounds[part].contains(own[part]) & wrong[part]).any() for part in wrong
    )
    first, mask = next(iter(wrong.items()))
    lines = _observed(data, first, blocks[first], bounds[first], np.asarray(mask))
    if len(got) > 1 and (names := list(dict.fromkeys(name for name, _ in wrong))) != list(data.own):
        lines.insert(0, f"only {', '.join(names)} {'is' if len(names) == 1 else 'are'} wrong")
    return Judged(replace(verdict, diagnosis=tuple(lines)), blocks, {}, as_reference, unsampled)


def bounds_of(data: Data, blocks: Mapping[Part, Array], precision: Precision) -> dict[Part, Bound]:
    bounded = data.bounded(precision, list(blocks))
    return {part: x.bound(block.dtype) for (part, block), x in zip(blocks.items(), bounded, strict=True)}


@np.errstate(all="ignore")
def sharpness_of(bounds: Mapping[Part, Bound]) -> dict[str, Sharpness]:
    found = {}
    for name in dict.fromkeys(name for name, _ in bounds):
        own = [bound for part, bound in bounds.items() if part[0] == name]
        expected, low, high = (
            np.concatenate([np.ravel(getattr(bound, key)).astype(np.float64) for bound in own])
            for key in ("expected", "low", "high")
        )
        finite = np.isfinite(expected)
        size, room = np.abs(expected[finite]), np.nan_to_num((high - low)[finite] / 2, nan=np.inf)
        # Zeros that must be exact, as after a ReLU, would hide how wide the rest is.
        if not (telling := (size > 0) | (room > 0)).any():
            found[name] = Sharpness(0.0, is_trivial=True)
            continue
        is_zero = bool((size <= _NOISE * room).all())
        scale = 1.0 if is_zero else np.maximum(size[telling], math.sqrt(np.mean(size[telling] ** 2)))
        # One step of the stored type is no fault of the bound's.
        steps = _STEPS.get(str(own[0].expected.dtype), 1.0)
        is_constant = size.size > 1 and bool(np.ptp(expected[finite]) == 0)
        found[name] = Sharpness(float(np.median(room[telling] / scale)) / steps, is_zero or is_constant)
    return found


_STEPS = {"float8_e4m3fn": 2.0, "float8_e5m2": 4.0}


def _is_number(got: Any, own: Any) -> bool:
    return (
        isinstance(got, np.ndarray) and not got.ndim and got.itemsize == 8 and is_float(got) == is_float(own)
    )


def _misfits(data: Data, got: Arrays) -> list[str]:
    """What is wrong with the outputs' names, shapes and types."""

    def form(x: Any, dtype: str = "") -> Array:
        return np.broadcast_to(np.empty((), dtype or type_name(x)), tuple(x.shape))

    floats = {type_name(x) for x in data.arrays.values() if is_float(x)}
    reasons = [f"{name} is returned, but not by the reference" for name in got if name not in data.own]
    for name, own in data.own.items():
        # A reference that computes in float64 stands for a result of its arguments' type too.
        narrower = name in got and type_name(own) == DType.FLOAT64 and type_name(got[name]) in floats
        wanted = form(own, type_name(got[name]) if narrower else "")
        reasons.append(mismatch(name, form(got[name]) if name in got else None, wanted))
    return list(filter(None, reasons))


def _together(
    misuse: Verdict, verdicts: Mapping[Part, Verdict], shapes: Mapping[str, tuple[int, ...]]
) -> Verdict:
    wrong, total = Counter[str](), Counter[str]()
    worst = []
    for (name, region), verdict in verdicts.items():
        wrong[name] += verdict.wrong
        total[name] += verdict.total
        for element in verdict.worst:
            position = tuple(axis.start + n for axis, n in zip(region, element.position, strict=True))
            worst.append(replace(element, position=position))
    reasons = [
        f"{wrong[name]:,} of {total[name]:,} {'' if (name, whole(shapes[name])) in verdicts else 'sampled '}"
        f"elements of {name} are outside the bound"
        for name in +wrong
    ]
    return replace(
        misuse,
        status=Outcome.FAILED if reasons else misuse.status,
        reason=_joined(misuse.reason, *reasons),
        worst=tuple(dict.fromkeys(worst))[:WORST_SHOWN],
        wrong=wrong.total(),
        total=total.total(),
        share=max(verdict.share or 0.0 for verdict in verdicts.values()),
        wrong_map=next((verdict.wrong_map for verdict in verdicts.values() if verdict.wrong), ()),
    )


def _observed(data: Data, part: Part, got: Array, bound: Bound, wrong: Array) -> list[str]:
    name, region = part
    shape = data.reference.shapes[name]
    lines = places(wrong, _ANY_AXES) if region == whole(shape) else []
    lines += likenesses(got[wrong], np.asarray(bound.expected), wrong)
    alike = (key for key, x in data.arrays.items() if tuple(x.shape) == shape and got.size > 1)
    copies = [key for key in alike if np.array_equal(on_host(data.arrays[key][index(region)]), got)]
    return [*(f"{name} equals the input {key}" for key in copies[:1]), *lines]


def _joined(*reasons: str) -> str:
    return "; ".join(filter(None, reasons))
