"""Greedy covering arrays: one row at a time, each holding as many open combinations as it can."""

import itertools
import math
import random
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from clvet.datasets.combinators.scatter import digits
from clvet.datasets.combinators.search import Pins, Point, Search

MAX_COMBINATIONS = 2_000_000
ATTEMPTS = 3
"""Greedy rows tried for a combination before one is searched for."""
SUSPECT = 2
"""An open combination is checked for being impossible once it has been in this many refused rows."""

Indices = NDArray[np.int64]


def cover(search: Search, strength: int) -> list[Point]:
    """Allowed rows that hold every combination of `strength` values for which the search finds a row."""
    if strength >= len(search.sizes):
        return list(filter(search.allows, itertools.product(*map(range, search.sizes))))
    return list(_Builder(search, strength).rows())


class _Builder:
    """Keeps one flag for each combination in a flat array, in which each group of parameters has a block."""

    def __init__(self, search: Search, strength: int) -> None:
        self.search, self.sizes = search, search.sizes
        self.groups = list(itertools.combinations(range(len(self.sizes)), strength))
        self.shapes = [[self.sizes[p] for p in group] for group in self.groups]
        self.left = np.array([math.prod(shape) for shape in self.shapes])
        self.starts = np.cumsum(self.left) - self.left
        self.open = np.ones(self.left.sum(), bool)
        self.blocks = np.split(self.open, self.starts[1:])
        self.blame = np.zeros(len(self.open), np.int64)
        self.strides = np.zeros((len(self.groups), len(self.sizes)), np.int64)
        for strides, group, shape in zip(self.strides, self.groups, self.shapes, strict=True):
            strides[list(group)] = [math.prod(shape[i + 1 :]) for i in range(strength)]
        self.plans: dict[int, list[tuple[int, Indices, Indices]]] = {}
        # Only random() is promised to give the same numbers in every version of Python.
        self.random = random.Random(0).random
        self.noise = np.array([self.random() for _ in range(max(self.sizes) + 1024)])

    def rows(self) -> Iterator[Point]:
        while self.left.any():
            point = self._row_for(group := int(self.left.argmax()), int(self.blocks[group].argmax()))
            if point:
                flags = self._flags(point)
                self.left -= self.open[flags]
                self.open[flags] = False
                yield point

    def _row_for(self, group: int, offset: int) -> Point | None:
        """An allowed row that holds one open combination, or None once that is closed as impossible."""
        pins = tuple(zip(self.groups[group], digits(offset, self.shapes[group]), strict=True))
        for _ in range(ATTEMPTS):
            wanted = self._greedy(group, pins)
            if self.search.allows(wanted):
                return wanted
            self._blame(wanted)
            if not self.blocks[group][offset]:
                return None
        witness = self._witness(pins)
        return witness and self._approach(witness, wanted)

    def _greedy(self, group: int, pins: Pins) -> Point:
        point = np.zeros(len(self.sizes), np.int64)
        for p, value in pins:
            point[p] = value
        for p, strides, flags in self._plan(group):
            gains = self.open[flags + (strides @ point)[:, None]].sum(0)
            # Breaking ties at random spreads the values that nothing constrains.
            shift = int(self.random() * 1024)
            point[p] = (gains + self.noise[shift : shift + len(gains)]).argmax()
        return tuple(point.tolist())

    def _plan(self, group: int) -> list[tuple[int, Indices, Indices]]:
        """The other parameters, largest first, each with the groups that choosing it completes."""
        if group not in self.plans:
            waiting = sorted(set(range(len(self.sizes))) - set(self.groups[group]), key=self._largest_first)
            self.plans[group] = []
            for position, p in enumerate(waiting):
                complete = (self.strides[:, p] > 0) & ~self.strides[:, waiting[position + 1 :]].any(1)
                strides = self.strides[complete]
                flags = self.starts[complete, None] + strides[:, p, None] * np.arange(self.sizes[p])
                self.plans[group].append((p, strides, flags))
        return self.plans[group]

    def _largest_first(self, p: int) -> tuple[int, int]:
        return -self.sizes[p], p

    def _flags(self, point: Point) -> Indices:
        flags: Indices = self.starts + self.strides @ point
        return flags

    def _blame(self, refused: Point) -> None:
        """An impossible combination would stay open, and draw one row after another into a refusal."""
        flags = self._flags(refused)
        self.blame[flags] += 1
        for group in np.flatnonzero(self.open[flags] & (self.blame[flags] >= SUSPECT)).tolist():
            self._witness(tuple((p, refused[p]) for p in self.groups[group]))

    def _witness(self, pins: Pins) -> Point | None:
        witness = self.search.witness(pins)
        while self.search.impossible:
            self._close(dict(self.search.impossible.pop()))
        return witness

    def _close(self, impossible: dict[int, int]) -> None:
        for index, group in enumerate(self.groups):
            if impossible.keys() <= set(group):
                block = self.blocks[index].reshape(self.shapes[index])
                block[tuple(impossible.get(p, slice(None)) for p in group)] = False
                self.left[index] = block.sum()

    def _approach(self, point: Point, wanted: Point) -> Point:
        """Take each of the wanted values that covers more and leaves the row allowed."""
        gain = self.open[self._flags(point)].sum()
        for p, value in enumerate(wanted):
            changed = (*point[:p], value, *point[p + 1 :])
            new_gain = self.open[self._flags(changed)].sum()
            if new_gain > gain and self.search.allows(changed):
                point, gain = changed, new_gain
        return point
