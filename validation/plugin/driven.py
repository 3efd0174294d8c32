"""Suites under `clvet run`: the side that executes. Loaded by name, in the workers too.

The command has already selected the cases, so a worker gets their ids and collects nothing.
"""

import atexit
import gc
import os
from functools import partial
from typing import Any

import pytest

from clvet.validation.plugin.head_start import start_supervisor
from clvet.validation.plugin.threads import thread_limits

PLAN = "clvet_plan"
HEAD_START = "clvet_head_start"

_YOUNG_OBJECTS = 10_000


class LeanReport(pytest.TestReport):
    """Carries verdicts, one to a line. To pytest it always passes: the verdicts decide the status."""

    clvet: str

    @classmethod
    def of(cls, nodeid: str, message: str) -> "LeanReport":
        return cls(nodeid, ("", None, ""), {}, "passed", None, "call", clvet=message)


# execnet encodes each field in Python, and one controller decodes for all the workers.
@pytest.hookimpl(tryfirst=True)
def pytest_report_to_serializable(report: object) -> dict[str, Any] | None:
    return {"lean": report.clvet} if isinstance(report, LeanReport) else None


@pytest.hookimpl(tryfirst=True)
def pytest_report_from_serializable(data: dict[str, Any]) -> LeanReport | None:
    return LeanReport.of(str(data["item_index"]), data["lean"]) if "lean" in data else None


def pytest_configure(config: pytest.Config) -> None:
    # Other parts of pytest read these, though the terminal plugin that defines them is off.
    vars(config.option).update(verbose=0, tbstyle="short", showlocals=False, fulltrace=False)
    # Cases leave no cycles, but many small objects that last, which the collector would walk again and again.
    config.add_cleanup(partial(gc.set_threshold, *gc.get_threshold()))
    gc.set_threshold(_YOUNG_OBJECTS)
    atexit.register(gc.freeze)
    given = getattr(config, "workerinput", {})
    if PLAN in given:
        # Before NumPy is imported, which reads these once.
        os.environ.update(thread_limits(given["clvet_neighbours"]) | dict(os.environ))
        supervisor = start_supervisor() if given[HEAD_START] else None
        from clvet.fixtures.targets.isolation import Sandbox
        from clvet.validation.plugin.worker import Plan, Worker

        sandbox = None
        if supervisor:
            sandbox = Sandbox()
            sandbox.adopt(*supervisor)
        config.pluginmanager.register(Worker(config, Plan.loads(given[PLAN]), sandbox))
