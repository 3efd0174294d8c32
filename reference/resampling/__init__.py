"""The reference for resampling, and its bound."""

from clvet.reference.resampling.bounds import bound
from clvet.reference.resampling.definition import evaluate, resample
from clvet.reference.resampling.positions import output_shape

__all__ = ["bound", "evaluate", "output_shape", "resample"]
