"""From a suite's rows to the cases that a target takes."""

import gc
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from sys import intern

from clvet.compute.errors import Refused
from clvet.datasets import MAX_CASES, DatasetError, Row
from clvet.fixtures import AxisError, Case, Target
from clvet.validation.errors import UsageError
from clvet.validation.selection.sources import Suite


@dataclass(frozen=True, slots=True)
class Entry:
    """One case of one suite. It keeps the id and not the `Case`, so that a million fit in memory."""

    suite: Suite
    id: str
    programs: tuple[str, ...] = ()
    size: int = 0
    skip: str = ""
    """Why a row of a case file cannot run. Then `id` may be only a label."""

    @property
    def case(self) -> Case:
        return Case.parse(self.id)


@dataclass
class Expansion:
    """What became of one suite's rows."""

    suite: Suite
    entries: list[Entry] = field(default_factory=list)
    """In the dataset's order, with duplicates and skipped rows."""
    removed: Counter[str] = field(default_factory=Counter)
    """The refused rows by rule. Beneath `covering` and `sample`, those that the search met."""


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Expanding makes many small objects that last, and the collector would walk them again and again."""
    before = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*before)


@_rare_collections()
def expand(suite: Suite, target: Target) -> Expansion:
    """Raises `UsageError` for a row that cannot be read, and for a user's suite that ends up empty."""
    reader = _Reader(suite, target)
    expansion = Expansion(suite)
    if suite.module and not target.has(suite.operator):
        return expansion
    try:
        if suite.case_set and (suite.case_set.origins or suite.case_set.skipped):
            expansion.entries += map(reader.listed, suite.dataset)
            expansion.entries += (Entry(suite, label, skip=why) for label, why in suite.case_set.skipped)
            return expansion
        expansion.entries += map(reader.entry, suite.dataset.restrict(reader.accepts))
    except DatasetError as error:
        raise UsageError(f"{suite.name}: {error}") from error
    expansion.removed = reader.removed
    if not expansion.entries and not suite.module:
        why = "".join(f"\n  {reader.removed[r.rule]:,} removed: {r}" for r in reader.examples.values())
        raise UsageError(f"{suite.name} has no case that can run{why or ': its dataset is empty'}")
    return expansion


def refuse_huge(suites: Iterable[Suite], shards: int = 1) -> None:
    bounds = {suite: suite.dataset.upper_bound for suite in suites}
    if sum(bounds.values()) > MAX_CASES * shards:
        largest = max(bounds, key=lambda suite: bounds[suite])
        raise UsageError(
            f"the selection has up to {sum(bounds.values()):,} cases ({largest.name}: {bounds[largest]:,}), "
            f"and a run takes {MAX_CASES:,}; reduce it with covering or sample, or split it with --shard I/N"
        )


class _Reader:
    """Remembers each row's fate, since a covering array asks about a row more than once."""

    def __init__(self, suite: Suite, target: Target) -> None:
        self.suite, self.target = suite, target
        self.removed: Counter[str] = Counter()
        self.examples: dict[str, Refused] = {}
        self._fates: dict[Hashable, bool] = {}

    def accepts(self, row: Row) -> bool:
        key: Hashable = (intern(" ".join(row)), *row.values())
        try:
            fate = self._fates.get(key)
        except TypeError:
            fate = self._fates.get(key := repr(row))
        if fate is None:
            try:
                refusal = self.target.refusal(self._case(row))
            except Refused as refused:
                refusal = refused
            if refusal is not None:
                self.removed[refusal.rule] += 1
                self.examples.setdefault(refusal.rule, refusal)
            fate = self._fates[key] = refusal is None
        return fate

    def entry(self, row: Row) -> Entry:
        return self._entry(self._case(row))

    def listed(self, row: Row) -> Entry:
        """A row that the user wrote out, which is skipped with the reason and never dropped."""
        try:
            case = self._case(row)
        except Refused as refused:
            parts = (f"{name}:{_text(value)}" for name, value in row.items() if value is not None)
            return Entry(self.suite, "/".join((self.suite.operator.name, *parts)), skip=str(refused))
        if (refusal := self.target.refusal(case)) is not None:
            return Entry(self.suite, case.id, skip=str(refusal))
        return self._entry(case)

    def _entry(self, case: Case) -> Entry:
        return Entry(self.suite, case.id, self.target.programs(case), case.size)

    def _case(self, row: Row) -> Case:
        try:
            case = self.suite.operator.case(row)
            # Users' rows are never rewritten.
            return self.target.adapt(self.target.fitted(case) if self.suite.module else case)
        except AxisError as error:
            place = self.suite.case_set.origin(row) if self.suite.case_set else self.suite.name
            raise UsageError(f"{place}: {error}") from error


def _text(value: object, joint: str = "x") -> str:
    if isinstance(value, list | tuple):
        return joint.join(_text(part, "_") for part in value)
    return str(value).lower() if isinstance(value, bool) else " ".join(str(value).split())
