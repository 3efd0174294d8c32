"""Finds an allowed row that holds given values, when filters can only be asked about whole rows."""

import itertools
import math
import random
from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto

from clvet.datasets.combinators.scatter import digits, shuffled

Point = tuple[int, ...]
"""A row, as the index of its value in each parameter."""
Pins = tuple[tuple[int, int], ...]
"""A combination, as (parameter, value) pairs in the order of the parameters."""

ALL_JUDGED = 4096
"""Up to this many rows, a search is exhaustive."""
ALL_FILTERED = 65_536
"""Up to this many rows, a search is exhaustive as far as `where`, which is cheap, is concerned."""
REFUSALS = (4096, 384, 48)
"""Otherwise it ends after so many refusals, when looking for any row, one value or a combination."""
TRIES_PER_REFUSAL = 8
"""It also ends after this many times as many rows, whatever ruled them out."""


class Answer(Enum):
    ALLOWED = auto()
    FILTERED = auto()
    REFUSED = auto()


class Search:
    """Asks about each row once, and remembers the allowed ones as starting points."""

    def __init__(self, sizes: Sequence[int], ask: Callable[[Point], Answer]) -> None:
        self.sizes = sizes
        self.impossible: list[Pins] = []
        """The smallest combinations found to be in no allowed row."""
        self._ask = ask
        self._answers: dict[Point, Answer] = {}
        self._allowed: list[Point] = []
        self._holding: list[list[list[Point]]] = [[[] for _ in range(size)] for size in sizes]
        self._witnesses: dict[Pins, Point | None] = {}
        self._random = random.Random(0).random

    def allows(self, point: Point) -> bool:
        if point not in self._answers:
            self._answers[point] = self._ask(point)
            if self._answers[point] is Answer.ALLOWED:
                self._allowed.append(point)
                for holding, value in zip(self._holding, point, strict=True):
                    holding[value].append(point)
        return self._answers[point] is Answer.ALLOWED

    def witness(self, pins: Pins) -> Point | None:
        """An allowed row that holds the combination, or None if the search finds none."""
        if pins not in self._witnesses:
            self._witnesses[pins] = self._recall(pins) or self._search(pins)
        return self._witnesses[pins]

    def _recall(self, pins: Pins) -> Point | None:
        known = min((self._holding[p][value] for p, value in pins), key=len, default=self._allowed)
        return next((point for point in known if all(point[p] == value for p, value in pins)), None)

    def _search(self, pins: Pins) -> Point | None:
        # One impossible value or pair explains many larger combinations, at the price of one search.
        if pins and not all(map(self.witness, itertools.combinations(pins, len(pins) - 1))):
            return None
        rows, limit = math.prod(self.sizes), REFUSALS[min(len(pins), 2)]
        tries = limit * TRIES_PER_REFUSAL if rows > ALL_FILTERED else None
        refused = set()
        for point in itertools.islice(self._candidates(pins, limit), tries):
            if self.allows(point):
                return point
            if self._answers[point] is Answer.REFUSED:
                refused.add(point)
                if len(refused) == limit and rows > ALL_JUDGED:
                    break
        self.impossible.append(pins)
        return None

    def _candidates(self, pins: Pins, rounds: int) -> Iterator[Point]:
        """Every row that holds the combination, with likely ones among the first."""
        pinned = dict(pins)
        free = [1 if p in pinned else size for p, size in enumerate(self.sizes)]
        for count, index in enumerate(shuffled(math.prod(free))):
            guesses = self._guesses(pins) if count < rounds else []
            for values in (*guesses, digits(index, free)):
                point = list(values)
                for p, value in pins:
                    point[p] = value
                yield tuple(point)

    def _guesses(self, pins: Pins) -> list[Sequence[int]]:
        """An allowed row that has part of the combination, a mix of two such, and the first with a change."""
        # Until a row is allowed, start from the first values, which are usually the defaults.
        known = self._allowed or [(0,) * len(self.sizes)]
        pools = [self._holding[p][value] or known for p, value in pins] or [known]
        turn = self._below(len(pools))
        first, second = (pool[self._below(len(pool))] for pool in (pools[turn], pools[turn - 1]))
        mixed = [a if self._random() < 0.5 else b for a, b in zip(first, second, strict=True)]
        rate = 1.5 / len(first)
        changed = [
            self._below(size) if self._random() < rate else value
            for value, size in zip(first, self.sizes, strict=True)
        ]
        return [first, mixed, changed]

    def _below(self, count: int) -> int:
        return int(self._random() * count)
