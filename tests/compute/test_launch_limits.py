"""A built kernel may take smaller work-groups than its device, and more local memory than it declares."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pyopencl as cl
import pytest

from clvet import reference
from clvet.compute import (
    DST,
    SRC,
    Device,
    DeviceError,
    Kernel,
    Local,
    Pooling,
    PoolingInfo,
    Resample,
    ResampleInfo,
    Tensor,
    TensorInfo,
)
from clvet.compute.runtime import limits
from clvet.compute.tuning import Capabilities, Setting

QUERY = cl.kernel_work_group_info
X = np.random.default_rng(0).integers(-99, 99, (2, 3, 21, 35)).astype(np.float32)
COPY = """
kernel ATTRIBUTE void copy(global const float *src, global float *dst, local float *held)
{
    local float declared[DECLARED];
    declared[get_local_id(0) % DECLARED] = held[0] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    dst[get_global_id(0)] = src[get_global_id(0)] + declared[0];
}
"""


@pytest.fixture
def answer(monkeypatch):
    """Changes what every kernel answers to a query."""

    def change(query, alter):
        real = cl.Kernel.get_work_group_info

        def get(kernel, asked, device):
            return alter(real(kernel, asked, device)) if asked == query else real(kernel, asked, device)

        monkeypatch.setattr(cl.Kernel, "get_work_group_info", get)

    if not limits.states_kernel_limits(Device.open().handle):
        pytest.skip("this driver's kernels are not asked")
    return change


@pytest.fixture
def copy(tmp_path):
    """Runs a user's kernel that copies 64 floats."""
    (tmp_path / "copy.cl").write_text(COPY)

    def run(group=64, held=4, declared=1, attribute=""):
        class Copy(Kernel):
            source, entry = tmp_path / "copy.cl", "copy"

            def defines(self, problem):
                return {"DECLARED": declared, "ATTRIBUTE": attribute}

            def arguments(self, problem):
                return SRC, DST, Local(held)

            def local_size(self, problem):
                return (group,)

        x, op = np.arange(64, dtype=np.float32).reshape(1, 1, 64), Pooling()
        dst = op.configure(Tensor.from_numpy(x), PoolingInfo("max", 1), kernel=Copy())
        op.run()
        np.testing.assert_array_equal(dst.numpy(), x)

    return run


@pytest.mark.parametrize(
    ("kernel", "tuning", "window"),
    [("plain", "portable", 3), ("reduce", "portable", 13), ("planes", "portable", None), ("rows", "gpu", 3)],
)
def test_pooling_plans_within_a_kernels_own_limit(answer, kernel, tuning, window):
    answer(QUERY.WORK_GROUP_SIZE, lambda _: 24)
    op, window = Pooling(), window or X.shape[2:]
    info = PoolingInfo("max", window, stride=1)
    dst = op.configure(Tensor.from_numpy(X), info, kernel=kernel, build="generic", tuning=tuning)
    op.run()
    assert [local for _, _, local in op.command.steps] == [(16,)]
    np.testing.assert_array_equal(dst.numpy(), reference.pool(X, "max", window, stride=1))


def test_a_plan_leaves_room_for_the_drivers_own_local_memory(answer):
    device, op = Device.open(), Resample()
    overhead = device.capabilities.local_bytes - 10_000
    answer(QUERY.LOCAL_MEM_SIZE, lambda used: used + overhead)
    info = ResampleInfo("linear", (5, 7), antialias=True)
    dst = op.configure(Tensor.from_numpy(X), info, kernel="separable", build="generic")
    op.run()
    ((kernel, _, _),) = op.command.steps
    assert kernel.get_work_group_info(QUERY.LOCAL_MEM_SIZE, device.handle) <= device.capabilities.local_bytes
    np.testing.assert_allclose(
        dst.numpy(), reference.resample(X, "linear", (5, 7), antialias=True), atol=1e-4
    )


@pytest.mark.parametrize("most", [1, 3, 48, 250])
@pytest.mark.parametrize("build", ["generic", "fixed"])
@pytest.mark.parametrize("tuning", ["portable", "cpu", "gpu"])
def test_every_shipped_kernel_plans_within_the_devices_limit(most, build, tuning):
    setting = Setting.of(Capabilities(max_group_size=most), build, tuning)
    planned = set()
    for function, infos in (
        (Pooling, [PoolingInfo("avg", window, stride=1) for window in (3, 13, (201, 203))]),
        (Resample, [ResampleInfo("linear", 300), ResampleInfo("linear", 30, antialias=True)]),
    ):
        for info in infos:
            for channels, layout in (3, "nchw"), (3, "nhwc"), (32, "nhwc"):
                src = TensorInfo((2, channels, 201, 203), "uint8", layout)
                for kernel in (k for k in function.kernels if function.validate(src, info, kernel=k)):
                    for launch in kernel.plan(function.describe(src, info), setting):
                        assert launch.local_size[0] <= most
                        assert launch.global_size[0] % launch.local_size[0] == 0
                    planned.add(kernel)
    assert planned == {*Pooling.kernels, *Resample.kernels}


def test_a_device_with_small_work_groups_gives_right_results():
    cases = ["max/window:3/stride:1/kernel:rows/tuning:gpu", "avg/window:9/kernel:reduce"]
    command = [sys.executable, "-m", "clvet.validation.cli", "run", "-n0", "--device=pocl"]
    command += [f"--case=pool/kind:{case}/shape:2x3x21x35" for case in cases]
    environment = {**os.environ, "POCL_MAX_WORK_GROUP_SIZE": "6"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.returncode, "2 passed" in done.stdout) == (0, True), done.stdout + done.stderr


def test_a_users_kernel_is_told_its_own_limit(answer, copy):
    answer(QUERY.WORK_GROUP_SIZE, lambda _: 32)
    copy(group=32)
    with pytest.raises(DeviceError, match=r"copy has work-groups of 64 items, but .* with at most 32;"):
        copy(group=64)


def test_a_driver_that_understates_its_kernels_limits_is_not_asked(answer, copy, monkeypatch):
    answer(QUERY.WORK_GROUP_SIZE, lambda _: 32)
    monkeypatch.setattr(limits, "states_kernel_limits", lambda handle: False)
    copy(group=64)
    with pytest.raises(DeviceError, match="work-groups of 1048576 items"):
        copy(group=2**20)


def test_local_arguments_and_arrays_count_together_and_once(answer, copy, monkeypatch):
    device = Device.open()
    monkeypatch.setattr(device, "capabilities", replace(device.capabilities, local_bytes=2**14))
    # The second run gets the kernel object of the first, whose argument is still set.
    for _ in range(2):
        copy(held=2**13, declared=2**10)
    with pytest.raises(DeviceError, match=r"copy needs [\d,]+ bytes of local memory, but .* has 16,384"):
        copy(held=2**14 - 2**10, declared=2**10)


@pytest.mark.parametrize(
    "launch",
    [{"group": 24}, {"group": 16, "attribute": "__attribute__((reqd_work_group_size(32, 1, 1)))"}],
    ids=["does not divide", "not the required one"],
)
def test_a_local_size_that_the_driver_refuses_is_explained(copy, launch):
    with pytest.raises(DeviceError, match=rf"copy cannot run with .* local size \({launch['group']},\)"):
        copy(**launch)
