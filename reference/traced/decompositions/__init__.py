"""Operators written in terms of others, so that a graph holds few kinds of step, and the same on any device.

PyTorch's own decompositions serve for the rest. These are the common ones, for which those import its
compiler or break up a unit.
"""

# Importing these modules fills the table.
from clvet.reference.traced.decompositions import losses, moving, norms  # noqa: F401
from clvet.reference.traced.decompositions.table import Call, decomposed

__all__ = ["Call", "decomposed"]
