"""Convolution and its transpose: worked examples, PyTorch, the function objects, rules and limits."""

from functools import partial

import numpy as np
import pytest

from clvet import compute, reference
from clvet.compute import (
    BlockQuant,
    Conv,
    ConvInfo,
    ConvTranspose,
    ConvTransposeInfo,
    Relu,
    Tensor,
    TensorInfo,
)
from clvet.compute.ops.conv.info import AXIS_RULES, RULES
from clvet.compute.tuning import Capabilities, Setting, Tuning
from clvet.fixtures import Case, run_case
from clvet.fixtures.targets.oclgrind import OclgrindTarget
from clvet.validation.judge import validate


def forms(name):
    device = getattr(compute, name)
    return pytest.mark.parametrize(
        "function",
        [getattr(reference, name), *(partial(device, kernel=kernel) for kernel in ("plain", "tiled"))],
        ids=["reference", "plain", "tiled"],
    )


def row(*values, dtype=np.float32):
    return np.array([[values]], dtype)


@forms("conv")
def test_conv_examples(function):
    x, w = row(1, 2, 4, 8, 16), row(1, 10)
    assert function(x, w).ravel().tolist() == [21, 42, 84, 168]
    assert function(x, w, stride=2, padding=[(1, 0)], dilation=2).ravel().tolist() == [20, 82]
    assert function(row(3), row(2), np.float32([-1]), padding=2).ravel().tolist() == [-1, -1, 5, -1, -1]
    assert function(row(1 + 2**-12), row(1)).item() == 1 + 2**-12
    assert function(
        np.float32([[[1], [2]]]), np.float32([[[1]], [[10]], [[100]], [[1000]]]), groups=2
    ).ravel().tolist() == [1, 10, 200, 2000]


@forms("conv")
def test_integer_sums_are_exact_and_padding_is_the_zero_point(function):
    x, w = row(255, 255, dtype=np.uint8), row(127, 127, dtype=np.int8)
    assert function(x, w, dst_dtype="int32").item() == 64770
    long = np.full((1, 1001, 1), 255, np.uint8)
    assert function(long, long, dst_dtype="int32").item() == 1001 * 255 * 255
    scales = BlockQuant(np.float32([1, 0.5]), np.int8([126, 123]), axis=0)
    options = {"src_quant": (2, 250), "w_quant": scales, "dst_dtype": "float32", "padding": 1}
    assert function(x, np.vstack([w, w]), **options).tolist() == [[[10, 20, 10], [20, 40, 20]]]


@forms("conv_transpose")
def test_conv_transpose_examples(function):
    x, w = row(1, 2), row(1, 10, 100)
    assert function(x, w, stride=2).ravel().tolist() == [1, 10, 102, 20, 200]
    assert function(x, w, stride=2, padding=1, output_padding=1).ravel().tolist() == [10, 102, 20, 200]
    assert function(x, row(3), np.float32([-4]), stride=2, post_ops=[Relu(0.5)]).ravel().tolist() == [
        -0.5,
        -2,
        2,
    ]
    # The groups share the scales of the second axis.
    options = {"groups": 2, "w_quant": BlockQuant(np.float32([1, 10]), axis=1), "dst_dtype": "float32"}
    y = function(np.int8([[[1], [2]]]), np.int8([[[1], [2]], [[3], [4]]]), **options)
    assert y.ravel().tolist() == [1, 20, 6, 80]


@pytest.mark.parametrize("name", ["conv", "conv_transpose"])
def test_the_reference_agrees_with_pytorch_in_float64(name):
    torch, rng = pytest.importorskip("torch"), np.random.default_rng(0)
    for _ in range(150):
        rank, batch, groups, channels, filters = rng.integers(1, 4, 5).tolist()
        window, stride, dilation = rng.integers(1, 4, (3, rank))
        padding, size = rng.integers(0, 4, (rank, 2)), rng.integers(7, 10, rank)
        x, bias = rng.normal(size=(batch, groups * channels, *size)), rng.normal(size=groups * filters)
        options = {"stride": stride.tolist(), "dilation": dilation.tolist(), "groups": groups}
        theirs, sides = getattr(torch.nn.functional, f"{name}{rank}d"), padding[::-1].ravel()
        if name == "conv":
            w = rng.normal(size=(groups * filters, channels, *window))
            padded = torch.nn.functional.pad(torch.tensor(x), sides.tolist())
            y = theirs(padded, torch.tensor(w), torch.tensor(bias), **options)
        else:
            w = rng.normal(size=(groups * channels, filters, *window))
            options["output_padding"] = rng.integers(np.maximum(stride, dilation)).tolist()
            y = torch.nn.functional.pad(
                theirs(*map(torch.tensor, (x, w, bias)), **options), (-sides).tolist()
            )
        ours = getattr(reference, name)(x, w, bias, padding=padding, **options)
        np.testing.assert_allclose(ours, y.numpy(), rtol=0, atol=1e-12, strict=True)


@pytest.mark.parametrize(
    ("w", "groups", "layout", "kernel"),
    [
        ((8, 1, 3, 3), 8, "nhwc", "depthwise"),
        ((8, 8, 3, 3), 1, "nchw", "tiled"),
        ((3, 8, 1, 1), 1, "nChw8c", "plain"),
    ],
)
def test_the_function_object_chooses_a_kernel(w, groups, layout, kernel):
    rng = np.random.default_rng(0)
    x, w = (rng.integers(-5, 6, shape).astype(np.float32) for shape in ((2, 8, 5, 6), w))
    conv = Conv()
    dst = conv.configure(
        Tensor.from_numpy(x, layout), Tensor.from_numpy(w), ConvInfo(padding=1, groups=groups)
    )
    conv.run()
    assert (conv.kernel.name, dst.info.layout) == (kernel, compute.Layout.of(layout))
    assert np.array_equal(dst.numpy(), reference.conv(x, w, padding=1, groups=groups))


# The rule, what differs from a valid problem, and the change that mends it.
TABLE = [
    ("empty-input", {"x": (2, 4, 0, 7)}, {"x": (0, 4, 6, 7)}),
    ("window-below-one", {"w": (4, 4, 0, 3)}, {"w": (4, 4, 1, 3)}),
    ("stride-below-one", {"stride": (1, 0)}, {"stride": 1}),
    ("dilation-below-one", {"dilation": 0}, {"dilation": 1}),
    ("negative-padding", {"padding": (0, (0, -1))}, {"padding": 0}),
    ("extent-too-large", {"stride": 2**30 + 1}, {"stride": 2**27}),
    ("option-rank", {"stride": (1, 1, 1)}, {"x": (2, 4, 5, 6, 7), "w": (4, 4, 3, 3, 3)}),
    ("tensor-rank", {"w": (4, 4, 3)}, {"x": (2, 4, 7)}),
    ("conv-groups", {"groups": 3, "w": (4, 2, 3, 3)}, {"groups": 2}),
    ("conv-groups", {"groups": 0}, {"groups": 1}),
    ("operand-shape", {"w": (3, 3, 3, 3)}, {"x": (2, 3, 6, 7)}),
    ("operand-shape", {"bias": TensorInfo((5,))}, {"bias": TensorInfo((4,))}),
    ("operand-type", {"bias": TensorInfo((4,), "int32")}, {"bias": TensorInfo((4,), "float16")}),
    ("conv-types", {"w_dtype": "int8"}, {"dtype": "uint8"}),
    ("conv-blocked-weights", {"w_layout": "nChw8c"}, {"w_layout": "nhwc"}),
    ("unclaimed-option", {"kernel": "depthwise"}, {"groups": 4, "w": (4, 1, 3, 3)}),
]
OWN = [
    (Conv, "empty-output", {"dilation": 3}, {"padding": 1}),
    (ConvTranspose, "empty-output", {"padding": 4}, {"dilation": 2}),
    (ConvTranspose, "conv-output-padding", {"output_padding": 1}, {"dilation": 2}),
    (ConvTranspose, "conv-output-padding", {"output_padding": -1}, {"output_padding": 0}),
]


def status_of(
    function,
    x=(2, 4, 6, 7),
    w=(4, 4, 3, 3),
    dtype="float32",
    w_dtype="float32",
    w_layout="nchw",
    bias=None,
    kernel=None,
    **options,
):
    info = (ConvInfo if function is Conv else ConvTransposeInfo)(**options)
    return function.validate(
        TensorInfo(x, dtype), TensorInfo(w, w_dtype, w_layout), info, bias, kernel=kernel
    )


@pytest.mark.parametrize(
    ("function", "rule", "broken", "mend"),
    [(f, *entry) for f in (Conv, ConvTranspose) for entry in TABLE] + OWN,
)
def test_rule(function, rule, broken, mend):
    assert status_of(function, **broken).rule == rule
    assert status_of(function, **broken | mend)


def test_every_rule_has_a_case():
    tested = {entry[-3] for entry in TABLE + OWN}
    assert {rule.id for rule in (*AXIS_RULES, *RULES, *Conv.kernels[0].rules)} <= tested


@pytest.mark.parametrize(("function", "info"), [(Conv, ConvTransposeInfo()), (ConvTranspose, ConvInfo())])
def test_the_other_operators_options_are_refused(function, info):
    assert function.validate(TensorInfo((1, 2, 3)), TensorInfo((2, 2, 1)), info).rule == "bad-option"


@pytest.mark.parametrize("tuning", Tuning)
@pytest.mark.parametrize("kernel", Conv.kernels, ids=lambda kernel: kernel.name)
def test_a_small_device_gets_small_groups(kernel, tuning):
    problem = Case.parse("conv/shape:1x8x9x9/filters:8/groups:8/window:3").problem
    (launch,) = kernel.plan(
        problem, Setting.of(Capabilities(max_group_size=16, local_bytes=4096), "generic", tuning)
    )
    assert launch.local_size[0] <= 16


def test_the_kernels_are_clean_under_oclgrind():
    target = OclgrindTarget()
    for axes in (
        "conv/kernel:plain/groups:1/layout:b_fs_yx_fsv4",
        "conv/kernel:tiled/groups:1",
        "conv/kernel:tiled/groups:1/tuning:cpu",
        "conv_transpose/kernel:tiled/groups:5/dtype:qasymm8/w_quant:channel+zp/layout:nhwc",
        "conv_transpose/kernel:depthwise/groups:5/dtype:float16/layout:nhwc",
    ):
        case = Case.parse(f"{axes}/shape:1x5x2x5/filters:5/window:2/stride:1x2/padding:0_1x1/bias:true")
        assert validate(run_case(case, target)).status == "passed"
