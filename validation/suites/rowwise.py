"""Softmax and the four norms: each kernel, and the choice between them, on every length, type and storage."""

from collections.abc import Callable, Iterable

from clvet.compute.dtypes import FLOAT_TYPES
from clvet.datasets import Dataset, concat, layouts, make, networks, types
from clvet.fixtures import Run
from clvet.validation.judge import validate
from clvet.validation.suite import Mode, data_test_case
from clvet.validation.suites._common import F, each, one, spelt, views
from clvet.validation.suites._rowwise import (
    BATCH_NORM,
    EDGES,
    FAMILIES,
    GROUP_NORM,
    LAYER_NORM,
    NORMS,
    RMS_NORM,
    SOFTMAX,
    SUMMING,
    Family,
)

Rows = Callable[[Family], Dataset]


def cases(mode: Mode, wanted: Rows, free: Rows, families: Iterable[Family] = FAMILIES) -> Callable[[F], F]:
    """For each operator, every row of `wanted`, completed from `free`."""

    def decorate(function: F) -> F:
        for family in families:
            function = data_test_case(family.operator, mode, each(wanted(family), free(family)))(function)
        return function

    return decorate


def usual(f: Family) -> Dataset:
    return f.options * types.floats * f.layouts


_plainly = make("fill", ["random", "random", "special"])
_planes = make("shape", [(2, 6, 1, size) for size in range(35, 64, 2)])
"""A channel found by multiplying with a rounded reciprocal is wrong for only some sizes, such as 41."""


@cases(Mode.PRECOMMIT, lambda f: f.lengths(EDGES) * f.kernels, lambda f: usual(f) * f.telling)
@cases(Mode.PRECOMMIT, lambda f: f.lengths(EDGES) * make("fill", ["random", "special"]), usual)
@cases(Mode.NIGHTLY, lambda f: f.lengths(EDGES) * f.fills, lambda f: usual(f) * f.kernels)
@cases(Mode.PRECOMMIT, lambda f: _planes, lambda f: usual(f) * one(fill="random"), [GROUP_NORM, BATCH_NORM])
def test_lengths(run: Run) -> None:
    validate(run)


@cases(
    Mode.PRECOMMIT,
    lambda f: f.sized((9, 5), (8, 64), (6, 203)) * f.fills * types.floats,
    lambda f: f.options * f.kernels * f.layouts,
)
@cases(Mode.PRECOMMIT, lambda f: f.sized((5, 40)) * f.fills * f.options.covering(1), lambda f: types.floats)
@cases(
    Mode.NIGHTLY,
    lambda f: f.sized((12, 77)) * make("fill", list(f.operator.fills)) * f.kernels * types.floats,
    lambda f: f.options,
)
def test_values(run: Run) -> None:
    validate(run)


@cases(
    Mode.PRECOMMIT,
    lambda f: f.sized((4, 4096)) * f.fills * types.floats,
    lambda f: f.options * f.kernels,
    SUMMING,
)
@cases(Mode.PRECOMMIT, lambda f: one(shape=(4, 4, 32, 32)) * f.fills, usual, [GROUP_NORM])
@cases(Mode.PRECOMMIT, lambda f: f.lengths([2049, 4097, 8195]) * f.telling, lambda f: usual(f) * f.kernels)
@cases(Mode.PRECOMMIT, lambda f: f.sized((2, 16_411)) * f.fills, lambda f: usual(f) * f.kernels, SUMMING)
@cases(Mode.PRECOMMIT, lambda f: f.sized((1, 131_101)) * f.telling * f.kernels, usual)
@cases(
    Mode.PRECOMMIT,
    lambda f: f.sized((1, 100_003)) * make("fill", ["masked", "rising", "extremes", "ties"]),
    usual,
    [SOFTMAX],
)
@cases(Mode.PRECOMMIT, lambda f: f.sized((16, 8200)) * one(fill="comb"), lambda f: one(log=False), [SOFTMAX])
@cases(Mode.NIGHTLY, lambda f: f.sized((4, 8192), (2, 70_001)) * f.fills, lambda f: usual(f) * f.kernels)
def test_long_rows(run: Run) -> None:
    validate(run)


@cases(Mode.PRECOMMIT, lambda f: f.geometry * f.kernels, lambda f: usual(f) * _plainly)
@cases(Mode.PRECOMMIT, lambda f: f.geometry * f.fills.sample(2), lambda f: usual(f) * f.kernels, [SOFTMAX])
@cases(Mode.NIGHTLY, lambda f: f.geometry * f.fills, lambda f: usual(f) * f.kernels)
def test_axes(run: Run) -> None:
    validate(run)


def many_rows(f: Family) -> Dataset:
    return f.sized((17, 12), (64, 8), (257, 6), (1031, 9), (65_539, 2))


@cases(Mode.PRECOMMIT, lambda f: many_rows(f) + f.long, lambda f: usual(f) * f.kernels * one(fill="random"))
@cases(Mode.PRECOMMIT, lambda f: f.sized((2049, 513)), lambda f: one(fill="random"))
@cases(Mode.NIGHTLY, lambda f: (many_rows(f) + f.long) * f.kernels, lambda f: usual(f) * f.telling)
@cases(Mode.NIGHTLY, lambda f: f.sized((1, 2**20 + 3)) * one(kernel="plain"), lambda f: usual(f) * f.telling)
def test_launch_limits(run: Run) -> None:
    validate(run)


def placed(f: Family) -> Dataset:
    return f.geometry * types.floats * one(fill="random")


@cases(Mode.PRECOMMIT, lambda f: f.stored(1) * f.kernels, placed)
@cases(Mode.NIGHTLY, lambda f: f.stored(3), lambda f: placed(f) * f.kernels)
@cases(
    Mode.PRECOMMIT,
    lambda f: (layouts.every + views) * f.kernels,
    lambda f: placed(f) * f.options,
    [GROUP_NORM, BATCH_NORM],
)
def test_storage(run: Run) -> None:
    validate(run)


_moment_types = make("mean_dtype", FLOAT_TYPES) * make("variance_dtype", FLOAT_TYPES)


@cases(
    Mode.NIGHTLY,
    lambda f: f.kernels * types.floats,
    lambda f: f.geometry * f.options,
    [SOFTMAX, LAYER_NORM, RMS_NORM],
)
@cases(
    Mode.NIGHTLY,
    lambda f: layouts.every * f.kernels * types.floats,
    lambda f: f.geometry * f.options * make("row_padding", [0, (2, 1)]),
    [GROUP_NORM, BATCH_NORM],
)
@cases(
    Mode.NIGHTLY,
    lambda f: layouts.every * f.kernels * types.floats * _moment_types,
    lambda f: one(shape=(2, 5, 3, 3), weight=True),
    [BATCH_NORM],
)
def test_claims(run: Run) -> None:
    validate(run)


def single_parameters(f: Family) -> Dataset:
    """float32 beside an x of 16 bits, as in mixed-precision training."""
    others = f.operator.reads[1:]
    return one(
        **{f"{o.name}_dtype": "float32" for o in others}, **{o.name: True for o in others if o.optional}
    )


@cases(
    Mode.PRECOMMIT,
    lambda f: single_parameters(f) * types.halves * f.kernels,
    lambda f: f.geometry * f.fills,
    NORMS,
)
def test_parameter_types(run: Run) -> None:
    validate(run)


_tunings = make("tuning", ["cpu", "gpu"])
_refined = one(build="fixed", tuning="gpu")
_REFINED = (
    ((37, 128), "float16"),
    ((5, 4104), "bfloat16"),
    ((3, 20_001), "float16"),
    ((2, 40_008), "bfloat16"),
    ((2, 70_000), "float32"),
)
"""Rows for part of a warp, several warps, single elements, local memory, and several groups."""


@cases(
    Mode.PRECOMMIT,
    lambda f: (f.geometry.sample(4) + f.lengths([7, 515, 4100])) * _tunings,
    lambda f: usual(f) * f.fills,
)
@cases(
    Mode.NIGHTLY,
    lambda f: (f.geometry + f.lengths([*EDGES, 16_411, 70_001])) * _tunings,
    lambda f: usual(f) * f.fills,
)
@cases(
    Mode.NIGHTLY, lambda f: f.lengths([1030]) * _tunings * one(build="fixed"), lambda f: one(dtype="float16")
)
@cases(
    Mode.PRECOMMIT,
    lambda f: f.sized((2, 40_008)) * _refined * one(dtype="bfloat16") * f.telling,
    lambda f: one(),
    [LAYER_NORM],
)
@cases(
    Mode.NIGHTLY,
    lambda f: concat(*(f.sized(size) * one(dtype=dtype) for size, dtype in _REFINED)) * _refined * f.fills,
    lambda f: f.options.sample(1),
    [SOFTMAX, LAYER_NORM],
)
@cases(
    Mode.NIGHTLY,
    lambda f: f.sized((6, 2304)) * _refined * one(dtype="bfloat16", weight=True) * f.layouts * f.fills,
    lambda f: one(),
    [RMS_NORM, GROUP_NORM],
)
def test_builds(run: Run) -> None:
    validate(run)


_cpu = one(tuning="cpu")


def swept(f: Family) -> Dataset:
    """Around a CPU's vector and four of them; rows in pieces; several batches of rows for a work item."""
    lengths = f.lengths([15, 16, 17, 32, 63, 64, 65, 127, 320])
    return lengths + f.sized((2, 2048), (3, 3091), (1, 8195), (2500, 18), (1100, 100))


_across = spelt("axis:0 shape:9x16", "axis:1 shape:2x5x49", "axis:1 shape:17x3x271", "axis:0 shape:7x576")
_CPU_FIXED = (((41, 7), "float16"), ((300, 197), "bfloat16"), ((3, 70_001), "float32"))
"""Narrow vectors, batches of rows with a tail, and pieces."""


@cases(Mode.PRECOMMIT, lambda f: swept(f) * _cpu, lambda f: usual(f) * f.telling)
@cases(Mode.PRECOMMIT, lambda f: f.sized((5, 83), (4, 3091)) * _cpu * f.fills, usual, SUMMING)
@cases(Mode.PRECOMMIT, lambda f: _across * _cpu * f.fills.sample(3), usual, [SOFTMAX])
@cases(Mode.NIGHTLY, lambda f: swept(f) * _cpu * f.fills, usual)
@cases(
    Mode.NIGHTLY,
    lambda f: _across * _cpu * f.fills * make("log", [False, True]),
    lambda f: types.floats,
    [SOFTMAX],
)
@cases(Mode.NIGHTLY, lambda f: f.long * _cpu, lambda f: usual(f) * _plainly)
@cases(Mode.NIGHTLY, lambda f: f.stored(2) * _cpu, placed)
@cases(
    Mode.NIGHTLY,
    lambda f: concat(*(f.sized(size) * one(dtype=dtype) for size, dtype in _CPU_FIXED)) * _cpu * f.fills,
    lambda f: f.options.sample(1) * one(build="fixed"),
)
@cases(Mode.NIGHTLY, lambda f: _across * _cpu * one(build="fixed", fill="special"), usual, [SOFTMAX])
@cases(
    Mode.PRECOMMIT,
    lambda f: spelt("shape:3x2100", "shape:2x4099", "shape:2x83x3x3 layout:nhwc") * _cpu,
    lambda f: f.options * types.floats,
    [BATCH_NORM],
)
def test_sweeps(run: Run) -> None:
    validate(run)


@cases(Mode.PRECOMMIT, lambda f: f.empty, lambda f: usual(f) * f.kernels)
def test_empty(run: Run) -> None:
    validate(run)


@cases(
    Mode.NIGHTLY,
    lambda f: getattr(networks, f.operator.name),
    lambda f: types.floats * f.layouts * one(fill="random"),
)
def test_layers(run: Run) -> None:
    validate(run)
