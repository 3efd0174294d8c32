"""Cases grouped by the programs that they build, in the order likeliest to catch a fault soon."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clvet.compute.program import Program
from clvet.fixtures import Case
from clvet.validation.mutation.running.jobs import Subject
from clvet.validation.mutation.source.liveness import Preprocessor

# Cases with more input elements take long enough to be worth trying last.
_LARGE = 2**13


@dataclass(frozen=True, eq=False)
class Group:
    programs: tuple[Program, ...]
    subjects: tuple[Subject, ...]

    @cached_property
    def key(self) -> str:
        """Changes with the programs' source."""
        return _digest(program.key for program in self.programs)

    @cached_property
    def cases_key(self) -> str:
        return _digest(subject.case.id for subject in self.subjects)


def grouped(
    subjects: Iterable[Subject],
    programs_of: Callable[[Case], tuple[Program, ...]],
    preprocessor: Preprocessor,
) -> list[Group]:
    members: dict[tuple[Program, ...], list[Subject]] = {}
    # Neighbouring cases of a suite are alike, so a shuffle meets every aspect sooner.
    for subject in sorted(subjects, key=lambda s: (s.case.size > _LARGE, _digest([s.case.id]))):
        members.setdefault(programs_of(subject.case), []).append(subject)
    groups = [Group(programs, tuple(some)) for programs, some in members.items()]
    features = [
        [one for p in group.programs for one in (*preprocessor.compiled(p).pieces, *p.defines)]
        for group in groups
    ]
    weights = [len(group.subjects).bit_length() ** 2 for group in groups]
    return [groups[index] for index in varied_first(features, weights)]


def varied_first(features: Sequence[Sequence[object]], weights: Sequence[int]) -> Iterator[int]:
    """Indices. Next comes the one with a high weight and the most features that few before it had."""
    columns: dict[object, int] = {}
    numbered = [[columns.setdefault(one, len(columns)) for one in some] for some in features]
    has = np.zeros((len(features), len(columns)), np.int64)
    for row, indices in zip(has, numbered, strict=True):
        row[indices] = 1
    # Integers, so that the order is the same on every machine.
    left, times_seen = np.array(weights), np.zeros(len(columns), np.int64)
    for _ in features:
        best = int(np.argmax(left * (1 + has @ (2**30 // (1 + times_seen) ** 2))))
        yield best
        times_seen += has[best]
        left[best] = 0


def _digest(texts: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()[:16]
