"""Pooling: each kernel through conversions, post-ops, views, indices and the conventions."""

from clvet.datasets import layouts, make, rows, shapes, types
from clvet.fixtures import PoolingFixture, Run
from clvet.validation.judge import validate
from clvet.validation.suite import Mode, data_test_case
from clvet.validation.suites import _common as common
from clvet.validation.suites import _windows as windows
from clvet.validation.suites._common import claimed, drawn, each, forced, one, operand_chains, suite
from clvet.validation.suites._pooling import (
    KERNELS,
    WINDOWED,
    halves_both_ways,
    kinds,
    signed_fills,
    sources,
    spaces,
    usual,
)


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
        one(kernel="plain") * layouts.every * windows.usual * common.ties,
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
FLOAT_KERNELS = tuple(k for k in KERNELS if "kind" not in k.claims.options)
INDEXING = [k for k in FLOAT_KERNELS if "return_indices" not in k.claims.options]
indexed = [forced(k) * types.every * maxima * one(return_indices=True) * common.fills for k in INDEXING]
index_geometries = (
    shapes.small * windows.windows_2d,
    windows.dilated[2],
    windows.large_windows + windows.empty_windows + rows(windows.usual_global),
    windows.usual * common.storage * make("post_ops", ["none", "linear_-1_0"]),
)


@drawn(PoolingFixture, [space * geometry for space in indexed for geometry in index_geometries], 22, 100)
@drawn(
    PoolingFixture,
    [
        forced(k) * types.floats * maxima * one(return_indices=True, fill="ties") * windows.usual
        for k in INDEXING
    ],
    9,
    30,
)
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
    [forced(k) * types.floats * maxima * usual(k) * one(fill="special") for k in FLOAT_KERNELS],
    12,
    35,
)
@drawn(PoolingFixture, spaces(common.float_results, one(fill="payloads"), kernels=FLOAT_KERNELS), 16, 80)
@drawn(
    PoolingFixture,
    [
        forced(k) * types.floats * one(kind="max", return_indices=True, fill="payloads") * usual(k)
        for k in INDEXING
    ],
    9,
    30,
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
