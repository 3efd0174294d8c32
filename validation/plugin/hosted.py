"""Suites under a user's own pytest run."""

import time
from collections.abc import Generator
from dataclasses import replace
from functools import cached_property
from os.path import relpath

import pytest

from clvet.compute.errors import DeviceError
from clvet.fixtures import Target, TargetError, load_target
from clvet.validation.errors import UsageError
from clvet.validation.plugin.functions import Functions, entry_of
from clvet.validation.reports.files import Outputs
from clvet.validation.reports.grouping import group_failures
from clvet.validation.reports.recorder import record
from clvet.validation.reports.report import Report
from clvet.validation.reports.terminal import notes_of, summary_line
from clvet.validation.reports.text import plural, printable
from clvet.validation.running import KnownFailures, Settings
from clvet.validation.selection import Shard, expand
from clvet.validation.selection.entries import refuse_huge
from clvet.validation.selection.select import by_program, split_duplicates
from clvet.validation.selection.sources import SHIPPED, suites_of
from clvet.validation.suite import Mode


class Hosted(Functions):
    def __init__(self, config: pytest.Config) -> None:
        option = config.option
        self.mode = Mode(option.clvet_mode)
        self.outputs = Outputs(option.clvet_json, option.clvet_junit, option.clvet_html)
        self.is_worker = hasattr(config, "workerinput")
        known = option.clvet_known_failures
        try:
            self.shard = Shard.parse(option.clvet_shard or "1/1")
            self.outputs.check([known] if known else [])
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
            **{name: value for name, value in given.items() if value is not None},
        )
        super().__init__(config, settings)
        self.report = Report(settings.seed, self.mode, shards=[str(self.shard)] * (self.shard.count > 1))
        self.start = time.monotonic()
        self._files: dict[str, None] = {}

    @cached_property
    def target(self) -> Target:
        return load_target(self.settings.target, self.settings.device_for(0))

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        path, function = metafunc.definition.path, metafunc.function
        module = function.__module__ if function.__module__.startswith(SHIPPED) else ""
        suites = suites_of(function, f"{path.stem}::{metafunc.definition.name}", module=module)
        active = [suite for suite in suites if self.mode.includes(suite.mode)]
        if not active:
            return
        try:
            refuse_huge(active, self.shard.count)
            entries, _ = split_duplicates(e for suite in active for e in expand(suite, self.target).entries)
            if self.settings.known_file:
                KnownFailures.parse(self.settings.known_text, self.settings.known_file)
            if not self.config.option.collectonly:
                # A missing device is one error here, and not one for each case.
                self.runner  # noqa: B018
        except (UsageError, TargetError, DeviceError) as error:
            raise pytest.Collector.CollectError(str(error)) from None
        if not all(suite.is_plain for suite in active):
            self._files[relpath(path, self.config.invocation_params.dir)] = None
        entries = by_program(entries)
        metafunc.parametrize("run", entries, ids=[entry.id for entry in entries])

    # After -k and --lf, so that shards split what those leave.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, None, None]:
        yield
        if self._files and not self.config.option.collectonly:
            self.runner.settings = replace(self.settings, rerun=(*self._files, f"--mode={self.mode}"))
        if self.shard.count > 1:
            mine = {None, *self.shard.take([entry for item in items if (entry := entry_of(item))])}
            self.config.hook.pytest_deselected(items=[item for item in items if entry_of(item) not in mine])
            items[:] = [item for item in items if entry_of(item) in mine]

    def receive(self, message: str) -> None:
        if not self.is_worker:
            record(self.report, message)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.is_worker or self.config.option.collectonly:
            return
        if session.exitstatus == pytest.ExitCode.INTERRUPTED or session.shouldfail:
            self.report.problems.append("pytest stopped before it had run every case")
            self.report.known.clear()
        if self.report.all_problems and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        self.report.verdicts.sort(key=lambda verdict: (verdict.suite, verdict.id))
        self.report.seconds = round(time.monotonic() - self.start, 3)
        self.outputs.write(self.report)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self.report.verdicts:
            terminalreporter.section("clvet")
            lines = [
                *map(str, self.report.stations),
                *(
                    f"{plural(len(g.verdicts), 'case')}: {g.title}"
                    for g in group_failures(self.report.verdicts)
                ),
                *(f"note: {note}" for note in notes_of(self.report)),
                *(f"problem: {problem}" for problem in self.report.all_problems),
                f"verdicts: {summary_line(self.report)}",
            ]
            terminalreporter.write_line(printable("\n".join(lines)))
