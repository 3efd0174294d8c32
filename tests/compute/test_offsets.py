"""Tensors that start some elements into their buffer, which no case id can describe."""

import numpy as np
import pytest

from clvet import reference
from clvet.compute import Device, Pooling, PoolingInfo, Resample, ResampleInfo, Tensor, TensorInfo

X = np.random.default_rng(0).integers(-99, 99, (2, 3, 5, 16)).astype(np.float32)


@pytest.mark.parametrize("offsets", [(1, 0), (0, 2), (4, 8)])
@pytest.mark.parametrize("tuning", ["portable", "gpu"])
@pytest.mark.parametrize(
    ("function", "info", "expected"),
    [
        (Pooling, PoolingInfo("max", 3, padding=1), lambda: reference.pool(X, "max", 3, padding=1)),
        (Resample, ResampleInfo("nearest", (7, 32)), lambda: reference.resample(X, "nearest", (7, 32))),
    ],
    ids=["pool", "resample"],
)
def test_images_at_an_offset(function, info, expected, tuning, offsets):
    device, wanted = Device.open(), expected()
    src, dst = (
        Tensor.empty(TensorInfo(array.shape, layout="nhwc", offset=offset), device)
        for array, offset in zip((X, wanted), offsets, strict=True)
    )
    src.write(X)
    op = function()
    op.configure(src, info, dst, tuning=tuning)
    op.run()
    assert op.kernel.name == "interleaved"
    np.testing.assert_array_equal(dst.numpy(), wanted)
