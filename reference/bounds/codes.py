"""The error of turning integer codes into float32 reals."""

import numpy as np

from clvet.compute.dtypes import Array, Quant
from clvet.reference.bounds.interval import DIVIDE, SMALLEST_NORMAL, UNIT, Interval
from clvet.reference.rounding import FLOAT64, is_power_of_two

EXACT_INTEGERS = 2**24

DEQUANTIZE = 3
"""In units: converting a code, multiplying it by the scale, and adding an offset."""


def dequantized(
    values: Array,
    quant: Quant,
    dst_scale: float = 1.0,
    *,
    divisor: Array | int = 1,
    size: Array | None = None,
    flushes: bool = False,
) -> Interval:
    """Holds `scale * values / divisor`, for codes less their zero point, or for sums of those.

    An implementation may fold the divisor and both scales into one factor, and the zero point into an offset
    that cancels. So the error grows with `size`, the mean magnitude of the terms, and with the zero point.
    """
    mean = values.astype(FLOAT64) / divisor
    real = Interval.point(mean * quant.scale, flushes)
    size = (np.abs(mean) if size is None else size) + 2 * abs(quant.zero_point)
    divides = (~is_power_of_two(divisor)).astype(int) + (not is_power_of_two(dst_scale))
    exact = (divides == 0) & is_power_of_two(quant.scale)
    if quant.zero_point:
        exact = exact & (size * divisor <= EXACT_INTEGERS)
    if not exact.all():
        units = (DEQUANTIZE + DIVIDE * divides) * ~exact
        real = real.grown(units * UNIT * np.maximum(size * quant.scale, SMALLEST_NORMAL * (size > 0)))
    return real.rounded()
