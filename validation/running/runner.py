"""Runs a case on a target, calls the suite's function, and turns whatever happens into a verdict."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pytest

from clvet.compute.dtypes import Array
from clvet.compute.errors import DeviceError, TargetMistake
from clvet.compute.options import altered
from clvet.fixtures import Case, Crashed, OpenCLTarget, Run, Skip, Target, TargetError, load_target, run_case
from clvet.fixtures.targets.base import Unjudged
from clvet.fixtures.targets.isolation import IsolatedTarget, Sandbox
from clvet.fixtures.targets.isolation.scratch import give_pocl_scratch
from clvet.fixtures.targets.modules import import_target
from clvet.validation.diagnosis.rationing import Diagnoser
from clvet.validation.judge import ValidationFailure
from clvet.validation.running.known import KnownFailure, KnownFailures
from clvet.validation.running.settings import Settings
from clvet.validation.running.simulation import Simulation
from clvet.validation.verdict import (
    BAD,
    PRECISION_NOTE,
    SIMULATED,
    TARGET_MISTAKE,
    UNJUDGED,
    Outcome,
    Verdict,
)

SECOND_TRIES = 2
"""Failures that a runner tries again in a new process. That never changes a verdict, but may explain it."""

_MAX_REASON = 4000

Check = Callable[[Run], object]


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    known: tuple[str, ...] = ()
    """The labels of the known failures that match the case."""
    incidents: tuple[str, ...] = ()
    """Signs of damage that are not this case's fault."""
    untested: tuple[str, ...] = ()
    """Those of `known` that a pass does not make stale, since it may take Oclgrind to show them."""


def load_safely(settings: Settings, device: str | None, sandbox: Sandbox) -> Target:
    """Imports a user's target in the sandbox first, where it cannot end this process."""
    if settings.target and settings.isolate:
        try:
            sandbox.call(_try_import, "__call__", settings.target)
        except Crashed as crash:
            raise TargetError(f"cannot load the target {settings.target}: {crash}") from None
    return load_target(settings.target, device, dict(settings.precision))


def _try_import(target: str) -> None:
    with suppress(TargetError):
        import_target(target)


class Runner:
    """Opens the device, so it raises `DeviceError` if there is none.

    `env` is for the target's process, unless a `sandbox` is given.
    """

    def __init__(
        self,
        settings: Settings,
        worker: int = 0,
        env: Mapping[str, str] | None = None,
        sandbox: Sandbox | None = None,
    ) -> None:
        self.settings = settings
        self.device = settings.device_for(worker)
        self._sandbox = sandbox or Sandbox(env)
        self._diagnose = Diagnoser()
        self._second_tries = SECOND_TRIES
        self._simulation: Simulation | None = None
        try:
            self.target: Target = load_safely(settings, self.device, self._sandbox)
            if type(self.target) is OpenCLTarget:
                self._simulation = Simulation(self.target)
            if settings.isolate:
                self.target = IsolatedTarget(self.target, settings.timeout, self._sandbox)
            elif "pyopencl" not in sys.modules:
                give_pocl_scratch()
            self.description = self.target.describe()
            if self.target.precision.declared:
                notes = (*self.description.notes, f"{PRECISION_NOTE}{self.target.precision!r}.")
                self.description = replace(self.description, notes=notes)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._sandbox.close()
        if self._simulation:
            self._simulation.close()

    @cached_property
    def known_failures(self) -> KnownFailures:
        """Read at first use, when the files that may define its operators have been loaded."""
        name, text = self.settings.known_file, self.settings.known_text
        return KnownFailures.parse(text, name) if name else KnownFailures()

    def run(self, case: Case, check: Check, suite: str = "", simulate: bool = False) -> Result:
        """With `simulate`, an OpenCL target's case also runs under Oclgrind."""
        start, known = time.perf_counter(), self._known_for(case)
        labels = tuple(entry.label for entry in known)
        if hanging := next((entry for entry in known if entry.hangs), None):
            reason = f"known to hang: {hanging.reason}"
            return Result(Verdict(case.id, Outcome.SKIPPED, reason, suite=suite), labels)
        earlier = self._sandbox.served
        verdict, run = self._attempt(case, check, simulate)
        incidents: tuple[str, ...] = ()
        if verdict.reason.startswith(TARGET_MISTAKE):
            incidents = (f"{verdict.reason}. The case is {case.id}",)
        if verdict.status in BAD:
            if excuse := next((entry for entry in known if entry.explains(verdict, run)), None):
                verdict = verdict.excused(excuse.reason)
            else:
                verdict = replace(verdict, diagnosis=self._diagnose(run, suite) if run else ())
                incidents = self._try_alone(case, check, verdict, earlier)
        verdict = altered(verdict, id=case.id, suite=suite, seconds=round(time.perf_counter() - start, 4))
        unsimulated = self._simulation and self.description.kernels and verdict.simulation != SIMULATED
        untested = tuple(entry.label for entry in known if unsimulated and entry.may_need_oclgrind)
        return Result(verdict, labels, incidents, untested)

    def run_all(self, jobs: Sequence[tuple[Case, Check, str]], then: Iterable[Case] = ()) -> Iterator[Result]:
        """`run` on each. `then` is not used."""
        return (self.run(*job) for job in jobs)

    def _known_for(self, case: Case) -> list[KnownFailure]:
        entries = (entry for entry in self.known_failures.entries if entry.applies_to(self.description))
        return [entry for entry in entries if entry.matches(case, self.target.kernel_name(case))]

    def _try_alone(self, case: Case, check: Check, first: Verdict, earlier: int) -> tuple[str, ...]:
        """Warns if the command that reruns a failed case would not show the failure."""
        if first.has_simulated_findings:
            return ()
        if not (isinstance(self.target, IsolatedTarget) and earlier and self._second_tries):
            return ()
        self._second_tries -= 1
        self._sandbox.restart()
        if self._attempt(case, check)[0].status not in BAD:
            self.target.note_damage(case, first.reason, earlier)
        incidents, self.target.incidents = self.target.incidents, []
        return tuple(incidents)

    def _attempt(self, case: Case, check: Check, simulate: bool = False) -> tuple[Verdict, Run | None]:
        try:
            run = run_case(case, self.target, self.settings.seed)
        except Unjudged as doubt:
            return self._verdict(case, Outcome.SKIPPED, f"{UNJUDGED}{doubt}"), None
        except Skip as skip:
            return self._verdict(case, Outcome.SKIPPED, str(skip) or "the target skipped it"), None
        except Crashed as crash:
            return self._verdict(case, Outcome.CRASHED, str(crash)), None
        except TargetMistake as error:
            return self._verdict(case, Outcome.SKIPPED, f"{TARGET_MISTAKE}{error}"), None
        except DeviceError as error:
            return self._verdict(case, Outcome.FAILED, str(error)), None
        except Exception as error:
            lines = [f"{type(error).__name__}: {error}", *getattr(error, "__notes__", ())]
            return self._verdict(case, Outcome.FAILED, "\n".join(lines)), None
        status = Outcome.FAILED
        try:
            unsteady = self._repeat(run)
        except Exception as error:
            status = Outcome.CRASHED if isinstance(error, Crashed) else status
            unsteady = f"not repeatable: a later run ended with {type(error).__name__}: {error}"
        if simulate and self._simulation:
            run, simulation = self._simulation.check(run)
            verdict = replace(self._judge(run, check), simulation=simulation)
        else:
            verdict = self._judge(run, check)
        if unsteady:
            reasons = [unsteady, verdict.reason] if verdict.status is Outcome.FAILED else [unsteady]
            verdict = replace(verdict, status=status, reason="; ".join(reasons))
        return verdict, run

    def _repeat(self, run: Run) -> str:
        for number in range(2, self.settings.repeat + 1):
            again = self.target.execute(run.case, run.inputs)
            if again.findings and not run.findings:
                return f"in run {number} of {self.settings.repeat}, {again.findings[0]}"
            for name, first in run.outputs.items():
                if not _same_bits(first, again.outputs.get(name)):
                    return f"not repeatable: {name} has other bits in run {number} than in run 1"
        return ""

    def _judge(self, run: Run, check: Check) -> Verdict:
        try:
            check(run)
        except ValidationFailure as failure:
            return replace(failure.verdict, status=Outcome.FAILED)
        except pytest.skip.Exception as skip:
            return self._verdict(run.case, Outcome.SKIPPED, str(skip) or "the test function skipped it")
        except pytest.xfail.Exception as xfail:
            return self._verdict(
                run.case, Outcome.KNOWN, str(xfail) or "the test function expects it to fail"
            )
        except (Exception, SystemExit, pytest.fail.Exception) as error:
            reason = f"the test function raised {type(error).__name__}: {error}".removesuffix(": ")
            return self._verdict(run.case, Outcome.FAILED, reason)
        if not run.verdicts:
            return self._verdict(run.case, Outcome.FAILED, "the test function never called validate(run)")
        last: Verdict = run.verdicts[-1]
        return last

    def _verdict(self, case: Case, status: Outcome, reason: str) -> Verdict:
        if len(reason) > _MAX_REASON:
            reason = f"{reason[:_MAX_REASON]} [{len(reason) - _MAX_REASON:,} more characters]"
        return Verdict(case.id, status, reason, self.target.kernel_name(case), dst_dtype=str(case.dst.dtype))


def _same_bits(first: Array, second: Array | None) -> bool:
    a, b = np.asarray(first), np.asarray(second)
    return (a.shape, a.dtype) == (b.shape, b.dtype) and a.tobytes() == b.tobytes()
