"""Datasets made row by row from one other: where, map and unique."""

import dataclasses
import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clvet.datasets.combinators.dataset import Dataset, Judge, Predicate, Row, Space
from clvet.datasets.combinators.joins import some_rows
from clvet.datasets.combinators.sources import checked_row

FILTER_AT_ONCE = 4096
"""Up to this many rows, a filter is run on all of them before any is drawn."""


@dataclass(frozen=True, eq=False, repr=False)
class Derived(Dataset):
    source: Dataset

    @property
    def axes(self) -> tuple[str, ...]:
        return self.source.axes

    @property
    def upper_bound(self) -> int:
        return self.source.upper_bound


@dataclass(frozen=True, eq=False, repr=False)
class Where(Derived):
    predicate: Predicate

    @cached_property
    def _kept(self) -> list[int]:
        return [index for index, row in enumerate(self.source) if self.predicate(row)]

    @property
    def length(self) -> int:
        return len(self._kept)

    def at(self, index: int) -> Row:
        return self.source.at(self._kept[index])

    def __iter__(self) -> Iterator[Row]:
        # A generator, so that the `len` that `list` calls after `iter` is the only pass of the predicate.
        yield from super().__iter__() if "_kept" in vars(self) else filter(self.predicate, self.source)

    @cached_property
    def span(self) -> int:
        return self.length if self.source.span <= FILTER_AT_ONCE else self.source.span

    def probe(self, slot: int) -> Row | None:
        return self.at(slot) if self.source.span <= FILTER_AT_ONCE else self._keep(self.source.probe(slot))

    def pushed(self, judge: Judge) -> Dataset:
        source = self.source.pushed(lambda row: judge(row) if self.predicate(row) else None)
        return Where(source, self.predicate)

    def unreduced(self) -> Dataset:
        return Where(self.source.unreduced(), self.predicate)

    def spaces(self) -> list[Space]:
        return _followed_by(self._keep, self.source) or super().spaces()

    def _keep(self, row: Row | None) -> Row | None:
        return row if row is not None and self.predicate(row) else None


@dataclass(frozen=True, eq=False, repr=False)
class Map(Derived):
    function: Callable[[Row], Row]

    @cached_property
    def axes(self) -> tuple[str, ...]:
        """Those of one row, since only running the function tells."""
        return tuple(axis for row in itertools.islice(some_rows(self.unreduced()), 1) for axis in row)

    @property
    def length(self) -> int:
        return self.source.length

    def at(self, index: int) -> Row:
        return self._apply(self.source.at(index))

    def __iter__(self) -> Iterator[Row]:
        return map(self._apply, self.source)

    @property
    def span(self) -> int:
        return self.source.span

    def probe(self, slot: int) -> Row | None:
        return self._apply_if_any(self.source.probe(slot))

    def pushed(self, judge: Judge) -> Dataset:
        return Map(self.source.pushed(lambda row: judge(self._apply(row))), self.function)

    def unreduced(self) -> Dataset:
        return Map(self.source.unreduced(), self.function)

    def spaces(self) -> list[Space]:
        return _followed_by(self._apply_if_any, self.source) or super().spaces()

    def _apply(self, row: Row) -> Row:
        return checked_row(self.function(dict(row)), "map's function must return")

    def _apply_if_any(self, row: Row | None) -> Row | None:
        return None if row is None else self._apply(row)


class Unique(Derived):
    @cached_property
    def _kept(self) -> list[int]:
        first: dict[Hashable, int] = {}
        for index, row in enumerate(self.source):
            first.setdefault(identity(row), index)
        return list(first.values())

    @property
    def length(self) -> int:
        return len(self._kept)

    def at(self, index: int) -> Row:
        return self.source.at(self._kept[index])

    def pushed(self, judge: Judge) -> Dataset:
        return Unique(self.source.pushed(judge))

    def unreduced(self) -> Dataset:
        return self.source.unreduced()

    def spaces(self) -> list[Space]:
        return _followed_by(lambda row: row, self.source) or super().spaces()


def identity(value: object) -> Hashable:
    """Equal for values that say the same, hashable or not: a list equals a tuple, and NaN itself."""
    if isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return frozenset((key, identity(entry)) for key, entry in value.items())
    if isinstance(value, np.ndarray):
        return identity(value.tolist())
    if isinstance(value, list | tuple):
        return tuple(map(identity, value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return type(value), *(identity(getattr(value, field.name)) for field in dataclasses.fields(value))
    return value if isinstance(value, Hashable) and value == value else (type(value), repr(value))


def _followed_by(step: Callable[[Row | None], Row | None], source: Dataset) -> list[Space]:
    """The source's spaces with one more step in building a row; none if it is a single parameter."""

    def extended(space: Space) -> Space:
        def build(parts: Sequence[Row]) -> Row | None:
            return step(space.build(parts))

        return Space(space.parameters, build)

    spaces = source.spaces()
    return [extended(space) for space in spaces] if any(len(s.parameters) > 1 for s in spaces) else []
