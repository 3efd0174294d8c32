"""Cases grouped by the programs that they build, in the order likeliest to catch a fault soon."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clvet.compute.launch import Program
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
    return _varied_first([Group(programs, tuple(some)) for programs, some in members.items()], preprocessor)


def _varied_first(groups: Sequence[Group], preprocessor: Preprocessor) -> list[Group]:
    """Next comes the group with many cases, and with the most code and defines that few before it had."""
    columns: dict[object, int] = {}
    features = [
        [
            columns.setdefault(one, len(columns))
            for p in group.programs
            for one in (*preprocessor.compiled(p).pieces, *p.defines)
        ]
        for group in groups
    ]
    has = np.zeros((len(groups), len(columns)), np.int64)
    for row, indices in zip(has, features, strict=True):
        row[indices] = 1
    weights = np.array([len(group.subjects).bit_length() ** 2 for group in groups])
    # Integers, so that the order is the same on every machine.
    times_seen = np.zeros(len(columns), np.int64)
    order = []
    for _ in groups:
        best = int(np.argmax(weights * (1 + has @ (2**30 // (1 + times_seen) ** 2))))
        order.append(groups[best])
        times_seen += has[best]
        weights[best] = 0
    return order


def _digest(texts: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()[:16]
