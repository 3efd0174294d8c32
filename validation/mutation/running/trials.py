"""The child's side: each case on the original, then on every pending mutant that it executes."""

import gc
import os
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from clvet.compute import Device
from clvet.compute.errors import BuildError
from clvet.fixtures import OpenCLTarget, Run
from clvet.fixtures.targets import tripwires
from clvet.fixtures.targets.base import Execution
from clvet.validation.judge import validate
from clvet.validation.mutation.outcomes import Fate, Method, Result, customary_case, customary_tolerance
from clvet.validation.mutation.running.builtins import Builtins
from clvet.validation.mutation.running.jobs import (
    BEFORE_TRIALS,
    Decided,
    Job,
    OriginalFailed,
    Phase,
    SharedState,
    Subject,
    Unswitchable,
    failure_of,
)
from clvet.validation.mutation.running.replay import RecordingTarget
from clvet.validation.mutation.running.selector import MutantSelector
from clvet.validation.mutation.running.workers import limit_time, mute

LEAST_SECONDS = 0.5
SLOWDOWN = 50
_BUILD_SECONDS = 300


class JobRunner:
    """What the sandbox holds."""

    def __init__(self, target: OpenCLTarget, builtins: Builtins, seed: int, scratch: str) -> None:
        self._target, self._builtins, self._seed, self._scratch = target, builtins, seed, scratch
        self._capabilities = Device.open(target.device).capabilities

    def take(self, job: Job, state: Path) -> None:
        self._messages = self._run(job, SharedState(state, job))

    def next_message(self) -> Decided | Unswitchable:
        """Raises `StopIteration` once the job is done."""
        return next(self._messages)

    def _run(self, job: Job, state: SharedState) -> Iterator[Decided | Unswitchable]:
        try:
            yield from _Trials(job, self._recording, self._builtins, self._seed, state).run()
        except Exception as error:
            raise OriginalFailed(str(error) or type(error).__name__) from None
        finally:
            limit_time(0)

    @cached_property
    def _recording(self) -> RecordingTarget:
        mute()
        os.environ.update(
            POCL_CACHE_DIR=f"{self._scratch}/pocl-{os.getpid()}",
            POCL_WORK_GROUP_SPECIALIZATION="0",
            POCL_WORK_GROUP_METHOD="loops",
            POCL_MAX_PTHREAD_COUNT="1",
            POCL_CPU_MAX_CU_COUNT="1",
        )
        # With one thread the driver reports one compute unit, and a plan may depend on their number.
        Device.open(self._target.device).capabilities = self._capabilities
        # The user's cache knows that the device works; the mutants' programs are kept out of it.
        os.environ["CLVET_CACHE_DIR"] = self._scratch
        gc.freeze()
        return RecordingTarget(self._target)


class _Trial:
    """One case under one method. Its inputs and bounds serve every mutant."""

    def __init__(self, method: Method, subject: Subject, target: RecordingTarget, seed: int) -> None:
        self.case = subject.case if method is Method.CLVET else customary_case(subject.case)
        self._method, self._subject, self._target, self._seed = method, subject, target, seed
        self._inputs = target.representable(self.case, self.case.fixture.inputs(self.case, seed))
        started = time.process_time()
        self._original, self.repeats = target.record(self.case, self._inputs)
        self.seconds = max(LEAST_SECONDS, SLOWDOWN * (time.process_time() - started))

    def departure(self) -> Execution | None:
        """Execute what is switched on, and give its result unless that is the original's."""
        done = self._target.execute(self.case, self._inputs)
        same = all(
            done.outputs[name].tobytes() == was.tobytes() for name, was in self._original.outputs.items()
        )
        return None if same and done.findings == self._original.findings else done

    @cached_property
    def original_failure(self) -> str:
        return self.failure(self._original)

    def failure(self, done: Execution) -> str:
        run = Run(self.case, self._inputs, done.outputs, self._bounds, done.findings, done.kernel, self._seed)
        run = replace(run, arithmetic=self._target.arithmetic(done))
        if self._method is Method.CLVET:
            return self._subject.failure(run)
        tolerance = customary_tolerance(self.case.dst.dtype)
        return failure_of(lambda run: validate(run, tolerance), replace(run, findings=()))

    @cached_property
    def _bounds(self) -> Any:
        return self.case.fixture.bounds(self.case, self._inputs, self._target.arithmetic(self._original))


class _Trials:
    def __init__(
        self, job: Job, target: RecordingTarget, builtins: Builtins, seed: int, state: SharedState
    ) -> None:
        self._job, self._target, self._seed, self._state = job, target, seed, state
        self._enter(Phase.ORIGINAL, *job.start[:2])
        switched = [mutant for index, mutant in enumerate(job.mutants) if index not in job.alone]
        self._selector = MutantSelector(Device.open(target.device), builtins, job.programs, switched)
        job.alone = {
            index for index, mutant in enumerate(job.mutants) if mutant.id not in self._selector.switched
        }

    def run(self) -> Iterator[Decided | Unswitchable]:
        job = self._job
        yield Unswitchable(job.alone)
        # Before any mutant can end this process, since a new one takes half a second to start the compiler.
        for index in sorted(job.alone):
            due = job.methods_of(index) if job.start[:2] <= (BEFORE_TRIALS, index) else []
            if due and (unbuilt := self._build_alone(BEFORE_TRIALS, index)):
                for method in due:
                    yield self._decide(index, method, unbuilt)
        for at in range(max(job.start.trial, 0), len(Method) * len(job.subjects)):
            method, subject = job.trial(at)
            waiting = sorted(i for i, m in job.pending if m is method and (at, i) >= job.start[:2])
            if waiting:
                with tripwires.laid(method is Method.CLVET):
                    yield from self._try_case(at, method, subject, waiting)

    def _try_case(self, at: int, method: Method, subject: Subject, waiting: list[int]) -> Iterator[Decided]:
        self._enter(Phase.ORIGINAL, at, waiting[0])
        self._selector.take_reached()
        trial = _Trial(method, subject, self._target, self._seed)
        reached = self._selector.take_reached()
        for index in waiting:
            if index in self._job.alone or self._job.mutants[index].id in reached:
                self._state.reached[method][index, at % len(self._job.subjects)] = True
                if result := self._try_mutant(at, index, method, trial):
                    yield self._decide(index, method, result)

    def _decide(self, index: int, method: Method, result: Result) -> Decided:
        self._job.pending.remove((index, method))
        return Decided(index, method, result)

    def _build_alone(self, at: int, index: int) -> Result | None:
        self._enter(Phase.BUILDING, at, index)
        try:
            self._selector.build_alone(self._job.mutants[index])
        except BuildError as error:
            lines = str(error).splitlines()
            return Result(Fate.UNBUILT, reason=next((line for line in lines if "error" in line), lines[0]))
        return None

    def _try_mutant(self, at: int, index: int, method: Method, trial: _Trial) -> Result | None:
        mutant, alone = self._job.mutants[index], index in self._job.alone
        if alone and (unbuilt := self._build_alone(at, index)):
            return unbuilt
        self._enter(Phase.RUNNING, at, index, trial.seconds)
        with self._selector.running(mutant):
            try:
                done = trial.departure() if alone or not trial.repeats() else None
            except Exception as error:
                return Result(Fate.CRASHED, trial.case.id, f"{type(error).__name__}: {error}")
        if done is None:
            return None
        self._enter(Phase.ORIGINAL, at, index)
        if trial.original_failure:
            if method is Method.CLVET:
                raise AssertionError(trial.original_failure)
            # A flat tolerance fails some right results, and such a case proves nothing.
            return None
        reason = trial.failure(done)
        return Result(Fate.WRONG, trial.case.id, reason) if reason else None

    def _enter(self, phase: Phase, trial: int, mutant: int, seconds: float = _BUILD_SECONDS) -> None:
        self._state.position[:] = [trial, mutant, phase]
        limit_time(seconds)
