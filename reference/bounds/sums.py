"""The error of a float sum whose order is free."""

from collections.abc import Callable

import numpy as np

from clvet.compute.dtypes import Array, DType
from clvet.reference.bounds.interval import DIVIDE, UNIT, Interval
from clvet.reference.bounds.means import EarlyDivision
from clvet.reference.rounding import format_of, quantum_of

Reduce = Callable[[np.ufunc, Array, float], Array]
"""Combines each output's terms with a ufunc; the last argument is the result for no terms."""


@np.errstate(all="ignore")
def any_order_sum(
    terms: Array,
    count: Array,
    reduce: Reduce,
    accumulator: DType,
    *,
    rounds_terms: bool,
    flushes: bool = False,
    early: EarlyDivision | None = None,
) -> tuple[Array, Interval, Array, Array]:
    """The exact sums of `count` float64 terms each, their interval, and where they may overflow up and down.

    `rounds_terms` says that the terms, such as squares, need not be values of the accumulator's type.
    With `early`, the interval also holds such a mean times its divisor.
    """
    limits = format_of(accumulator)
    gains, losses = reduce(np.add, np.maximum(terms, 0), 0), -reduce(np.add, np.minimum(terms, 0), 0)
    total = gains - losses

    # Every partial sum lies from -losses to gains, and is a multiple of the finest quantum.
    quantum = reduce(np.minimum, quantum_of(terms), np.inf)
    exact = (np.maximum(gains, losses) * limits.unit <= quantum) & (quantum >= limits.smallest)
    # Unlike the usual n u / (1 - n u), this holds for every n: see docs/derivations.md.
    relative = np.maximum(count - 1 + rounds_terms, 0) * limits.unit * ~exact
    size = gains + losses
    error = relative * size
    if rounds_terms:
        error += count * limits.smallest * ~exact
    if flushes:
        error += 2 * count * limits.smallest_normal * (1 + relative) * (quantum < limits.smallest_normal)
    underflow: Array | float = 0.0
    if early is not None:
        underflow = early.underflow(quantum, accumulator, flushes)
        error += early.rounding(size, exact, quantum, lambda: smallest(terms, reduce), accumulator)
        error += underflow
    interval = Interval(total, total, False, flushes).grown(error)

    low, high = interval.low, interval.high
    if count.max() * limits.unit > 0.5:
        # Terms of one sign never sum to less than the largest, however much the sum stalls.
        largest = reduce(np.maximum, np.abs(terms), 0) * (1 - limits.unit)
        if early is not None:
            largest = largest * (1 - 2 * limits.unit - DIVIDE * UNIT) - underflow
        least = np.where(largest < limits.smallest_normal, 0, largest)
        low = np.where(losses == 0, np.maximum(low, least), low)
        high = np.where(gains == 0, np.minimum(high, -least), high)

    # A partial sum's own error is covered by that of the whole; infinite terms have none.
    slack = np.where(np.isfinite(error), error, relative * np.minimum(gains, losses))
    up, down = (
        (gains > 0) & (gains + slack > limits.largest),
        (losses > 0) & (losses + slack > limits.largest),
    )
    finite = np.isfinite(total)
    return total, interval.between(low, high, up & down), up & finite, down & finite


def smallest(terms: Array, reduce: Reduce) -> Array:
    """Each output's least magnitude that is not zero; infinite if it has none."""
    return reduce(np.minimum, np.where(terms == 0, np.inf, np.abs(terms)), np.inf)
