"""Which convolutions follow the plans for a GPU, and the limits of those. The suites check their results."""

from dataclasses import replace

import numpy as np
import pytest

from clvet import reference
from clvet.compute import Conv, ConvInfo, Device, Tensor, TensorInfo
from clvet.compute.tuning import Capabilities, Setting
from clvet.fixtures import Case, OpenCLTarget

H100 = Capabilities(is_gpu=True, max_group_size=1024, ptx=90, compute_units=132, is_hopper=True)
HALVES = "dtype:float16/layout:nhwc"
DENSE = "conv/shape:2x16x9x9/filters:8"
DEPTHWISE = f"conv/shape:2x8x30x30/filters:8/groups:8/{HALVES}"


def entries(id, device=H100, build="fixed"):
    (step,) = OpenCLTarget().steps(Case.parse(id))
    launches = step.kernel.launches(step.problem, Setting.of(device, build, "gpu"))
    return " ".join(launch.entry.removeprefix("conv_") for launch in launches)


@pytest.mark.parametrize(
    ("id", "wanted"),
    [
        (f"{DENSE}/window:1/{HALVES}", "hopper"),
        (f"{DENSE}/window:3/{HALVES}", "repack hopper"),
        (f"{DENSE}/window:1/dtype:bfloat16", "repack hopper"),
        (f"conv/shape:2x3x9x9/filters:8/window:3/{HALVES}", "repack repack hopper"),
        (f"{DENSE}/window:3/dilation:8192/padding:8192/{HALVES}", "tiled"),
        (f"{DENSE}/window:3/groups:2/{HALVES}", "tiled"),
        (f"{DENSE}/window:3/layout:nhwc", "tiled"),
        (f"conv_transpose/shape:2x16x9x9/filters:8/window:3/{HALVES}", "tiled"),
    ],
)
def test_the_route_to_the_tensor_cores(id, wanted):
    assert entries(id) == wanted
    assert entries(id, replace(H100, is_hopper=False)) == "tiled"


@pytest.mark.parametrize(
    ("axes", "wanted"),
    [
        ("window:3", "sliding"),
        ("window:7/stride:2", "sliding"),
        ("window:8", "depthwise"),
        ("window:3/dilation:9", "depthwise"),
        ("window:3/src_storage:offset", "depthwise"),
        ("window:3/w_storage:transposed", "depthwise"),
    ],
)
def test_which_depthwise_windows_slide(axes, wanted):
    assert entries(f"{DEPTHWISE}/{axes}") == wanted
    assert entries(f"{DEPTHWISE}/{axes}", build="generic") == "depthwise"


@pytest.mark.parametrize("groups", [1, 8])
def test_aligned_rows_may_run_backwards(groups):
    if not Device.open().capabilities.is_gpu:
        pytest.skip("needs a GPU")
    rng = np.random.default_rng(0)
    x, w = (rng.integers(-3, 4, shape).astype(np.float16) for shape in ((1, 8, 5, 6), (8, 8 // groups, 3, 3)))
    stored = Tensor.from_numpy(np.ascontiguousarray(x[:, :, ::-1].transpose(0, 2, 3, 1)))
    src = Tensor(TensorInfo(x.shape, x.dtype, strides=(240, 1, -48, 8), offset=192), stored.buffer)
    function = Conv()
    dst = function.configure(src, Tensor.from_numpy(w), ConvInfo(padding=1, groups=groups), build="fixed")
    function.run()
    np.testing.assert_array_equal(dst.numpy(), reference.conv(x, w, padding=1, groups=groups))
