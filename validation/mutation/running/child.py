"""The parent's side of one child: sees a job through, however often a mutant ends the process."""

import multiprocessing
import signal
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from clvet.fixtures import OpenCLTarget
from clvet.validation.errors import UsageError
from clvet.validation.mutation.outcomes import Fate, Method, Result, customary_case
from clvet.validation.mutation.running import trials
from clvet.validation.mutation.running.builtins import Builtins
from clvet.validation.mutation.running.jobs import (
    Broken,
    Decided,
    Done,
    Job,
    Phase,
    Position,
    Shared,
    Unswitchable,
)
from clvet.validation.mutation.running.switchboard import MOST_MUTANTS

_DEADLINES = (signal.SIGPROF, signal.SIGALRM)


@dataclass
class Assignment:
    job: Job
    results: dict[tuple[int, Method], Result] = field(default_factory=dict)
    last_death: Position | None = None
    complaint: str = ""


class Child:
    connection: Connection
    _process: BaseProcess

    def __init__(self, target: OpenCLTarget, builtins: Builtins, seed: int, scratch: str) -> None:
        # Children fork from a server that has imported all they need, but has not started OpenCL.
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload([trials.__name__])
        runs = {method: self._context.RawArray("i", MOST_MUTANTS) for method in Method}
        self._shared = Shared(self._context.RawArray("i", len(Position._fields)), runs)
        self._arguments = (self._shared, target, builtins, seed, scratch)
        self._spawn()

    def start(self, job: Job) -> None:
        self._work = Assignment(job)
        for runs in self._shared.runs.values():
            runs[:] = [0] * MOST_MUTANTS
        self._send()

    def receive(self) -> Assignment | None:
        """Take what the connection holds. Gives the assignment once its results are complete."""
        work = self._work
        try:
            message = self.connection.recv()
        except (EOFError, OSError):
            self._recover()
            return None
        match message:
            case Decided(index, method, result):
                self._decide(index, method, result)
            case Unswitchable(indices):
                work.job.alone = indices
            case Broken(reason):
                work.complaint = reason
            case Done():
                for index, method in work.job.pending:
                    work.results[index, method] = Result(Fate.SURVIVED, runs=self._shared.runs[method][index])
                return work
        return None

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self.connection.close()

    def _spawn(self) -> None:
        self.connection, theirs = self._context.Pipe()
        self._process = self._context.Process(
            target=trials.serve, args=(theirs, *self._arguments), daemon=True
        )
        self._process.start()
        theirs.close()

    def _send(self) -> None:
        self._shared.position[:] = self._work.job.start
        try:
            self.connection.send(self._work.job)
        except OSError:
            # The next receive() finds the child dead.
            return

    def _decide(self, index: int, method: Method, result: Result) -> None:
        self._work.job.pending.discard((index, method))
        self._work.results[index, method] = result

    def _recover(self) -> None:
        """Go on in a new child. An earlier mutant may have done the damage, so only a second death counts."""
        work, job = self._work, self._work.job
        self._process.join()
        self.connection.close()
        code = self._process.exitcode or 0
        position = Position(*self._shared.position)
        if position == work.last_death:
            self._blame(position, -code in _DEADLINES, work.complaint or _ending(code))
            work.last_death = None
        else:
            work.last_death = position
        job.start, work.complaint = position._replace(phase=Phase.ORIGINAL), ""
        self._spawn()
        self._send()

    def _blame(self, position: Position, timed_out: bool, reason: str) -> None:
        job = self._work.job
        method, subject = job.trial(position.trial)
        case = subject.case if method is Method.CLVET else customary_case(subject.case)
        if position.phase == Phase.RUNNING:
            self._decide(
                position.mutant,
                method,
                Result(Fate.TIMED_OUT if timed_out else Fate.CRASHED, case.id, reason),
            )
        elif position.phase == Phase.BUILDING:
            for one in job.methods_of(position.mutant):
                self._decide(position.mutant, one, Result(Fate.UNBUILT, reason=f"the compiler {reason}"))
        elif len(job.alone) < len(job.mutants):
            # The switch may be at fault, so the untouched source gets its turn.
            job.alone = set(range(len(job.mutants)))
        else:
            raise UsageError(
                f"the kernel fails with no fault planted, on {case.id}: {reason}\n"
                "Mend what `clvet run` reports first, or leave such cases out with -k."
            )


def _ending(code: int) -> str:
    if -code in _DEADLINES:
        return "ran out of time"
    return f"died of {signal.Signals(-code).name}" if code < 0 else f"exited with status {code}"
