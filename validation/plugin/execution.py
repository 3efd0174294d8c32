"""Runs the cases of an item, and puts one verdict for each on the item's last report."""

import inspect
from collections import Counter
from collections.abc import Callable, Collection, Generator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import pytest

from clvet.fixtures import Case, Run
from clvet.fixtures.targets.isolation import Sandbox
from clvet.validation.errors import UsageError
from clvet.validation.plugin.messages import Manifest, Results
from clvet.validation.reports.report import Report, Station
from clvet.validation.reports.terminal import failure_text
from clvet.validation.running import Result, Runner, Settings
from clvet.validation.running.runner import Check
from clvet.validation.selection import Entry
from clvet.validation.selection.sources import derived_bound
from clvet.validation.threads import thread_limits
from clvet.validation.verdict import BAD, TARGET_MISTAKE, Outcome, Verdict

ENTRY = pytest.StashKey[Entry]()
"""On the items of suites' functions."""

MOST_CRASHES, MOST_TIME_OUTS = 32, 4
"""With no pass between them. Then the run stops."""

_RESULTS = pytest.StashKey[list[Result]]()


def only_collects(config: pytest.Config) -> bool:
    """Whether pytest was asked to list tests or fixtures, and to run none."""
    names = ("collectonly", "setuponly", "setupplan", "showfixtures", "show_fixtures_per_test")
    return any(config.getoption(name, False) for name in names)


def run_parameter(function: Callable[..., object]) -> str:
    """The parameter that takes the run: `run`, or else the first."""
    names = list(inspect.signature(function).parameters)
    return "run" if "run" in names else next(iter(names), "run")


class Batch(pytest.Item):
    """Cases with no function of a user's, by suite and id. xdist takes as long over an item as clvet over a
    small case, so several of those share one."""

    def __init__(self, cases: Sequence[tuple[str, str]], execution: "Execution", **arguments: Any) -> None:
        super().__init__(**arguments)
        self.cases, self._execution = cases, execution

    def runtest(self) -> None:
        results = self.stash[_RESULTS] = []
        for suite, id in self.cases:
            if self._execution.stop is None:
                results.append(self._execution.run(suite, id, derived_bound))
                self._execution.watch(results[-1].verdict)


class Execution:
    """One for each process that runs cases."""

    def __init__(
        self,
        config: pytest.Config,
        settings: Settings,
        exit_first: bool = False,
        sandbox: Sandbox | None = None,
    ) -> None:
        self.config, self.settings = config, settings
        self.rerun = settings.rerun
        self.stop: str | None = None
        """Why the run should go no further. Empty if the last result says why."""
        self.sample: Collection[str] = ()
        """The ids of the cases that also run under Oclgrind."""
        self._exit_first = exit_first
        self._crashes: list[str] = []
        given = getattr(config, "workerinput", {})
        self._worker = int("".join(filter(str.isdigit, given.get("workerid", ""))) or 0)
        self._workers = given.get("workercount", 1)
        self.sandbox = sandbox or Sandbox(thread_limits(self._workers))
        config.add_cleanup(self.sandbox.close)
        self._runner: Runner | None = None
        self._manifest: Manifest | None = None

    def open(self) -> None:
        """Loads the target and opens its device, once."""
        if self._runner is None and not only_collects(self.config):
            if (devices := len(self.settings.devices)) > self._workers:
                raise UsageError(f"{devices} devices need at least {devices} workers; raise -n")
            self._runner = Runner(self.settings, self._worker, sandbox=self.sandbox)
            self.config.add_cleanup(self._runner.close)

    def introduce(self, manifest: Manifest) -> None:
        """Completes the manifest, which then goes with this process's first report."""
        self._manifest = manifest
        if runner := self._runner:
            try:
                entries = runner.known_failures.entries
            except UsageError as error:
                raise pytest.UsageError(str(error)) from None
            labels = [entry.label for entry in entries if entry.applies_to(runner.description)]
            others = [str(number) for number, entry in enumerate(entries, 1) if entry.label not in labels]
            note = f"These known failures are for another target, device or driver: {', '.join(others)}."
            notes = [*manifest.notes, *[note] * bool(others)]
            self._manifest = replace(manifest, station=self._station, known=labels, notes=notes)

    @cached_property
    def _station(self) -> Station:
        assert self._runner
        where, device = self._runner.description, self._runner.device
        option = (device or "") if len(self.settings.devices) > 1 else ""
        command = replace(self.settings, rerun=self.rerun).command(device)
        return Station(where.target, where.device, where.driver, where.notes, command, option, where.kernels)

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool | None:
        if ENTRY not in pyfuncitem.stash:
            return None
        function, entry = pyfuncitem.obj, pyfuncitem.stash[ENTRY]
        parameters, name = inspect.signature(function).parameters, run_parameter(function)
        others = {
            key: value for key, value in pyfuncitem.funcargs.items() if key in parameters and key != name
        }
        by_position = [*parameters][:1] == [name] and parameters[name].kind < inspect.Parameter.KEYWORD_ONLY

        def check(run: Run) -> object:
            return function(run, **others) if by_position else function(**others, **{name: run})

        # A plugin that runs a failed test again does not undo the failure.
        if not any(result.verdict.status in BAD for result in pyfuncitem.stash.get(_RESULTS, [])):
            pyfuncitem.stash[_RESULTS] = [self.run(entry.suite.name, entry.id, check)]
        verdict = pyfuncitem.stash[_RESULTS][0].verdict
        if verdict.status in BAD:
            pytest.fail(failure_text(Report(stations=[self._station]), verdict), pytrace=False)
        if verdict.status is Outcome.SKIPPED:
            pytest.skip(verdict.reason)
        if verdict.status is Outcome.KNOWN:
            pytest.xfail(verdict.reason)
        return True

    def run(self, suite: str, id: str, check: Check) -> Result:
        assert self._runner
        return self._runner.run(Case.parse(id), check, suite, id in self.sample)

    def watch(self, verdict: Verdict) -> None:
        """Decides from a final verdict whether the run should stop."""
        if verdict.status in (Outcome.PASSED, Outcome.WEAK):
            self._crashes.clear()
        elif verdict.status is Outcome.CRASHED:
            crashes = self._crashes = [*self._crashes, verdict.reason.partition("\n")[0]]
            time_outs = sum("timed out" in crash for crash in crashes)
            if len(crashes) >= MOST_CRASHES or time_outs >= MOST_TIME_OUTS:
                ((cause, _),) = Counter(crashes).most_common(1)
                self.stop = f"the run stopped after {len(crashes)} crashes with no pass between them: {cause}"
        if (verdict.status in BAD and self._exit_first) or verdict.reason.startswith(TARGET_MISTAKE):
            self.stop = self.stop or ""

    # Outermost, to see what the skip and xfail marks made of the report.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self._manifest:
            vars(report)["clvet_manifest"], self._manifest = self._manifest.dumps(), None
        if ENTRY not in item.stash and not isinstance(item, Batch):
            vars(report)["clvet_ordinary"] = True
        results = item.stash.get(_RESULTS, [])
        if ENTRY in item.stash and not report.passed:
            results = item.stash[_RESULTS] = [_marked(results, report, item.stash[ENTRY])]
        if report.when == "teardown" and results:
            if ENTRY in item.stash:
                self.watch(results[0].verdict)
            vars(report)["clvet"] = Results(results, self._station.label, self.stop).dumps()
            if isinstance(item, Batch) or results[0].verdict.status not in BAD:
                del item.stash[_RESULTS]
        return report


def _marked(results: Sequence[Result], report: pytest.TestReport, entry: Entry) -> Result:
    """A function's result, if it has run, with what a phase of pytest's that did not pass adds to it."""
    result = results[0] if results else Result(Verdict(entry.id, Outcome.SKIPPED, suite=entry.suite.name))
    verdict, excuse = result.verdict, getattr(report, "wasxfail", None)
    if report.failed and verdict.status not in BAD:
        verdict = replace(
            verdict, status=Outcome.FAILED, reason=f"in pytest's {report.when}: {report.longrepr}"
        )
    elif report.skipped and excuse is not None and verdict.status in BAD:
        verdict = verdict.excused(excuse or "marked xfail")
    elif report.skipped and verdict.status is Outcome.SKIPPED and not verdict.reason:
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else excuse or "marked xfail"
        verdict = replace(verdict, reason=reason.removeprefix("Skipped: "))
    return replace(result, verdict=verdict)
