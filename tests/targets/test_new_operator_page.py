"""Faults in the code of docs/new-operator.md, and an operator written as the first release described."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from manual import files

from clvet.fixtures import load_target, registry, run_case
from clvet.validation.judge import judge
from clvet.validation.selection import select

FILES = files("new-operator")
COMMANDS = [("add_norm.py", "in_numpy.py"), ("add_norm.py", "on_device.py")]


@pytest.fixture
def page(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_OPERATORS", dict(registry._OPERATORS))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)

    def verdicts(suite, target, old, new):
        assert any(old in text for text in FILES.values())
        for name, text in FILES.items():
            Path(name).write_text(text if name == suite else text.replace(old, new))
        loaded = load_target(target)
        return [judge(run_case(entry.case, loaded)) for entry in select([suite], target=loaded).entries]

    yield verdicts
    sys.modules.pop("add_norm", None)


@pytest.mark.parametrize(
    ("command", "old", "new", "reason"),
    [
        (0, ", keepdims=True) + eps)", ", keepdims=True)) + eps", "elements of y"),
        (0, ")), total", ")), x", "elements of total"),
        (0, "total = x + residual", "total = residual; total += x", "the input residual was changed"),
        (1, "squares / width", "squares / (width - 1)", "elements of y"),
        (
            1,
            "y[i] = total[i] * scale;",
            "y[i] = total[i] * scale, ((global float *)residual)[i] = 9;",
            "input residual",
        ),
    ],
)
def test_a_fault_in_any_operand_fails(page, command, old, new, reason):
    assert any(reason in verdict.reason for verdict in page(*COMMANDS[command], old, new))


RELEASED = """
import numpy as np
from clvet.datasets import make, shapes
from clvet.fixtures import Axis, Operator, axes, register
from clvet.reference.bounds import UNIT, Bound
from clvet.validation import Mode, data_test_case, validate

class Gain(Operator):
    name = "matmul"
    options = (Axis("factor", axes.number, 1.0),)

    def operands(self, case, rng):
        return super().operands(case, rng) | {"gains": rng.uniform(1, 2, case.src.shape).astype(np.float32)}

    def bounds(self, case, inputs, arithmetic):
        exact = inputs["src"].astype(np.float64) * case.info.factor * inputs["gains"]
        return {"dst": Bound.around(exact, 3 * UNIT * np.abs(exact), case.dst.dtype)}

@data_test_case(register(Gain()), Mode.PRECOMMIT, shapes.small * make("factor", [0.1, -3]))
def test_gain(run):
    validate(run)

def matmul(x, factor, inputs):
    y = x * factor * inputs["gains"]
    if factor < 0:
        inputs["gains"][...] = 0
    return y
"""


def test_a_released_operator_keeps_a_name_that_is_now_shipped(tmp_path):
    (tmp_path / "gain.py").write_text(RELEASED)
    words = ["run", "gain.py", "--target", "gain.py", "-n", "1", "--json", "report.json"]
    done = subprocess.run(
        [sys.executable, "-m", "clvet.validation.cli", *words], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 1, done.stdout + done.stderr
    cases = json.loads((tmp_path / "report.json").read_text())["cases"]
    assert len(cases) == 8
    for case in cases:
        wanted = ("failed", ["input-changed"]) if "factor:-3" in case["id"] else ("passed", None)
        assert (case["status"], case.get("findings")) == wanted
