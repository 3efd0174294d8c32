"""The error of a sum whose order is free, from a summary of its terms. See docs/derivations.md."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from clvet.compute.dtypes import Array
from clvet.compute.precision import Precision
from clvet.reference.bounded.steps import SINGLE, SLACK, is_finite, may_be_nan, plus, times
from clvet.reference.bounds.interval import Interval
from clvet.reference.bounds.sums import Reduce
from clvet.reference.rounding import FloatFormat, format_named

_BEYOND = 2.0**128
"""Just past float32's range."""


class NonFinite(NamedTuple):
    """Where a sum has a term of each kind."""

    up: Array
    down: Array
    nan: Array


@dataclass(frozen=True)
class Terms:
    """What is known of each output's terms. All but `total` leave out their infinities."""

    total: Interval
    """The sum with no error of its own."""
    gains: Array
    losses: Array
    """Every exact partial sum lies from `-losses` to `gains`."""
    count: Array
    """How many terms may differ from zero."""
    quantum: Array
    """A power of two that divides every term, or 0 where a term is uncertain."""
    scalings: int = 0
    """How many factors each term may have been multiplied by."""

    @classmethod
    def of(cls, x: Interval, reduce: Reduce = lambda combine, values, empty: values) -> "Terms":
        """The elements of `x`, gathered by `reduce`. By default each is a sum of one term."""

        def summed(values: Array) -> Array:
            return reduce(np.add, values, 0)

        def found(*masks: Array) -> NonFinite:
            return NonFinite(*(reduce(np.logical_or, mask, False) for mask in masks))

        low, high = finite_ends(x)
        total = Interval(summed(low), summed(high), flushes=True)
        if not is_finite(x):
            may = found(x.high == np.inf, x.low == -np.inf, may_be_nan(x))
            total = with_non_finite(total, may, found(x.low == np.inf, x.high == -np.inf, np.isnan(x.low)))
        gains, losses = summed(np.maximum(high, 0)), summed(np.maximum(-low, 0))
        return cls(
            total,
            gains,
            losses,
            summed(non_zero(x).astype(np.float64)),
            reduce(np.minimum, quanta(x), np.inf),
        )

    def __add__(self, other: "Terms") -> "Terms":
        return Terms(
            plus(self.total, other.total),
            self.gains + other.gains,
            self.losses + other.losses,
            self.count + other.count,
            np.minimum(self.quantum, other.quantum),
            max(self.scalings, other.scalings),
        )

    def __neg__(self) -> "Terms":
        return replace(self, total=-self.total, gains=self.losses, losses=self.gains)

    def scaled(self, factor: Interval) -> "Terms":
        """Times a factor, which may be applied to each term, to parts of the sum or to the whole."""
        keeps, flips = (np.fmin(np.fmax(end, 0), _BEYOND) for end in (factor.high, -factor.low))
        total = times(self.total, factor)
        return Terms(
            # An infinite factor makes NaN of a term that is zero.
            total.between(total.low, total.high, np.isinf(factor.low) | np.isinf(factor.high)),
            np.maximum(self.gains * keeps, self.losses * flips),
            np.maximum(self.losses * keeps, self.gains * flips),
            self.count,
            np.fmin(self.quantum * quanta(factor), np.inf),
            self.scalings + 1,
        )

    def interval(self, precision: Precision) -> Interval:
        """Holds the sum in any order, whether its additions round or truncate."""
        accumulator, stored = format_named(precision.accumulator), format_named(precision.intermediates)
        peak = np.maximum(self.gains, self.losses)

        # A term may be rounded at each scaling, within a stored part of the sum, and into the accumulator.
        growth, underflow = np.ones(()), np.zeros(())
        roundings = (SINGLE, 2 * self.scalings), (stored, (1 + self.scalings) * (stored != SINGLE))
        for limits, units in (*roundings, (accumulator, 2)):
            if units:
                inexact = ~self._is_exact(peak * growth, limits)
                growth = growth * (1 + SLACK * limits.unit * inexact) ** units
                underflow = underflow + units * self.count * lost(limits) * (self.quantum < lost(limits))
        additions = SLACK * 2 * accumulator.unit * np.maximum(self.count - 1, 0) * inexact
        error = (growth - 1) * (self.gains + self.losses) + additions * growth * peak
        error = error + underflow * (1 + additions)

        # However large the error, it cannot give a partial sum a sign that no term has.
        most, least = (
            sign * (side * growth + underflow * (side > 0)) * (1 + additions)
            for sign, side in ((1, self.gains), (-1, self.losses))
        )
        wide, largest = self.total.grown(error), min(accumulator.largest, stored.largest)
        up, down = (most > largest) | (wide.high == np.inf), (least < -largest) | (wide.low == -np.inf)
        # A truncating accumulator may stop at its largest value instead of overflowing.
        stuck = largest * (2 - growth * (1 + additions))
        low = np.where(up, np.minimum(wide.low, stuck + least), wide.low)
        high = np.where(down, np.maximum(wide.high, most - stuck), wide.high)
        return with_non_finite(
            wide.between(np.maximum(low, least), np.minimum(high, most)),
            may=NonFinite(up, down, may_be_nan(wide)),
            must=NonFinite(wide.low == np.inf, wide.high == -np.inf, np.isnan(wide.low)),
        )

    def _is_exact(self, peak: Array, limits: FloatFormat) -> Array:
        """Whether the format holds every partial sum in every order."""
        fits = (peak * limits.unit < self.quantum) & (peak <= limits.largest)
        return np.asarray(fits & (self.quantum >= lost(limits)))


def finite_ends(x: Interval) -> tuple[Array, Array]:
    """The ends, with one that is not finite moved onto the other, or else to zero."""
    if is_finite(x):
        return x.low, x.high
    low = np.where(np.isfinite(x.low), x.low, np.where(np.isfinite(x.high), x.high, 0.0))
    high = np.where(np.isfinite(x.high), x.high, low)
    return np.clip(low, -_BEYOND, _BEYOND), np.clip(high, -_BEYOND, _BEYOND)


def non_zero(x: Interval) -> Array:
    return np.asarray((x.low != 0) | (x.high != 0))


def quanta(x: Interval) -> Array:
    """The largest power of two that divides each element: 0 if uncertain, infinite if 0 or not finite."""
    size = np.abs(np.atleast_1d(x.low))
    bits = size.view(np.int64)
    # Clearing the fraction's lowest set bit takes away the quantum. A power of two is its own.
    rest = bits - 1
    rest &= bits
    rest *= (bits << 12) != 0
    size -= rest.view(np.float64)
    size[~(size > 0)] = np.inf
    size[np.atleast_1d(x.low < x.high)] = 0
    return np.reshape(np.asarray(size), np.shape(x.low))


def with_non_finite(finite: Interval, may: NonFinite, must: NonFinite) -> Interval:
    """The sum of `finite` and of the terms that may be, or must be, infinite or NaN."""
    only_nan = must.nan | (must.up & must.down)
    low = np.where(must.up, np.inf, np.where(may.down, -np.inf, finite.low))
    high = np.where(must.down, -np.inf, np.where(may.up, np.inf, finite.high))
    low, high = np.where(only_nan, np.nan, low), np.where(only_nan, np.nan, high)
    return finite.between(low, high, may.nan | (may.up & may.down))


def lost(limits: FloatFormat) -> float:
    """The most that underflow takes from one result. float16 keeps its subnormals; the others may flush."""
    return max(limits.smallest, SINGLE.smallest_normal)
