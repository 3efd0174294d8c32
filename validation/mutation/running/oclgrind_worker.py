"""Runs one mutant under Oclgrind, in a sandbox."""

import os
import time
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from clvet.compute.errors import BuildError
from clvet.compute.program import Program
from clvet.fixtures import Crashed, OclgrindTarget, OpenCLTarget, run_case
from clvet.validation.mutation.groups import Group
from clvet.validation.mutation.outcomes import Fate, Result
from clvet.validation.mutation.running.builtins import Builtins
from clvet.validation.mutation.running.jobs import OriginalFailed, Subject
from clvet.validation.mutation.running.programs import SwappedPrograms, preprocessor_of
from clvet.validation.mutation.running.workers import Worker, ending, limit_time, mute
from clvet.validation.mutation.source.mutants import Mutant
from clvet.validation.mutation.source.planting import planted

MUTANT_SECONDS = 5.0
"""The processor time after which a mutant starts no more cases."""
RUN_SECONDS = 20.0
"""The processor time for one run of a case."""


class OclgrindJob(NamedTuple):
    mutant: Mutant
    sample: Group


class OclgrindWorker(Worker[OclgrindJob, Result | OriginalFailed]):
    """A result with no catch and no runs is one that Oclgrind could not judge, and its reason says why."""

    def __init__(self, target: OpenCLTarget, seed: int) -> None:
        super().__init__(__name__)
        self._runner = _Runner(
            OclgrindTarget(target.kernels, name=target.name, precision=target.precision), seed
        )

    def start(self, job: OclgrindJob) -> None:
        self.sandbox.begin(self._runner, "run", [(job.mutant, job.sample.subjects)])

    def receive(self) -> Result | OriginalFailed:
        try:
            result: Result = self.sandbox.answer()
        except OriginalFailed as failure:
            return failure
        except Crashed:
            # The simulator may be at fault, so this is no catch.
            return Result(Fate.SURVIVED, reason=f"Oclgrind {ending(self.sandbox)}")
        return result


class _Runner:
    """The child's side."""

    def __init__(self, target: OclgrindTarget, seed: int) -> None:
        self._target, self._seed = target, seed

    def run(self, mutant: Mutant, subjects: Sequence[Subject]) -> Result:
        mute()
        os.environ["OCLGRIND_NUM_THREADS"] = "1"
        try:
            return self._result(mutant, subjects)
        finally:
            limit_time(0)

    def _result(self, mutant: Mutant, subjects: Sequence[Subject]) -> Result:
        start, runs, obstacle = time.process_time(), 0, "Oclgrind does not compile its code"
        unbuilt = None
        for subject in subjects:
            if time.process_time() - start > MUTANT_SECONDS:
                break
            try:
                result = self._in_case(mutant, subject)
            except OriginalFailed:
                raise
            except Exception as error:
                obstacle = str(error).partition("\n")[0] or type(error).__name__
                continue
            if result.fate.is_kill:
                return result
            runs += result.runs
            unbuilt = result if result.fate is Fate.UNBUILT else unbuilt
        return unbuilt or Result(Fate.SURVIVED, reason="" if runs else obstacle, runs=runs)

    def _in_case(self, mutant: Mutant, subject: Subject) -> Result:
        programs, case = self._programs(subject), subject.case
        if not any(self._changes(mutant, program) for program in programs):
            return Result(Fate.SURVIVED)
        try:
            reason = self._failure(subject, {program.key: planted(program, mutant) for program in programs})
            result = Result(Fate.WRONG, case.id, reason) if reason else Result(Fate.SURVIVED, runs=1)
        except BuildError:
            result = Result(Fate.UNBUILT, case.id, f"it does not build for {case.id}")
        # A fault of the unchanged kernel shows in the mutant too, so a mutant that passes spares this run.
        if not result.runs and (failure := self._failure(subject, {p.key: p for p in programs})):
            raise OriginalFailed(f"{case.id}: {failure}")
        return result

    def _programs(self, subject: Subject) -> list[Program]:
        launches = self._target._launches(subject.case, self._target._open().capabilities)
        return [launch.program for launch in launches]

    def _changes(self, mutant: Mutant, program: Program) -> bool:
        return _preprocessor_of(self._target._open(), program.files).changes(mutant, program)

    def _failure(self, subject: Subject, swaps: dict[str, Program]) -> str:
        limit_time(RUN_SECONDS)
        device = self._target._open()
        device.programs = programs = SwappedPrograms(device, Builtins())
        programs.swaps = swaps
        return subject.failure(run_case(subject.case, self._target, self._seed))


_preprocessor_of = cache(preprocessor_of)
