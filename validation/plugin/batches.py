"""Groups neighbouring small cases, which then share one item, one request to the child and one report."""

from collections.abc import Iterator, Sequence

from clvet.validation.selection import Entry

MOST_CASES = 64
MOST_ELEMENTS = 2**17
"""Input elements of a batch, so that batches take alike and xdist can balance them by number."""

_LEAST_FOR_A_WORKER = 16


def batch_starts(entries: Sequence[Entry], workers: int) -> Iterator[int]:
    """The position of each batch's first entry. A suite's own function may do anything, so it runs alone."""
    most = min(MOST_CASES, len(entries) // (_LEAST_FOR_A_WORKER * max(workers, 1)))
    plain = {suite: suite.is_plain for suite in {entry.suite for entry in entries}}
    cases, elements = most, 0
    for position, entry in enumerate(entries):
        before = entries[position - 1]
        cases, elements = cases + 1, elements + entry.size
        # A build takes as long as many batches, so each must be free to go to another worker.
        alike = entry.programs == before.programs and plain[entry.suite] and plain[before.suite]
        if not alike or cases > most or elements > MOST_ELEMENTS:
            cases, elements = 1, entry.size
            yield position
