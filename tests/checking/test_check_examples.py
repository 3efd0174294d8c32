from pathlib import Path

import pytest

from clvet.fixtures.user_code import import_file
from clvet.validation.cli import main

torch = pytest.importorskip("torch")

EXAMPLES = Path(__file__).parents[2] / "examples" / "check"


def check(problem, solution, *words):
    return main(["check", str(EXAMPLES / f"{problem}.py"), str(EXAMPLES / f"{solution}.py"), *words])


def test_the_buggy_block_passes_allclose_but_not_the_check():
    problem, solution = (import_file(EXAMPLES / name) for name in ("block.py", "block_buggy.py"))
    torch.manual_seed(0)
    right, wrong = problem.Model(256), solution.ModelNew(256)
    wrong.load_state_dict(right.state_dict())
    inputs = problem.get_inputs()
    assert torch.allclose(wrong(*inputs), right(*inputs), rtol=1e-4, atol=1e-4)
    shifted = "--case=check/problem:block/batch:32/features:256/fill:shifted"
    assert check("block", "block_buggy", shifted) == 1
    assert check("block", "block_fixed", shifted) == 0


def test_the_triton_solution_is_judged_on_the_cpu_unless_it_is_too_large(capsys):
    pytest.importorskip("triton")
    words = ("gated_norm", "gated_norm_triton", "--sizes=given", "--device=cpu")
    assert check(*words, "--set=batch=3", "--set=features=37") == 0
    assert "Triton's interpreter ran the kernels" in capsys.readouterr().out
    assert check(*words, "--set=batch=5000", "--set=features=2") == 2
    assert "too slow for Triton's interpreter" in capsys.readouterr().out
