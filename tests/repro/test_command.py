"""`clvet repro` as a user meets it: the report, the saved arrays, and a test that runs when pasted."""

import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import ml_dtypes
import numpy as np
import planted
import pytest

from clvet.fixtures import Case, Crashed
from clvet.validation import ValidationFailure
from clvet.validation.cli import main
from clvet.validation.repro import Trial
from clvet.validation.repro.archive import save
from clvet.validation.repro.regression import Origin, regression_test
from clvet.validation.verdict import Outcome, Verdict

GLOBAL = "pool/kind:avg/shape:2x3x4x5"


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pasted(output):
    return output.partition("Regression test:\n")[2]


def call_test(code):
    scope = {}
    exec(code, scope)
    (test,) = (value for name, value in scope.items() if name.startswith("test_"))
    test()


def function_target(body, name="mine.py"):
    head = 'import os, time\nSUPPORTS = {"kind": ["avg"]}\ndef pool(x, kind):\n'
    Path(name).write_text(head + textwrap.indent(f"{body}\nreturn x.mean((2, 3), keepdims=True)\n", "    "))
    return name


def test_the_printed_test_fails_under_pytest_until_the_kernel_is_mended(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("PLANTED_FAULT", "TIES_AWAY")
    assert (
        main(["repro", planted.EXPLAINED["TIES_AWAY"][0], "--target", planted.__file__, "--seed", "3"]) == 1
    )
    output = capsys.readouterr().out
    for words in (
        "matches ties='away'",
        "from 2,002 to 2 input elements",
        "input src",
        "got dst",
        "expected dst",
    ):
        assert words in output
    (path,) = tmp_path.glob("repro-*.npz")
    with np.load(path) as saved:
        assert (saved["version"], saved["input_src"].shape) == (1, Case.parse(str(saved["id"])).src.shape)
        assert abs(saved["got_dst"] - saved["expected_dst"]).item() == 1

    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/test_pasted.py").write_text(pasted(output))
    result = subprocess.run([sys.executable, "-m", "pytest"], cwd="elsewhere", capture_output=True, text=True)
    assert result.returncode == 1
    assert "1 of 1 elements of dst are outside the bound" in result.stdout
    monkeypatch.setenv("PLANTED_FAULT", "NONE")
    call_test(pasted(output))


def test_a_run_prints_the_command_that_shrinks_its_failure(capsys):
    target = function_target("x = x + (x.shape[1] > 2)")
    assert main(["run", "--case", GLOBAL, "--target", target, "--seed", "5", "--repeat", "2", "-n", "0"]) == 1
    command = capsys.readouterr().out.partition("shrink: ")[2].splitlines()[0]
    assert main(shlex.split(command)[1:]) == 1
    output = capsys.readouterr().out
    assert "seed 5" in output
    assert "failed: pool/kind:avg/shape:1x3x1x1\n" in output


def test_a_crash_shrinks_and_its_test_survives_it(capsys):
    target = function_target("if x.shape[3] > 2: os.abort()", 'it\'s "odd".py')
    assert main(["repro", GLOBAL, "--target", target, "--save", "kept"]) == 1
    output = capsys.readouterr().out
    assert "crashed: pool/kind:avg/shape:1x1x1x3\n" in output
    assert sorted(np.load("kept")) == ["expected_dst", "id", "input_src", "version"]
    with pytest.raises(Crashed, match="SIGABRT"):
        call_test(pasted(output))


def test_a_hang_shrinks(capsys):
    target = function_target("if x.shape[1] > 1: time.sleep(600)")
    assert main(["repro", "pool/kind:avg/shape:1x3x1x1", "--target", target, "--timeout", "0.3"]) == 1
    output = capsys.readouterr().out
    assert "crashed: pool/kind:avg/shape:1x2x1x1\n  timed out" in output
    assert "timeout=0.3" in pasted(output)


def test_an_exception_does_not_slip_into_another(capsys):
    target = function_target(
        "if x.shape[1] == 1: raise KeyError\nif x.shape[3] > 2: raise OSError('\\x1b[2J')"
    )
    assert main(["repro", GLOBAL, "--target", target]) == 1
    output = capsys.readouterr().out
    assert "failed: pool/kind:avg/shape:1x2x1x3\n  OSError: \\x1b[2J" in output


def test_a_suite_judges_with_its_own_tolerance(capsys):
    Path("strict.py").write_text(
        textwrap.dedent("""
            from clvet.datasets import make
            from clvet.fixtures import PoolingFixture
            from clvet.validation import AbsoluteTolerance, data_test_case, validate

            @data_test_case(PoolingFixture, "nightly", make("kind", ["avg"]) * make("shape", ["2x3x4x5"]))
            def test_exact(run):
                validate(run, AbsoluteTolerance(0))
        """)
    )
    target = function_target("")
    assert main(["repro", GLOBAL, "--target", target]) == 0
    assert f"passed: {GLOBAL}" in capsys.readouterr().out
    assert not list(Path().glob("*.npz"))
    assert main(["repro", GLOBAL, "strict.py", "--target", target]) == 1
    with pytest.raises(ValidationFailure):
        call_test(pasted(capsys.readouterr().out))


@pytest.mark.parametrize("shape", [(1, 1, 6), (1, 50, 6)])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16, np.int32])
def test_inputs_reach_the_test_bit_for_bit(dtype, shape, monkeypatch):
    floats = [np.nan, -np.nan, -np.inf, -0.0, 1 / 3, 1e-7]
    values = np.resize(np.array([2**31 - 1, -(2**31)] if dtype is np.int32 else floats, dtype), shape)
    case = Case.parse("pool/kind:max/shape:1x1x1").replace(shape=shape, dtype=dtype)
    trial = Trial(case, {"src": values}, Verdict(case.id, Outcome.FAILED))
    save(trial, Path("saved.npz"))
    seen = {}
    monkeypatch.setattr("clvet.fixtures.run_case", lambda case, target, inputs: seen.update(inputs))
    monkeypatch.setattr("clvet.validation.judge.validate", lambda run: None)
    call_test(regression_test(trial, Origin(), Path("saved.npz")))
    assert (seen["src"].dtype, seen["src"].shape, seen["src"].tobytes()) == (dtype, shape, values.tobytes())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["pool/kind:max/shpe:1x1x4"], "did you mean 'shape'"),
        (["pool/kind:max/window:9/shape:1x1x4"], "empty-output"),
        (["pool/kind:max/shape:1x1x4/kernel:avg_fixed_divisor"], "does not take"),
        ([GLOBAL, "--save", "missing/x.npz"], "a folder that exists"),
        (["pool/kind:max/window:2/shape:4096x4096x256x256"], "too large"),
    ],
)
def test_bad_input(words, message, capsys):
    assert main(["repro", *words]) == 2
    assert message in capsys.readouterr().err
