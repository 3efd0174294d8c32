"""The `cpu` tuning as it is planned for other machines. The suites reach only the plans for this one."""

import math
from dataclasses import replace
from random import Random

import pytest

from clvet.compute import Device
from clvet.compute.ops.reduction.info import ReduceKind
from clvet.fixtures import GroupNormFixture, MatMulFixture, ReduceFixture, SoftmaxFixture, run_case
from clvet.fixtures.targets.opencl import OpenCLTarget
from clvet.validation import validate

STORAGE = ["dense", "dense", "dense", "transposed", "sliced", "offset", "stepped"]
ELEMENTS = 2**15


def shape_of(random):
    """Any of three extents may be long, and some are whole vectors."""
    shape = []
    for _ in range(3):
        extent = round((ELEMENTS / math.prod(shape)) ** random.random())
        shape.append(max(extent - extent % random.choice([1, 1, 16]), 1))
    return tuple(random.sample(shape, 3))


def matmul(random):
    m, k, n = (round(most ** random.uniform(0.5, 1)) for most in (300, 150, 300))
    row = {"m": m, "k": k, "n": n, "kernel": "tiled", "fill": "exact"}
    return MatMulFixture, row | {"post_ops": "sum", "b_storage": random.choice(["dense", "transposed"])}


def softmax(random):
    row = {"shape": shape_of(random), "axis": random.randrange(3), "log": random.random() < 0.3}
    return SoftmaxFixture, row | {"kernel": "cooperative", "fill": random.choice(["peaked", "masked"])}


def reduce(random):
    row = {"shape": shape_of(random), "axis": tuple(random.sample(range(3), random.randint(1, 2)))}
    row |= {"kind": random.choice(list(ReduceKind)), "kernel": random.choice(["rows", "columns"])}
    return ReduceFixture, row | {"fill": random.choice(["exact", "ties", "special"])}


def group_norm(random):
    shape = shape_of(random)
    row = {"shape": shape, "groups": math.gcd(shape[1], 6), "layout": random.choice(["nchw", "nhwc"])}
    return GroupNormFixture, row | {"kernel": "cooperative", "fill": "peaked", "weight": True}


@pytest.mark.parametrize("draw", [matmul, softmax, reduce, group_norm])
def test_results_are_right_with_any_cores_and_little_local_memory(draw, monkeypatch):
    random, device, target = Random(0), Device.open(), OpenCLTarget()
    for units in [1, 3, 16, 128] * 8:
        other = replace(device.capabilities, compute_units=units, local_bytes=2**15)
        monkeypatch.setattr(device, "capabilities", other)
        operator, row = draw(random)
        row |= {f"{operator.reads[0].name}_storage": random.choice(STORAGE), "tuning": "cpu"}
        row |= {"dst_storage": random.choice(STORAGE), "dtype": random.choice(["float32", "bfloat16"])}
        validate(run_case(operator.case(row), target))
