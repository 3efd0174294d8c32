"""Makes pytest items of cases, which are found here or were chosen by `clvet run`."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from os.path import relpath
from pathlib import Path
from typing import Any

import pytest

from clvet.compute.errors import DeviceError
from clvet.fixtures import Target, TargetError
from clvet.validation.errors import UsageError
from clvet.validation.plugin.execution import ENTRY, Batch, Execution, run_parameter
from clvet.validation.plugin.messages import Manifest
from clvet.validation.plugin.plan import Plan
from clvet.validation.running.runner import load_safely
from clvet.validation.selection import Entry, Expansion, Selection, Shard, expand
from clvet.validation.selection.entries import refuse_huge
from clvet.validation.selection.sample import Sample, sample_of
from clvet.validation.selection.select import by_program, digest, of_operators, split_duplicates
from clvet.validation.selection.sources import SHIPPED, load_python, refuse_hidden, suites_of
from clvet.validation.suite import DECLARED, Mode, declarations, holds_suites

_REFUSALS = (UsageError, TargetError, DeviceError)


@contextmanager
def _as_collection_error() -> Iterator[None]:
    try:
        yield
    except _REFUSALS as error:
        raise pytest.Collector.CollectError(str(error)) from None


class Items(ABC):
    """Parametrizes each suite's function by its cases."""

    def __init__(self, execution: Execution) -> None:
        self.execution = execution
        self.config = execution.config

    @abstractmethod
    def entries(self, metafunc: pytest.Metafunc, name: str) -> list[Entry]:
        """The cases of a suite, whose `name` lacks its file."""

    @abstractmethod
    def narrow(self, items: list[pytest.Item]) -> Manifest:
        """Takes out the items that this run leaves to others, and describes what remains."""

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        classes = (node.name for node in metafunc.definition.listchain() if isinstance(node, pytest.Class))
        with _as_collection_error():
            entries = self.entries(metafunc, "::".join([*classes, metafunc.definition.name]))
            if entries:
                # A missing device is one error here, and not one for each case.
                self.execution.open()
        name = run_parameter(metafunc.definition.obj)
        if name not in metafunc.fixturenames:
            # pytest overlooks a parameter that is positional only.
            metafunc.fixturenames.append(name)
        # pytest would report a function without parameters as skipped. This one is deselected below.
        metafunc.parametrize(name, entries or [None], ids=[entry.id for entry in entries] or ["no case"])

    def check(self, parent: pytest.Module | pytest.Class, name: str, value: Any, collected: bool) -> None:
        """Refuses a suite that pytest would pass over. `value` is one, a class of them, or `DECLARED`."""
        with _as_collection_error():
            if name == DECLARED:
                refuse_hidden(parent.obj)
            elif declarations(value) and not collected:
                raise UsageError(f"pytest would pass over the suite {name}; make it a plain function")
            elif holds_suites(value):
                constructed = value.__init__ is not object.__init__ or value.__new__ is not object.__new__
                if constructed if collected else not value.__subclasses__():
                    advice = "name it Test..., and give it no __init__"
                    raise UsageError(f"pytest would pass over the suites of {name}; {advice}")

    # After -k and --lf, so that shards split what those leave.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, None, None]:
        empty = set()
        for item in items:
            if (
                isinstance(item, pytest.Function)
                and declarations(item.function)
                and hasattr(item, "callspec")
            ):
                if found := [value for value in item.callspec.params.values() if isinstance(value, Entry)]:
                    item.stash[ENTRY] = found[0]
                else:
                    empty.add(item)
        self.deselect(items, empty)
        yield
        manifest = self.narrow(items)
        entries = ((item.nodeid, item.stash[ENTRY]) for item in items if ENTRY in item.stash)
        cases = {nodeid: (entry.suite.name, entry.id) for nodeid, entry in entries}
        cases |= {
            item.nodeid: item.cases[0] for item in items if isinstance(item, Batch) and len(item.cases) == 1
        }
        self.execution.introduce(replace(manifest, cases=cases))

    def deselect(self, items: list[pytest.Item], unwanted: set[Any]) -> None:
        if unwanted:
            self.config.hook.pytest_deselected(items=[item for item in items if item in unwanted])
            items[:] = [item for item in items if item not in unwanted]


class Found(Items):
    """Under a user's pytest, which finds the suites in the files that it collects."""

    def __init__(self, execution: Execution, mode: Mode, shard: Shard) -> None:
        super().__init__(execution)
        self.mode, self.shard = mode, shard
        self._expansions: list[Expansion] = []
        self._files: dict[str, None] = {}
        self._stems: dict[str, str] = {}

    @cached_property
    def _target(self) -> Target:
        settings = self.execution.settings
        return load_safely(settings, settings.device_for(0), self.execution.sandbox)

    def entries(self, metafunc: pytest.Metafunc, name: str) -> list[Entry]:
        path, function = metafunc.definition.path, metafunc.function
        module = function.__module__ if function.__module__.startswith(SHIPPED) else ""
        file = relpath(path, self.config.invocation_params.dir)
        stem = path.stem if self._stems.setdefault(path.stem, file) == file else file
        suites = suites_of(function, f"{stem}::{name}", module=module)
        suites = of_operators(suites, self.config.option.clvet_operator or ())
        active = [suite for suite in suites if self.mode.includes(suite.mode)]
        refuse_huge(active, self.shard.count)
        expansions = [expand(suite, self._target) for suite in active]
        self._expansions += expansions
        if not module:
            self._files[file] = None
        return by_program(split_duplicates(entry for one in expansions for entry in one.entries)[0])

    def narrow(self, items: list[pytest.Item]) -> Manifest:
        entries = list(dict.fromkeys(item.stash[ENTRY] for item in items if ENTRY in item.stash))
        mine = {None, *self.shard.take(entries)}
        self.deselect(items, {item for item in items if item.stash.get(ENTRY, None) not in mine})
        if self._files:
            self.execution.rerun = (*self._files, f"--mode={self.mode}")
        found = Selection(entries, [], [], self._expansions)
        sample = sample_of(entries, self._target, self.execution.settings.oclgrind) if entries else Sample()
        self.execution.sample, notes = sample.ids, [*found.notes, *sample.notes]
        return Manifest(selection=digest(entries), notes=notes, removed=dict(found.removed))


class Planned(Items):
    """Under `clvet run`, which has chosen the cases. pytest gets no paths: xdist refuses them for a remote
    worker, and most cases have no file."""

    def __init__(self, execution: Execution, plan: Plan) -> None:
        super().__init__(execution)
        self.plan = plan
        execution.sample = frozenset(plan.sample)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session):
            # The files come first, since they may define the operators of the other cases.
            report.result += (
                _SuiteFile.from_parent(collector, path=Path(file).absolute(), nodeid=stem)
                for file, stem in self.plan.files.items()
            )
            report.result.append(_PlainCases.from_parent(collector, name="cases", items=self))
        return report

    def entries(self, metafunc: pytest.Metafunc, name: str) -> list[Entry]:
        name = f"{metafunc.definition.nodeid.partition('::')[0]}::{name}"
        suite = suites_of(metafunc.function, name)[0]
        if name not in self.plan.functions:
            raise UsageError(f"the suite {name} is not among those that the cases were chosen from")
        return [Entry(suite, id) for id in self.plan.functions[name]]

    def narrow(self, items: list[pytest.Item]) -> Manifest:
        ordinary = (item for item in items if ENTRY not in item.stash and not isinstance(item, Batch))
        self.deselect(items, {item for item in ordinary if not self.plan.keeps(item.nodeid)})
        return Manifest()


class _SuiteFile(pytest.Module):
    """Imported as every other command of clvet imports it."""

    def collect(self) -> Any:
        with _as_collection_error():
            self.obj = load_python(Path(relpath(self.path)))
        marks = getattr(self.obj, "pytestmark", [])
        for mark in marks if isinstance(marks, list | tuple) else [marks]:
            self.add_marker(mark)
        return super().collect()


class _PlainCases(pytest.Collector):
    """Those of the shipped suites and of case files, which have no function of a user's."""

    def __init__(self, items: Planned, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._items = items

    def collect(self) -> Iterator[Batch]:
        execution = self._items.execution
        with _as_collection_error():
            execution.open()
        for cases in self._items.plan.batches:
            suite, id = cases[0]
            name = f"{suite}[{id}]" + (f" and the next {len(cases) - 1}" if len(cases) > 1 else "")
            yield Batch.from_parent(self, name=name, nodeid=name, cases=cases, execution=execution)
