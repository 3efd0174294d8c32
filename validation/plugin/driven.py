"""Suites under `clvet run`: the side that executes. Loaded by name, in the workers too.

The command has already selected the cases, so a worker gets their ids and collects nothing.
"""

import os

import pytest

from clvet.validation.plugin.threads import thread_limits

PLAN = "clvet_plan"


def pytest_configure(config: pytest.Config) -> None:
    # Other parts of pytest read these, though the terminal plugin that defines them is off.
    vars(config.option).update(verbose=0, tbstyle="short", showlocals=False, fulltrace=False)
    given = getattr(config, "workerinput", {})
    if PLAN in given:
        # Before NumPy is imported, which reads these once.
        os.environ.update(thread_limits(given["clvet_neighbours"]) | dict(os.environ))
        from clvet.validation.plugin.worker import Plan, Worker

        config.pluginmanager.register(Worker(config, Plan.loads(given[PLAN])))
