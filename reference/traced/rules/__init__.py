"""What each step of a graph does, as NumPy code on bounded arrays. The numerical rules are theirs."""

# Importing these modules fills the table.
from clvet.reference.traced.rules import (  # noqa: F401
    activations,
    moving,
    norms,
    pointwise,
    products,
    reductions,
    resampling,
    softmax,
    windows,
)
from clvet.reference.traced.rules.table import RULES

__all__ = ["RULES"]
