"""Bounds a block of a graph's result from only the elements that it depends on, a chunk at a time."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from clvet.compute.dtypes import Array
from clvet.compute.precision import Precision
from clvet.reference.bounded import Bounded, bounded
from clvet.reference.traced.cuts import Cut, cut
from clvet.reference.traced.evaluation import run_step
from clvet.reference.traced.graph import Graph, Step, Value
from clvet.reference.traced.regions import Region, along, elements, index, whole

CHUNK = 2**20
"""A step that would read more elements is done in halves, where that helps."""
MOST_DEPTH = 150
"""The longest chain of steps that is followed."""

Block = tuple[Value, Region]


class Cost(NamedTuple):
    total: float
    """The elements that all steps read."""
    peak: float
    """The most that one step reads."""


class Cone:
    """What the blocks of a graph's values depend on."""

    def __init__(self, graph: Graph) -> None:
        self.makers = {value: step for step in graph.steps for value in step.results if value}

    def cost(self, value: Value, region: Region, most: float) -> Cost:
        """Counting stops at a total of `most`."""
        total, peak, seen, pending = 0, 0, set(), [((value, region), 0)]
        while pending:
            block, depth = pending.pop()
            if total > most or depth > MOST_DEPTH:
                return Cost(np.inf, np.inf)
            if block in seen or block[0] not in self.makers or not elements(block[1]):
                continue
            seen.add(block)
            if halves := self.halves(*block):
                pending += (((block[0], half), depth) for half in halves[1])
                continue
            reads = self.reads(*block)
            size = sum(elements(region) for _, region in reads)
            total, peak = total + size, max(peak, size)
            pending += ((read, depth + 1) for read in reads)
        return Cost(total, peak)

    def reads(self, value: Value, region: Region) -> list[Block]:
        blocks: list[Block] = []
        step = self.makers[value]
        _arguments(step, cut(step, value, region), lambda *block: blocks.append(block))
        return blocks

    def halves(self, value: Value, region: Region) -> tuple[int, tuple[Region, Region]] | None:
        """The axis along which to do that block in two parts, and the parts."""

        def size(part: Region) -> int:
            return sum(elements(read) for _, read in self.reads(value, part))

        def splits() -> Iterator[tuple[int, tuple[Region, Region]]]:
            for axis, indices in enumerate(region):
                if middle := len(indices) // 2:
                    yield axis, (along(region, axis, indices[:middle]), along(region, axis, indices[middle:]))

        if (now := size(region)) <= CHUNK:
            return None
        best = min(splits(), key=lambda split: size(split[1][1]), default=None)
        return best if best and size(best[1][1]) <= 0.7 * now else None


class Sampler:
    """`arrays` may lie on a device. `fetch` brings a block of one to the host."""

    def __init__(
        self, graph: Graph, arrays: Mapping[str, Any], fetch: Callable[[Any], Array], precision: Precision
    ) -> None:
        self._cone, self._fetch, self._precision = Cone(graph), fetch, precision
        self._given = {**graph.constants, **{value: arrays[name] for name, value in graph.inputs.items()}}
        self._readers = Counter(value for step in graph.steps for value in step.reads())
        self._remembered = lru_cache(16)(self._computed)

    def block(self, value: Value, region: Region) -> Bounded:
        return (self._remembered if self._readers[value] > 1 else self._computed)(value, region)

    def _computed(self, value: Value, region: Region) -> Bounded:
        if value in self._given:
            return bounded(self._fetch(self._given[value][index(region)]), self._precision)
        if not elements(region):
            return bounded(np.empty([len(axis) for axis in region], value.dtype), self._precision)
        if halves := self._cone.halves(value, region):
            joined: Any = np.concatenate([self.block(value, half) for half in halves[1]], halves[0])
            return joined  # type: ignore[no-any-return]
        step = self._cone.makers[value]
        smaller = cut(step, value, region)
        arguments = _arguments(step, smaller, self.block)
        if smaller.op:
            step, arguments = replace(step, op=smaller.op), {"self": arguments["self"], **smaller.arguments}
        result = run_step(step, arguments, self._precision)[step.results.index(value)]
        assert result is not None
        return result[index(region, smaller.gives)] if region else result


def _arguments(step: Step, smaller: Cut, read: Callable[[Value, Region], Any]) -> dict[str, Any]:
    def argument(x: Any, region: Any) -> Any:
        if isinstance(x, list | tuple):
            return [argument(*pair) for pair in zip(x, region or [None] * len(x), strict=True)]
        return read(x, whole(x.shape) if region is None else region) if isinstance(x, Value) else x

    return {name: argument(x, smaller.reads.get(name)) for name, x in step.arguments.items()} | dict(
        smaller.arguments
    )
