"""The reference for resampling, and its bound."""

from clvet.reference.resampling.bounds import bound
from clvet.reference.resampling.definition import evaluate, resample

__all__ = ["bound", "evaluate", "resample"]
