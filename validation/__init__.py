"""Suites, verdicts, the pytest plugin and the command line.

Every pytest run imports this package for the plugin, so its names load on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from clvet.validation.checking.assertion import assert_correct
    from clvet.validation.judge import AbsoluteTolerance, RelativeTolerance, ValidationFailure, validate
    from clvet.validation.suite import Mode, data_test_case
    from clvet.validation.verdict import Outcome, Verdict

__all__ = [
    "AbsoluteTolerance",
    "Mode",
    "Outcome",
    "RelativeTolerance",
    "ValidationFailure",
    "Verdict",
    "assert_correct",
    "data_test_case",
    "validate",
]

_MODULES = {
    "AbsoluteTolerance": "judge",
    "Mode": "suite",
    "Outcome": "verdict",
    "RelativeTolerance": "judge",
    "ValidationFailure": "judge",
    "Verdict": "verdict",
    "assert_correct": "checking.assertion",
    "data_test_case": "suite",
    "validate": "judge",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
