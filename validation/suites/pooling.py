"""Pooling: each kernel on what it claims and on every geometry, and the choice between kernels."""

from clvet.datasets import Dataset, concat, layouts, make, networks, shapes, types
from clvet.fixtures import PoolingFixture, Run
from clvet.validation.judge import validate
from clvet.validation.suite import Mode, data_test_case
from clvet.validation.suites import _common as common
from clvet.validation.suites import _windows as windows
from clvet.validation.suites._common import claimed, drawn, each, forced, one, suite
from clvet.validation.suites._pooling import (
    KERNELS,
    WINDOWED,
    kinds,
    signed_fills,
    sources,
    spaces,
    usual,
    windowed,
)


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


edge_windows = make("window", [2, 3]) * make("stride", [1, 2, 3]) * make("padding", [0, 1]) + windows.whole
floats_on_cpu = one(dtype="float32", tuning="cpu") * common.wide_flush_shapes * edge_windows


@drawn(PoolingFixture, spaces(sources, signed_fills, lambda _: common.flush_shapes * edge_windows), 20, 150)
@drawn(
    PoolingFixture,
    [
        make("kernel", ["rows"]) * windows.max_and_avg * floats_on_cpu,
        one(kernel="planes", kind="avg") * floats_on_cpu,
    ],
    16,
    60,
)
def test_ends_of_the_source(run: Run) -> None:
    validate(run)


image_windows = (
    make("window", [1, 2, 3, 4]) * make("padding", [0, 1, 2]) * make("dilation", [1, 1, 2])
) * make("stride", [1, 1, 1, 2])


@drawn(
    PoolingFixture,
    [
        one(layout="nhwc")
        * common.images
        * image_windows
        * sources
        * windows.kinds
        * common.image_chains
        * make("row_padding", [0, 0, (2, 1)])
    ],
    100,
    600,
)
@drawn(
    PoolingFixture,
    [
        one(layout="nhwc")
        * common.images_2d
        * windows.strided_pixels
        * sources
        * windows.kinds
        * common.image_chains
    ],
    30,
    300,
)
def test_images(run: Run) -> None:
    validate(run)


@drawn(PoolingFixture, spaces(sources, common.fills), 45, 300)
def test_fills(run: Run) -> None:
    validate(run)


@drawn(PoolingFixture, spaces(sources, common.fills, lambda _: windows.all_planes * windows.whole), 35, 210)
@drawn(
    PoolingFixture,
    spaces(
        sources,
        common.fills,
        lambda _: windows.all_planes * windows.whole,
        tuple(k for k in KERNELS if k not in WINDOWED),
    ),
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
    make("kernel", ["plain", "reduce"])
    * one(kind="avg", exclude_padding=False, fill="large")
    * make("dtype", ["int32", "float32"])
    * windows.vast_windows,
)
def test_large_divisors(run: Run) -> None:
    validate(run)


@data_test_case(
    PoolingFixture,
    Mode.PRECOMMIT,
    one(kernel="plain", build="fixed", kind="max", window=2, shape=(2, 5, 6, 9), dst_dtype="int32")
    * make("fill", ["random", "extremes", "ties"]),
)
def test_wide_results_with_narrow_indices(run: Run) -> None:
    """A small fixed build holds its parameters in 32 bits, which the ends of int32 fill."""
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
