"""The matrix product on the device: worked examples, the function object, its rules and its limits."""

from dataclasses import replace
from functools import partial

import ml_dtypes
import numpy as np
import pytest

from clvet import reference
from clvet.compute import (
    BlockQuant,
    Device,
    MatMul,
    MatMulInfo,
    QuantScheme,
    Refused,
    Relu,
    Tensor,
    TensorInfo,
    matmul,
)
from clvet.compute.ops.planning.panels import tiling
from clvet.compute.tuning import Capabilities, Setting, Tuning
from clvet.fixtures import MatMulFixture, run_case
from clvet.fixtures.targets.oclgrind import OclgrindTarget
from clvet.validation.judge import validate

KERNELS = [kernel.name for kernel in MatMul.kernels]
FORMS = {"reference": reference.matmul, "chosen": matmul} | {k: partial(matmul, kernel=k) for k in KERNELS}
every_form = pytest.mark.parametrize("multiply", FORMS.values(), ids=FORMS)
integer_forms = pytest.mark.parametrize("multiply", [FORMS[name] for name in FORMS if name != "rows"])
every_kernel = pytest.mark.parametrize("kernel", KERNELS)


def whole(*shape, dtype=np.float32):
    return np.random.default_rng(shape).integers(-7, 8, shape).astype(dtype)


@every_form
def test_float32_keeps_the_bits_that_tf32_drops(multiply):
    assert multiply(np.float32([[1 + 2**-12]]), np.float32([[1]])).item() == 1 + 2**-12


@integer_forms
def test_pairs_of_8_bit_products_do_not_saturate(multiply):
    assert multiply(np.uint8([[255, 255]]), np.int8([[127], [127]]), dst_dtype="int32").item() == 64770


@every_form
def test_c_is_not_read_at_beta_0(multiply):
    assert multiply(np.float32([[2]]), np.float32([[3]]), c=np.float32([[np.nan]])).item() == 6


@integer_forms
@pytest.mark.parametrize(("k", "right"), [(1001, 1001 * 255 * 255 + 2), (40_000, 2**31 - 1)])
def test_an_integer_sum_is_exact_beyond_float32_and_saturates_beyond_int32(multiply, k, right):
    a = np.full((1, k), 255, np.uint8)
    assert multiply(a, a.T, beta=1, c=np.int32([[2]]), dst_dtype="int32").item() == right


@every_form
def test_an_empty_sum_leaves_the_bias_and_an_empty_result_is_empty(multiply):
    assert multiply(whole(2, 0), whole(0, 2), np.float32([1, 2])).tolist() == [[1, 2], [1, 2]]
    assert multiply(whole(0, 3), whole(3, 2)).shape == (0, 2)


@every_form
def test_each_block_has_its_own_scale_and_zero_point(multiply):
    weights = np.array([[1], [2], [15]], ml_dtypes.uint4)
    quant = BlockQuant(np.float16([[0.5], [4]]), np.uint8([[1], [8]]), axis=0, block=2)
    assert multiply(np.float16([[1, 10, 50]]), weights, b_quant=quant).item() == 0 + 5 + 1400


@every_kernel
def test_a_configured_product_runs_again_on_new_values(kernel):
    a, b, bias = whole(2, 5, 37), whole(37, 9), whole(9)
    left, function = Tensor.from_numpy(a), MatMul()
    info = MatMulInfo(alpha=0.5, post_ops=Relu())
    dst = function.configure(left, Tensor.from_numpy(b), info, Tensor.from_numpy(bias), kernel=kernel)
    for values in (a, -a):
        left.write(values)
        function.run()
        np.testing.assert_array_equal(dst.numpy(), np.maximum(values @ b / 2 + bias, 0))


@every_kernel
def test_strides_may_run_backwards_and_a_given_destination_keeps_its_gaps(kernel):
    a, b, before = whole(5, 37), whole(37, 9), np.full((9, 8), 99, np.float32)
    upside_down = TensorInfo((5, 37), strides=(-37, -1), offset=a.size - 1)
    left = Tensor(upside_down, Tensor.from_numpy(a[::-1, ::-1]).buffer)
    parent, function = Tensor.from_numpy(before), MatMul()
    dst = Tensor(TensorInfo((5, 9), strides=(1, 8), offset=2), parent.buffer)
    right = Tensor.from_numpy(b, strides=(1, 40))
    assert function.configure(left, right, MatMulInfo(), dst=dst, kernel=kernel) is dst
    function.run()
    before[:, 2:7] = (a @ b).T
    np.testing.assert_array_equal(parent.numpy(), before)


@pytest.mark.parametrize(("kernel", "build"), [*((name, "generic") for name in KERNELS), ("rows", "fixed")])
@pytest.mark.parametrize("packing", [2, 32])
def test_packed_weights(kernel, packing, build):
    a, codes, scale = whole(3, 64), whole(64, 5, dtype=ml_dtypes.int4), 2 ** whole(2, 5).clip(-2, 2)
    weights = Tensor.from_numpy(codes, quant=QuantScheme(0, 32), strides=(1, 64), packing=packing)
    function, more = MatMul(), {"b_scale": Tensor.from_numpy(scale), "kernel": kernel, "build": build}
    dst = function.configure(Tensor.from_numpy(a), weights, MatMulInfo(), **more)
    function.run()
    np.testing.assert_array_equal(dst.numpy(), a @ (codes.astype(np.float32) * scale.repeat(32, 0)))


@pytest.mark.parametrize(
    ("m", "k", "n", "dtype", "kernel"),
    [
        (8, 4096, 4096, "float16", "rows"),
        (9, 4096, 4096, "float16", "tiled"),
        (1, 4096, 4096, "int8", "tiled"),
        (8, 4, 4096, "float32", "tiled"),
        (3, 4, 5, "float32", "plain"),
    ],
)
def test_the_choice_of_kernel(m, k, n, dtype, kernel):
    assert (
        MatMul.validate(TensorInfo((m, k), dtype), TensorInfo((k, n), dtype), MatMulInfo()).kernel == kernel
    )


def operands(a="float32", b=None, **more):
    return {"a": TensorInfo((2, 4), a), "b": TensorInfo((4, 3), b or a), "info": MatMulInfo(), **more}


BROKEN = [
    ("operand-shape", operands() | {"b": TensorInfo((5, 3))}),
    ("matmul-types", operands("float32", "float16")),
    (
        "matmul-blocks",
        operands("int8", b_scale=TensorInfo((2, 3)))
        | {"b": TensorInfo((4, 3), "int8", quant=QuantScheme(0, 2))},
    ),
    ("matmul-bias-type", operands(bias=TensorInfo((3,), "int32"))),
    ("matmul-factor", operands(info=MatMulInfo(alpha=np.inf))),
    ("matmul-beta", operands(info=MatMulInfo(beta=1))),
    ("matmul-blocked-layout", operands() | {"b": TensorInfo((1, 4, 3), layout="b_fs_yx_fsv4")}),
    ("unclaimed-type", operands("float64")),
    ("unclaimed-type", operands("int8", kernel="rows")),
    ("unclaimed-option", operands(bias=TensorInfo((3,), "float64"))),
    ("unclaimed-option", operands() | {"b": TensorInfo((4, 3), "int4", packing=6)}),
]


@pytest.mark.parametrize(("rule", "arguments"), BROKEN, ids=[rule for rule, _ in BROKEN])
def test_validate_and_configure_refuse_by_the_same_rule(rule, arguments):
    assert MatMul.validate(**arguments).rule == rule
    tensors = {name: Tensor.empty(x) for name, x in arguments.items() if isinstance(x, TensorInfo)}
    with pytest.raises(Refused) as refusal:
        MatMul().configure(**arguments | tensors)
    assert refusal.value.rule == rule


@pytest.mark.parametrize("kernel", MatMul.kernels, ids=KERNELS)
@pytest.mark.parametrize("tuning", Tuning)
@pytest.mark.parametrize("most", [1, 24, 1024])
def test_a_plan_keeps_to_the_size_of_work_group(kernel, tuning, most):
    problem = MatMul.problem({"a": TensorInfo((70, 90)), "b": TensorInfo((90, 50))}, MatMulInfo())
    (launch,) = kernel.plan(problem, Setting(Capabilities(max_group_size=most), tuning=tuning))
    assert launch.local_size[0] <= most
    assert launch.global_size[0] % launch.local_size[0] == 0


@pytest.mark.parametrize(("kernel", "group"), [("tiled", 2), ("rows", 4)])
def test_a_kernel_shrinks_to_a_small_device(kernel, group):
    device, a, b = Device(Device.open().queue), whole(19, 70), whole(70, 21)
    device.capabilities = replace(device.capabilities, max_group_size=6, local_bytes=1024)
    tensors, function = [Tensor.from_numpy(x, device=device) for x in (a, b)], MatMul()
    dst = function.configure(*tensors, MatMulInfo(), kernel=kernel, tuning="gpu")
    function.run()
    np.testing.assert_array_equal(dst.numpy(), a @ b)
    assert function.command.steps[0][2] == (group,)


@pytest.mark.parametrize(
    ("kernel", "tuning", "block"),
    [*((name, None, 8) for name in KERNELS), ("tiled", "cpu", 16), ("rows", "cpu", 16)],
)
def test_oclgrind_finds_nothing_at_the_edges(kernel, tuning, block):
    row = {"m": 3, "k": 19, "n": 5, "b_dtype": "uint4", "b_storage": "transposed", "bias": True}
    case = MatMulFixture.case(row | {"kernel": kernel, "tuning": tuning, "b_quant": f"block{block}+zp"})
    assert validate(run_case(case, OclgrindTarget())).status == "passed"


def test_a_cpu_gets_tiles_that_fit_its_memory_and_keep_its_cores_busy():
    rng = np.random.default_rng(0)
    for m, n in (2 ** rng.uniform(0, 13, (300, 2))).astype(int).tolist():
        units, local_bytes, integers = int(rng.integers(1, 65)), 2 ** int(rng.integers(15, 22)), m % 2 == 0
        setting = Setting(Capabilities(compute_units=units, local_bytes=local_bytes), tuning=Tuning.CPU)
        down, across, tiles, defines = tiling(setting, 1, m, n, integers, along_n=True)
        height, width = defines["TILE_M"], defines["TILE_N"]
        assert m / height <= down <= -(-m // 8)
        assert n / width <= across <= -(-n // 32)
        assert (8 if integers else 4) * height * width + 4 * height * defines["STEP"] < local_bytes
        assert tiles == down * across
        assert tiles >= 0.9 * units or max(m / down, n / across) < 64


@every_kernel
@pytest.mark.parametrize("tuning", list(Tuning))
@pytest.mark.parametrize("transposed", [False, True])
def test_integer_weights_are_scaled_before_a_sum_can_overflow(kernel, tuning, transposed):
    """No suite asks this of other kernels, many of which rightly scale the finished sum."""
    a = Tensor.from_numpy(np.full((7, 64), 2.0**123, ml_dtypes.bfloat16))
    codes = Tensor.from_numpy(np.full((64, 32), 127, np.int8))
    strides = (1, 64) if transposed else (32, 1)
    b = Tensor(TensorInfo((64, 32), "int8", quant=(2.0**-12, -128), strides=strides), codes.buffer)
    function = MatMul()
    dst = function.configure(a, b, MatMulInfo(dst_dtype="float32"), kernel=kernel, tuning=tuning)
    function.run()
    assert (dst.numpy() == 64 * 255 * 2.0**111).all()
