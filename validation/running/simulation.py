"""Runs a case of a user's kernel again under Oclgrind, for the races and stray accesses that devices hide."""

from dataclasses import replace

from clvet.fixtures import Finding, OclgrindTarget, OpenCLTarget, Run
from clvet.fixtures.targets.isolation import IsolatedTarget, Sandbox
from clvet.fixtures.targets.isolation.deadline import TimedOut
from clvet.fixtures.targets.oclgrind_log import DEFINITE
from clvet.validation.verdict import SIMULATED

SECONDS = 15.0
"""For one case. After one that outlasts them, a kernel gets no more."""

_SETTINGS = {
    # That check reports right code, and crashes on some.
    "OCLGRIND_UNINITIALIZED": "0",
    # Its own 32 KiB are less than GPUs have.
    "OCLGRIND_LOCAL_MEM_SIZE": str(2**18),
    "OCLGRIND_NUM_THREADS": "1",
}


class Simulation:
    """Only a definite misuse counts. The device's values are judged, and the simulator's are not.

    It has a process of its own, so that it cannot disturb the device's driver.
    """

    def __init__(self, target: OpenCLTarget) -> None:
        self._sandbox = Sandbox(_SETTINGS, quiet=True)
        simulated = OclgrindTarget(target.kernels, name=target.name)
        self._target = IsolatedTarget(simulated, SECONDS, self._sandbox)
        self._too_slow: set[str] = set()

    def check(self, run: Run) -> tuple[Run, str]:
        """The run with Oclgrind's findings added, and the text of `Verdict.simulation`."""
        try:
            found = self._findings(run)
        except Exception as error:
            return run, _first_words(error)
        return replace(run, findings=found + run.findings), SIMULATED

    def close(self) -> None:
        self._sandbox.close()

    def _findings(self, run: Run) -> tuple[Finding, ...]:
        from clvet.fixtures.targets.oclgrind_device import find_library

        find_library()
        try:
            if run.kernel not in self._too_slow:
                findings = self._target.execute(run.case, run.inputs).findings
                return tuple(finding for finding in findings if finding.kind in DEFINITE)
        except TimedOut:
            self._too_slow.add(run.kernel)
        raise TimedOut(f"a case took over {SECONDS:g} s under Oclgrind")


def _first_words(error: Exception) -> str:
    """A compiler's log begins on the second line."""
    text = " ".join(str(error).splitlines()[:2])[:300] or type(error).__name__
    return text if "Oclgrind" in text else f"under Oclgrind, {text}"
