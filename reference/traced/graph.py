"""What a PyTorch function did to tensors of some shapes: steps without side effects, in order."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor of a graph."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]


@dataclass(frozen=True, eq=False)
class Step:
    op: str
    """The key of its rule: an ATen operator without its overload, or a unit that several steps became."""
    arguments: Mapping[str, Any]
    """By the names of the operator's schema, with defaults. A tensor is a `Value`, alone or in a list."""
    results: tuple[Value | None, ...]
    """None for a result that nothing reads."""
    line: str
    """Where the user's code called it, as FILE:LINE."""

    def reads(self) -> Iterator[Value]:
        for argument in self.arguments.values():
            parts = argument if isinstance(argument, list | tuple) else (argument,)
            yield from (part for part in parts if isinstance(part, Value))


@dataclass(frozen=True, eq=False)
class Graph:
    inputs: Mapping[str, Value]
    constants: Mapping[Value, Any]
    """The tensors that the function read without being given them."""
    steps: tuple[Step, ...]
    outputs: Mapping[str, Value]
