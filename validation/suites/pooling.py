"""Pooling: each kernel is forced through each aspect of the operator, in its portable generic build."""

from collections.abc import Callable
from typing import Any

from clvet.compute import Kernel, Pooling
from clvet.datasets import Dataset, concat, layouts, make, networks, rows, shapes, types
from clvet.fixtures import PoolingFixture, Run
from clvet.validation.judge import validate
from clvet.validation.suite import Mode, data_test_case
from clvet.validation.suites import _common as common
from clvet.validation.suites import _windows as windows
from clvet.validation.suites._common import claimed, drawn, each, forced, one, suite

KERNELS = tuple(Pooling.kernels)
WINDOWED = tuple(kernel for kernel in KERNELS if kernel.name != "planes")

halves_both_ways = types.halves * make("mixed_precision", [True, False])
sources = types.every + rows(types.halves * one(mixed_precision=False))
signed_fills = make("fill", ["random", "negative"])


def usual(kernel: Kernel[Any]) -> Dataset:
    return windows.usual if kernel in WINDOWED else windows.usual_global


def kinds(kernel: Kernel[Any], among: Dataset = windows.kinds) -> Dataset:
    return rows(row for row in among if row["kind"] in kernel.claims.options.get("kind", [row["kind"]]))


def spaces(
    dtypes: Dataset,
    rest: Dataset,
    geometry: Callable[[Kernel[Any]], Dataset] = usual,
    kernels: tuple[Kernel[Any], ...] = KERNELS,
) -> list[Dataset]:
    """For each kernel: its layouts, types and kinds, crossed with a geometry and `rest`."""
    return [forced(k) * claimed(k, dtypes) * kinds(k) * geometry(k) * rest for k in kernels]


def windowed(geometry: Dataset) -> list[Dataset]:
    return spaces(sources, common.telling_fills, lambda _: geometry, WINDOWED)


def every_claim(dtypes: Dataset, fills: Dataset) -> Dataset:
    return concat(
        *(
            each(forced(k) * claimed(k, dtypes) * kinds(k, windows.max_and_avg), usual(k) * fills)
            for k in KERNELS
        )
    )


@suite(
    PoolingFixture,
    precommit=every_claim(types.plain, signed_fills),
    nightly=every_claim(types.pairs, common.fills),
)
def test_claims(run: Run) -> None:
    validate(run)


everything = (
    make("kernel", [kernel.name for kernel in WINDOWED])
    * layouts.every
    * sources
    * windows.kinds
    * shapes.small
    * windows.windows_2d
    * common.fills
)


@suite(PoolingFixture, precommit=everything.covering(2), nightly=everything.sample(1500))
def test_pairs_of_values(run: Run) -> None:
    validate(run)


@drawn(PoolingFixture, windowed(shapes.small * windows.windows_2d), 45, 420)
@drawn(PoolingFixture, windowed((shapes.small_1d + shapes.unit_1d) * windows.windows_1d), 20, 150)
@drawn(PoolingFixture, windowed((shapes.small_3d + shapes.unit_3d) * windows.windows_3d), 35, 240)
@drawn(PoolingFixture, windowed(shapes.unit * windows.windows_2d), 12, 90)
def test_geometry(run: Run) -> None:
    validate(run)


@drawn(PoolingFixture, [space for geometry in windows.dilated for space in windowed(geometry)], 14, 80)
def test_dilation(run: Run) -> None:
    validate(run)


@drawn(PoolingFixture, windowed(shapes.vector_edges * windows.windows_2d), 45, 300)
@drawn(PoolingFixture, windowed((shapes.blocked + shapes.channel_group_edges) * windows.common), 12, 70)
@drawn(PoolingFixture, windowed(shapes.long_rows * windows.common), 1, 15)
def test_vector_edges(run: Run) -> None:
    validate(run)


@drawn(PoolingFixture, spaces(sources, common.fills), 45, 300)
def test_fills(run: Run) -> None:
    validate(run)


@drawn(PoolingFixture, spaces(sources, common.fills, lambda _: windows.all_planes * windows.whole), 35, 210)
@drawn(
    PoolingFixture,
    spaces(sources, common.fills, lambda _: windows.all_planes * windows.whole, KERNELS[-1:]),
    90,
    360,
)
@drawn(PoolingFixture, spaces(sources, common.fills, lambda _: windows.large_windows, WINDOWED), 14, 80)
@drawn(
    PoolingFixture,
    spaces(types.quantized + types.integers, common.fills * common.ties, lambda _: windows.long_sums),
    3,
    25,
)
def test_large_windows(run: Run) -> None:
    validate(run)


@data_test_case(
    PoolingFixture,
    Mode.PRECOMMIT,
    each(
        halves_both_ways
        * make("kind", ["avg", "l2"])
        * make("fill", ["random", "large", "exact"])
        * layouts.common,
        make("shape", [(1, 4, 64, 64), (2, 5, 23, 29)]) * windows.whole,
    ),
)
def test_accumulator(run: Run) -> None:
    validate(run)


@data_test_case(
    PoolingFixture,
    Mode.PRECOMMIT,
    each(
        (common.conversions + common.wide_quantized)
        * windows.max_and_avg
        * make("fill", ["extremes", "ties"]),
        forced(KERNELS[0]) * windows.usual * common.ties,
    ),
)
@drawn(
    PoolingFixture, spaces(common.conversions + common.wide_quantized, common.fills * common.ties), 35, 330
)
def test_conversions(run: Run) -> None:
    validate(run)


integer_means = (types.quantized + types.integers) * one(kind="avg") * common.ties


@drawn(
    PoolingFixture,
    [
        forced(k) * rows(claimed(k, integer_means)) * usual(k) * make("fill", ["ties", "exact", "large"])
        for k in KERNELS
    ],
    20,
    60,
)
def test_ties(run: Run) -> None:
    validate(run)


@drawn(PoolingFixture, spaces(common.results, common.chains * common.telling_fills), 65, 360)
@drawn(PoolingFixture, spaces(common.results, common.chains * make("fill", ["special", "extremes"])), 15, 70)
@drawn(
    PoolingFixture,
    spaces(
        types.floats + types.quantized, common.exact_chains * common.ties * make("fill", ["ties", "exact"])
    ),
    10,
    30,
)
def test_post_ops(run: Run) -> None:
    validate(run)


operand_chains = make("post_ops", ["none", "none", "add_channel", "mul_full+sum"])


@drawn(PoolingFixture, spaces(common.results, common.storage * operand_chains * signed_fills), 55, 300)
@drawn(
    PoolingFixture,
    spaces(types.every, make("view", ["concat_4", "src_4_1+concat_1"]) * operand_chains),
    4,
    25,
)
def test_views_and_padded_rows(run: Run) -> None:
    validate(run)


maxima = one(kind="max") * make("nan", ["propagate", "ignore"])
indexed = [
    forced(kernel) * types.every * maxima * one(return_indices=True) * common.fills
    for kernel in KERNELS
    if "return_indices" not in kernel.claims.options and "kind" not in kernel.claims.options
]
index_geometries = (
    shapes.small * windows.windows_2d,
    windows.dilated[2],
    windows.large_windows + windows.empty_windows + rows(windows.usual_global),
    windows.usual * common.storage * make("post_ops", ["none", "linear_-1_0"]),
)


@drawn(PoolingFixture, [space * geometry for space in indexed for geometry in index_geometries], 22, 100)
def test_indices(run: Run) -> None:
    validate(run)


empty_maxima = one(kind="max") * make("empty_max", ["dst_lowest", "src_lowest", "-inf"])
after_empty = make("post_ops", ["none", "none", "none", "add_channel", "max_channel", "linear_-0.5_1"])


@drawn(
    PoolingFixture,
    [
        forced(k) * (types.every + common.conversions) * empty_maxima * windows.empty_windows * after_empty
        for k in WINDOWED
        if "kind" not in k.claims.options
    ],
    45,
    210,
)
@drawn(
    PoolingFixture,
    [
        forced(k)
        * claimed(k, sources)
        * kinds(k, windows.kinds.where(lambda row: "exclude_padding" in row))
        * windows.empty_windows
        for k in WINDOWED
    ],
    6,
    25,
)
def test_empty_windows(run: Run) -> None:
    validate(run)


@drawn(
    PoolingFixture,
    [
        forced(k) * types.floats * maxima * usual(k) * one(fill="special")
        for k in KERNELS
        if "kind" not in k.claims.options
    ],
    12,
    35,
)
def test_nan(run: Run) -> None:
    validate(run)


_one_axis = {"shape": (2, 35, 13), "window": 3, "padding": ((3, 0),)}
onednn_maxima = one(kind="max") * rows(
    [
        {**_one_axis, "dtype": "uint8", "dst_dtype": "int8"},
        {**_one_axis, "dtype": "int8", "dst_dtype": "float32"},
        {
            "shape": (2, 32, 32, 13),
            "window": (4, 6),
            "stride": (2, 1),
            "padding": ((4, 0), (6, 0)),
            "dtype": "float16",
            "dst_dtype": "uint8",
            "post_ops": "add_channel",
        },
    ]
)


@suite(
    PoolingFixture,
    precommit=onednn_maxima
    * make("layout", ["nchw", "nhwc", "nChw16c"])
    * make("empty_max", ["dst_lowest", "src_lowest"]),
    nightly=onednn_maxima * layouts.every * make("empty_max", ["dst_lowest", "src_lowest", "-inf"]),
)
def test_onednn_maxima(run: Run) -> None:
    """Windows wholly in padding with a change of type, on which oneDNN's kernel and reference disagreed."""
    validate(run)


unforced = layouts.every * sources * windows.kinds * common.fills
# Those of a plain function with default options, so that such a target gets many cases.
basic = windows.max_and_avg * (shapes.small + shapes.unit + shapes.width_edges) * common.fills
basic_windows = (
    make("window", [2, 3, (2, 3), (4, 3), 5])
    * make("stride", [1, 2, (1, 2), (3, 2)])
    * make("padding", [0, 1, (1, 0), (0, 1)])
)


@drawn(
    PoolingFixture,
    [unforced * geometry for geometry in (windows.usual, windows.usual_global, windows.large_windows)],
    35,
    180,
)
@drawn(PoolingFixture, [basic * basic_windows], 520, 600)
def test_selection(run: Run) -> None:
    validate(run)


large_geometries = (
    shapes.large * windows.common,
    shapes.large_1d * windows.windows_1d,
    shapes.large_3d * windows.windows_3d,
    (shapes.large + shapes.large_1d + shapes.large_3d) * windows.whole,
)


@data_test_case(
    PoolingFixture,
    Mode.NIGHTLY,
    concat(*((unforced * geometry).sample(25) for geometry in large_geometries))
    + (
        networks.pooling
        * make("dtype", ["float32", "float16", "qasymm8"])
        * make("layout", ["nchw", "nhwc", "nChw16c"])
    ).covering(2)
    # The sum of so many 8-bit codes overflows an int32.
    + one(kind="avg", shape=(1, 1, 3001, 3203), dtype="uint8", fill="large")
    * make("kernel", ["plain", "reduce", "planes"]),
)
def test_large_tensors(run: Run) -> None:
    validate(run)
