"""The error of a mean that divides before its sum is complete. See docs/derivations.md."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clvet.compute.dtypes import Array, DType
from clvet.reference.bounds.interval import DIVIDE, SMALLEST_NORMAL, UNIT
from clvet.reference.rounding import format_of, is_power_of_two

_UPDATE = DIVIDE + 1
"""In units: the subtraction and the division of a running mean's `m += (x - m) / k`."""
_DEVIATIONS = 8
"""By Hoeffding's inequality, p independent roundings exceed 8 sqrt(p) units with a chance under 1e-13."""


@dataclass(frozen=True)
class EarlyDivision:
    """A mean that may divide each term, divide after each axis, or run from term to term.

    Errors are those of the mean times its divisor, so they add to the error of the sum.
    """

    count: Array
    divisor: Array
    window: float
    """The largest divisor. A mean may divide by it everywhere, and correct the outputs that have another."""
    holds_ties: bool
    """Whether a convention settles the result's ties, so that an exact mean must stay exact."""

    def rounding(
        self,
        size: Array,
        exact: Array,
        quantum: Array | int,
        smallest: Callable[[], Array],
        accumulator: DType,
    ) -> Array:
        """For terms whose magnitudes sum to `size`, and whose own sum has no error where `exact`.

        They are multiples of `quantum`. `smallest` gives the least magnitude among them that is not zero.
        """
        unit, additions = format_of(accumulator).unit, np.maximum(self.count - 1, 0)
        # The correction's factor may itself be a mean, of ones.
        corrections = (self.divisor != self.window) * (additions + 2 * DIVIDE)
        # A running mean takes a step for each tap of padding that the divisor counts.
        padding = self.divisor - self.count
        padding = np.minimum(padding, _DEVIATIONS * np.sqrt(padding))
        divisions = (_UPDATE * math.log(self.window) + corrections + padding) * UNIT
        if unit > UNIT:
            # The reciprocal and each product are rounded to the accumulator's type.
            divisions = divisions + 2 * unit * ~self._scales_exactly
        # Dividing spoils an exact sum. An inexact one has already paid for its additions.
        spoilt = additions * np.where(self._scales_exactly, UNIT, unit)
        error: Array = size * (divisions * (1 + additions * unit) + spoilt * exact)
        if self.holds_ties:
            return np.where(exact & is_power_of_two(self.divisor), 0, error)
        if not self._scales_exactly.any():
            return error

        # Of all the forms, only a running mean rounds these, and not before its third term.
        only_running = exact & self._scales_exactly
        error = np.where(only_running & (self.divisor <= 2) & (size * UNIT <= quantum), 0, error)
        if (only_running & (2 * error > quantum)).any():
            # It may not stray so far that a lost tap would pass.
            limit = np.maximum(smallest() / 2, _UPDATE * UNIT * size)
            error = np.where(only_running, np.minimum(error, limit), error)
        return error

    def underflow(self, quantum: Array, accumulator: DType, flushes: bool) -> Array | float:
        """Each quotient may be subnormal where terms that are multiples of `quantum` are not."""
        limits = format_of(accumulator)
        if self.window == 1 or quantum.min() >= limits.smallest_normal * self.window:
            return 0.0
        finest = quantum / self.window
        each = _UPDATE * UNIT * SMALLEST_NORMAL * (finest < SMALLEST_NORMAL)
        if flushes:
            each = each + 2 * limits.smallest_normal * (finest < limits.smallest_normal)
        else:
            rounded = finest < np.where(self._scales_exactly, limits.smallest, limits.smallest_normal)
            each = each + limits.smallest / 2 * rounded
        return np.asarray(each * self.count * self.window)

    @cached_property
    def _scales_exactly(self) -> Array:
        return np.asarray(is_power_of_two(self.divisor) & is_power_of_two(self.window))
