import json
import shlex
import subprocess
import sys
import xml.etree.ElementTree as ET

import pytest

from clvet.validation.cli import main

torch = pytest.importorskip("torch")

from clvet.fixtures.checking.cases import Cases  # noqa: E402
from clvet.fixtures.checking.problem_file import ProblemFile  # noqa: E402

PROBLEM = """
import torch
from torch import nn

class Model(nn.Module):
    def __init__(self, features, width, groups, shape):
        super().__init__()
        self.linear, self.norm = nn.Linear(features, width), nn.GroupNorm(groups, width)
        self.bias = nn.Parameter(torch.zeros(shape))

    def forward(self, x):
        return self.norm(self.linear(x)) + self.bias

batch, features = 4, 16 * 2
width = 32
groups = 4
shape = (1, width)

def get_inputs():
    return [torch.rand(batch, features)]

def get_init_inputs():
    return [features, width, groups, shape]
"""
RIGHT = PROBLEM + "ModelNew = Model\n"
TAIL = (
    PROBLEM
    + """
class ModelNew(Model):
    def forward(self, x):
        k = max(x.shape[1] // 16 * 16, min(x.shape[1], 16))
        return self.norm(x[:, :k] @ self.linear.weight[:, :k].T + self.linear.bias) + self.bias
"""
)
RANDOM = PROBLEM.replace("+ self.bias", "+ torch.rand_like(self.bias)")


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(problem, solution, *words):
        (tmp_path / "p.py").write_text(problem, encoding="utf-8")
        (tmp_path / "s.py").write_text(solution, encoding="utf-8")
        status = main(["check", "p.py", "s.py", "--device=cpu", *words])
        return status, "".join(capsys.readouterr())

    return run


def test_a_failure_at_other_sizes_goes_into_the_reports_and_can_be_run_again(check, tmp_path):
    assert check(PROBLEM, TAIL, "--sizes=given")[0] == 0
    status, text = check(PROBLEM, TAIL, "--json=r.json", "--junit=r.xml", "--html=r.html")
    assert status == 1
    assert "the given sizes pass" in text
    assert "/features:17/" in text
    assert json.loads((tmp_path / "r.json").read_text())["exit_status"] == main(["report", "r.json"]) == 1
    assert ET.parse(tmp_path / "r.xml").getroot().get("failures") != "0"
    assert "features:17" in (tmp_path / "r.html").read_text()
    rerun = next(line for line in text.splitlines() if "rerun:" in line)
    assert main(shlex.split(rerun)[2:]) == 1
    assert "the given sizes fail" in check(PROBLEM, TAIL, "--sizes=given", "--set=features=20")[1]


def test_gradients_and_a_file_as_windows_saves_it(check):
    saved = "\ufeff" + PROBLEM.replace("\n", "\r\n")
    status, text = check(saved, RIGHT, "--backward", "--sizes=given", "--strict")
    assert (status, text.splitlines()[-1]) == (0, "verdict: right")


@pytest.mark.parametrize(
    ("problem", "solution", "words", "said"),
    [
        (RANDOM, RIGHT, (), "p.py:12: rand_like is random"),
        (PROBLEM, PROBLEM, (), "ModelNew"),
        ("x = (", RIGHT, (), "line 1"),
        ("import sys; sys.exit(0)", RIGHT, (), "SystemExit"),
        ("N = 4", RIGHT, (), "does not define Model or get_inputs"),
        (PROBLEM, RIGHT, ("--set=depth=3",), "has no constant depth; it has batch, features, width"),
        (PROBLEM, RIGHT, ("--set=width=30",), "divisible"),
        (PROBLEM, RIGHT, ("--case=check/nothing",), "is no case of this problem"),
    ],
)
def test_no_verdict_is_status_2(check, tmp_path, problem, solution, words, said):
    status, text = check(problem, solution, "--junit=r.xml", *words)
    assert status == 2
    assert said in text
    assert ET.parse(tmp_path / "r.xml").getroot().get("errors") == "1"


def test_a_solution_cannot_set_the_status(check):
    leaving = PROBLEM + "import os\nclass ModelNew(Model):\n    def forward(self, x):\n        os._exit(0)\n"
    status, text = check(PROBLEM, leaving)
    assert status == 1
    assert "exited with status 0" in text


def test_sizes_keep_what_the_model_needs(tmp_path):
    (path := tmp_path / "p.py").write_text(PROBLEM)
    problem = ProblemFile(path, "p", {"batch": 4096, "features": 8192}, "cpu", None, 0)
    assert problem.sizes == {"batch": 4096, "features": 8192, "width": 32}
    cases = Cases(problem, 0, False)
    given, *varied = (sizes for sizes, _ in cases.plan(True, True))
    assert given == problem.sizes
    assert all(sizes["width"] % 4 == 0 and cases.references.cost(sizes) < 400_000 for sizes in varied)
    assert {sizes["features"] % 32 for sizes in varied} >= {0, 1, 31}
    assert all(max(sizes[name] for sizes in varied) > 1024 for name in given)


def test_folders_are_matched_by_name(tmp_path):
    files = {
        "a": (PROBLEM, RIGHT),
        "b": (PROBLEM, TAIL),
        "c": (RANDOM, RIGHT),
        "d": (PROBLEM, None),
        "e": (None, RIGHT),
    }
    for name, texts in files.items():
        for folder, text in zip(("problems", "solutions"), texts, strict=True):
            (tmp_path / folder).mkdir(exist_ok=True)
            if text:
                (tmp_path / folder / f"{name}.py").write_text(text)
    words = ["check", "problems", "solutions", "-n2", "--device=cpu", "--sizes=given", "--set=features=20"]
    command = [sys.executable, "-m", "clvet.validation.cli", *words]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 1, done.stderr
    assert done.stdout.splitlines()[-1] == "1 right, 1 wrong, 2 could not judge"
    assert "e.py has no problem of its name" in done.stdout
    assert "rerun:  clvet check problems/b.py solutions/b.py" in done.stdout
