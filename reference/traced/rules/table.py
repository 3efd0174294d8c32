"""The table of rules. A rule takes an operator's arguments by the names in its schema."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Rule:
    function: Callable[..., Any]
    pointwise: bool = False
    """Whether each result depends only on the elements at its place in the broadcast arguments."""
    promotes: bool = False
    """Whether PyTorch first brings the arguments to one type."""

    @cached_property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.function).parameters

    def bound(self, arguments: Mapping[str, Any]) -> dict[str, Any] | None:
        """The arguments of an overload that this rule serves, and None for another."""
        # A `dtype` that the rule does not name only says what the result is stored as.
        used = {name: x for name, x in arguments.items() if name != "dtype" or name in self.parameters}
        needed = {name for name, p in self.parameters.items() if p.default is p.empty} - {"precision"}
        return used if needed <= used.keys() <= self.parameters.keys() else None


RULES: dict[str, Rule] = {}


def rule(names: str, *, pointwise: bool = False, promotes: bool = False) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        RULES.update(dict.fromkeys(names.split(), Rule(function, pointwise, promotes)))
        return function

    return register


def pointwise(names: str) -> Callable[[Function], Function]:
    return rule(names, pointwise=True, promotes=True)


def scaled(x: Any, factor: Any) -> Any:
    """A factor of 1 is no step, and must not cost a rounding."""
    return x if isinstance(factor, int | float) and factor == 1 else x * factor
