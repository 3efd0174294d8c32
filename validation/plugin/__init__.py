"""The pytest plugin. It loads in every pytest run, so it imports the rest only on meeting a suite.

`clvet run` is a pytest session too. Under either command, `items` makes pytest items of the cases,
`execution` gives each case a verdict, and `ledger` checks that none is missing and makes the report.
"""

import os
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING, cast

import pytest

from clvet.validation.option_types import count, precision, seconds
from clvet.validation.suite import DECLARED, Mode, declarations, holds_suites
from clvet.validation.threads import thread_limits

if TYPE_CHECKING:
    from clvet.validation.plugin.items import Items

__all__: list[str] = []

ITEMS = "clvet-items"
PLAN = "clvet_plan"
NEIGHBOURS = "clvet_neighbours"


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("clvet", "kernel validation").addoption
    add(
        "--clvet-mode", choices=[str(m) for m in Mode], default="precommit", help="nightly includes precommit"
    )
    add("--clvet-target", metavar="T", help="what to validate: a peer's name, or a Python file or module")
    add(
        "--clvet-device",
        action="append",
        metavar="D",
        help="cpu, gpu, an index or part of a name; repeatable",
    )
    add("--clvet-operator", action="append", metavar="NAME", help="only this operator's cases; repeatable")
    add(
        "--clvet-precision",
        type=precision,
        action="append",
        metavar="FIELD=VALUE",
        help="a short cut that the target takes, such as operands=tf32; repeatable",
    )
    add("--clvet-seed", type=int, metavar="N", help="the seed of the data")
    add("--clvet-timeout", type=seconds, metavar="S", help="seconds before a case counts as crashed")
    add(
        "--clvet-repeat",
        type=count,
        default=1,
        metavar="N",
        help="run each case N times; the bits must agree",
    )
    add(
        "--clvet-known-failures", type=Path, metavar="FILE", help="a TOML file of failures to report as known"
    )
    add("--clvet-strict", action="store_true", help="also fail the run on skipped and weak cases")
    add("--clvet-shard", metavar="I/N", help="part I of N of the cases, from 1")
    add("--clvet-no-isolation", action="store_true", help="run the target in this process, for a debugger")
    add("--clvet-no-oclgrind", action="store_true", help="do not check a sample for races under Oclgrind")
    for name in ("json", "junit", "html"):
        add(f"--clvet-{name}", type=Path, metavar="FILE", help=f"write the verdicts as {name.upper()}")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(_Lookout(config))
    given = getattr(config, "workerinput", {})
    if PLAN in given:
        # Before NumPy is imported, which reads these once.
        os.environ.update(thread_limits(given[NEIGHBOURS]) | dict(os.environ))
        from clvet.validation.plugin.command import join

        join(config, given[PLAN])
    elif any(
        config.getoption(f"clvet_{name}")
        for name in ("strict", "shard", "known_failures", "json", "junit", "html")
    ):
        _items(config)


class _Lookout:
    """Starts the rest of the plugin at the first suite, or under xdist at the first word of one."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config

    @pytest.hookimpl(wrapper=True)
    def pytest_pycollect_makeitem(
        self, collector: pytest.Module | pytest.Class, name: str, obj: object
    ) -> Generator[None, object, object]:
        collected = yield
        if name == DECLARED or declarations(obj) or holds_suites(obj):
            _items(self.config).check(collector, name, obj, bool(collected))
        return collected

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if declarations(metafunc.function):
            _items(self.config).parametrize(metafunc)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if "clvet_manifest" in vars(report) and not self.config.pluginmanager.has_plugin(ITEMS):
            from clvet.validation.plugin.session import start

            start(self.config, report)


def _items(config: pytest.Config) -> "Items":
    if not config.pluginmanager.has_plugin(ITEMS):
        from clvet.validation.plugin.session import start

        start(config)
    return cast("Items", config.pluginmanager.get_plugin(ITEMS))
