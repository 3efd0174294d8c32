"""Runs cases as ordinary pytest functions, with their fixtures and marks."""

import inspect
from collections.abc import Generator
from dataclasses import replace
from functools import cached_property

import pytest

from clvet.fixtures.targets.isolation import Sandbox
from clvet.validation.plugin.threads import thread_limits
from clvet.validation.reports.recorder import Sender
from clvet.validation.reports.report import BAD, Report
from clvet.validation.reports.terminal import failure_text
from clvet.validation.running import Result, Runner, Settings
from clvet.validation.selection import Entry
from clvet.validation.verdict import Outcome, Verdict

_RESULT = pytest.StashKey[Result]()


def entry_of(item: pytest.Item) -> Entry | None:
    entry = item.callspec.params.get("run") if hasattr(item, "callspec") else None
    return entry if isinstance(entry, Entry) else None


class Functions:
    """Swaps a function's `Entry` parameter for its run, and puts the result on the report."""

    def __init__(self, config: pytest.Config, settings: Settings, sandbox: Sandbox | None = None) -> None:
        self.config = config
        self.settings = settings
        self._sandbox = sandbox

    @cached_property
    def runner(self) -> Runner:
        given = getattr(self.config, "workerinput", {})
        digits = "".join(filter(str.isdigit, given.get("workerid", "")))
        limits = thread_limits(given.get("workercount", 1))
        runner = Runner(self.settings, int(digits or 0), limits, self._sandbox)
        self.config.add_cleanup(runner.close)
        return runner

    @cached_property
    def sender(self) -> Sender:
        return Sender(self.runner)

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool | None:
        entry, function = entry_of(pyfuncitem), pyfuncitem.obj
        if entry is None:
            return None
        names = inspect.signature(function).parameters
        others = {
            name: value for name, value in pyfuncitem.funcargs.items() if name in names and name != "run"
        }
        result = self.runner.run(entry.case, lambda run: function(run=run, **others), entry.suite.name)
        pyfuncitem.stash[_RESULT] = result
        verdict = result.verdict
        if verdict.status in BAD:
            pytest.fail(failure_text(Report(stations=[self.sender.station]), verdict), pytrace=False)
        if verdict.status is Outcome.SKIPPED:
            pytest.skip(verdict.reason)
        if verdict.status is Outcome.KNOWN:
            pytest.xfail(verdict.reason)
        return True

    # Outermost, to see what the skip and xfail marks made of the report.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        entry = entry_of(item)
        if entry is not None and (report.when == "call" or not report.passed):
            result = item.stash.get(
                _RESULT, Result(Verdict(entry.id, Outcome.PASSED, suite=entry.suite.name))
            )
            if _RESULT in item.stash:
                del item.stash[_RESULT]
            vars(report)["clvet"] = self.sender.message(
                replace(result, verdict=_marked(result.verdict, report))
            )
        return report


def _marked(verdict: Verdict, report: pytest.TestReport) -> Verdict:
    if report.skipped and hasattr(report, "wasxfail"):
        return replace(
            verdict, status=Outcome.KNOWN, reason=report.wasxfail or verdict.reason or "marked xfail"
        )
    if report.skipped and verdict.status is not Outcome.SKIPPED:
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longreprtext
        return replace(verdict, status=Outcome.SKIPPED, reason=reason.removeprefix("Skipped: "))
    if report.failed and verdict.status not in BAD:
        return replace(verdict, status=Outcome.FAILED, reason=f"in pytest's {report.when}: {report.longrepr}")
    return verdict
