"""From a run to a verdict."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from clvet.compute.dtypes import Array
from clvet.fixtures import Finding, Interval, Run
from clvet.reference.bounds import Bound
from clvet.validation.verdict import Element, Outcome, Verdict

WORST_SHOWN = 5
MAP_CELLS = 64


class ValidationFailure(AssertionError):
    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict)
        self.verdict = verdict

    def __str__(self) -> str:
        return "\n  ".join([self.verdict.reason, *map(str, self.verdict.worst)])


@dataclass(frozen=True)
class Tolerance:
    """A flat allowance around the reference, in stored values or codes, in place of the derived bound."""

    value: float

    def __post_init__(self) -> None:
        if not 0 <= self.value < math.inf:
            raise ValueError(f"a tolerance is finite and not negative, unlike {self.value}")

    def radius(self, expected: Array) -> Array | float:
        raise NotImplementedError


class AbsoluteTolerance(Tolerance):
    def radius(self, expected: Array) -> Array | float:
        return self.value


class RelativeTolerance(Tolerance):
    def radius(self, expected: Array) -> Array | float:
        return self.value * np.abs(expected)


def validate(run: Run, tolerance: Tolerance | None = None) -> Verdict:
    """Judge `run`, record the verdict in it, and raise `ValidationFailure` if it failed."""
    __tracebackhide__ = True
    verdict = judge(run, tolerance)
    run.verdicts.append(verdict)
    if verdict.status is Outcome.FAILED:
        raise ValidationFailure(verdict)
    return verdict


@np.errstate(invalid="ignore")
def judge(run: Run, tolerance: Tolerance | None = None) -> Verdict:
    """A `tolerance` applies to the first output. Others, such as indices, keep their bounds."""
    bounds = dict(run.bounds)
    first = "dst" if "dst" in bounds else next(iter(bounds))
    if tolerance is not None:
        if not isinstance(tolerance, Tolerance):
            raise TypeError(f"give an AbsoluteTolerance or a RelativeTolerance, not {tolerance!r}")
        bounds[first] = _Band.around(bounds[first].expected, tolerance)
    verdict = compared(run.case.id, run.outputs, bounds, run.findings, run.case.fixture.declared.image)
    verdict = replace(verdict, kernel=run.kernel, dst_dtype=str(run.case.dst.dtype))
    for name, bound in () if verdict.reason else bounds.items():
        if why := weakness(bound):
            return replace(
                verdict, status=Outcome.WEAK, reason=why if name == first else f"for {name}, {why}"
            )
    return verdict


# Converting a signalling NaN raises that flag.
@np.errstate(invalid="ignore")
def compared(
    id: str,
    outputs: Mapping[str, Array],
    bounds: Mapping[str, Interval],
    findings: Sequence[Finding] = (),
    image: bool = False,
) -> Verdict:
    """Passed or failed. With `image`, the outputs are (N, C, *spatial)."""
    reasons = [finding.message for finding in findings]
    worst: list[Element] = []
    wrong_map: tuple[str, ...] = ()
    wrong, total, share = 0, 0, 0.0
    for name, bound in bounds.items():
        if reason := mismatch(name, outputs.get(name), bound.expected):
            reasons.append(reason)
            continue
        got = outputs[name]
        inside, shares = (
            bound.compare(got) if type(bound) is Bound else (bound.contains(got), bound.share(got))
        )
        total += got.size
        share = max(share, float(np.fmax.reduce(shares, axis=None, initial=0.0)))
        if count := got.size - int(np.count_nonzero(inside)):
            wrong += count
            reasons.append(f"{count:,} of {got.size:,} elements of {name} are outside the bound")
            worst += _worst(name, got, bound, ~inside, shares)
            wrong_map = wrong_map or _map(~inside, image)
    return Verdict(
        id,
        Outcome.FAILED if reasons else Outcome.PASSED,
        "; ".join(reasons),
        worst=tuple(worst),
        wrong=wrong,
        total=total,
        share=share,
        findings=tuple(dict.fromkeys(str(finding.kind) for finding in findings)),
        wrong_map=wrong_map,
    )


def weakness(bound: Interval) -> str:
    """Which trivial output would wrongly pass, or nothing."""
    expected = bound.expected
    values = expected.astype(np.float64)
    if values.any() and _would_pass(bound, 0):
        return "zeros would pass, though the expected output is not zero"
    if expected.dtype == np.float64 and _single_would_pass(bound):
        return "float32's accuracy would pass, though the result is float64"
    nan = np.isnan(values)
    if not values.size or nan.all() or (values == values.flat[0]).all():
        return ""
    # If any number lies in every interval, the highest lower end does, once rounded up to the type.
    lowest, highest = np.fmax.reduce(bound.low, axis=None), np.fmin.reduce(bound.high, axis=None)
    with np.errstate(all="ignore"):
        candidates = [*np.array([lowest, highest]).astype(expected.dtype)] if lowest <= highest else []
        if "float" in expected.dtype.name:
            candidates += [np.nextafter(c, np.array(np.inf, expected.dtype)) for c in candidates[:1]]
            candidates += [np.nan, np.inf, -np.inf]
    for constant in candidates:
        if _would_pass(bound, constant):
            return f"the constant {float(constant):g} would pass, though the expected output varies"
    return ""


@np.errstate(all="ignore")
def _single_would_pass(bound: Interval) -> bool:
    single = bound.expected.astype(np.float32).astype(np.float64)
    return not np.array_equal(single, bound.expected, equal_nan=True) and bool(bound.contains(single).all())


def _would_pass(bound: Interval, constant: float) -> bool:
    if type(bound) is Bound and bound.rules_out(float(constant)):
        return False
    return bool(bound.contains(np.full_like(bound.expected, constant)).all())


@dataclass(frozen=True)
class _Band:
    expected: Array
    low: Array
    high: Array

    @classmethod
    def around(cls, expected: Array, tolerance: Tolerance) -> "_Band":
        centre = expected.astype(np.float64)
        finite = np.isfinite(centre)
        radius = np.where(finite, tolerance.radius(np.where(finite, centre, 0)), 0)
        return cls(expected, centre - radius, centre + radius)

    def contains(self, got: Array) -> Array:
        values = got.astype(np.float64)
        inside: Array = (self.low <= values) & (values <= self.high) | np.isnan(values) & np.isnan(self.low)
        return inside

    def share(self, got: Array) -> Array:
        centre = self.expected.astype(np.float64)
        with np.errstate(all="ignore"):
            shares = np.abs(got.astype(np.float64) - centre) / (self.high - centre)
        return np.where(np.isnan(shares), np.where(self.contains(got), 0, np.inf), shares)


def mismatch(name: str, got: object, expected: Array) -> str:
    if not isinstance(got, np.ndarray):
        return f"{name} is missing" if got is None else f"{name} is a {type(got).__name__}, not an array"
    if got.shape != expected.shape:
        return f"{name} has the shape {got.shape}, not {expected.shape}"
    return f"{name} has the type {got.dtype}, not {expected.dtype}" if got.dtype != expected.dtype else ""


def _worst(name: str, got: Array, bound: Interval, wrong: Array, shares: Array) -> list[Element]:
    """Furthest outside first. Where the bound is exact, and so every share infinite, by plain error."""
    with np.errstate(invalid="ignore"):
        errors = np.abs(got[wrong].astype(np.float64) - bound.expected[wrong].astype(np.float64))
    keys = [-np.where(np.isnan(key), np.inf, key) for key in (errors, shares[wrong])]
    chosen = np.flatnonzero(wrong)[np.lexsort(keys)[:WORST_SHOWN]]
    arrays = [np.broadcast_to(array, got.shape) for array in (got, bound.expected, bound.low, bound.high)]
    positions = [tuple(map(int, np.unravel_index(index, got.shape))) for index in chosen]
    return [Element(name, at, *(array[at].item() for array in arrays)) for at in positions]


def _map(wrong: Array, image: bool) -> tuple[str, ...]:
    cells = wrong.reshape(math.prod(wrong.shape[:2] if image else wrong.shape[:-1]), -1)
    for axis, extent in enumerate(cells.shape):
        starts = np.arange(min(extent, MAP_CELLS)) * extent // min(extent, MAP_CELLS)
        sizes = np.expand_dims(np.diff(starts, append=extent), 1 - axis)
        cells = np.add.reduceat(cells, starts, axis, np.float64) / sizes
    return tuple("".join(".123456789"[math.ceil(cell * 9)] for cell in line) for line in cells)
