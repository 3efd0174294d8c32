"""Softmax and the norms: worked examples, PyTorch's values, the function objects and their rules."""

from dataclasses import replace

import numpy as np
import pytest

from clvet import compute, reference
from clvet.compute import (
    BatchNorm,
    BatchNormInfo,
    GroupNorm,
    GroupNormInfo,
    LayerNorm,
    LayerNormInfo,
    Refused,
    RmsNorm,
    RmsNormInfo,
    Softmax,
    SoftmaxInfo,
    Tensor,
    TensorInfo,
)
from clvet.compute.ops.planning import rowwise
from clvet.compute.ops.planning.rowwise import Rows
from clvet.compute.tuning import Capabilities, Setting
from clvet.fixtures import Case

F = np.float32
BOTH = pytest.mark.parametrize("ops", [reference, compute], ids=["reference", "device"])


@BOTH
def test_worked_examples(ops):
    np.testing.assert_allclose(ops.softmax(F([89, 0])), [1, 2.227e-39], rtol=1e-3)
    np.testing.assert_allclose(ops.softmax(F([89, 0]), log=True), [0, -89], atol=1e-30)
    np.testing.assert_allclose(ops.layer_norm(F([99.99, 100.01]), eps=0), [-1, 1], rtol=1e-3)
    np.testing.assert_allclose(ops.rms_norm(F([1, 7]), F([10, -5]), eps=0), [2, -7], rtol=1e-6)
    np.testing.assert_allclose(
        ops.group_norm(F([[1, 3, 8, 0]]), groups=2, eps=0), [[-1, 1, 1, -1]], rtol=1e-6
    )
    moments = F([1, 2]), F([3, 15])
    np.testing.assert_allclose(
        ops.batch_norm(F([[5, 6]]), *moments, F([2, 3]), F([1, 0]), eps=1), [[5, 3]], rtol=1e-6
    )


@BOTH
def test_empty_tensors_keep_their_shape_and_type(ops):
    for shape in [(0, 4, 3), (2, 4, 0)]:
        x, ones = np.zeros(shape, np.float16), np.ones(4, F)
        for y in (
            ops.softmax(x),
            ops.layer_norm(x),
            ops.rms_norm(x),
            ops.group_norm(x),
            ops.batch_norm(x, ones, ones),
        ):
            assert (y.shape, y.dtype) == (shape, np.float16)


@pytest.mark.parametrize("seed", range(25))
def test_the_references_agree_with_pytorch_in_float64(seed):
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(seed)
    groups, rank = int(rng.integers(1, 4)), int(rng.integers(2, 6))
    shape = (
        int(rng.integers(1, 4)),
        groups * int(rng.integers(2, 4)),
        *rng.integers(1, 5, rank - 2).tolist(),
    )
    x, eps = rng.normal(3, 2, shape), 2.0 ** -int(rng.integers(1, 20))
    axis, axes = int(rng.integers(-rank, rank)), int(rng.integers(1, rank + 1))
    weight, bias = (p if rng.random() < 0.7 else None for p in rng.normal(size=(2, *shape[-axes:])))
    gain, shift = (p if rng.random() < 0.7 else None for p in rng.normal(size=(2, shape[1])))
    mean, variance = rng.random((2, shape[1]))

    def t(*arrays):
        return [None if array is None else torch.from_numpy(array) for array in arrays]

    for ours, theirs in [
        (reference.softmax(x, axis=axis), torch.softmax(*t(x), axis)),
        (reference.softmax(x, axis=axis, log=True), torch.log_softmax(*t(x), axis)),
        (
            reference.layer_norm(x, weight, bias, eps=eps, axes=axes),
            torch.layer_norm(*t(x), shape[-axes:], *t(weight, bias), eps),
        ),
        (
            reference.rms_norm(x, weight, eps=eps, axes=axes),
            torch.rms_norm(*t(x), shape[-axes:], *t(weight), eps),
        ),
        (
            reference.group_norm(x, gain, shift, groups=groups, eps=eps),
            torch.group_norm(*t(x), groups, *t(gain, shift), eps),
        ),
        (
            reference.batch_norm(x, mean, variance, gain, shift, eps=eps),
            torch.batch_norm(*t(x, gain, shift, mean, variance), False, 0, eps, False),
        ),
    ]:
        np.testing.assert_allclose(ours, theirs.numpy(), rtol=1e-10, atol=1e-11, strict=True)


def test_function_objects_take_their_operands_first():
    rng = np.random.default_rng(0)
    x, p, q = (rng.uniform(1, 2, shape).astype(F) for shape in [(2, 6, 6), 6, 6])
    tx, tp, tq = map(Tensor.from_numpy, (x, p, q))
    for function, arguments, expected in [
        (Softmax(), (tx, SoftmaxInfo(axis=1)), reference.softmax(x, axis=1)),
        (LayerNorm(), (tx, LayerNormInfo(), tp, tq), reference.layer_norm(x, p, q)),
        (RmsNorm(), (tx, RmsNormInfo(), tp), reference.rms_norm(x, p)),
        (GroupNorm(), (tx, GroupNormInfo(groups=3), tp, tq), reference.group_norm(x, p, q, groups=3)),
        (BatchNorm(), (tx, tp, tq, BatchNormInfo(), tq, tp), reference.batch_norm(x, p, q, q, p)),
    ]:
        assert function.validate(*(a.info if isinstance(a, Tensor) else a for a in arguments))
        dst = function.configure(*arguments)
        function.run().wait()
        np.testing.assert_allclose(dst.numpy(), expected, atol=1e-5)


X = TensorInfo((2, 6, 5))


@pytest.mark.parametrize(
    ("rule", "function", "good", "change"),
    [
        ("softmax-axis", Softmax, SoftmaxInfo(axis=2), {"axis": 3}),
        ("softmax-axis", Softmax, SoftmaxInfo(axis=-3), {"axis": -4}),
        ("norm-axes", LayerNorm, LayerNormInfo(axes=3), {"axes": 4}),
        ("norm-axes", RmsNorm, RmsNormInfo(axes=1), {"axes": 0}),
        ("norm-eps", LayerNorm, LayerNormInfo(eps=0), {"eps": -1e-9}),
        ("norm-eps", GroupNorm, GroupNormInfo(eps=1e30), {"eps": np.nan}),
        ("norm-groups", GroupNorm, GroupNormInfo(groups=3), {"groups": 4}),
        ("norm-groups", GroupNorm, GroupNormInfo(groups=1), {"groups": 0}),
    ],
)
def test_rule(rule, function, good, change):
    bad = replace(good, **change)
    assert function.validate(X, good)
    assert function.validate(X, bad).rule == rule
    with pytest.raises(Refused, match=rule):
        getattr(reference, function.kernels[0].operator)(np.zeros(X.shape), **vars(bad))


def test_a_parameter_must_have_the_normalised_shape():
    assert LayerNorm.validate(X, LayerNormInfo(axes=2), TensorInfo((5,))).rule == "operand-shape"
    assert GroupNorm.validate(X, GroupNormInfo(groups=3), TensorInfo((3,))).rule == "operand-shape"
    assert GroupNorm.validate(TensorInfo((6,)), GroupNormInfo()).rule == "tensor-rank"


@pytest.mark.parametrize("build", ["generic", "fixed"])
@pytest.mark.parametrize(
    "device",
    [Capabilities(max_group_size=12), Capabilities(local_bytes=64), Capabilities(max_group_size=1024)],
)
def test_a_plan_covers_its_rows_and_fits_the_device(device, build):
    rng = np.random.default_rng(0)
    for count, length in (2 ** rng.uniform((0, 2), (10, 20), (40, 2))).astype(int):
        shape = rng.choice([f"{count}x{length}", f"{length}x{count}/axis:0"])
        problem = Case.parse(f"softmax/shape:{shape}/dtype:float16").problem
        for launch in Softmax.select(problem).plan(
            problem, Setting.of(device, build, rng.choice(["portable", "gpu"]))
        ):
            rows, options = Rows(*launch.arguments[-1][-len(Rows._fields) :]), dict(launch.program.defines)
            (group,), span = (
                launch.local_size,
                rows.blocks * int(options["HELD"]) * int(options["LANES"]) * rows.split,
            )
            assert group <= min(device.max_group_size, device.local_bytes // 4)
            assert group % (rows.split * rows.step) == 0
            assert rows.pieces <= rows.split
            assert (rows.pieces - 1) * span < length <= rows.pieces * span
            assert launch.global_size[0] >= count * rows.pieces * rows.split


def test_a_row_comes_from_registers_local_memory_and_a_second_read(monkeypatch):
    """The suites would need ten million elements to outgrow the local memory."""
    monkeypatch.setattr(rowwise, "_STASH_BYTES", 2**14)
    x = np.random.default_rng(0).normal(size=(2, 40_000)).astype(np.float32)
    function = Softmax()
    dst = function.configure(compute.Tensor.from_numpy(x), SoftmaxInfo(), build="fixed", tuning="gpu")
    function.run().wait()
    np.testing.assert_allclose(dst.numpy(), reference.softmax(x), rtol=1e-5)
