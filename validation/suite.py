"""Declaring a suite: an operator, a mode, a dataset and the function that judges each run."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, TypeVar

from clvet.validation.errors import UsageError

if TYPE_CHECKING:
    from clvet.datasets import Dataset
    from clvet.fixtures import Operator

F = TypeVar("F", bound=Callable[..., object])


class Mode(StrEnum):
    """When a suite runs."""

    PRECOMMIT = "precommit"
    NIGHTLY = "nightly"

    def includes(self, other: "Mode") -> bool:
        """Whether a run in this mode takes the suites of mode `other`."""
        return self is Mode.NIGHTLY or other is Mode.PRECOMMIT


@dataclass(frozen=True)
class Declaration:
    """The arguments of one `data_test_case`."""

    operator: "Operator"
    mode: Mode
    dataset: "Dataset"


def data_test_case(operator: "Operator", mode: Mode | str, dataset: "Dataset") -> Callable[[F], F]:
    """Call the function with `run`, the `Run` of each row of `dataset`. The function must `validate` it.

    Stack the decorator to give one function several datasets, such as one for each mode.
    """
    from clvet.datasets import Dataset
    from clvet.fixtures import Operator

    if not isinstance(operator, Operator):
        raise UsageError(f"data_test_case takes a fixture first, not {operator!r}")
    if mode not in tuple(Mode):
        raise UsageError(f"data_test_case takes Mode.PRECOMMIT or Mode.NIGHTLY second, not {mode!r}")
    if not isinstance(dataset, Dataset):
        raise UsageError(f"data_test_case takes a dataset third, not a {type(dataset).__name__}")

    def declare(function: F) -> F:
        declared = (Declaration(operator, Mode(mode), dataset), *declarations(function))
        vars(function)["clvet_declarations"] = declared
        return function

    return declare


def declarations(function: object) -> tuple[Declaration, ...]:
    """What `data_test_case` declared on `function`; nothing for any other object."""
    declared = getattr(function, "__dict__", {}).get("clvet_declarations", ())
    return declared if isinstance(declared, tuple) else ()
