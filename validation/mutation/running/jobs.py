"""What a parent and its child say to each other."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np

from clvet.compute.program import Program
from clvet.fixtures import Case, Run
from clvet.fixtures.user_code import ClassAddress
from clvet.validation.judge import validate
from clvet.validation.mutation.outcomes import Fate, Method, Result
from clvet.validation.mutation.source.mutants import Mutant


class Subject(NamedTuple):
    case: Case
    test: ClassAddress | None = None
    """The suite's function, which judges a run. None for the derived bound."""

    def failure(self, run: Run) -> str:
        return failure_of(self.test.load() if self.test else validate, run)


def failure_of(check: Callable[[Run], object], run: Run) -> str:
    """Why `run` fails `check`, in one line. Empty if it passes."""
    try:
        check(run)
    except AssertionError as failure:
        return str(failure).partition("\n")[0] or "an assertion of the suite failed"
    return ""


class Phase(IntEnum):
    ORIGINAL = 0
    """Building or running what should be right."""
    BUILDING = 1
    RUNNING = 2


BEFORE_TRIALS = -1


class Position(NamedTuple):
    """How far a job has come. Trials count through the subjects once for each method."""

    trial: int = BEFORE_TRIALS
    mutant: int = 0
    phase: int = Phase.ORIGINAL


@dataclass
class Job:
    """Mutants to try on the cases that share some programs. It is sent again after its child dies."""

    group: int
    """The place of the cases' group in the campaign."""
    programs: tuple[Program, ...]
    subjects: tuple[Subject, ...]
    mutants: tuple[Mutant, ...]
    pending: set[tuple[int, Method]]
    """Indices of mutants, each with a method that has yet to catch it."""
    alone: set[int]
    """The mutants that need a build of their own."""
    recheck: bool = False
    """Whether these mutants have survived these cases once, behind the switch."""
    start: Position = field(default_factory=Position)

    def methods_of(self, mutant: int) -> list[Method]:
        return [method for method in Method if (mutant, method) in self.pending]

    def trial(self, index: int) -> tuple[Method, Subject]:
        turn, subject = divmod(max(index, 0), len(self.subjects))
        return list(Method)[turn], self.subjects[subject]


class Decided(NamedTuple):
    mutant: int
    method: Method
    result: Result


class Unswitchable(NamedTuple):
    mutants: set[int]


class OriginalFailed(Exception):
    """The kernel failed with no fault planted."""


class SharedState:
    """A file that both processes map, so that it outlasts the child's death."""

    def __init__(self, path: Path, job: Job, *, new: bool = False) -> None:
        if new:
            path.unlink(missing_ok=True)
        shape = (len(Method), len(job.mutants), len(job.subjects))
        fields = np.dtype([("position", np.int32, len(Position._fields)), ("reached", np.bool_, shape)])
        record = np.asarray(np.memmap(path, fields, "w+" if new else "r+", shape=1))
        self.position = record["position"][0]
        """The fields of a `Position`."""
        self.reached = dict(zip(Method, record["reached"][0], strict=True))
        """By mutant and subject, whether that case executed it."""

    def survival(self, mutant: int, method: Method) -> Result:
        reached = self.reached[method][mutant]
        bits = int.from_bytes(np.packbits(reached, bitorder="little").tobytes(), "little")
        return Result(Fate.SURVIVED, runs=bits.bit_count(), reached=bits)
