"""What a parent and its child say to each other."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

from clvet.compute.launch import Program
from clvet.fixtures import Case
from clvet.fixtures.user_code import ClassAddress
from clvet.validation.mutation.outcomes import Method, Result
from clvet.validation.mutation.source.mutants import Mutant


class Subject(NamedTuple):
    case: Case
    test: ClassAddress | None = None
    """The suite's function, which judges a run. None for the derived bound."""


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


class Shared(NamedTuple):
    """Memory of both processes, which outlasts a child's death."""

    position: Any
    """The fields of a `Position`."""
    runs: Mapping[Method, Any]
    """For each mutant, the cases that executed it."""


@dataclass
class Job:
    """Mutants to try on the cases that share some programs. It is sent again after its child dies."""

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


class Broken(NamedTuple):
    """The original failed. The child then ends, since a mutant may have damaged it."""

    reason: str


class Done(NamedTuple):
    pass


Message = Decided | Unswitchable | Broken | Done
