"""The work-group reductions of group.h, on several rows a group."""

from pathlib import Path

import numpy as np
import pytest

from clvet.compute import Device, Kernel, Problem, Tensor, TensorInfo
from clvet.compute.ops import cl
from clvet.compute.ops.planning.tensors import strided_launch
from clvet.compute.runtime.command import Command
from clvet.compute.tuning import Setting

SOURCE = """
GROUP_REDUCTION(group_exponentials, Exponentials, join_exponentials)
GROUP_REDUCTION(group_moments, Moments, join_moments)

typedef struct { index_t split, step; } Params;

kernel void join(global const float *src, global float *dst, constant Params *p)
{
    local float floats[32];
    local Exponentials pairs[32];
    local Moments moments[32];
    const float x = src[get_global_id(0)];
    const float sum = group_sum(floats, x, p->split, p->step);
    const float most = group_maximum(floats, x, p->split, p->step);
    const Exponentials e = group_exponentials(pairs, (Exponentials)(x, 1.0f), p->split, p->step);
    const Moments m = group_moments(moments, (Moments)(1.0f, x, x - x, 0.0f), p->split, p->step);
    vstore4((float4)(sum, most, e.x + log(e.y), m.z / m.x), get_global_id(0), dst);
}
"""


@pytest.mark.parametrize(("split", "step"), [(32, 1), (1, 1), (4, 1), (4, 8), (8, 2)])
@np.errstate(all="ignore")
def test_each_item_gets_its_own_rows_result(tmp_path_factory, split, step):
    path = tmp_path_factory.getbasetemp() / "join.cl"
    path.write_text(f'#include "{Path(cl.__file__).with_name("group.h")}"\n{SOURCE}')
    kernel = type("Join", (Kernel,), {"source": path, "entry": "join"})()
    x = np.random.default_rng(0).normal(size=160).astype(np.float32)
    x[37], x[70], x[96:128] = np.nan, np.inf, -np.inf
    src, dst = Tensor.from_numpy(x), Tensor.empty(TensorInfo((x.size, 4)))
    problem = Problem(src.info, dst.info, None)

    def plan(device):
        return [
            strided_launch(kernel, problem, Setting(device), ("src", "dst"), (split, step), 160, group=32)
        ]

    Command(Device.open(), plan, {"src": src, "dst": dst}).enqueue(None).wait()
    rows = x.reshape(-1, split, step).astype(np.float64)
    joined = np.stack([rows.sum(1), rows.max(1), np.log(np.exp(rows).sum(1)), rows.var(1)], -1)
    np.testing.assert_allclose(dst.numpy(), joined[:, None].repeat(split, 1).reshape(-1, 4), atol=1e-5)
