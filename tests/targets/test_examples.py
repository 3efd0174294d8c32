import json
import subprocess
import sys
from pathlib import Path

import pytest
from manual import files

from clvet.fixtures import Case, load_target, run_case
from clvet.validation.judge import judge
from clvet.validation.selection import select

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"


def verdicts(target, cases):
    return [judge(run_case(case, target)) for case in cases]


def precommit(target):
    return [entry.case for entry in select(target=target).entries]


def clvet_run(folder, *arguments):
    report = folder / "report.json"
    command = [sys.executable, "-m", "clvet.validation.cli", "run", "-n", "0", "--json", report, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(report.read_text())["summary"]


def test_a_short_function_gets_many_cases_and_zero_padding_fails(tmp_path):
    text = files("targets")["mine.py"]
    (tmp_path / "right.py").write_text(text)
    (tmp_path / "wrong.py").write_text(text.replace("-np.inf", "0"))
    right, wrong = (load_target(str(tmp_path / name)) for name in ("right.py", "wrong.py"))
    cases = precommit(right)
    assert len(set(cases)) == len(cases) >= 500
    assert {case.values["fill"] for case in cases} >= {"negative", "extremes", "large", "ties", "special"}
    assert {verdict.status for verdict in verdicts(right, cases[::10])} == {"passed"}
    failed = [Case.parse(v.id) for v in verdicts(wrong, cases[::10]) if v.status == "failed"]
    assert len(failed) > 20
    assert all("padding" in case.given for case in failed)


def test_the_numpy_target_passes():
    target = load_target(str(EXAMPLES / "numpy_target.py"))
    cases = precommit(target)
    assert sum(case.operator == "resample" for case in cases) >= 300
    assert [v for v in verdicts(target, cases[::15]) if v.status == "failed"] == []


def test_the_kernel_fails_on_leftover_channels_and_its_fix_passes():
    buggy, fixed = (load_target(str(EXAMPLES / "own_kernel" / name)) for name in ("buggy.py", "fixed.py"))
    cases = precommit(fixed)
    assert len(cases) >= 300
    assert [v for v in verdicts(fixed, cases[::20]) if v.status == "failed"] == []
    for case, verdict in zip(cases[::20], verdicts(buggy, cases[::20]), strict=True):
        assert ("write-after" in verdict.findings) == (case.src.shape[1] % 4 != 0), verdict


def test_a_kernel_file_may_declare_conventions(tmp_path):
    (tmp_path / "loose.py").write_text(
        f"import sys; sys.path.append({str(EXAMPLES / 'own_kernel')!r})\n"
        "import fixed\n"
        "CONVENTIONS = {'tolerance': 0.5}\n"
        "class Loose(fixed.FixedAvgPool): ...\n"
    )
    target = load_target(str(tmp_path / "loose.py"))
    case = target.adapt(Case.parse("pool/kind:avg/window:2/shape:1x5x4x6/layout:nhwc"))
    run = run_case(case, target)
    run.outputs["dst"][0, 0, 0, :2] += (0.4, 0.6)
    assert judge(run).wrong == 1
    assert "Declared conventions: tolerance=0.5." in target.describe().notes


def test_the_triton_kernel_passes_on_a_gpu_or_in_the_interpreter():
    pytest.importorskip("triton")
    target = load_target(str(EXAMPLES / "triton_target.py"))
    cases = [
        case for case in precommit(target) if case.size < 3000 and case.src.size < 20 * case.src.shape[-1]
    ][::10]
    assert len(cases) > 15
    assert {v.status for v in verdicts(target, cases)} <= {"passed", "weak"}
