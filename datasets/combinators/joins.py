"""Datasets made of several: products, zips and concatenations."""

import bisect
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from clvet.datasets.combinators.dataset import Dataset, DatasetError, Judge, Row, Space
from clvet.datasets.combinators.scatter import digits, shuffled

COMPLETIONS = 256
"""How many rows of the other factors are tried before a row of a reduced factor counts as refused."""
MAX_PROBES = 65_536


def combine(*datasets: Dataset) -> Dataset:
    """Every row of each with every row of the others; the last varies fastest."""
    _check_datasets(datasets, "combine (*)")
    _check_distinct(dataset.axes for dataset in datasets)
    return Product(tuple(f for d in datasets for f in (d.factors if isinstance(d, Product) else (d,))))


def zip_(*datasets: Dataset) -> Dataset:
    """The first rows joined, the second rows joined, and so on."""
    _check_datasets(datasets, "zip")
    _check_distinct(dataset.axes for dataset in datasets)
    if len({dataset.length for dataset in datasets}) > 1:
        lengths = ", ".join(f"{'/'.join(dataset.axes)} has {dataset.length}" for dataset in datasets)
        raise DatasetError(f"zip needs equal lengths, but {lengths}")
    return Zip(datasets)


def concat(*datasets: Dataset) -> Dataset:
    """One after another. Their axes may differ."""
    _check_datasets(datasets, "concat (+)")
    return Concat(tuple(p for d in datasets for p in (d.parts if isinstance(d, Concat) else (d,))))


@dataclass(frozen=True, eq=False, repr=False)
class Product(Dataset):
    factors: tuple[Dataset, ...]

    @property
    def axes(self) -> tuple[str, ...]:
        return tuple(axis for factor in self.factors for axis in factor.axes)

    @cached_property
    def upper_bound(self) -> int:
        return math.prod(factor.upper_bound for factor in self.factors)

    @cached_property
    def length(self) -> int:
        return math.prod(factor.length for factor in self.factors)

    def at(self, index: int) -> Row:
        positions = digits(index, [factor.length for factor in self.factors])
        return _merge([factor.at(i) for factor, i in zip(self.factors, positions, strict=True)])

    def __iter__(self) -> Iterator[Row]:
        if any(factor.upper_bound > MAX_PROBES for factor in self.factors):
            # itertools.product would list each factor before it gave the first row.
            return super().__iter__()
        return map(_merge, itertools.product(*self.factors))

    @cached_property
    def span(self) -> int:
        return math.prod(factor.span for factor in self.factors)

    def probe(self, slot: int) -> Row | None:
        slots = digits(slot, [factor.span for factor in self.factors])
        return _merge_all(factor.probe(i) for factor, i in zip(self.factors, slots, strict=True))

    def pushed(self, judge: Judge) -> Dataset:
        # Left to right, so that a factor is judged with the rows that those before it have kept.
        done: list[Dataset] = []
        for position, factor in enumerate(self.factors):
            others = Product((*done, *(later.unreduced() for later in self.factors[position + 1 :])))
            done.append(factor.pushed(_SomeCompletion(judge, others)))
        return Product(tuple(done))

    def unreduced(self) -> Dataset:
        return Product(tuple(factor.unreduced() for factor in self.factors))

    def spaces(self) -> list[Space]:
        return [_joined(choice) for choice in itertools.product(*(f.spaces() for f in self.factors))]


@dataclass(frozen=True, eq=False, repr=False)
class Zip(Dataset):
    """No filter is pushed into its columns: rows chosen anew would change partners."""

    columns: tuple[Dataset, ...]

    @property
    def axes(self) -> tuple[str, ...]:
        return tuple(axis for column in self.columns for axis in column.axes)

    @cached_property
    def upper_bound(self) -> int:
        return self.columns[0].length

    def at(self, index: int) -> Row:
        return _merge([column.at(index) for column in self.columns])


@dataclass(frozen=True, eq=False, repr=False)
class Concat(Dataset):
    parts: tuple[Dataset, ...]

    @property
    def axes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(axis for part in self.parts for axis in part.axes))

    @cached_property
    def upper_bound(self) -> int:
        return sum(part.upper_bound for part in self.parts)

    @cached_property
    def _row_starts(self) -> list[int]:
        return [0, *itertools.accumulate(part.length for part in self.parts)]

    @cached_property
    def _slot_starts(self) -> list[int]:
        return [0, *itertools.accumulate(part.span for part in self.parts)]

    @property
    def length(self) -> int:
        return self._row_starts[-1]

    def at(self, index: int) -> Row:
        part = bisect.bisect_right(self._row_starts, index) - 1
        return self.parts[part].at(index - self._row_starts[part])

    def __iter__(self) -> Iterator[Row]:
        return itertools.chain.from_iterable(self.parts)

    @property
    def span(self) -> int:
        return self._slot_starts[-1]

    def probe(self, slot: int) -> Row | None:
        part = bisect.bisect_right(self._slot_starts, slot) - 1
        return self.parts[part].probe(slot - self._slot_starts[part])

    def pushed(self, judge: Judge) -> Dataset:
        return Concat(tuple(part.pushed(judge) for part in self.parts))

    def unreduced(self) -> Dataset:
        return Concat(tuple(part.unreduced() for part in self.parts))

    def spaces(self) -> list[Space]:
        spaces = [space for part in self.parts for space in part.spaces()]
        return spaces if any(len(space.parameters) > 1 for space in spaces) else super().spaces()


def some_rows(dataset: Dataset) -> Iterator[Row]:
    """The first row if it is in the first slot, and then rows from all over the dataset."""
    scattered = (slot for slot in itertools.islice(shuffled(dataset.span), MAX_PROBES) if slot)
    slots = itertools.chain(range(min(1, dataset.span)), scattered)
    return (row for row in map(dataset.probe, slots) if row is not None)


@dataclass
class _SomeCompletion:
    """Judges a factor's row by joining it with rows of the other factors."""

    judge: Judge
    others: Dataset

    @cached_property
    def completions(self) -> list[Row]:
        return list(itertools.islice(some_rows(self.others), COMPLETIONS))

    def __call__(self, row: Row) -> bool | None:
        answer = None
        for position, completion in enumerate(self.completions):
            verdict = self.judge(_merge((row, completion)))
            if verdict:
                # What completed one row is likely to complete the next.
                self.completions.insert(0, self.completions.pop(position))
                return True
            if verdict is False:
                answer = False
        return answer


def _joined(spaces: Sequence[Space]) -> Space:
    starts = [0, *itertools.accumulate(len(space.parameters) for space in spaces)]
    builders = [(s.build, slice(*ends)) for s, ends in zip(spaces, itertools.pairwise(starts), strict=True)]
    return Space(
        tuple(parameter for space in spaces for parameter in space.parameters),
        lambda parts: _merge_all(build(parts[own]) for build, own in builders),
    )


def _merge(parts: Sequence[Row]) -> Row:
    row: dict[str, object] = {}
    for part in parts:
        row.update(part)
    if len(row) != sum(map(len, parts)):
        # A map may add an axis to only some rows, which `axes` cannot foresee.
        _check_distinct(parts)
    return row


def _merge_all(parts: Iterable[Row | None]) -> Row | None:
    present = []
    for part in parts:
        if part is None:
            return None
        present.append(part)
    return _merge(present)


def _check_datasets(datasets: Sequence[object], operation: str) -> None:
    if not datasets:
        raise DatasetError(f"{operation} needs at least one dataset")
    for dataset in datasets:
        if not isinstance(dataset, Dataset):
            raise DatasetError(f"{operation} takes datasets, not {dataset!r}; write make(axis, values)")


def _check_distinct(groups: Iterable[Iterable[str]]) -> None:
    repeated = [axis for axis, count in Counter(itertools.chain(*groups)).items() if count > 1]
    if repeated:
        raise DatasetError(
            f"the axis {', '.join(repeated)} is repeated; give it once, or join alternatives with +"
        )
