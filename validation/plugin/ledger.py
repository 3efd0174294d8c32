"""Keeps account of a session: which cases are owed a verdict, which got one, and what else went wrong."""

import os
import signal
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import pytest

from clvet.validation.plugin.messages import Manifest, Results
from clvet.validation.reports.report import SKIPPED_FILE, Report
from clvet.validation.reports.text import plural
from clvet.validation.running import Result
from clvet.validation.verdict import BAD, Outcome, Verdict

_DIED = "the worker's own process died, perhaps for lack of memory"
_ORDERLY = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED)


class Ledger:
    """Fills in `report`, in the one process that hears from all the others.

    `owed` holds the suite and id of the cases that are known before pytest collects.
    """

    def __init__(
        self,
        report: Report,
        owed: Iterable[tuple[str, str]] = (),
        show: Callable[[Verdict], None] = lambda verdict: None,
    ) -> None:
        self.report = report
        self.errors: list[str] = []
        """Those of collection."""
        self.ordinary: Counter[str] = Counter()
        """The outcomes of the tests that are no suites."""
        self._owed = Counter(owed)
        self._show = show
        self._cases: dict[str, tuple[str, str]] = {}
        self._introduced = False
        self._failed: dict[str, str] = {}
        self._known: list[str] = []
        self._matched: set[str] = set()
        self._stopped = False
        self._local: dict[str, int] = {}

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.errors.append(str(report.longrepr))
        elif report.skipped and (note := SKIPPED_FILE + report.nodeid) not in self.report.notes:
            self.report.notes.append(note)

    # Last, so that pytest has counted a report before it stops the session.
    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        attached = vars(report)
        if "clvet_manifest" in attached:
            self._introduce(Manifest.loads(attached["clvet_manifest"]))
        if report.failed:
            self._failed.setdefault(report.nodeid, _cause(report))
        if "clvet" in attached:
            told = Results.loads(attached["clvet"])
            for result in told.results:
                self._record(report.nodeid, result)
            if told.stop is not None and self._owed:
                self._stop(told.stop)
        elif report.when not in ("setup", "call", "teardown") and report.nodeid in self._cases:
            # xdist's report of the item that a worker died on.
            suite, id = self._cases[report.nodeid]
            self._record(report.nodeid, Result(Verdict(id, Outcome.CRASHED, _DIED, suite=suite)))
        elif "clvet_ordinary" in attached and (report.when == "call" or not report.passed):
            self.ordinary[report.outcome] += 1

    def _introduce(self, manifest: Manifest) -> None:
        report = self.report
        if manifest.station and manifest.station not in report.stations:
            report.stations.append(manifest.station)
        # xdist runs nothing unless every worker has collected the same.
        if not self._introduced:
            self._introduced, self._known = True, manifest.known
            self._cases = {nodeid: (suite, id) for nodeid, (suite, id) in manifest.cases.items()}
            # A function with further parameters owes a case several verdicts.
            self._owed |= Counter(self._cases.values())
            report.selection = report.selection or manifest.selection
            report.notes += manifest.notes
            report.removed |= manifest.removed

    def _record(self, nodeid: str, result: Result) -> None:
        report, verdict = self.report, result.verdict
        self._owed[case := (verdict.suite, verdict.id)] -= 1
        if self._owed[case] <= 0:
            del self._owed[case]
        report.verdicts.append(verdict)
        report.problems += result.incidents
        self._matched.update(result.known)
        if verdict.status is not Outcome.SKIPPED:
            went_wrong = verdict.status in (*BAD, Outcome.KNOWN)
            tested = (label for label in result.known if went_wrong or label not in result.untested)
            report.known |= {label: went_wrong or report.known.get(label, False) for label in tested}
        self._show(verdict)
        if verdict.status in BAD:
            self._failed.pop(nodeid, None)

    def _stop(self, problem: str) -> None:
        self._stopped = True
        self.report.problems += [problem] if problem else []
        pytest.exit(problem or "the first failure", pytest.ExitCode.TESTS_FAILED)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_newgateway(self, gateway: Any) -> None:
        if gateway.spec.popen and not gateway.spec.via:
            channel = gateway.remote_exec("import os; channel.send(os.getpid())")
            self._local[gateway.id] = channel.receive()
            channel.waitclose()

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        self._local.pop(node.gateway.id, None)
        if error is not None:
            self._problem(f"a worker died: {str(error).strip().splitlines()[-1]}")

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if not self._stopped and not self.errors:
            cause = str(excinfo.value)
            self._problem(f"the run was interrupted: {cause}" if cause else "the run was interrupted")

    def pytest_internalerror(self, excrepr: object) -> None:
        self._problem(f"pytest failed: {excrepr}")

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        """Of a run that was cut short. A worker holds a long queue, and xdist would wait for it."""
        for pid in self._local.values():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def close(self, status: int) -> None:
        """Completes the report. `status` is pytest's."""
        report = self.report
        report.unrun += (id for _, id in self._owed.elements())
        for nodeid, cause in self._failed.items():
            self._problem(f"{nodeid} failed: {cause}")
        for error in self.errors:
            self._problem(f"pytest could not collect: {error}")
        explained = report.problems or any(verdict.status in BAD for verdict in report.verdicts)
        if report.unrun and not explained:
            self._problem(f"pytest gave no verdict on {plural(len(report.unrun), 'case')}")
        elif status not in _ORDERLY and not explained:
            self._problem(f"pytest ended with status {status}")
        report.unmatched = [label for label in self._known if label not in self._matched]
        report.verdicts.sort(key=lambda verdict: (verdict.suite, verdict.id))

    def _problem(self, problem: str) -> None:
        if problem not in self.report.problems:
            self.report.problems.append(problem)


def _cause(report: pytest.TestReport) -> str:
    """The lines of pytest's account that state the error."""
    lines = report.longreprtext.splitlines()
    return "; ".join([line[1:].strip() for line in lines if line.startswith("E ")][:3] or lines[-1:])
