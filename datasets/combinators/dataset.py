"""The face of every dataset, and what the nodes of its tree ask of each other."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import SupportsIndex

Row = Mapping[str, object]
Predicate = Callable[[Row], object]
Judge = Callable[[Row], bool | None]
"""Accepts or refuses a row; None for a row that a later `where` drops whatever the answer."""


class DatasetError(ValueError):
    """Datasets were put together wrongly."""


@dataclass(frozen=True)
class Space:
    """A dataset as `covering` sees it: one row of each parameter builds a row, or None if filtered out."""

    parameters: tuple["Dataset", ...]
    build: Callable[[Sequence[Row]], Row | None]


class Dataset(ABC):
    """A sequence of rows, each of which maps axis names to values. Rows are made on demand."""

    # The nodes subclass this class, so the methods that make them import them late.

    @property
    @abstractmethod
    def axes(self) -> tuple[str, ...]:
        """The names that its rows may have."""

    @property
    @abstractmethod
    def upper_bound(self) -> int:
        """No fewer than its rows, found without running a filter or a covering."""

    @property
    def length(self) -> int:
        """`len`, without Python's limit of 2^63."""
        return self.upper_bound

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: SupportsIndex) -> Row:
        position, length = operator.index(index), self.length
        if not -length <= position < length:
            raise IndexError(f"row {position} is outside a dataset of {length} rows")
        return self.at(position % length)

    def __iter__(self) -> Iterator[Row]:
        return map(self.at, range(self.length))

    def __repr__(self) -> str:
        return f"<Dataset of {', '.join(self.axes)}: at most {self.upper_bound:,} rows>"

    def __mul__(self, other: "Dataset") -> "Dataset":
        from clvet.datasets.combinators.joins import combine

        return combine(self, other)

    def __add__(self, other: "Dataset") -> "Dataset":
        from clvet.datasets.combinators.joins import concat

        return concat(self, other)

    def where(self, predicate: Predicate) -> "Dataset":
        """The rows for which `predicate(row)` is true."""
        from clvet.datasets.combinators.filters import Where

        return Where(self, predicate)

    def map(self, function: Callable[[Row], Row]) -> "Dataset":
        """Each row replaced by the row that `function(row)` returns."""
        from clvet.datasets.combinators.filters import Map

        return Map(self, function)

    def unique(self) -> "Dataset":
        """The first of each set of equal rows."""
        from clvet.datasets.combinators.filters import Unique

        return Unique(self)

    def sample(self, n: int, seed: int = 0) -> "Dataset":
        """`n` rows drawn without replacement, or all if there are fewer, in their own order."""
        from clvet.datasets.combinators.reductions import Sample

        return Sample(self, _at_least(0, n, "a sample's size"), _at_least(0, seed, "a sample's seed"))

    def covering(self, strength: int = 2) -> "Dataset":
        """Few rows that hold every combination of values of any `strength` factors that the filters allow."""
        from clvet.datasets.combinators.reductions import Covering

        return Covering(self, _at_least(1, strength, "a covering's strength"))

    def restrict(self, accept: Predicate) -> "Dataset":
        """Like `where`, but every `covering` and `sample` chooses anew, among the rows that are accepted.

        `accept` only sees whole rows: a row of a reduced factor counts if some completion is accepted.
        """
        return self.pushed(lambda row: bool(accept(row))).where(accept)

    @abstractmethod
    def at(self, index: int) -> Row:
        """The row at an index that is known to be in range."""

    @property
    def span(self) -> int:
        """How many slots `probe` has. Each row is in one slot, in order, and filters leave slots empty."""
        return self.length

    def probe(self, slot: int) -> Row | None:
        """Random access that need not run a filter over everything first."""
        return self.at(slot)

    def pushed(self, judge: Judge) -> "Dataset":
        """The same tree with `judge` beneath each reduction; itself if there is none."""
        return self

    def unreduced(self) -> "Dataset":
        """Every row that `pushed` could choose."""
        return self

    def spaces(self) -> list[Space]:
        """Its rows as a union of products."""
        return [Space((self,), operator.itemgetter(0))]


def _at_least(lowest: int, value: object, what: str) -> int:
    if isinstance(value, bool) or not isinstance(value, SupportsIndex) or operator.index(value) < lowest:
        raise DatasetError(f"{what} is a whole number from {lowest} up, not {value!r}")
    return operator.index(value)
