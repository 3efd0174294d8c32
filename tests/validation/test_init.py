import importlib.util
import shutil
import textwrap
from pathlib import Path

import pytest
from plain_kernels import KERNELS, has_gpu

from clvet.fixtures import Case, TargetError, load_target, run_case
from clvet.validation.cli import main
from clvet.validation.judge import judge

# Each is fitted to the target as a shipped row is. No two extents are equal, so that a swap shows.
CASES = {
    "softmax": ["shape:3x2x1100", "shape:7"],
    "rms_norm": ["shape:3x2x37/fill:faint"],
    "matmul": ["batch:2/m:19/k:7/n:37/alpha:2/beta:0.5/c:true"],
    "conv": ["shape:2x3x9x11/filters:5/window:4x1/stride:2x3/padding:1x2"],
    "binary": ["kind:sub/shape:3x1100/b_shape:1100"],
    "unary": ["kind:relu/shape:3x110"],
    "reduce": ["kind:max/shape:3x5x301/axis:1"],
    "pool": ["kind:max/shape:2x3x9x11/window:4x1/stride:2/padding:1"],
}
NORM = """
__global__ void __launch_bounds__(64) scale(float *y, int n) { y[blockIdx.x] *= n; }
template <class T, int WARPS>
__global__ void norm(T *out, float *mean, const T *inp, const float4 *gamma, int B, int T_, int C, int mode) {
    int row = blockIdx.x * WARPS + threadIdx.x / 32;
}
"""


@pytest.fixture
def init(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, text, *options):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(textwrap.dedent(text))
        return main(["init", name, *options])

    return write


@pytest.mark.parametrize("name", KERNELS)
def test_the_target_of_a_plain_kernel_runs_as_it_is(init, name):
    operator, suffix = name.partition("__")[0], Path(name).suffix
    assert init(f"it's here/{name}", KERNELS[name], "--operator", operator, "-o", "mine.py") == 0
    assert "FILL_IN" not in Path("mine.py").read_text()
    needs = {
        ".c": lambda: shutil.which("cc"),
        ".cpp": lambda: shutil.which("c++"),
        ".cu": has_gpu,
        ".py": lambda: importlib.util.find_spec("triton"),
    }
    if suffix in needs and not needs[suffix]():
        pytest.skip(f"cannot run {suffix} files")
    target = load_target("mine.py")
    for text in CASES[operator]:
        case = target.adapt(target.fitted(Case.parse(f"{operator}/{text}")))
        assert target.refusal(case) is None
        assert judge(run_case(case, target)).status == "passed"


def test_what_is_not_known_stops_the_target(init, capsys):
    assert init("norm.cu", NORM, "--operator", "layer_norm", "--entry", "norm") == 0
    with pytest.raises(TargetError) as raised:
        load_target("norm_target.py")
    questions = [line.partition(": ")[2] for line in str(raised.value).splitlines()[1:]]
    assert questions == [
        "the type of the elements of const float4 *gamma, in a list; "
        "check too whether it counts its extents in vectors",
        "the eps that it uses, in a list",
        "the entry, as norm<float, ...> with values for int WARPS",
        "what float *mean points to: an operand, scratch memory or None",
        "the value of int mode",
        "the groups or blocks along axis 0",
        "the size of a group or block along axis 0",
    ]
    assert str(raised.value).partition("\n")[2] in capsys.readouterr().out


def test_an_extent_that_the_kernel_is_not_told_is_asked_for(init, capsys):
    text = "void gemv(float *y, const float *A, const float *x, int rows, int k) {}"
    assert init("gemv.c", text, "--operator", "matmul") == 0
    assert "the values of n that it takes" in capsys.readouterr().out


def test_no_file_is_overwritten(init, capsys):
    Path("scale_target.py").write_text("mine")
    assert init("norm.cu", NORM, "--operator", "unary", "--entry", "scale") == 2
    assert "scale_target.py exists" in capsys.readouterr().err
    assert Path("scale_target.py").read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "text", "options", "message"),
    [
        ("norm.cu", NORM, [], "choose one with --entry: scale, norm"),
        ("norm.cu", NORM, ["--entry", "nrom"], "no function nrom; did you mean norm?"),
        ("norm.cu", NORM, ["--operator", "norm"], "there is no operator 'norm'"),
        ("norm.txt", NORM, [], "none of the suffixes"),
        ("made.cl", "#define K(n) kernel void n() {}\nK(a)", [], "no kernel is found"),
        ("made.cl", "kernel void a(DIMS, global float *x) {}", [], "one that a macro hides"),
        ("broken.py", "def f(", [], "is not Python"),
    ],
)
def test_bad_input_is_named(init, capsys, name, text, options, message):
    assert init(name, text, "--operator", "unary", *options) == 2
    assert message in capsys.readouterr().err
    assert not list(Path().glob("*_target.py"))
