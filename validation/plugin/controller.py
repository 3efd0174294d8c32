"""Suites under `clvet run`: starts pytest and gathers what its workers find."""

import os
import re
import signal
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import pytest

from clvet.validation.errors import UsageError
from clvet.validation.plugin import driven
from clvet.validation.plugin.worker import FATAL, Plan, Worker
from clvet.validation.reports.recorder import record
from clvet.validation.reports.report import BAD, Report
from clvet.validation.verdict import Outcome, Verdict

_UNUSED_PLUGINS = (
    "terminal cacheprovider stepwise junitxml logging doctest pastebin warnings faulthandler unittest "
    "unraisableexception threadexception"
)
_USERS_VARIABLES = ("PYTEST_ADDOPTS", "PYTEST_PLUGINS")
_DIED = "a worker died, perhaps for lack of memory"
_MOST_FALSE_STARTS = 3
_MOST_DEATHS = 16
"""Of workers, among the cases that run again because their first worker died."""


def drive(
    plan: Plan, report: Report, workers: Sequence[str], exit_first: bool, show: Callable[[Verdict], None]
) -> None:
    """Run the plan on `workers`, given as for xdist's --tx, or in this process. Fills in `report`."""
    session = _Controller(plan, report, bool(workers), exit_first, show)
    status = _run_pytest(session, workers)
    lost = [at for at in _unreported(plan, report) if at in session.lost]
    if lost and not session.interrupted:
        session = _Controller(plan.one_by_one(lost), report, True, exit_first, show)
        status = _run_pytest(session, workers, f"--max-worker-restart={_MOST_DEATHS - 1}")
        if session.fatal or not session.deaths:
            again = "the run stopped early" if session.interrupted else "none did when its cases ran again"
            report.problems.append(f"{_DIED}; {session.fatal or again}")
        elif session.deaths >= _MOST_DEATHS:
            report.problems.append(f"workers kept dying: the run gave up after {session.deaths} more of them")
    elif session.fatal:
        raise UsageError(session.fatal)
    elif session.lost:
        report.problems.append(_DIED)
    report.unrun = [plan.ids[at] for at in _unreported(plan, report)]
    if report.unrun and not report.problems and not session.stopped:
        report.problems.append(f"pytest ended early, with status {status}")


def _unreported(plan: Plan, report: Report) -> list[int]:
    done = {(verdict.suite, verdict.id) for verdict in report.verdicts}
    return [at for at, id in enumerate(plan.ids) if (plan.suites[plan.owners[at]][0], id) not in done]


def _run_pytest(controller: "_Controller", workers: Sequence[str], *options: str) -> int:
    # Options and their values are single words: xdist refuses a word that names a local path.
    arguments = [
        f"--config-file={os.devnull}",
        "--rootdir=.",
        "--noconftest",
        "--disable-plugin-autoload",
        "--assert=plain",
        "--capture=no",
        "-pxdist.plugin",
        f"-p{driven.__name__}",
        *(f"-pno:{name}" for name in _UNUSED_PLUGINS.split()),
        *(f"--tx={spec}" for spec in workers),
        *(["--dist=worksteal"] if workers else []),
        *options,
    ]
    with _without_users_options():
        return int(pytest.main(arguments, [controller]))


class _Controller:
    def __init__(
        self, plan: Plan, report: Report, distributed: bool, exit_first: bool, show: Callable[[Verdict], None]
    ) -> None:
        self.plan, self.report, self.show = plan, report, show
        self.distributed, self.exit_first = distributed, exit_first
        self.fatal = ""
        self.stopped = self.interrupted = False
        self.deaths = 0
        self.lost: set[int] = set()
        """The positions of the cases that were with a worker as it died, and that may not be to blame."""
        self._packed = plan.dumps() if distributed else b""
        self._started: set[str] = set()
        self._false_starts = 0
        self._local: dict[str, int] = {}
        self._hosts: Counter[object] = Counter()

    def pytest_configure(self, config: pytest.Config) -> None:
        if not self.distributed:
            config.pluginmanager.register(Worker(config, self.plan))

    def pytest_xdist_setupnodes(self, specs: Sequence[Any]) -> None:
        self._hosts.update(map(_host, specs))

    def pytest_xdist_newgateway(self, gateway: Any) -> None:
        if gateway.spec.popen and not gateway.spec.via:
            channel = gateway.remote_exec("import os; channel.send(os.getpid())")
            self._local[gateway.id] = channel.receive()
            channel.waitclose()

    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[driven.PLAN] = self._packed
        # A user's target may set variables, as it loads, that its child should inherit.
        node.workerinput[driven.HEAD_START] = self.plan.settings.isolate and not self.plan.settings.target
        node.workerinput["clvet_neighbours"] = self._hosts[_host(node.gateway.spec)]

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._check_collection([item.nodeid for item in session.items[:1]], "")

    def pytest_xdist_node_collection_finished(self, node: Any, ids: Sequence[str]) -> None:
        self._started.add(node.gateway.id)
        self._check_collection(
            ids, "" if node.gateway.id in self._local else f"worker {_host(node.gateway.spec)}: "
        )

    def _check_collection(self, ids: Sequence[str], where: str) -> None:
        if ids and ids[0].startswith(FATAL):
            self.fatal = where + ids[0].removeprefix(FATAL)
            pytest.exit(self.fatal)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "clvet"):
            verdicts = [record(self.report, line) for line in report.clvet.split("\n")]
        elif report.failed:
            # Only xdist reports without a verdict: the worker itself died on this item.
            verdicts = self._lost_with(report.nodeid)
            self.report.verdicts += verdicts
        else:
            return
        for verdict in verdicts:
            self.show(verdict)
        if self.exit_first and any(verdict.status in BAD for verdict in verdicts):
            self.stopped = True
            pytest.exit("the first failure")

    def _lost_with(self, nodeid: str) -> list[Verdict]:
        plan = self.plan
        if nodeid.isdecimal():
            positions: Sequence[int] = plan.batch(int(nodeid))
        else:
            positions = [int(digits) for digits in re.findall(r"(?<=clvet)\d+(?=[^/]*\]$)", nodeid)[:1]]
        self.deaths += 1
        # No other case is in flight during a pytest function, whose own may have a verdict already.
        if nodeid.isdecimal() and not plan.careful:
            self.lost.update(positions)
            return []
        reason = "the worker's own process died, perhaps for lack of memory"
        cases = ((plan.suites[plan.owners[at]][0], plan.ids[at]) for at in positions)
        return [Verdict(id, Outcome.CRASHED, reason, suite=suite) for suite, id in cases]

    def pytest_testnodedown(self, node: Any, error: object) -> None:
        self._local.pop(node.gateway.id, None)
        if error is not None and not self.report.verdicts and error != "Not properly terminated":
            self.fatal = f"a worker did not start: {str(error).strip().splitlines()[-1]}"
            pytest.exit(self.fatal)
        # xdist would replace such workers for ever.
        self._false_starts += error is not None and node.gateway.id not in self._started
        if self._false_starts > _MOST_FALSE_STARTS:
            self.stopped = True
            self.report.problems.append(f"{self._false_starts} workers died as they started")
            pytest.exit("workers keep dying")

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.interrupted = True
        if not (self.stopped or self.fatal):
            self.report.problems.append("the run was interrupted")

    def pytest_internalerror(self, excrepr: object, excinfo: pytest.ExceptionInfo[BaseException]) -> bool:
        if self.distributed and not self.report.verdicts:
            self.fatal = f"the workers did not start: {excinfo.exconly().strip().splitlines()[-1]}"
        self.report.problems.append(f"pytest failed: {excrepr}")
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, exitstatus: int) -> None:
        """A worker holds a long queue, and xdist would wait for it. Sandboxes end with their workers."""
        if exitstatus in (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.INTERNAL_ERROR):
            for pid in self._local.values():
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)


def _host(spec: Any) -> str:
    return str(spec.ssh or spec.socket or spec.via or "localhost")


@contextmanager
def _without_users_options() -> Iterator[None]:
    saved = {name: os.environ.pop(name) for name in _USERS_VARIABLES if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(saved)
