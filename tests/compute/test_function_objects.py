"""Tensors and function objects, as a program would use them."""

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest

from clvet import reference
from clvet.compute import (
    Device,
    NoDevice,
    Pooling,
    PoolingInfo,
    Refused,
    Resample,
    ResampleInfo,
    Sum,
    Tensor,
    TensorInfo,
    TooLarge,
    pool,
)
from clvet.compute.runtime import disk_cache

X = np.random.default_rng(0).standard_normal((2, 8, 6, 7)).astype(np.float32)
MAX = PoolingInfo("max", 2)
SAME = PoolingInfo("max", 3, padding=1)


def rule_of(call):
    with pytest.raises(Refused) as refusal:
        call()
    return refusal.value.rule


@pytest.mark.parametrize(
    ("function", "src", "info", "kernel"),
    [
        (Pooling, TensorInfo(X.shape), MAX, "rows"),
        (Pooling, TensorInfo(X.shape, layout="nhwc"), MAX, "channels"),
        (Pooling, TensorInfo(X.shape, layout="fs_b_yx_fsv32"), MAX, "channels"),
        (Pooling, TensorInfo(X.shape, layout="yxfb"), MAX, "plain"),
        (Pooling, TensorInfo(X.shape), PoolingInfo("avg"), "planes"),
        (Pooling, TensorInfo((1, 8, 64, 64), layout="nhwc"), PoolingInfo("avg"), "reduce"),
        (Pooling, TensorInfo(X.shape, "uint8"), PoolingInfo("avg", 2), "avg_fixed_divisor"),
        (Pooling, TensorInfo(X.shape, "uint8"), PoolingInfo("avg", 2, padding=1), "rows"),
        (Resample, TensorInfo(X.shape), ResampleInfo("linear", 3, antialias=True), "separable"),
        (Resample, TensorInfo(X.shape), ResampleInfo("linear", 9, antialias=True), "rows"),
    ],
)
def test_selection(function, src, info, kernel):
    assert function.validate(src, info).kernel == kernel


def test_when_no_kernel_accepts_each_gives_its_reason():
    info = PoolingInfo("max", 2, padding=((1, 0), 0, 0), rounding="ceil")
    status = Pooling.validate(TensorInfo((1, 8, 4, 4, 4)), info)
    assert status.rule == "pool3d-ceil-asymmetric-padding"
    assert all(f"kernel {kernel.name}:" in status.message for kernel in Pooling.kernels)


def test_two_objects_on_one_program_keep_their_own_arguments():
    first, second = Pooling(), Pooling()
    a = first.configure(Tensor.from_numpy(X), MAX)
    b = second.configure(Tensor.from_numpy(-X), SAME)
    assert isinstance(first.run(), cl.Event)
    second.run()
    assert np.array_equal(a.numpy(), reference.pool(X, "max", 2))
    assert np.array_equal(b.numpy(), reference.pool(-X, "max", 3, padding=1))


def test_a_wrapped_array_runs_on_the_callers_queue():
    queue = cl.CommandQueue(Device.open().context)
    whole = pyopencl.array.to_device(queue, np.ascontiguousarray(X.transpose(0, 2, 3, 1)))
    op = Pooling()
    dst = op.configure(Tensor.wrap(whole[1:], "nhwc"), MAX)
    assert op.run().command_queue == queue
    assert np.array_equal(dst.numpy(), reference.pool(X[1:], "max", 2))
    assert rule_of(lambda: Tensor.wrap(whole[:, ::2], "nhwc")) == "array-not-contiguous"


@pytest.mark.parametrize("layout", ["nchw", "nhwc", "b_fs_yx_fsv16"])
def test_views_of_one_tensor_must_not_share_channels(layout):
    tensor = Tensor.from_numpy(X, layout)
    low, middle, high = (tensor.view(channels=slice(start, start + 4)) for start in (0, 3, 4))
    for src, dst in ((tensor, tensor), (low, middle), (high, middle)):
        assert rule_of(lambda: Pooling().configure(src, SAME, dst)) == "dst-overlaps-src"  # noqa: B023
    op = Pooling()
    op.configure(low, SAME, high)
    op.run()
    assert np.array_equal(
        tensor.numpy(), np.hstack([X[:, :4], reference.pool(X[:, :4], "max", 3, padding=1)])
    )


def test_writing_a_view_leaves_its_neighbours():
    tensor = Tensor.from_numpy(X, "nhwc")
    tensor.view(channels=slice(2, 5)).write(-X[:, 2:5])
    assert np.array_equal(tensor.numpy(), X * np.float32([1, 1, -1, -1, -1, 1, 1, 1])[:, None, None])


def test_sum_on_arrays_needs_the_old_destination():
    assert rule_of(lambda: pool(X, "max", 1, post_ops=[Sum()])) == "sum-needs-destination"
    assert rule_of(lambda: pool(X, "max", 2, post_ops=[Sum()], old_dst=X)) == "dst-shape"
    assert np.array_equal(pool(X, "max", 1, post_ops=[Sum(2)], old_dst=X), 3 * X)


def test_device_errors_name_the_cause():
    with pytest.raises(TooLarge, match="too large for"):
        Tensor.empty(TensorInfo((2**20, 2**20, 8)))
    with pytest.raises(NoDevice, match="no OpenCL device matches 'abacus'"):
        Device.open("abacus")


def test_a_damaged_cache_entry_is_a_miss(tmp_path, monkeypatch):
    monkeypatch.setenv("CLVET_CACHE_DIR", str(tmp_path))
    disk_cache.write("a/b", b"content")
    assert disk_cache.read("a/b") == b"content"
    (tmp_path / "a/b").write_bytes((tmp_path / "a/b").read_bytes()[:-1])
    assert disk_cache.read("a/b") is None
    disk_cache.write("a/b/c", b"under a file, so it cannot be written")
    assert disk_cache.read("a/b/c") is None
