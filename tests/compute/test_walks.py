"""What the suites cannot see of sweeps and stages: a device with several threads, and offsets past 2 GB."""

import numpy as np
import pytest

from clvet import reference
from clvet.compute import Pooling, PoolingInfo, Tensor, TensorInfo
from clvet.compute.tuning import Capabilities, Setting


def test_work_groups_that_run_at_once_keep_their_own_rows():
    x = np.random.default_rng(0).integers(0, 256, (8, 255, 24, 15), np.uint8)
    op = Pooling()
    src = Tensor.from_numpy(x, layout="nhwc")
    dst = op.configure(src, PoolingInfo("max", 3, padding=1), build="generic", tuning="cpu")
    expected = reference.pool(x, "max", 3, stride=1, padding=1)
    for _ in range(10):
        op.run()
        np.testing.assert_array_equal(dst.numpy(), expected)


@pytest.mark.parametrize(("batch", "index"), [(128, "int"), (1536, "long")])
def test_a_stage_counts_the_bytes_of_a_large_destination_in_64_bits(batch, index):
    problem = Pooling.describe(TensorInfo((batch, 288, 35, 35)), PoolingInfo("avg", 3, padding=1))
    (launch,) = Pooling.select(problem).plan(problem, Setting.of(Capabilities(is_gpu=True), "fixed"))
    defines = dict(launch.program.defines)
    assert defines["STAGE"] != "0"
    assert defines["INDEX"] == index
