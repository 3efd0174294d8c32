"""The table of rules. A rule takes an operator's arguments by the names in its schema."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any, TypeVar, cast

from clvet.compute.precision import Precision
from clvet.reference.bounded import Bounded
from clvet.reference.bounded.indexing import added_at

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


def in_own_type(field: str, function: Function) -> Function:
    """`function`, where PyTorch's kernel for 16-bit arguments has their type as this field of `Precision`."""

    def under(precision: Precision, x: Any) -> Any:
        return Bounded(x.value, x.interval, x.dtype, precision) if isinstance(x, Bounded) else x

    @wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        arrays = (x for x in (*args, *options.values()) if isinstance(x, Bounded))
        first = next((x for x in arrays if x.dtype.name in ("float16", "bfloat16")), None)
        if first is None:
            return function(*args, **options)
        narrow = Precision(**{**vars(first.precision), field: first.dtype.name})
        args, options = (
            tuple(under(narrow, x) for x in args),
            {n: under(narrow, x) for n, x in options.items()},
        )
        return under(first.precision, function(*args, **options))

    return cast(Function, call)


def stepwise(function: Function) -> Function:
    return in_own_type("intermediates", function)


def accumulated(x: Bounded, index: tuple[Any, ...], values: Any) -> Bounded:
    """PyTorch adds to the elements in memory, by atomics on a GPU, so each partial sum has their type."""
    return in_own_type("accumulator", lambda x, values: added_at(x, index, values))(x, values)


def scaled(x: Any, factor: Any) -> Any:
    """A factor of 1 is no step, and must not cost a rounding."""
    return x if isinstance(factor, int | float) and factor == 1 else x * factor
