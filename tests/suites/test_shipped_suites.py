"""What the shipped suites promise, checked on their cases without running them."""

from itertools import product

import pytest

from clvet.compute.dtypes import DATA_TYPES
from clvet.datasets.matrices import EDGES
from clvet.fixtures import MatMulFixture, OpenCLTarget, PoolingFixture, ResampleFixture
from clvet.fixtures.fused.chain_text import STEPS
from clvet.validation.coverage import coverage
from clvet.validation.selection import expand, select, shipped_suites
from clvet.validation.suite import Mode

TARGET = OpenCLTarget()
OPERATORS = [PoolingFixture, ResampleFixture]
KERNELS = [pytest.param(o, k, id=f"{o.name}-{k.name}") for o in OPERATORS for k in o.function.kernels]


@pytest.fixture(scope="module")
def precommit():
    return select(target=TARGET, operators=[operator.name for operator in OPERATORS])


@pytest.fixture(scope="module")
def cases(precommit):
    return [entry.case for entry in precommit.entries]


def test_precommit_is_wide_and_builds_few_programs(precommit):
    pooling = [entry for entry in precommit.entries if entry.id.startswith("pool/")]
    for entries, least, most in ((precommit.entries, 6000, 300), (pooling, 3000, 150)):
        assert len({entry.id for entry in entries}) >= least
        assert len({key for entry in entries for key in entry.programs}) <= most
    assert not precommit.skipped


def test_precommit_has_every_claimed_source_and_every_type_pair(cases):
    cells = coverage(TARGET, {Mode.PRECOMMIT: cases}).cells
    claimed = {(c.operator, c.kernel, c.src, c.layout) for c in cells if c.claimed}
    assert claimed == {(c.operator, c.kernel, c.src, c.layout) for c in cells if c.precommit}
    pairs = {(c.operator, c.src, c.dst) for c in cells if c.precommit and c.kernel == "plain"}
    assert pairs == set(product([operator.name for operator in OPERATORS], DATA_TYPES, DATA_TYPES))


@pytest.mark.parametrize(("operator", "kernel"), KERNELS)
def test_precommit_takes_each_kernel_through_each_aspect(cases, operator, kernel):
    own = [case for case in cases if (case.fixture, case.values["kernel"]) == (operator, kernel.name)]
    assert {type(step) for case in own for step in case.info.post_ops} == set(STEPS.values())
    assert {case.values["fill"] for case in own} >= {
        "random",
        "negative",
        "extremes",
        "large",
        "exact",
        "ties",
    }
    assert {case.src.rank for case in own} == {1, 2, 3}
    axes = {axis for case in own for axis in case.given}
    assert axes >= {"row_padding", "ties"}
    # It has one program, whatever the build.
    assert ("build" in axes) != (kernel.name == "tables")
    # Its rule refuses every view of channels.
    assert ("view" in axes) != ((operator.name, kernel.name) == ("pool", "interleaved"))
    if kernel.name not in ("plain", "tables"):
        builds = {(case.values["build"], case.values["tuning"]) for case in own}
        assert builds >= set(product(["generic", "fixed"], ["cpu", "gpu"]))
    for layout in kernel.claims.layout:
        assert layout.block == 1 or any(
            case.src.layout is layout and case.src.shape[0] >= 2 and case.src.shape[1] >= 33 for case in own
        )


def test_default_selection_reaches_every_kernel(cases):
    chosen = {(case.fixture, TARGET.kernel_name(case)) for case in cases if case.values["kernel"] is None}
    assert chosen >= {
        (operator, kernel.name) for operator in OPERATORS for kernel in operator.function.kernels
    }


def test_nightly_has_no_hole():
    suites = [suite for suite in shipped_suites() if "test_claims" in suite.name]
    found = coverage(
        TARGET, {Mode.NIGHTLY: (e.case for suite in suites for e in expand(suite, TARGET).entries)}
    )
    assert {cell.operator for cell in found.cells} >= {
        "pool",
        "resample",
        "pool_backward",
        "resample_backward",
        "matmul",
    }
    assert not found.holes


def test_matmul_builds_few_programs_and_takes_each_kernel_through_each_aspect():
    entries = select(target=TARGET, operators=["matmul"]).entries
    assert len({key for entry in entries for key in entry.programs}) <= 25
    cases = [entry.case for entry in entries]
    kernels = {kernel.name for kernel in MatMulFixture.function.kernels}
    assert {TARGET.kernel_name(case) for case in cases if case.values["kernel"] is None} == kernels
    for kernel in kernels:
        own = [case for case in cases if case.values["kernel"] == kernel]
        assert {case.values["fill"] for case in own} == set(MatMulFixture.fills) - {"huge"}
        assert {axis for case in own for axis in case.given} >= {
            *(f"{name}_storage" for name in ("a", "b", "bias", "c", "dst")),
            *("alpha", "beta", "a_batch", "b_batch", "b_quant", "dst_quant", "post_ops", "packing", "build"),
        }
        for name in "mkn":
            extents = {case.values[name] for case in own}
            assert extents >= {0, *EDGES}
            assert max(extents) > 65_536
