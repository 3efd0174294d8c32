"""Reading a graph backwards from a value, and adding steps to it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from clvet.reference.bounded.casts import is_narrow
from clvet.reference.traced.graph import Step, Value

MOVES = ("view", "expand", "permute", "_to_copy")


class Rewriter:
    """The steps so far. A pattern looks at those, and makes the step at hand from new ones."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.line = ""
        self._made_at: dict[Value, int] = {}

    def append(self, step: Step) -> None:
        self._made_at |= {value: len(self.steps) for value in step.results if value}
        self.steps.append(step)

    def add(self, op: str, shape: tuple[int, ...], result_type: Any, /, **arguments: Any) -> Value:
        result = Value(shape, np.dtype(result_type))
        self.append(Step(op, arguments, (result,), self.line))
        return result

    def view(self, x: Value, size: tuple[int, ...]) -> Value:
        return x if x.shape == size else self.add("view", size, x.dtype, self=x, size=size)

    def transposed(self, x: Value) -> Value:
        dims = [*range(len(x.shape) - 2), len(x.shape) - 1, len(x.shape) - 2]
        return self.add("permute", tuple(x.shape[i] for i in dims), x.dtype, self=x, dims=dims)

    def amend(self, x: Value, **arguments: Any) -> None:
        """Give more arguments to the step that made `x`."""
        step = self.steps[self._made_at[x]]
        self.steps[self._made_at[x]] = replace(step, arguments={**step.arguments, **arguments})

    def maker(self, x: Any, *ops: str) -> Step | None:
        """The step whose first result is `x`, if it is one of `ops`, or any if none is named."""
        step = self.steps[self._made_at[x]] if isinstance(x, Value) and x in self._made_at else None
        return step if step and step.results[0] is x and (not ops or step.op in ops) else None

    def operands(self, x: Any, op: str, *names: str, **fixed: Any) -> list[Any]:
        """The named arguments, if `op` made `x` and its other ones are as `fixed` or absent."""
        step = self.maker(x, op)
        if not step or any(step.arguments.get(name, value) != value for name, value in fixed.items()):
            return []
        return [step.arguments[name] for name in names]

    def chain(self, x: Value, *ops: str) -> tuple[Value, list[Step]]:
        """Where `x` comes from through steps of those `ops`, and the steps in order."""
        steps: list[Step] = []
        while (step := self.maker(x, *ops)) and isinstance(step.arguments["self"], Value):
            steps.insert(0, step)
            x = step.arguments["self"]
        return x, steps

    def widened_from(self, x: Any) -> Any:
        """What `x` is an exact copy of."""
        while (step := self.maker(x, "_to_copy")) and x.dtype in (np.float32, np.float64):
            x = step.arguments["self"]
        return x

    def between(self, source: Value, result: Value) -> Iterator[Value]:
        """The values that were made after `source` on the way to `result`."""
        pending, seen, first = [result], {source}, self._made_at.get(source, -1)
        while pending:
            if (x := pending.pop()) not in seen and self._made_at.get(x, -1) > first:
                seen.add(x)
                pending += self.steps[self._made_at[x]].reads()
                yield x

    def narrowest(self, *values: Value) -> np.dtype[Any]:
        """The 16-bit type that one of these was moved, scaled or cast from, or else float32."""
        chains = (self.chain(x, *MOVES, "mul") for x in values)
        dtypes = (x.dtype for first, steps in chains for x in (first, *(s.results[0] for s in steps)) if x)
        return next(filter(is_narrow, dtypes), np.dtype(np.float32))


def moved_axis(axis: int, steps: list[Step]) -> int | None:
    """Where an axis is after these `MOVES`, unless they split it or join it to another."""
    for step in steps:
        before, after = step.arguments["self"].shape, step.results[0].shape  # type: ignore[union-attr]
        if step.op == "permute":
            axis = [i % len(before) for i in step.arguments["dims"]].index(axis)
        elif step.op == "view":
            tail = math.prod(before[axis:])
            found = [i for i, n in enumerate(after) if n == before[axis] and math.prod(after[i:]) == tail]
            if not found:
                return None
            axis = found[-1]
        elif before[axis] != after[axis := axis + len(after) - len(before)]:
            return None
    return axis
