"""Sums of products. A bound takes a few more such sums in float64, and never an array of all the terms."""

from collections.abc import Callable
from typing import Any

import numpy as np

from clvet.compute.dtypes import Array
from clvet.reference.bounded.array import Bounded, operands, rule
from clvet.reference.bounded.reductions import Axes, from_terms
from clvet.reference.bounded.steps import SINGLE, is_finite, is_point, may_be_nan, rounded
from clvet.reference.bounded.terms import NonFinite, Terms, finite_ends, non_zero, quanta, with_non_finite
from clvet.reference.bounds.interval import Interval
from clvet.reference.rounding import FLOAT32, FLOAT64, format_named

Bilinear = Callable[[Array, Array], Array]
"""Plain NumPy code, each of whose results is a sum of products of an element of each argument."""


def sum_of_products(function: Bilinear, a: Any, b: Any) -> Any:
    """`function(a, b)`, bounded like a matrix product. It may move and pad elements, but not scale them."""
    if not (isinstance(a, Bounded) or isinstance(b, Bounded)):
        return function(a, b)
    x, y = operands(a, b)
    return _summed(function, x, y)


@rule("matmul", np.linalg.matmul)
def matmul(a: Any, b: Any) -> Any:
    x, y = operands(a, b)
    if y.ndim == 1 and x.ndim:
        return matmul(x, y[:, None])[..., 0]
    if x.ndim == 1 and y.ndim:
        return matmul(x[None], y)[..., 0, :]
    result = _summed(np.matmul, x, y, lines=(-1, -2))
    return result.astype(bool) if x.dtype == y.dtype == bool else result


@np.errstate(all="ignore")
def _summed(function: Bilinear, x: Bounded, y: Bounded, lines: tuple[Axes, Axes] = (None, None)) -> Bounded:
    """`lines` are the axes of each operand that one sum stays within, if it is known to."""
    value, p, q = function(x.value, y.value), x.interval, y.interval
    if x.is_float and (limits := format_named(x.precision.operands)) != SINGLE:
        p, q = rounded(p, limits, truncates=True), rounded(q, limits, truncates=True)

    def summed(*pairs: tuple[Array, Array]) -> Array:
        dtype = FLOAT32 if pairs[0][0].dtype == bool else FLOAT64
        used = ((np.asarray(s, dtype), np.asarray(t, dtype)) for s, t in pairs if s.any() and t.any())
        return sum((function(s, t) for s, t in used), np.zeros(value.shape))

    (a_low, a_high), (b_low, b_high) = finite_ends(p), finite_ends(q)
    a_up, b_up = np.maximum(a_high, 0), np.maximum(b_high, 0)
    a_down, b_down = np.minimum(a_low, 0), np.minimum(b_low, 0)
    # Each side is summed by itself, since a difference would lose the smaller.
    gains, losses = summed((a_up, b_up), (a_down, b_down)), 0.0 - summed((a_up, b_down), (a_down, b_up))
    centre, radius = gains - losses, np.zeros(())
    if not (is_point(Interval(a_low, a_high)) and is_point(Interval(b_low, b_high))):
        a, b = (a_low + a_high) / 2, (b_low + b_high) / 2
        centre = summed((a, b))
        radius = summed((np.abs(a), b_high - b_low), (a_high - a_low, np.maximum(b_up, -b_down))) / 2
    total = Interval(centre - radius, centre + radius, flushes=True)
    if not (is_finite(p) and is_finite(q)):
        total = _with_non_finite(total, summed, p, q)
        # The function's own padding may have met an infinity.
        total = total.between(total.low, total.high, np.isnan(value))
    # A row's finest quantum times a column's divides each of their products.
    rows, columns = (
        quanta(x).min(axis, keepdims=axis is not None, initial=np.inf)
        for x, axis in zip((p, q), lines, strict=True)
    )
    count = summed((non_zero(p), non_zero(q)))
    return from_terms(x, value, Terms(total, gains, losses, count, np.fmin(rows * columns, np.inf)))


def _with_non_finite(total: Interval, summed: Callable[..., Array], p: Interval, q: Interval) -> Interval:
    def meet(*pairs: tuple[Array, Array]) -> Array:
        return summed(*pairs) > 0

    def reached(in_p: Array, in_q: Array) -> Array:
        return meet((in_p, np.ones_like(in_q)), (np.ones_like(in_p), in_q))

    def upward(x: Interval, y: Interval) -> Array:
        return meet(
            (x.high == np.inf, y.high > 0),
            (x.high > 0, y.high == np.inf),
            (x.low == -np.inf, y.low < 0),
            (x.low < 0, y.low == -np.inf),
        )

    def found(a: Interval, b: Interval) -> NonFinite:
        """Where some values from the intervals give a product that is infinite or NaN."""
        a_zero, b_zero = ((x.low <= 0) & (x.high >= 0) for x in (a, b))
        a_infinite, b_infinite = ((x.high == np.inf) | (x.low == -np.inf) for x in (a, b))
        nan = reached(may_be_nan(a), may_be_nan(b)) | meet((a_infinite, b_zero), (a_zero, b_infinite))
        return NonFinite(upward(a, b), upward(-a, b), nan)

    may = found(p, q)
    if not any(np.any(x.nan) or (x.low < x.high).any() for x in (p, q)):
        return with_non_finite(total, may, may)
    # With the ends swapped, a test of what some value does becomes a test of what all do.
    must = found(Interval(p.high, p.low), Interval(q.high, q.low))
    # An infinity leaves no finite result, even where its factor may be zero.
    infinite = reached(*(np.isinf(x.low) & (x.low == x.high) for x in (p, q)))
    up, down = must.up | (infinite & ~may.down), must.down | (infinite & ~may.up)
    return with_non_finite(total, may, NonFinite(up, down, must.nan))
