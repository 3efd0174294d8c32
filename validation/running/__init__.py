"""One case to one verdict, with isolation, repeats and known failures. Needs no pytest session."""

from clvet.validation.running.known import KnownFailures
from clvet.validation.running.runner import Result, Runner
from clvet.validation.running.settings import Settings

__all__ = ["KnownFailures", "Result", "Runner", "Settings"]
