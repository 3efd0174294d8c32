"""The child's side: each case on the original, then on every pending mutant that it executes."""

import gc
import os
import resource
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from multiprocessing.connection import Connection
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
    Broken,
    Decided,
    Done,
    Job,
    Message,
    Phase,
    Shared,
    Subject,
    Unswitchable,
)
from clvet.validation.mutation.running.replay import RecordingTarget
from clvet.validation.mutation.running.switchboard import Switchboard

# Deadlines count processor time, so that a busy machine does not turn a survivor into a time-out.
LEAST_SECONDS = 0.5
SLOWDOWN = 50
_BUILD_SECONDS = 300
# For a child that is stuck without computing.
_LEAST_WALL_SECONDS = 60


def serve(
    connection: Connection, shared: Shared, target: OpenCLTarget, builtins: Builtins, seed: int, scratch: str
) -> None:
    """Run jobs until the connection closes."""
    _isolate(scratch)
    # The user's cache knows that the device works; the mutants' programs are kept out of it.
    Device.open(target.device)
    os.environ["CLVET_CACHE_DIR"] = scratch
    gc.freeze()
    recording = RecordingTarget(target)
    with suppress(EOFError):
        while True:
            _deadline(0)
            job = connection.recv()
            try:
                _Trials(job, recording, builtins, seed, connection.send, shared).run()
            except Exception as error:
                connection.send(Broken(str(error) or type(error).__name__))
                break
    os._exit(0)


def _isolate(scratch: str) -> None:
    os.environ.update(
        POCL_CACHE_DIR=f"{scratch}/pocl-{os.getpid()}",
        POCL_WORK_GROUP_SPECIALIZATION="0",
        POCL_WORK_GROUP_METHOD="loops",
        POCL_MAX_PTHREAD_COUNT="1",
        POCL_CPU_MAX_CU_COUNT="1",
    )
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)


def _deadline(seconds: float) -> None:
    """Have a signal end this process once it has computed so long. 0 is never."""
    signal.setitimer(signal.ITIMER_PROF, seconds)
    signal.setitimer(signal.ITIMER_REAL, seconds and max(_LEAST_WALL_SECONDS, 10 * seconds))


class _Trial:
    """One case under one method. Its inputs and bounds serve every mutant."""

    def __init__(self, method: Method, subject: Subject, target: RecordingTarget, seed: int) -> None:
        self.case = subject.case if method is Method.CLVET else customary_case(subject.case)
        self._method, self._test, self._target, self._seed = method, subject.test, target, seed
        self._inputs = self.case.fixture.inputs(self.case, seed)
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
        run = replace(run, arithmetic=done.arithmetic)
        try:
            if self._method is Method.CUSTOMARY:
                validate(replace(run, findings=()), customary_tolerance(self.case.dst.dtype))
            else:
                (self._test.load() if self._test else validate)(run)
        except AssertionError as failure:
            return str(failure).partition("\n")[0] or "an assertion of the suite failed"
        return ""

    @cached_property
    def _bounds(self) -> Any:
        return self.case.fixture.bounds(self.case, self._inputs, self._original.arithmetic)


class _Trials:
    def __init__(
        self,
        job: Job,
        target: RecordingTarget,
        builtins: Builtins,
        seed: int,
        send: Callable[[Message], None],
        shared: Shared,
    ) -> None:
        self._job, self._target, self._seed, self._send, self._shared = job, target, seed, send, shared
        self._enter(Phase.ORIGINAL, *job.start[:2])
        switched = [mutant for index, mutant in enumerate(job.mutants) if index not in job.alone]
        self._board = Switchboard(Device.open(target.device), builtins, job.programs, switched)
        job.alone = {
            index for index, mutant in enumerate(job.mutants) if mutant.id not in self._board.switched
        }
        send(Unswitchable(job.alone))

    def run(self) -> None:
        job = self._job
        # Before any mutant can end this process, since a new one takes half a second to start the compiler.
        for index in sorted(job.alone):
            due = job.methods_of(index) if job.start[:2] <= (BEFORE_TRIALS, index) else []
            if due and (unbuilt := self._build_alone(BEFORE_TRIALS, index)):
                for method in due:
                    self._decide(index, method, unbuilt)
        for at in range(max(job.start.trial, 0), len(Method) * len(job.subjects)):
            method, subject = job.trial(at)
            waiting = sorted(i for i, m in job.pending if m is method and (at, i) >= job.start[:2])
            if waiting:
                with tripwires.laid(method is Method.CLVET):
                    self._try_case(at, method, subject, waiting)
        self._send(Done())

    def _try_case(self, at: int, method: Method, subject: Subject, waiting: list[int]) -> None:
        self._enter(Phase.ORIGINAL, at, waiting[0])
        self._board.take_reached()
        trial = _Trial(method, subject, self._target, self._seed)
        reached = self._board.take_reached()
        for index in waiting:
            if index in self._job.alone or self._job.mutants[index].id in reached:
                self._shared.runs[method][index] += 1
                if result := self._try_mutant(at, index, method, trial):
                    self._decide(index, method, result)

    def _decide(self, index: int, method: Method, result: Result) -> None:
        self._job.pending.remove((index, method))
        self._send(Decided(index, method, result))

    def _build_alone(self, at: int, index: int) -> Result | None:
        self._enter(Phase.BUILDING, at, index)
        try:
            self._board.build_alone(self._job.mutants[index])
        except BuildError as error:
            lines = str(error).splitlines()
            return Result(Fate.UNBUILT, reason=next((line for line in lines if "error" in line), lines[0]))
        return None

    def _try_mutant(self, at: int, index: int, method: Method, trial: _Trial) -> Result | None:
        mutant, alone = self._job.mutants[index], index in self._job.alone
        if alone and (unbuilt := self._build_alone(at, index)):
            return unbuilt
        self._enter(Phase.RUNNING, at, index, trial.seconds)
        with self._board.running(mutant):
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
        self._shared.position[:] = [trial, mutant, phase]
        _deadline(seconds)
