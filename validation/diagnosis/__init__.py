"""Turns a failed run into a cause: what explains its output, and where that is wrong."""

from clvet.validation.diagnosis.explanations import Fit, fits
from clvet.validation.diagnosis.lines import cause, diagnose, suspects

__all__ = ["Fit", "cause", "diagnose", "fits", "suspects"]
