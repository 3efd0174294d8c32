"""Which problems reach Hopper's tensor cores, and strides that the suites lack. They check its results."""

from dataclasses import replace

import numpy as np
import pytest

from clvet import reference
from clvet.compute import Attention, AttentionInfo, Device, Tensor, TensorInfo
from clvet.compute.tuning import Capabilities, Setting
from clvet.fixtures import AttentionFixture, OpenCLTarget

H100 = Capabilities(is_gpu=True, max_group_size=1024, ptx=90, compute_units=132, is_hopper=True)
USUAL = {"batch": 1, "h": 4, "l": 200, "d": 64, "hk": 2, "s": 200, "dv": 64, "dtype": "float16"}


def entries(axes, device):
    (step,) = OpenCLTarget().steps(AttentionFixture.case(USUAL | axes))
    launches = step.kernel.launches(step.problem, Setting.of(device, "fixed"))
    return " ".join(launch.entry.removeprefix("attention_") for launch in launches)


@pytest.mark.parametrize(
    ("axes", "expected"),
    [
        ({}, "hopper_tiled"),
        (
            {"dtype": "bfloat16", "causal": "bottom_right", "window": (9, 0), "d": 256, "dv": 520},
            "hopper_tiled",
        ),
        ({"l": 1, "s": 5000}, "hopper_tiled merge"),
        ({"l": 1, "s": 5000, "causal": "top_left"}, "hopper_tiled"),
        ({"l": 1, "s": 5000, "batch": 66}, "hopper_tiled"),
        ({"dtype": "float32"}, "tiled"),
        ({"mask": True}, "tiled"),
        ({"softcap": 30}, "tiled"),
        ({"scale": -1}, "tiled"),
        ({"d": 264}, "tiled"),
        ({"dv": 60}, "tiled"),
        ({"k_storage": "offset"}, "tiled"),
        ({"s": 0, "kernel": "tiled"}, "tiled"),
    ],
)
def test_the_route(axes, expected):
    assert entries(axes, H100) == expected
    assert entries(axes, replace(H100, is_hopper=False)) == "tiled"


def test_operands_may_be_views_of_one_projection():
    if not Device.open().capabilities.is_hopper:
        pytest.skip("needs an NVIDIA Hopper GPU")
    batch, tokens, heads, d = 2, 150, 3, 40
    packed = np.random.default_rng(0).normal(size=(batch, tokens, 3, heads, d)).astype(np.float16)
    arrays, buffer = packed.transpose(2, 0, 3, 1, 4), Tensor.from_numpy(packed).buffer
    strides = [stride // packed.itemsize for stride in arrays.strides[1:]]
    infos = (TensorInfo(arrays.shape[1:], "float16", strides=strides, offset=i * heads * d) for i in range(3))
    function = Attention()
    dst = function.configure(*(Tensor(info, buffer) for info in infos), AttentionInfo(), tuning="gpu")
    function.run()
    # Each weight, and then the result, is rounded to float16.
    np.testing.assert_allclose(dst.numpy(), reference.attention(*arrays), 0, 2**-10 * np.abs(packed).max())
