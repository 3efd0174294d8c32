"""Makes pytest items from a plan, and runs them."""

import gc
import inspect
import json
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from clvet.compute.errors import DeviceError
from clvet.datasets import rows
from clvet.fixtures import Case, TargetError
from clvet.fixtures.targets.isolation import Sandbox
from clvet.validation.errors import UsageError
from clvet.validation.plugin.batches import batch_starts
from clvet.validation.plugin.driven import LeanReport
from clvet.validation.plugin.functions import Functions
from clvet.validation.reports.report import BAD
from clvet.validation.running import Result, Settings
from clvet.validation.selection import Entry, Suite
from clvet.validation.selection.sources import derived_bound, load_python, suites_of
from clvet.validation.suite import Mode

FATAL = "fatal: "

_HELD_SECONDS = 0.25


@dataclass(frozen=True)
class Plan:
    """All that a worker is told. An item's node id is the number of its batch."""

    settings: Settings
    files: list[str]
    """The Python files, which may define operators even if they hold no suite."""
    suites: list[Sequence[str]]
    """Each one's name, its file or else module, and its function. No function is the plain one."""
    owners: list[int]
    ids: list[str]
    starts: list[int]
    """Where in `ids` each batch starts, and where the last one ends."""
    plain: list[bool]
    """By suite, whether its function only validates, so that its cases may run ahead of their turn."""
    careful: bool = False
    """Whether a worker touches only one case at a time, so that its death names the case."""

    @classmethod
    def of(
        cls, settings: Settings, files: Sequence[str], entries: Sequence[Entry], workers: int = 1
    ) -> "Plan":
        numbers = {suite: n for n, suite in enumerate(dict.fromkeys(entry.suite for entry in entries))}
        suites: list[Sequence[str]] = [
            (suite.name, suite.file, suite.module, "" if suite.module and suite.is_plain else suite.attribute)
            for suite in numbers
        ]
        python = list(dict.fromkeys([*files, *(suite.file for suite in numbers if suite.file)]))
        # Without isolation a crash ends the worker, and must cost only its own case.
        starts = batch_starts(entries, workers) if settings.isolate else range(len(entries))
        owners, ids = [numbers[e.suite] for e in entries], [e.id for e in entries]
        plain = [suite.is_plain for suite in numbers]
        return cls(
            settings, python, suites, owners, ids, [*starts, len(entries)], plain, not settings.isolate
        )

    def batch(self, number: int) -> range:
        return range(self.starts[number], self.starts[number + 1])

    def one_by_one(self, positions: Sequence[int]) -> "Plan":
        owners, ids = [self.owners[at] for at in positions], [self.ids[at] for at in positions]
        return replace(self, owners=owners, ids=ids, starts=list(range(len(ids) + 1)), careful=True)

    def dumps(self) -> bytes:
        return zlib.compress(json.dumps({**vars(self), "settings": self.settings.dumps()}).encode(), 1)

    @classmethod
    def loads(cls, data: bytes) -> "Plan":
        fields = json.loads(zlib.decompress(data))
        return cls(**{**fields, "settings": Settings.loads(fields["settings"])})


class Worker(Functions):
    def __init__(self, config: pytest.Config, plan: Plan, sandbox: Sandbox | None = None) -> None:
        super().__init__(config, plan.settings, sandbox)
        self.plan = plan
        self._entries: dict[object, dict[int, Entry]] = {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> bool:
        try:
            self.sender  # noqa: B018
            session.items = list(self._items(session))
        except (UsageError, TargetError, DeviceError) as error:
            # Said in place of a collection, which is the one thing that every worker reports at once.
            session.items = [_Batch.from_parent(session, name="", nodeid=f"{FATAL}{error}")]
        # What exists now lasts, so the collector need not walk it again and again.
        if hasattr(self.config, "workerinput"):
            gc.freeze()
        session.testscollected = len(session.items)
        self.config.hook.pytest_collection_finish(session=session)
        return True

    def _items(self, session: pytest.Session) -> Iterator[pytest.Item]:
        plan = self.plan
        modules = {file: load_python(Path(file)) for file in plan.files}
        self.checks: list[Callable[..., object]] = []
        full: dict[str, dict[str, Any]] = {}
        owners = set(plan.owners)
        for owner, (name, file, module, attribute) in enumerate(plan.suites):
            source = modules[file] if file else import_module(module) if attribute else None
            function = getattr(source, attribute, None) if source else derived_bound
            if function is None:
                raise UsageError(
                    f"{file or module} has no {attribute} on the worker; is it the same version?"
                )
            suites_of(function, name)
            self.checks.append(function)
            if source and owner in owners and _needs_pytest(function, source):
                full.setdefault(file or module, {"source": source, "names": set()})["names"].add(attribute)
                self._entries.setdefault(function, {})
        for number in range(len(plan.starts) - 1):
            for position in plan.batch(number):
                owner = plan.owners[position]
                if (wanted := self._entries.get(self.checks[owner])) is not None:
                    operator = Case.parse(plan.ids[position]).fixture
                    suite = Suite(
                        plan.suites[owner][0], operator, Mode.PRECOMMIT, rows([]), self.checks[owner]
                    )
                    wanted[position] = Entry(suite, plan.ids[position])
            if self._lean_part(number):
                yield _Batch.from_parent(session, name="", nodeid=str(number))
        for found in full.values():
            collector = _Module.from_parent(session, path=Path(found["source"].__file__))
            collector.obj, collector.names = found["source"], found["names"]
            try:
                yield from (item for item in collector.collect() if isinstance(item, pytest.Item))
            except (Exception, pytest.fail.Exception) as error:
                raise UsageError(f"{collector.path.name}: {error}") from error

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if entries := self._entries.get(metafunc.function):
            metafunc.parametrize(
                "run", list(entries.values()), ids=[f"clvet{position}" for position in entries]
            )

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        """Cases with no fixtures need no setup or teardown, and so can share their reports."""
        if not isinstance(item, _Batch):
            return None
        plan, jobs = self.plan, []
        for position in self._lean_part(int(item.nodeid)):
            owner = plan.owners[position]
            jobs.append((Case.parse(plan.ids[position]), self.checks[owner], plan.suites[owner][0]))
        following: list[int] = []
        if isinstance(nextitem, _Batch) and not plan.careful:
            both = (plan.starts[int(batch.nodeid)] for batch in (item, nextitem))
            if all(plan.plain[plan.owners[at]] for at in both):
                following = self._lean_part(int(nextitem.nodeid))
        held: list[Result] = []
        due = time.monotonic() + _HELD_SECONDS
        try:
            for result in self.runner.run_all(jobs, (Case.parse(plan.ids[at]) for at in following)):
                held.append(result)
                if result.verdict.status in BAD or time.monotonic() > due:
                    self._send(item, held)
                    due = time.monotonic() + _HELD_SECONDS
        finally:
            self._send(item, held)
        return True

    def _lean_part(self, batch: int) -> list[int]:
        """The positions whose functions need nothing of pytest."""
        owners = self.plan.owners
        return [at for at in self.plan.batch(batch) if self.checks[owners[at]] not in self._entries]

    def _send(self, item: pytest.Item, results: list[Result]) -> None:
        """Reports `results` and empties the list."""
        if results:
            lines = "\n".join(map(self.sender.message, results))
            results.clear()
            self.config.hook.pytest_runtest_logreport(report=LeanReport.of(item.nodeid, lines))


class _Batch(pytest.Item):
    def runtest(self) -> None:
        raise AssertionError("Worker.pytest_runtest_protocol runs these")


class _Module(pytest.Module):
    """Collects the named functions and nothing else."""

    names: set[str]

    def istestfunction(self, obj: object, name: str) -> bool:
        return name in self.names

    def istestclass(self, obj: object, name: str) -> bool:
        return False


def _needs_pytest(function: Callable[..., object], module: ModuleType) -> bool:
    """Whether it may use fixtures or marks."""
    shared = any(
        name in ("pytestmark", "setup_module", "setup_function")
        or type(value).__module__ == "_pytest.fixtures"
        for name, value in vars(module).items()
    )
    return shared or hasattr(function, "pytestmark") or len(inspect.signature(function).parameters) != 1
