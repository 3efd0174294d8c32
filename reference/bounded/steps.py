"""One step of float arithmetic, on intervals. Each result holds the exact value and every rounded one.

An interval whose ends are equal is a float32 value that every right implementation holds. A subnormal float32
may always flush to zero. The ends keep the sign of a zero, so that -0.0 to 0.0 stands for either sign.
"""

import numpy as np
from numpy.typing import ArrayLike

from clvet.compute.dtypes import Array, DType
from clvet.compute.precision import Precision
from clvet.reference.bounds.interval import DIVIDE, UNIT, Interval
from clvet.reference.rounding import FloatFormat, format_named, format_of, is_float32, is_power_of_two

SINGLE = format_of(DType.FLOAT32)

SLACK = 1 + 2.0**-20
"""A factor on every allowed error. It pays for the float64 roundings in working out the ends."""


def may_be_nan(x: Interval) -> Array:
    return np.asarray(x.nan | np.isnan(x.low))


def ranking(x: Interval) -> tuple[Array, Array]:
    """The ends as keys to order by, with NaN above every number."""
    low, high = (np.clip(end, -1e308, 1e308) for end in (x.low, x.high))
    return np.where(np.isnan(low), np.inf, low), np.where(may_be_nan(x), np.inf, high)


def is_point(x: Interval) -> bool:
    """Whether no element is uncertain, as with inputs. Rules then need only one end."""
    return x.low is x.high or bool((x.low == x.high).all())


def is_finite(x: Interval) -> bool:
    ends = np.isfinite(x.low).all() and (x.low is x.high or np.isfinite(x.high).all())
    return bool(ends and not np.any(x.nan))


def step_unit(precision: Precision) -> float:
    """The relative error of one step: rounded to float32, and perhaps again to be stored."""
    stored = format_named(precision.intermediates)
    return SLACK * (UNIT + stored.unit * (stored != SINGLE))


def either_zero(x: Interval) -> Interval:
    """With both signs for an end at zero."""
    return x.between(-(0.0 - x.low), x.high + 0.0)


def within(x: Interval, units: ArrayLike, limits: FloatFormat = SINGLE) -> Interval:
    """With a relative error of `units` roundings. It may underflow or overflow, but keeps the sign."""
    wide = x.widened(np.multiply(units, SLACK * limits.unit / UNIT), limits.smallest_normal)
    low, high = np.asarray(wide.low), np.asarray(wide.high)
    low[(x.low >= 0) & (low < 0)] = high[(x.high <= 0) & (high > 0)] = 0.0
    low[low < -limits.largest], high[high > limits.largest] = -np.inf, np.inf
    return x.between(low, high).flushed(DType.FLOAT32)


def rounded(x: Interval, limits: FloatFormat, truncates: bool = False) -> Interval:
    """After a rounding that may be skipped. Values of the format stay as they are."""
    stays = (x.low == x.high) & _fits(x.low, limits)
    if stays.all():
        return x
    wide = within(x, 1 + truncates, limits)
    if truncates:
        wide = wide.between(np.minimum(wide.low, limits.largest), np.maximum(wide.high, -limits.largest))
    return x.where(stays, wide)


def _fits(values: Array, limits: FloatFormat) -> Array:
    if limits == SINGLE:
        return is_float32(values)
    # Veltkamp's split leaves the leading digits.
    size, scaled, steps = np.abs(values), values * (2.0**53 * limits.unit + 1), values / limits.smallest
    fits = (scaled - (scaled - values) == values) & (np.rint(steps) == steps) & (size <= limits.largest)
    return np.asarray(fits | np.isinf(size))


def plus(x: Interval, y: Interval) -> Interval:
    # The float64 sum is exact if taking away either operand gives the other.
    total = x.low + y.low
    exact = (x.low == x.high) & (y.low == y.high) & (total - x.low == y.low) & (total - y.low == x.low)
    return (x + y).widened(2.0**-52 / UNIT * ~exact)


def times(x: Interval, y: Interval) -> Interval:
    """An inexact product costs two roundings, so that three factors may be grouped either way."""
    if is_point(x) and is_point(y) and is_float32(exact := x.low * y.low).all():
        return x.between(exact, exact, y.nan).flushed(DType.FLOAT32)
    product = x * y
    return within(product, 2 * (product.low != product.high))


def magnitude(x: Interval) -> Interval:
    return x.between(np.maximum(np.maximum(x.low, -x.high), 0.0), np.maximum(-x.low, x.high))


def inverse(x: Interval) -> Interval:
    crosses = np.signbit(x.low) & ~np.signbit(x.high) & ~np.isnan(x.low)
    exact = (x.low == x.high) & is_power_of_two(np.abs(x.low))
    ends = x.between(np.where(crosses, -np.inf, 1 / x.high), np.where(crosses, np.inf, 1 / x.low))
    return within(ends, (DIVIDE - 1) * ~exact)
