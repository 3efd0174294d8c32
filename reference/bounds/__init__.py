"""Derived error bounds, and the pieces from which an operator's bound is built."""

from clvet.reference.bounds.bound import ANY_ORDER, Arithmetic, Bound
from clvet.reference.bounds.codes import dequantized
from clvet.reference.bounds.finishing import finish
from clvet.reference.bounds.interval import DIVIDE, SQRT, UNIT, Interval
from clvet.reference.bounds.sums import any_order_sum
from clvet.reference.destination import Destination

__all__ = [
    "ANY_ORDER",
    "DIVIDE",
    "SQRT",
    "UNIT",
    "Arithmetic",
    "Bound",
    "Destination",
    "Interval",
    "any_order_sum",
    "dequantized",
    "finish",
]
