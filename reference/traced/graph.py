"""What a PyTorch function did to tensors of some shapes: steps without side effects, in order."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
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

    @property
    def size(self) -> int:
        """The elements of all its values."""
        results = (value for step in self.steps for value in step.results if value)
        return sum(math.prod(value.shape) for value in (*self.inputs.values(), *self.constants, *results))

    def pruned(self) -> "Graph":
        """Without the steps, results and constants that no output depends on."""
        live, steps = set(self.outputs.values()), []
        for step in reversed(self.steps):
            if not live.isdisjoint(step.results):
                steps.append(replace(step, results=tuple(x if x in live else None for x in step.results)))
                live.update(step.reads())
        constants = {value: array for value, array in self.constants.items() if value in live}
        return replace(self, constants=constants, steps=tuple(reversed(steps)))
