"""The bound of an operator that only picks source elements."""

from clvet.compute.dtypes import Array
from clvet.reference.bounds.codes import dequantized
from clvet.reference.bounds.interval import Interval
from clvet.reference.destination import Destination
from clvet.reference.source import Source


def selected(values: Array, src: Source, dst: Destination, flushes: bool) -> Interval:
    """The real values of picked elements of `src.values()`."""
    if src.dtype.is_float:
        return Interval.point(values, flushes).flushed(src.dtype)
    return dequantized(values, src.quant, dst.quant.scale, flushes=flushes)


def is_copied(src: Source, dst: Destination, flushes: bool) -> bool:
    """Whether a picked element has exactly one right stored value, whatever the data."""
    if src.dtype.is_float:
        return dst.dtype.is_float and not (dst.post_ops or flushes)
    return dst.keeps_codes(src) and dst.dtype is src.dtype
