"""Suites in a user's own pytest run: reads the --clvet options, and adds to pytest's summary and status."""

import time
from collections.abc import Generator

import pytest

from clvet.validation.errors import UsageError
from clvet.validation.option_types import merged
from clvet.validation.plugin import ITEMS
from clvet.validation.plugin.execution import Execution, only_collects
from clvet.validation.plugin.items import Found
from clvet.validation.plugin.ledger import Ledger
from clvet.validation.reports.files import Outputs
from clvet.validation.reports.grouping import group_failures
from clvet.validation.reports.report import Report
from clvet.validation.reports.terminal import excused_lines, notes_of, summary_line, unjudged_lines
from clvet.validation.reports.text import plural, printable
from clvet.validation.running import KnownFailures, Settings
from clvet.validation.selection import Shard
from clvet.validation.suite import Mode

_PROBLEMS_SHOWN = 8


def start(config: pytest.Config, first: pytest.TestReport | None = None) -> None:
    """Registers the plugin's parts. `first` is a report that they are too late to hear of."""
    option = config.option
    mode, known = Mode(option.clvet_mode), option.clvet_known_failures
    outputs = Outputs(option.clvet_json, option.clvet_junit, option.clvet_html)
    reports = not hasattr(config, "workerinput") and not only_collects(config)
    try:
        shard = Shard.parse(option.clvet_shard or "1/1")
        if reports:
            outputs.check([known] if known else [])
            outputs.set_aside()
        text = KnownFailures.read_text(known) if known else ""
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None
    given = {"seed": option.clvet_seed, "timeout": option.clvet_timeout}
    settings = Settings(
        option.clvet_target,
        tuple(option.clvet_device or ()),
        repeat=option.clvet_repeat,
        isolate=not option.clvet_no_isolation,
        known_file=str(known or ""),
        known_text=text,
        oclgrind=not option.clvet_no_oclgrind,
        precision=tuple(merged(option.clvet_precision).items()),
        **{name: value for name, value in given.items() if value is not None},
    )
    execution = Execution(config, settings)
    config.pluginmanager.register(execution)
    config.pluginmanager.register(Found(execution, mode, shard), ITEMS)
    if reports:
        ledger = Ledger(Report(settings.seed, mode, shards=[str(shard)] * (shard.count > 1)))
        config.pluginmanager.register(ledger)
        config.pluginmanager.register(_Ending(ledger, outputs, option.clvet_strict))
        if first:
            ledger.pytest_runtest_logreport(first)


class _Ending:
    def __init__(self, ledger: Ledger, outputs: Outputs, strict: bool) -> None:
        self.ledger, self.outputs, self.strict = ledger, outputs, strict
        self.start = time.monotonic()

    # Outermost, so that no other plugin has the last word on the status.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        report = self.ledger.report
        self.ledger.close(session.exitstatus)
        config = session.config
        filters = ("keyword", "markexpr", "deselect", "lf", "clvet_operator")
        if any(config.getoption(name, None) for name in filters) or any("::" in word for word in config.args):
            report.call_none_stale()
        if self.strict:
            report.be_strict()
        report.seconds = round(time.monotonic() - self.start, 3)
        self.outputs.write(report)
        # A session whose -k or mode left it no case is none of clvet's business, unless it owes a report.
        concerned = report.verdicts or report.problems or self.outputs.paths
        status = session.exitstatus or (report.exit_status if concerned else 0)
        try:
            yield
        except pytest.exit.Exception:
            if not status:
                raise
        session.exitstatus = session.exitstatus or status

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        report = self.ledger.report
        if report.verdicts or report.problems or self.outputs.paths:
            terminalreporter.section("clvet")
            groups = group_failures(report.verdicts)
            lines = [
                *map(str, report.stations),
                *(f"{plural(len(group.verdicts), 'case')}: {group.title}" for group in groups),
                *unjudged_lines(report),
                *excused_lines(report),
                *(f"note: {note}" for note in notes_of(report)),
                *(f"problem: {problem}" for problem in report.all_problems[:_PROBLEMS_SHOWN]),
                f"verdicts: {summary_line(report)}",
            ]
            terminalreporter.write_line(printable("\n".join(lines)))
