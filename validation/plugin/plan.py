"""The cases that `clvet run` chose, as its pytest session and every worker get them."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

from clvet.validation.running import Settings
from clvet.validation.selection import Entry, Selection
from clvet.validation.selection.select import text_matcher
from clvet.validation.selection.shards import weight

MOST_CASES = 32
"""The weight of a batch: so many small cases, or fewer large ones."""

_LEAST_BATCHES = 64
"""For each worker. A smaller run has an item for each case, so that a worker's death names the case."""


@dataclass(frozen=True)
class Plan:
    """A remote worker has no case file, so it gets ids."""

    settings: Settings
    files: dict[str, str]
    """Each Python file, and the word that begins the names of its suites."""
    functions: dict[str, list[str]]
    """The ids of each of their suites."""
    batches: list[list[tuple[str, str]]]
    """The suite and id of each other case."""
    ordinary: str | None
    """The -k for the files' ordinary tests. None leaves them all out."""
    exit_first: bool
    sample: Sequence[str] = ()
    """The ids of the cases that also run under Oclgrind."""

    @staticmethod
    def cases_of(
        selection: Selection, workers: int, isolate: bool
    ) -> tuple[dict[str, list[str]], list[list[tuple[str, str]]]]:
        """`functions` and `batches`. Without isolation a crash ends the worker, so each case runs alone."""
        suites = [*(expansion.suite for expansion in selection.expansions), *selection.nightly]
        functions: dict[str, list[str]] = {suite.name: [] for suite in suites if suite.file}
        for entry in selection.entries:
            if entry.suite.file:
                functions[entry.suite.name].append(entry.id)
        plain = [entry for entry in selection.entries if not entry.suite.file]
        most = min(MOST_CASES, len(plain) // (_LEAST_BATCHES * max(workers, 1))) if isolate else 1
        return functions, list(_batches(plain, most))

    def keeps(self, nodeid: str) -> bool:
        """Whether the ordinary test runs."""
        return self.ordinary is not None and self._matches(nodeid)

    @cached_property
    def _matches(self) -> Any:
        return text_matcher(self.ordinary or "")

    def dumps(self) -> str:
        return json.dumps([self.settings.dumps(), *(getattr(self, name) for name in self.__match_args__[1:])])

    @classmethod
    def loads(cls, text: str) -> "Plan":
        settings, *others = json.loads(text)
        return cls(Settings.loads(settings), *others)


def _batches(entries: Sequence[Entry], most: int) -> Iterator[list[tuple[str, str]]]:
    """A build takes as long as many batches, so each program's cases have batches of their own."""
    for _, alike in groupby(entries, lambda entry: entry.programs):
        batch: list[tuple[str, str]] = []
        load = 0
        for entry in alike:
            if batch and load + weight(entry) > most:
                yield batch
                batch, load = [], 0
            batch.append((entry.suite.name, entry.id))
            load += weight(entry)
        yield batch
