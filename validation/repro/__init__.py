"""One failing case: shrunk, explained, saved, and written out as a test."""

from clvet.validation.repro.reproduction import Reproduction, reproduce
from clvet.validation.repro.trial import Trial

__all__ = ["Reproduction", "Trial", "reproduce"]
