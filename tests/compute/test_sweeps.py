"""The `cpu` tuning of the operators bound by memory: its elementary functions, and how it shares out rows."""

from pathlib import Path

import numpy as np
import pytest

from clvet import reference
from clvet.compute import Device, Kernel, Problem, Tensor, TensorInfo
from clvet.compute.ops import cl
from clvet.compute.ops.planning.sweep import SweptAxes, across_runs, along_rows
from clvet.compute.ops.planning.tensors import strided_launch
from clvet.compute.runtime.command import Command
from clvet.compute.tuning import Capabilities, Setting

# The function in float64, its domain, and OpenCL's limit in ulp.
FUNCTIONS = {
    "exp": (np.exp, -np.inf, np.inf, 3),
    "exp2": (np.exp2, -np.inf, 0, 3),
    "expm1": (np.expm1, -np.inf, 0, 3),
    "log": (np.log, -np.inf, np.inf, 3),
    "log1p": (np.log1p, 0, 1, 2),
    "rsqrt": (lambda x: 1 / np.sqrt(x), -np.inf, np.inf, 2),
    "tanh": (np.tanh, -np.inf, np.inf, 5),
    "erf": (lambda x: reference.unary(x, "erf"), -np.inf, np.inf, 16),
}
CASES = "".join(f"case {n}: y = wide_{name}(x); break;" for n, name in enumerate(FUNCTIONS))
SOURCE = f"""
kernel void apply(global const float16 *src, global float16 *dst, constant index_t *which)
{{
    float16 x = src[get_global_id(0)], y;
    switch (*which) {{ {CASES} }}
    dst[get_global_id(0)] = y;
}}
"""


def arguments():
    """Floats of every size, a dense grid, and those near where a formula changes or overflows."""
    turns = np.float32(
        [0, 2**-126, 0.5**0.5, 0.75, 1, 2**0.5, 20, 87.3365, 88.7228, 103.972, 126, 150, np.inf]
    )
    near = np.maximum(turns.view(np.int32)[:, None] + np.arange(-99, 100, dtype=np.int32), 0)
    bits = np.concatenate([np.arange(0, 2**31, 9973).astype(np.int32), near.ravel()])
    sizes = np.concatenate([bits.view(np.float32), np.linspace(0, 13, 200_000, dtype=np.float32) ** 2])
    return np.concatenate([sizes, -sizes])


@pytest.mark.parametrize("name", FUNCTIONS)
@np.errstate(all="ignore")
def test_an_elementary_function_is_within_the_limit_of_the_built_in_one(tmp_path_factory, name):
    path = tmp_path_factory.getbasetemp() / "apply.cl"
    path.write_text(f'#include "{Path(cl.__file__).with_name("elementary.h")}"\n{SOURCE}')
    kernel = type("Apply", (Kernel,), {"source": path, "entry": "apply"})()
    function, low, high, limit = FUNCTIONS[name]
    x = arguments()
    x = np.resize(x[~((x < low) | (x > high))], 2**20)
    src, dst = Tensor.from_numpy(x), Tensor.empty(TensorInfo(x.shape))
    problem, which = Problem(src.info, dst.info, None), (list(FUNCTIONS).index(name),)

    def plan(device):
        setting, buffers = Setting(device), ("src", "dst")
        return [strided_launch(kernel, problem, setting, buffers, which, x.size // 16, lanes=16, SWEEPS=True)]

    Command(Device.open(), plan, {"src": src, "dst": dst}).enqueue(None).wait()
    got, right = dst.numpy(), function(x.astype(np.float64))
    rounded = right.astype(np.float32)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(got[~finite], rounded[~finite])
    worst = (np.abs(got - right) / np.spacing(np.abs(rounded)))[finite].max()
    assert worst <= limit


@pytest.mark.parametrize("build", ["generic", "fixed"])
@pytest.mark.parametrize("device", [Capabilities(local_bytes=2**10), Capabilities(compute_units=48)])
def test_pieces_cover_a_run_and_fit_what_is_kept(device, build):
    rng, setting = np.random.default_rng(0), Setting.of(device, build, "cpu")
    for shape in (2 ** rng.uniform(0, (8, 4, 19), (200, 3))).astype(int).tolist():
        x, axes, width = TensorInfo(shape), SweptAxes([0], [1], [2]), shape[2]
        across, kept = across_runs(setting, x, axes, x, 8)
        along = along_rows(setting, x, axes, x, passes=bool(rng.integers(2)))
        for sweep in (across, along):
            last = width - (sweep.pieces - 1) * sweep.span
            assert min(width, 16) <= last < sweep.span + 16
            assert sweep.pieces == 1 or sweep.span % 16 == 0
        assert across.span + 16 <= 16 * kept
        assert along.span < 2**17 + 16
        assert along_rows(setting, x, axes, x, passes=False, whole=True).pieces == 1
