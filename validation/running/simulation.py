"""Runs a case of a user's kernel again under Oclgrind, for the races and stray accesses that devices hide."""

import time
from collections import defaultdict
from dataclasses import replace

from clvet.fixtures import Finding, OclgrindTarget, OpenCLTarget, Run
from clvet.fixtures.targets.isolation import IsolatedTarget, Sandbox
from clvet.fixtures.targets.isolation.deadline import TimedOut
from clvet.fixtures.targets.oclgrind_log import DEFINITE
from clvet.validation.selection.sample import TILES, breadth
from clvet.validation.verdict import SIMULATED

SECONDS = 5.0
"""The processor time after which a kernel starts no more cases. No estimate knows how large its tiles are.

Its thin cases and its broad ones have so much each, lest the many thin ones leave nothing for the few broad.
"""
TIMEOUT = 10.0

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
        self._target = IsolatedTarget(simulated, TIMEOUT, self._sandbox)
        self._spent: defaultdict[tuple[str, str, bool], float] = defaultdict(float)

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
        kernel = run.case.operator, run.kernel, breadth(run.case) >= min(TILES)
        if self._spent[kernel] >= SECONDS:
            raise TimedOut(f"the kernel had used up its {SECONDS:g} s under Oclgrind")
        start = self._clock()
        try:
            findings = self._target.execute(run.case, run.inputs).findings
        except TimedOut:
            self._spent[kernel] += SECONDS
            raise
        self._spent[kernel] += self._clock() - start
        return tuple(finding for finding in findings if finding.kind in DEFINITE)

    def _clock(self) -> float:
        return float(self._sandbox.call(time.process_time, "__call__"))


def _first_words(error: Exception) -> str:
    """A compiler's log begins on the second line."""
    text = " ".join(str(error).splitlines()[:2])[:300] or type(error).__name__
    return text if "Oclgrind" in text else f"under Oclgrind, {text}"
