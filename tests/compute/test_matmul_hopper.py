"""Which products reach Hopper's tensor cores, and the limits of that route. The suites check its results."""

from dataclasses import replace

import numpy as np
import pytest

from clvet.compute import Device, DType, MatMul, MatMulInfo, Tensor, TensorInfo
from clvet.compute.runtime import hopper
from clvet.compute.tuning import Capabilities, Setting
from clvet.fixtures import Case, OpenCLTarget

H100 = Capabilities(is_gpu=True, max_group_size=1024, ptx=90, compute_units=132, is_hopper=True)
SQUARE = "matmul/m:64/k:64/n:64"
INT8 = "dtype:int8/dst_dtype:int32/b_storage:transposed"


def launches(case, device=H100):
    (step,) = OpenCLTarget().steps(case)
    return step.kernel.launches(step.problem, Setting.of(device, "fixed"))


@pytest.mark.parametrize(
    ("id", "entries"),
    [
        (f"{SQUARE}/dtype:float16", "hopper_tiled"),
        (f"{SQUARE}/dtype:bfloat16/a_storage:transposed/b_storage:transposed", "hopper_tiled"),
        (f"{SQUARE}/dtype:float16/a_storage:offset/b_storage:broadcast", "repack repack hopper_tiled"),
        (f"{SQUARE}/{INT8}", "hopper_tiled"),
        (f"{SQUARE}/dtype:int8/dst_dtype:int32", "repack hopper_tiled"),
        (f"{SQUARE}/{INT8}/a_quant:1_3", "tiled"),
        (f"matmul/m:64/k:33040/n:64/{INT8}", "tiled"),
        (SQUARE, "tiled"),
        (f"{SQUARE}/dtype:float16/b_dtype:int4/b_quant:block32", "hopper_rows"),
        (f"{SQUARE}/dtype:float16/b_dtype:int4/b_quant:block16", "tiled"),
        ("matmul/m:8/k:64/n:64/dtype:float16", "hopper_rows"),
        ("matmul/m:8/k:72/n:64/dtype:float16", "hopper_tiled"),
        ("matmul/m:64/k:0/n:64/dtype:float16", "tiled"),
    ],
)
def test_the_route(id, entries):
    case = Case.parse(id)
    assert [launch.entry.removeprefix("matmul_") for launch in launches(case)] == entries.split()
    (portable,) = launches(case, replace(H100, is_hopper=False))
    assert portable.entry in ("matmul_tiled", "matmul_rows")


def test_hidden_instructions_are_revealed_for_their_target():
    (launch,) = launches(Case.parse(f"{SQUARE}/dtype:float16"))
    assert hopper.hides_instructions(launch.program.text)
    ptx = b"// sm_90\n.target sm_90, texmode_independent\n\t//sm_90a wgmma.fence;\n"
    assert hopper.revealed(ptx) == b"// sm_90\n.target sm_90a, texmode_independent\n\twgmma.fence;\n"


@pytest.fixture
def product():
    if not Device.open().capabilities.is_hopper:
        pytest.skip("needs an NVIDIA Hopper GPU")

    def run(a, b, info):
        function = MatMul()
        dst = function.configure(a, b, info, tuning="gpu")
        function.run()
        return dst.numpy()

    return run


@pytest.mark.parametrize("k", [33_025, 33_026])
def test_no_integer_sum_wraps_around(product, k):
    a = np.full((16, k), 255, np.uint8)
    got = product(Tensor.from_numpy(a), Tensor.from_numpy(a.T), MatMulInfo(dst_dtype="int32"))
    assert (got == min(k * 255**2, 2**31 - 1)).all()


@pytest.mark.parametrize("m", [4, 24])
def test_aligned_rows_may_run_backwards(product, m):
    a, b = (np.random.default_rng(n).integers(-3, 4, (n, 64)).astype(np.float16) for n in (m, 40))
    left = TensorInfo(a.shape, a.dtype, strides=(-64, 1), offset=a.size - 64)
    right = TensorInfo(b.T.shape, b.dtype, strides=(1, -64), offset=b.size - 64)
    tensors = (Tensor(info, Tensor.from_numpy(x[::-1]).buffer) for info, x in ((left, a), (right, b)))
    np.testing.assert_array_equal(product(*tensors, MatMulInfo()), a @ b.T)


@pytest.mark.parametrize(("size", "scale"), [(2.0**127, 2.0**-20), (2.0**-133, 0.5), (2.0**-133, 2.0**120)])
def test_bfloat16_meets_integer_weights_over_its_whole_range(product, size, scale):
    a = Tensor.from_numpy(np.full((2, 128), size, DType.BFLOAT16.numpy))
    b = Tensor.from_numpy(np.full((128, 8), 127, np.int8), quant=(scale, -128))
    assert (product(a, b, MatMulInfo(dst_dtype="float32")) == 128 * 255 * size * scale).all()
