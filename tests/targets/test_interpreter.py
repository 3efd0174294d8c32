"""Each value here is a GPU's: where there is one, the same kernels run on it too."""

import sys
from contextlib import nullcontext
from math import inf, nan
from types import ModuleType

import pytest

from clvet.fixtures import Case, Skip, load_target, run_case
from clvet.fixtures.targets.interpreter import interpreted, needs_interpreter

torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")

import triton.language as tl  # noqa: E402
from triton.language import maximum  # noqa: E402
from triton.language.extra import libdevice  # noqa: E402

HAS_GPU = torch.cuda.is_available()


@pytest.fixture(params=["interpreter", *["gpu"] * HAS_GPU])
def anywhere(request):
    return interpreted if request.param == "interpreter" else nullcontext


@triton.jit
def quirk(src, dst, n, factor, flag, WHICH: tl.constexpr):
    at = tl.arange(0, 4)
    x = tl.load(src + at)
    if WHICH == "maximum":
        y = maximum(x, 2.0) + tl.minimum(x, 0.0) + tl.clamp(x, 0.0, 0.0)
    elif WHICH == "python's min":
        y = min(x, 2.0, max(n, 1))
    elif WHICH == "and, or, not":
        y = tl.where((at > 0 and at < n and WHICH != "") or (not flag), x, 0.0)
    elif WHICH == "loop":
        y = x
        for i in range(n):
            y += i.to(tl.float32) + (i - 1) // 2
    elif WHICH == "float argument":
        y = x.to(tl.float16) * factor
    elif WHICH == "bfloat16":
        y = (x.to(tl.bfloat16) + tl.full([4], 2.0, tl.bfloat16)).to(tl.float32)
    elif WHICH == "float8":
        y = x.to(tl.float8e4nv).to(tl.float32)
    elif WHICH == "scalar comparison":
        y = tl.where((factor > 0.0) & (at < n), x, 0.0)
    elif WHICH == "libdevice":
        y = libdevice.pow(x, 2.0) + libdevice.isinf(x).to(tl.float32)
    elif WHICH == "fma":
        y = tl.fma(x, x, -(x * x))
    elif WHICH.value == "method":
        y = x - x.sum() + x.cumsum(0)
    tl.store(dst + at, y)


QUIRKS = {
    "maximum": ([nan, -1, 3, 1], [2, 1, 3, 2]),
    "python's min": ([1, 2, 3, 4], [1, 2, 2, 2]),
    "and, or, not": ([1, 2, 3, 4], [0, 2, 3, 0]),
    "loop": ([1, 2, 3, 4], [4, 5, 6, 7]),
    "float argument": ([1, 2, 3, 4], [65537, 131074, 196611, 262148]),
    "bfloat16": ([1, -4, 1.99999, 257], [3, -2, 4, 258]),
    "float8": ([1.0625, 1.97, 1000, -(2.0**-9)], [1, 2, 448, -(2.0**-9)]),
    "scalar comparison": ([1, 2, 3, 4], [1, 2, 3, 0]),
    "libdevice": ([1, -2, 4, inf], [1, 4, 16, inf]),
    "fma": ([1 + 2.0**-12, 0, 1, 2], [2.0**-24, 0, 0, 0]),
    "method": ([1, 2, 3, 4], [-8, -5, -1, 4]),
}


@pytest.mark.parametrize("which", QUIRKS)
def test_what_the_plain_interpreter_gets_wrong(anywhere, which):
    given, right = QUIRKS[which]
    with anywhere():
        x = torch.tensor(given, dtype=torch.float32).cuda()
        y = torch.empty(4, device="cuda")
        assert (x.is_cuda, y.device.type) == (True, "cuda")
        with torch.cuda.device(x.device):
            quirk[(1,)](x, y, 3, 65537.0, True, which, num_warps=1)
    assert y.tolist() == right


@triton.autotune([triton.Config({"SIDE": 64}, num_warps=n) for n in (4, 8)], key=[])
@triton.jit
def square(src, dst, PRECISION: tl.constexpr, SIDE: tl.constexpr):
    at = tl.arange(0, SIDE)[:, None] * SIDE + tl.arange(0, SIDE)
    x = tl.load(src + at)
    tl.store(dst + at, tl.dot(x, x, input_precision=PRECISION))


@pytest.mark.parametrize(
    ("dtype", "precision", "right"),
    [(torch.float32, None, 1), (torch.float32, "ieee", (1 + 3 / 4096) ** 2), (torch.bfloat16, None, 1)],
)
def test_a_product_truncates_to_tf32_unless_told_otherwise(anywhere, dtype, precision, right):
    with anywhere():
        x = (torch.eye(64) * (1 + 3 / 4096)).to("cuda", dtype)
        y = torch.empty(64, 64, device=x.device)
        square[lambda meta: (64 // meta["SIDE"],)](x, y, precision)
    assert torch.equal(y.cpu(), torch.eye(64) * right)


@triton.jit
def copy(src, dst, BLOCK: tl.constexpr, BESSEL: tl.constexpr = False):
    x = tl.load(src + tl.arange(0, BLOCK))
    tl.store(dst + tl.arange(0, BLOCK), libdevice.j0(x) if BESSEL else x)


@triton.jit
def misspelt(dst, IN_TRITON: tl.constexpr):
    tl.store(dst, tl.expp(1.0) if IN_TRITON else nothing)  # noqa: F821


@pytest.mark.parametrize(
    ("launch", "error", "message"),
    [
        (lambda x: copy[(1,)](x, x, 3), RuntimeError, "power of 2"),
        (lambda x: misspelt[(1,)](x, True), RuntimeError, "would not compile: .*expp"),
        (lambda x: misspelt[(1,)](x, False), RuntimeError, "would not compile: .*nothing"),
        (lambda x: copy[(1,)](x, torch.ones(3), 4), RuntimeError, "writes outside"),
        (lambda x: copy[(1,)](torch.ones(3), x, 4), RuntimeError, "reads outside"),
        (lambda x: copy[(1,)](x, x, 4, True), Skip, "libdevice.j0"),
        (lambda x: copy[(1,)](x, x, 4)[(1,)](x, x, 4).n_regs, Skip, "whose n_regs"),
        (lambda x: copy[(10_000,)](x, x, 4), Skip, "too slow"),
    ],
)
def test_a_kernels_fault_fails_and_a_limit_of_the_interpreter_skips(launch, error, message):
    with pytest.raises(error, match=message), interpreted():
        launch(torch.ones(4))
    assert not torch.ones(1).is_cuda
    with pytest.raises(ValueError, match="forget to add"):
        tl.arange(0, 4)


def test_a_backward_pass_sees_a_gpu_too():
    class Seen(torch.autograd.Function):
        forward = staticmethod(lambda context, x: x + 0)
        backward = staticmethod(lambda context, grad: grad * grad.is_cuda)

    x = torch.ones(1, requires_grad=True)
    with interpreted():
        Seen.apply(x).backward()
    assert x.grad == 1


@pytest.mark.skipif(HAS_GPU, reason="needs a machine without a GPU")
def test_host_code_that_asks_for_a_gpu_skips():
    with pytest.raises(Skip, match="host code"), interpreted():
        torch.cuda.get_device_properties(0)


def test_only_users_of_triton_are_interpreted_and_never_in_place_of_a_gpu_asked_for():
    plain, wrapper = ModuleType("plain"), ModuleType("wrapper")
    plain.torch, wrapper.kernel = torch, copy
    assert not needs_interpreter(plain, "cpu")
    assert needs_interpreter(wrapper, "cpu")
    assert not needs_interpreter(wrapper, "cuda")
    assert needs_interpreter(sys.modules[__name__]) != HAS_GPU


UNMASKED = """
import triton, triton.language as tl
DEVICE, SUPPORTS = "cuda", {"kind": ["abs"]}

@triton.jit
def kernel(src, dst):
    at = tl.arange(0, 8)
    tl.store(dst + at, tl.abs(tl.load(src + at)))

def unary(x, out):
    kernel[(1,)](x, out)
"""


def test_a_target_keeps_its_guards_and_says_what_ran_it(tmp_path):
    (tmp_path / "unmasked.py").write_text(UNMASKED)
    target = load_target(str(tmp_path / "unmasked.py"), "cpu")
    found = {n: run_case(Case.parse(f"unary/kind:abs/shape:{n}"), target).findings for n in (7, 8, 9)}
    assert {n: [f.kind for f in found[n]] for n in found} == {7: ["write-after"], 8: [], 9: ["unwritten"]}
    assert target.describe().device == "Triton's interpreter"
    assert "cannot show races" in target.describe().notes[0]
