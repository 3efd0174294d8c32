"""Expands the shipped suites in several processes, since no worker can start until that is done."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

from clvet.fixtures import OpenCLTarget, Target
from clvet.fixtures.targets.isolation import Sandbox
from clvet.validation.selection.entries import Entry, Expansion, expand
from clvet.validation.selection.sources import Suite, shipped_suites

Plain = tuple[list[tuple[str, Sequence[str], int]], dict[str, int]]
"""An expansion without its suite: each entry's id, programs and size, and the removed rows by rule."""

# A helper takes as long to start as fewer rows take to expand.
_ROWS_FOR_A_HELPER = 6000


def expand_shipped(suites: Sequence[Suite], target: Target, processes: int) -> list[Expansion]:
    """This process starts at once, and takes over whatever a helper fails to deliver."""
    rows = {suite: suite.dataset.upper_bound for suite in suites}
    waiting = deque(sorted(suites, key=lambda suite: -rows[suite]))
    places = {(suite.name, id(suite.dataset)): place for place, suite in enumerate(_shipped())}
    done: dict[Suite, Expansion] = {}

    def help_out(sandbox: Sandbox) -> None:
        with suppress(Exception), sandbox:
            sandbox.call(_count_shipped, "__call__")
            for suite in _taken(waiting):
                place = places[suite.name, id(suite.dataset)]
                done[suite] = restored(suite, sandbox.call(_expand_at, "__call__", place))

    helpers = min(processes - 1, sum(rows.values()) // _ROWS_FOR_A_HELPER)
    with ThreadPoolExecutor(max(helpers, 1)) as threads:
        try:
            for _ in range(helpers):
                threads.submit(help_out, Sandbox({"OPENBLAS_NUM_THREADS": "1"}))
            for suite in _taken(waiting):
                done[suite] = expand(suite, target)
        finally:
            waiting.clear()
    return [done.get(suite) or expand(suite, target) for suite in suites]


def plain(expansion: Expansion) -> Plain:
    return [(entry.id, entry.programs, entry.size) for entry in expansion.entries], expansion.removed


def restored(suite: Suite, stored: Plain) -> Expansion:
    entries, removed = stored
    return Expansion(
        suite, [Entry(suite, id, tuple(keys), size) for id, keys, size in entries], Counter(removed)
    )


def _taken(waiting: deque[Suite]) -> Iterator[Suite]:
    with suppress(IndexError):
        while True:
            yield waiting.popleft()


_shipped = cache(shipped_suites)


def _count_shipped() -> int:
    return len(_shipped())


def _expand_at(place: int) -> Plain:
    return plain(expand(_shipped()[place], OpenCLTarget()))
