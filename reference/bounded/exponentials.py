"""Softmax and its kin, on plain or bounded arrays. See docs/derivations.md."""

from typing import Any, NamedTuple

import numpy as np

from clvet.compute.dtypes import Array, DType
from clvet.compute.errors import Refused
from clvet.compute.options import BAD_OPTION
from clvet.reference.bounded.array import Bounded, operands
from clvet.reference.bounded.reductions import Axes
from clvet.reference.bounded.steps import SINGLE, SLACK, is_finite, may_be_nan, rounded, step_unit, within
from clvet.reference.bounded.terms import NonFinite, finite_ends, lost, with_non_finite
from clvet.reference.bounded.units import unit
from clvet.reference.bounds.interval import DIVIDE, UNIT, Interval
from clvet.reference.rounding import FLOAT32, FloatFormat, format_named, format_of

_EXP = 6 * UNIT
_RESCALING = _EXP + 2 * UNIT
_LARGEST_ROUNDED = 2.0**16
"""A logit may carry a few roundings of its own size up to here. Beyond, they would admit any result."""
_VANISHED = 110
"""exp(-110) is zero in float32."""
_MASKED_ROWS = {"zero": (0.0, 0.0), "nan": (np.nan, np.nan), "unspecified": (-np.inf, np.inf)}


@unit
def softmax(x: Any, axis: Axes = -1) -> Any:
    """NaN along a row that holds NaN or +inf, or only -inf."""
    if not isinstance(x, Bounded):
        return _softmax(x, axis)
    row = _Row.of(x, axis)
    return x.computed(_softmax(x.value, axis), row.spoilt(row.probabilities(x)))


@unit
def log_softmax(x: Any, axis: Axes = -1) -> Any:
    if not isinstance(x, Bounded):
        return _log_softmax(x, axis)
    row = _Row.of(x, axis)
    low, high = row.logs.low - row.error - np.log(row.most), row.logs.high + row.error - np.log(row.least)
    ends = within(Interval(low, np.where(row.logs.high == -np.inf, -np.inf, high)), _growth(x) / UNIT)
    return x.computed(_log_softmax(x.value, axis), row.spoilt(ends))


@unit
def logsumexp(x: Any, axis: Axes = -1, *, keepdims: bool = False) -> Any:
    """-inf for a row of only -inf, and +inf for one that holds +inf."""
    if not isinstance(x, Bounded):
        result: Any = _logsumexp(x, axis)
    else:
        row, p = _Row.of(x, axis), x.interval
        ends = Interval(_logsumexp(p.low, axis), _logsumexp(p.high, axis))
        # The logarithm's own error, for a sum from 1 to the number of terms.
        error = _log_error(x) + _growth(x) * np.log(np.maximum(row.live, 1))
        low = np.where(ends.low == np.inf, np.inf, ends.low + np.log(row.least) - error)
        high = np.where(ends.high == -np.inf, -np.inf, ends.high + np.log(row.most) + error)
        ends = within(
            Interval(low, high, np.asarray(may_be_nan(p).any(axis, keepdims=True)), flushes=True), 1
        )
        result = x.computed(_logsumexp(x.value, axis), ends)
    return result if keepdims else np.squeeze(result, axis)


@unit
def softmax_matmul(scores: Any, v: Any, masked_row: str = "zero") -> Any:
    """`softmax(scores) @ v`. A row of only -inf gives `masked_row`: "zero", "nan" or "unspecified"."""
    if masked_row not in _MASKED_ROWS:
        raise Refused(BAD_OPTION, f"masked_row is {masked_row!r}; use one of {', '.join(_MASKED_ROWS)}")

    def plain(scores: Array, v: Array) -> Array:
        masked = (scores == -np.inf).all(-1, keepdims=True)
        return np.where(masked, np.nan if masked_row == "nan" else 0, _softmax(scores, -1) @ v)

    if not (isinstance(scores, Bounded) or isinstance(v, Bounded)):
        return plain(scores, v)
    x, v = operands(scores, v, floats=True)
    result = _weighted(x, v)
    surely, possibly = ((end == -np.inf).all(-1, keepdims=True) for end in (x.interval.high, x.interval.low))
    low, high = (np.array(end) for end in _MASKED_ROWS[masked_row])
    # Weights of zero may still be multiplied by values that are not finite.
    q = v.interval
    spoilt = (may_be_nan(q) | np.isinf(q.low) | np.isinf(q.high)).any(-2, keepdims=True)
    spoilt = spoilt | may_be_nan(x.interval).any(-1, keepdims=True)
    empty = Interval(low, high, spoilt | (masked_row != "zero"))
    result = empty.where(surely, result.hull(empty).where(possibly, result))
    return Bounded(plain(x.value, v.value), result, FLOAT32, x.precision)


def _shifted(x: Array, axis: Axes) -> tuple[Array, Array]:
    most = np.max(x, axis, keepdims=True, initial=-np.inf)
    return x - most, most


def _softmax(x: Array, axis: Axes) -> Array:
    weights = np.exp(_shifted(x, axis)[0])
    return np.asarray(weights / weights.sum(axis, keepdims=True))


def _log_softmax(x: Array, axis: Axes) -> Array:
    shifted = _shifted(x, axis)[0]
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis, keepdims=True)))


def _logsumexp(x: Array, axis: Axes) -> Array:
    shifted, most = _shifted(x, axis)
    return np.where(np.isinf(most), most, most + np.log(np.exp(shifted).sum(axis, keepdims=True)))


def _growth(x: Bounded) -> float:
    """The error of an exponent for each unit of its size: two steps, and 3 ulp of exp or log."""
    return 2 * step_unit(x.precision) + _EXP


def _log_error(x: Bounded) -> float:
    return 2.0**-21 * (x.precision.functions == "fast")


class _Row(NamedTuple):
    """What the rows' exponentials and their sums can be."""

    logs: Interval
    """Of the exact probabilities."""
    error: Array
    """Of each exponent, apart from the share that grows with it."""
    rescaled: Array
    """The relative error that online rescaling may add to each term."""
    least: Array
    most: Array
    """The computed sum over the exact one."""
    live: Array
    """How many terms are not masked."""
    nan: Array
    only_nan: Array

    @classmethod
    def of(cls, x: Bounded, axis: Axes, term_unit: float = 0, term_lost: float = 0) -> "_Row":
        """Each term may also be rounded by `term_unit` and `term_lost` before it is summed."""

        def summed(values: Array) -> Array:
            return np.asarray(values.sum(axis, keepdims=True))

        p, step = x.interval, step_unit(x.precision)
        accumulator, stored = format_named(x.precision.accumulator), format_named(x.precision.intermediates)
        low, (high, top) = p.low, _shifted(p.high, axis)
        only_nan = (summed(np.isnan(low) | (low == np.inf)) > 0) | (top == -np.inf)
        nan = (summed(may_be_nan(p)) > 0) | (top == np.inf) | (summed(low > -np.inf) == 0)
        low, live = low - top, p.high > -np.inf
        logs = _log_shares(low, high, axis)
        # Where the largest may be infinite, the rest of the row is open.
        logs = Interval(np.fmax(logs.low, -np.inf), np.where(live, np.fmin(logs.high, 0), -np.inf))
        least, most = np.exp(logs.low), np.exp(logs.high)

        # exp2(x c - max c) and exp(x - logsumexp) round at the size of the logits.
        size = np.fmin(np.maximum(np.abs(p.high), np.abs(top)), _LARGEST_ROUNDED)
        own = 2 * (_EXP + step) + _log_error(x)
        error = own + (step + 2 * UNIT) * size
        # A term is rescaled once for each larger one, and at most 1 / p of them are larger.
        rescalings = np.minimum(summed(live & ~(low >= 0)), 1 / least)
        rescaled = np.expm1(np.minimum(rescalings * SLACK * (_EXP + 2 * accumulator.unit), _VANISHED))
        terms = (
            np.exp(error + _growth(x) * np.minimum(-logs.low, _VANISHED)) * (1 + rescaled) * (1 + term_unit)
        )

        # An addition errs by at most its smaller operand, so terms far below the sum cost only their size.
        count, addition = summed(live), 2 * SLACK * accumulator.unit
        small = summed(most * (most < addition))
        additions = summed(most >= addition) * addition + small * (1 + count * addition)
        additions = np.minimum(additions, count * addition) + 2 * step
        # The largest term is 1 when it is made, so what underflows is small beside the sum.
        spread = summed(most * (terms - 1)) + count * (2 * max(lost(stored), lost(accumulator)) + term_lost)
        largest = np.max(least, axis, keepdims=True, initial=0)
        lowest = np.maximum(
            1 - spread - additions, largest / np.max(terms, axis, keepdims=True, initial=1) / 2
        )
        highest = (1 + spread) * np.exp(additions)
        overflows = np.minimum(count, 1 / largest) * highest > min(accumulator.largest, stored.largest)
        return cls(logs, error, rescaled, lowest, np.where(overflows, np.inf, highest), count, nan, only_nan)

    def probabilities(self, x: Bounded, extra: Array | float = 0) -> Interval:
        """With `extra` relative error. A masked entry is exactly 0."""
        growth, stored = _growth(x), format_named(x.precision.intermediates)
        low = np.exp(self.logs.low * (1 + growth) - self.error) / (self.most * (1 + extra))
        high = np.exp(self.logs.high * (1 - growth) + self.error) * (1 + extra) / self.least
        underflow = 2 * lost(stored) * (self.logs.high > -np.inf)
        high = np.where(underflow, np.fmin(high, SINGLE.largest) + underflow, 0)
        ends = Interval(np.fmax(low - underflow, 0), high, flushes=True)
        return within(ends, DIVIDE + step_unit(x.precision) / UNIT)

    def spoilt(self, result: Interval) -> Interval:
        low, high = (np.where(self.only_nan, np.nan, end) for end in (result.low, result.high))
        return Interval(low, high, result.nan | self.nan, flushes=True)


def _log_shares(low: Array, high: Array, axis: Axes) -> Interval:
    """A term's share is least where it is lowest and the others are highest. The row's highest is 0."""
    least, most = np.exp(low), np.exp(high)
    lows, highs = least.sum(axis, keepdims=True), most.sum(axis, keepdims=True)
    # The small terms pay for float64's cancellation and underflow.
    above = np.maximum(lows * (1 - 2.0**-40) - least - 1e-300, 0) + most * (most > 1e-300)
    return Interval(low - np.log(highs * (1 + 2.0**-40) - most + least), high - np.log(above))


def _weight_format(v: Bounded) -> FloatFormat:
    return format_of(DType.of(v.dtype)) if v.dtype.itemsize < FLOAT32.itemsize else SINGLE


def weight_rounding(v: Bounded) -> tuple[float, float]:
    """The relative and the absolute error of a weight that is rounded to meet `v`."""
    narrow, cut = _weight_format(v), format_named(v.precision.operands)
    return narrow.unit + 2 * cut.unit, lost(narrow) + lost(cut)


def _weighted(x: Bounded, v: Bounded) -> Interval:
    narrow = _weight_format(v)
    # The divisor may be the sum of the weights before or after they are rounded.
    row = _Row.of(x, -1, *weight_rounding(v))
    p = row.probabilities(x, row.rescaled + _RESCALING)
    p = p if narrow == SINGLE else rounded(p, narrow)
    weights, live = Bounded(p.low, p, FLOAT32, x.precision), (p.high > 0).astype(FLOAT32)
    q, result = v.interval, (weights @ v).interval
    if not is_finite(q):
        # A masked key may be skipped, or its value multiplied by zero.
        may = NonFinite(*(live @ mask > 0 for mask in (q.high == np.inf, q.low == -np.inf, may_be_nan(q))))
        must = NonFinite(*(live @ mask > 0 for mask in (q.low == np.inf, q.high == -np.inf, np.isnan(q.low))))
        finite = weights @ np.where(np.isfinite(v), v, 0)
        result = result.hull(with_non_finite(finite.interval, may, must))
    # Before the division each weight may be 1, and the sum may overflow where the result would not.
    largest = min(format_named(name).largest for name in (x.precision.accumulator, x.precision.intermediates))
    sides = [np.maximum(finite_ends(side)[1], 0) for side in (q, -q)]
    if 2 * x.shape[-1] * max(side.max(initial=0) for side in sides) > largest:
        up, down = (2 * (live @ side) > largest for side in sides)
        # A truncating accumulator stops at its largest value, and an overflow may be rescaled by 0.
        reach = Interval(np.where(down, -np.inf, 0), np.where(up, np.inf, 0), True)
        result = result.hull(reach).where(up | down, result)
    return row.spoilt(result)
