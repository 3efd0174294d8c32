"""Sums, means, products and extremes along axes, and their running forms."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import DTypeLike

from clvet.compute.dtypes import Array
from clvet.reference.bounded.array import Bounded, NoRule, check_integers, rule
from clvet.reference.bounded.logic import truth
from clvet.reference.bounded.steps import SINGLE, SLACK, magnitude, may_be_nan, ranking
from clvet.reference.bounded.terms import Terms, quanta
from clvet.reference.bounds.interval import Interval
from clvet.reference.bounds.sums import Reduce
from clvet.reference.rounding import format_named

Axes = int | tuple[int, ...] | None


def from_terms(x: Bounded, value: Array, terms: Terms) -> Bounded:
    """A sum of terms that are of the same kind as `x`."""
    if x.is_float:
        return x.computed(value, terms.interval(x.precision), terms)
    check_integers(terms.gains, terms.losses)
    return x.integers(value, terms.total)


@rule(np.sum, "add.reduce")
def total(x: Bounded, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False) -> Any:
    return summed_by(_widened(x, dtype), _along(axis, keepdims))


@rule(np.cumsum, "add.accumulate")
def cumsum(x: Bounded, axis: int | None = None, dtype: DTypeLike | None = None) -> Bounded:
    return summed_by(_widened(x.flatten() if axis is None else x, dtype), _running(axis or 0))


@rule(np.mean)
def mean(x: Bounded, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False) -> Any:
    """Also holds a running mean, `m += (x - m) / k`, which rounds at every term, whatever the data."""
    x, n = _widened(x, dtype).as_float(), _count(x, axis)
    terms = Terms.of(x.interval, _along(axis, keepdims))
    if n > 1:
        # Its subtractions and divisions cost as much as this many more additions.
        count = (n + 4 * (3 + math.log(n))) * (terms.count > 0)
        terms = replace(terms, count=count, quantum=np.where(count, 0.0, np.inf))
    return from_terms(x, x.value.sum(axis, keepdims=keepdims), terms) / n


@rule(np.prod, "multiply.reduce")
def product(x: Bounded, axis: Axes = None, *, keepdims: bool = False) -> Bounded:
    return _multiplied(x, _along(axis, keepdims))


@rule(np.cumprod, "multiply.accumulate")
def cumprod(x: Bounded, axis: int | None = None) -> Bounded:
    return _multiplied(x.flatten() if axis is None else x, _running(axis or 0))


@rule(np.argmax)
def argmax(x: Bounded, axis: int | None = None, *, keepdims: bool = False) -> Bounded:
    """From the first to the last index that may hold the first maximum. NaN is above every number."""
    keys = (key.ravel() if axis is None else np.moveaxis(key, axis, -1) for key in ranking(x.interval))
    possible = _may_come_first(*keys)
    value = np.argmax(x.value, axis, keepdims=keepdims)
    ends = possible.argmax(-1), possible.shape[-1] - 1 - possible[..., ::-1].argmax(-1)
    first, last = (np.reshape(end, np.shape(value)).astype(np.float64) for end in ends)
    return x.integers(value, Interval(first, last))


def is_first_maximum(x: Bounded) -> Bounded:
    """Along the last axis, and undecided for each element of a near-tie."""
    possible = _may_come_first(*ranking(x.interval))
    surely = possible & (possible.sum(-1, keepdims=True) == 1)
    value = np.arange(x.shape[-1]) == np.argmax(x.value, -1, keepdims=True)
    return x.exact(value, Interval(surely * 1.0, possible * 1.0), bool)


def _may_come_first(low: Array, high: Array) -> Array:
    reached = np.maximum.accumulate(low, -1)
    possible: Array = high >= reached[..., -1:]
    possible[..., 1:] &= high[..., 1:] > reached[..., :-1]
    return possible


rule(np.argmin)(lambda x, axis=None, *, keepdims=False: argmax(-x, axis, keepdims=keepdims))


def _extreme(pick: np.ufunc, x: Bounded, axis: Axes = None, *, keepdims: bool = False) -> Bounded:
    return picked_by(x, pick, lambda combine, values, empty: combine.reduce(values, axis, keepdims=keepdims))


def _quantified(pick: np.ufunc, x: Bounded, axis: Axes = None, *, keepdims: bool = False) -> Bounded:
    return picked_by(truth(x), pick, _along(axis, keepdims), empty=pick is np.minimum)


rule(np.max, np.amax, "maximum.reduce")(partial(_extreme, np.maximum))
rule(np.min, np.amin, "minimum.reduce")(partial(_extreme, np.minimum))
rule("maximum.accumulate")(lambda x, axis: picked_by(x, np.maximum, _running(axis)))
rule("minimum.accumulate")(lambda x, axis: picked_by(x, np.minimum, _running(axis)))
rule(np.any)(partial(_quantified, np.maximum))
rule(np.all)(partial(_quantified, np.minimum))


def _along(axis: Axes, keepdims: bool) -> Reduce:
    return lambda combine, values, empty: combine.reduce(values, axis, keepdims=keepdims, initial=empty)


def _running(axis: int) -> Reduce:
    return lambda combine, values, empty: combine.accumulate(values, axis)


def _count(x: Bounded, axis: Axes) -> int:
    return x.size if axis is None else math.prod(x.shape[i] for i in normalize_axis_tuple(axis, x.ndim))


def summed_by(x: Bounded, reduce: Reduce) -> Bounded:
    return from_terms(x, reduce(np.add, x.value, 0), Terms.of(x.interval, reduce))


def _multiplied(x: Bounded, reduce: Reduce) -> Bounded:
    """Holds the product in any order. A partial product may leave the range where the whole does not."""

    def multiplied(values: Array) -> Array:
        return reduce(np.multiply, values, 1)

    def found(mask: Array) -> Array:
        return reduce(np.logical_or, mask, False)

    p, size, value = x.interval, magnitude(x.interval), multiplied(x.value)
    least, most = multiplied(size.low), multiplied(size.high)
    unsigned, negative = found((p.low < 0) & (p.high > 0)), reduce(np.logical_xor, p.low < 0, False)
    nan = found(may_be_nan(p))
    if x.is_float:
        formats = [format_named(name) for name in (x.precision.accumulator, x.precision.intermediates)]
        unit = SLACK * (2 * formats[0].unit + formats[1].unit * (formats[1] != SINGLE))
        # Powers of two cost nothing, and nothing rounds while the odd parts' product fits.
        odd = np.where(size.high == 0, 1, size.high / quanta(size))
        inexact = ~(multiplied(odd) * max(limits.unit for limits in formats) < 1)
        steps = reduce(np.add, (odd != 1) * 1.0, 0) * inexact
        up, down = (1 + unit) ** steps, (1 - unit) ** steps
        largest, normal = min(f.largest for f in formats), max(f.smallest_normal for f in formats)
        above = multiplied(np.maximum(size.high, 1)) * up
        overflows = above > largest
        underflows = multiplied(np.minimum(size.low, 1)) * down < normal
        # Subnormals may flush or round up, and a truncating product stops at the largest value.
        least = np.where(underflows, 0, least * down)
        stuck = largest * multiplied(np.minimum(size.low, 1)) * down
        least = np.where(overflows & ~found(size.low == np.inf), np.fmin(least, stuck), least)
        most = np.where(overflows, np.inf, most * up + underflows * (steps + 1) * normal * above)
        zero = found(size.high == 0)
        least, most, nan = np.where(zero, 0, least), np.where(zero, 0, most), nan | (overflows & underflows)
        only_nan = found(np.isnan(p.low)) | (zero & found(size.low == np.inf))
        least, most = np.where(only_nan, np.nan, least), np.where(only_nan, np.nan, most)
        # float64 itself may have overflowed on the way to a zero.
        value = np.where(zero & ~only_nan, 0, value)
    low = np.where(unsigned | negative, -most, least)
    ends = Interval(low, np.where(negative & ~unsigned, -least, most), nan, flushes=True)
    return x.computed(value, ends) if x.is_float else x.integers(value, ends)


def picked_by(x: Bounded, pick: np.ufunc, reduce: Reduce, empty: float = 0) -> Bounded:
    value, low, high = (reduce(pick, array, empty) for array in (x.value, x.interval.low, x.interval.high))
    nan = reduce(np.logical_or, np.asarray(x.interval.nan), False)
    return x.exact(value, Interval(low, high, nan), x.dtype)


def _widened(x: Bounded, dtype: DTypeLike | None) -> Bounded:
    if dtype is not None and np.dtype(dtype).itemsize < 4:
        raise NoRule(f"bounded arrays have no rule for a sum in {np.dtype(dtype)}; declare the accumulator")
    return x if dtype is None else x.astype(dtype)
