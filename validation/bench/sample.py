"""Large random tensors that are cheap to make and to check: a few distinct slices, repeated at random."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from clvet.compute import Refused
from clvet.compute.dtypes import Array
from clvet.fixtures import Case
from clvet.fixtures.operator import Direction

LEAST_SLICES, LEAST_INNER_SLICES = 3, 7
"""Distinct ones along the first direction, and along each of the others."""
ELEMENTS = 2**20
"""About how many distinct elements a tensor has, where the least counts above allow so few."""

Repeats = Mapping[int, Array]
"""By axis: for each index of a full tensor, the sample's. It starts 0, 1, 2 and so on."""


@dataclass(frozen=True, eq=False)
class Sample:
    """A smaller case, whose tensors are the corners of the full one's, and fill them by repeats."""

    case: Case
    inputs: Mapping[str, Array]
    repeats: Mapping[str, Repeats]
    """For each tensor of the case."""

    @classmethod
    def of(cls, full: Case, seed: int) -> "Sample":
        kept = dict(_least(full))
        directions = list(full.fixture.independent(full))
        for number in reversed(kept):
            case = _cut(full, *((directions[n], count) for n, count in kept.items()))
            followers = _followers(full, _cut(full, (directions[number], kept[number])))
            largest = max(case.problem.tensors[name].size for name, _ in followers)
            wanted = max(kept[number], ELEMENTS * kept[number] // largest)
            kept[number] = min(wanted, _count(full, directions[number]))
        rng = np.random.default_rng(abs(seed))
        repeats: dict[str, dict[int, Array]] = {name: {} for name in full.problem.tensors}
        for number, count in kept.items():
            total = _count(full, directions[number])
            slices = _scatter(rng, count, total)
            for name, axis in _followers(full, _cut(full, (directions[number], count))):
                width = full.problem.tensors[name].shape[axis] // total
                repeats[name][axis] = (slices[:, None] * width + np.arange(width)).ravel()
        case = _cut(full, *((directions[number], count) for number, count in kept.items()))
        return cls(case, case.fixture.inputs(case, seed), repeats)

    def repeats_of(self, name: str) -> Repeats:
        """An input that the case does not declare, such as a post-op's, is broadcast against its result."""
        own = self.repeats.get(name, self.repeats[next(iter(self.case.outputs))])
        return {axis: at for axis, at in own.items() if self.inputs[name].shape[axis] > 1}

    def whole(self, name: str) -> Array:
        return repeated(self.inputs[name], self.repeats_of(name))


def in_order(x: Array, strides: Sequence[int]) -> Array:
    """The same values, with their axes in memory as `strides` order them."""
    order = _slowest_first(strides)
    return np.asarray(x.transpose(order), order="C").transpose(np.argsort(order))


def repeated(x: Array, repeats: Repeats) -> Array:
    """It keeps the order of `x` in memory, since a large array is slow to transpose."""
    order = _slowest_first(x.strides)
    stored = x.transpose(order)
    for place in reversed(range(x.ndim)):
        if order[place] in repeats:
            stored = stored.take(repeats[order[place]], place)
    return stored.transpose(np.argsort(order))


def _slowest_first(strides: Sequence[int]) -> list[int]:
    return sorted(range(len(strides)), key=lambda axis: -strides[axis])


def _least(full: Case) -> Iterator[tuple[int, int]]:
    """The numbers of the directions along which the case can be cut, with the fewest slices to keep."""
    least = LEAST_SLICES
    for number, direction in enumerate(full.fixture.independent(full)):
        # An operand that has an extent of its own there is in the way.
        with suppress(Refused):
            if _count(full, direction) > least and _cut(full, (direction, least)):
                yield number, least
        least = LEAST_INNER_SLICES


def _count(case: Case, direction: Direction) -> int:
    name, index = next(iter(direction.items()))
    return int(case.values[name] if index is None else case.values[name][index])


def _cut(full: Case, *cuts: tuple[Direction, int]) -> Case:
    """With so many slices along each direction."""
    changes: dict[str, Any] = {}
    for direction, count in cuts:
        for name, index in direction.items():
            extent = _count(full, {name: index}) // _count(full, direction) * count
            old = changes.get(name, full.values[name])
            changes[name] = extent if index is None else (*old[:index], extent, *old[index + 1 :])
    return full.replace(**changes)


def _followers(full: Case, cut: Case) -> Iterator[tuple[str, int]]:
    """The tensors that a cut has shortened, with the axis."""
    for name, info in full.problem.tensors.items():
        shorter = cut.problem.tensors[name].shape
        yield from ((name, axis) for axis, extent in enumerate(info.shape) if shorter[axis] != extent)


def _scatter(rng: np.random.Generator, distinct: int, total: int) -> Array:
    """Indices with no period, in which neighbours differ, so that no regular misplacement goes unseen."""
    steps = rng.integers(1, max(distinct, 2), total)
    steps[:distinct] = 1
    # Chance alone could let a short batch repeat its start.
    steps[distinct : distinct + 1] = max(1, distinct - 1)
    return (np.cumsum(steps) - 1) % distinct
