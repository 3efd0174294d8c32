"""The pytest plugin. It loads in every pytest run, so it imports the rest only on meeting a suite."""

from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from clvet.validation.option_types import count, seconds
from clvet.validation.suite import Mode, declarations

if TYPE_CHECKING:
    from clvet.validation.plugin.hosted import Hosted

__all__: list[str] = []

_HOSTED = "clvet-suites"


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
    add("--clvet-shard", metavar="I/N", help="part I of N of the cases, from 1")
    add("--clvet-no-isolation", action="store_true", help="run the target in this process, for a debugger")
    for name in ("json", "junit", "html"):
        add(f"--clvet-{name}", type=Path, metavar="FILE", help=f"write the verdicts as {name.upper()}")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(_Lookout(config))
    asked = ("shard", "known_failures", "json", "junit", "html")
    if any(config.getoption(f"clvet_{name}") for name in asked):
        _hosted(config)


class _Lookout:
    """Hands over to `Hosted` at the first suite, or under xdist at the first result of one."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config

    @pytest.hookimpl(wrapper=True)
    def pytest_pycollect_makeitem(
        self, collector: pytest.Module | pytest.Class, name: str, obj: object
    ) -> Generator[None, object, object]:
        declared = declarations(obj) if callable(obj) and not isinstance(obj, type) else ()
        if declared and not collector.istestfunction(obj, name):
            raise collector.CollectError(f"pytest would pass over the suite {name}; name it test_{name}")
        items = yield
        if not declared:
            return items
        mode = Mode(self.config.getoption("clvet_mode"))
        return items if any(mode.includes(declaration.mode) for declaration in declared) else []

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if declarations(metafunc.function):
            _hosted(self.config).parametrize(metafunc)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "clvet"):
            _hosted(self.config).receive(report.clvet)


def _hosted(config: pytest.Config) -> "Hosted":
    from clvet.validation.plugin.hosted import Hosted

    plugin = config.pluginmanager.get_plugin(_HOSTED)
    if not isinstance(plugin, Hosted):
        plugin = Hosted(config)
        config.pluginmanager.register(plugin, _HOSTED)
    return plugin
