"""Resampling under the cpu and gpu tunings, and in fixed builds.

Each vector width is a program, and so is each fixed case. Shapes are therefore grouped by the width they get.
"""

from clvet.datasets import Dataset, layouts, make, networks, rows, shapes, types
from clvet.fixtures import ResampleFixture, Run
from clvet.validation.judge import validate
from clvet.validation.suite import Mode, data_test_case
from clvet.validation.suites import _common as common
from clvet.validation.suites import _sizes as sizes
from clvet.validation.suites._common import drawn, forced, one, operand_chains, spelt, suite
from clvet.validation.suites.resampling import KERNELS, all_kinds, kinds, sources

CPU, GPU = one(tuning="cpu"), one(tuning="gpu")
tunings = CPU + GPU
CHANNELS, ROWS, SEPARABLE = (one(kernel=name) for name in ("channels", "rows", "separable"))
INTERLEAVED = one(kernel="interleaved", layout="nhwc") * make("dst_layout", ["nhwc", "nhwc", "nchw"])
NEAREST, LINEAR, ANTIALIASED = sizes.nearest, sizes.linear, sizes.antialiased


def typed(kinds: Dataset, dtype: str) -> Dataset:
    return kinds * one(dtype=dtype) * make("dst_dtype", [dtype, dtype, dtype, "float32", "int8", "float16"])


wide_channels = (
    make("shape", [(2, 16, 9, 5), (1, 17, 6, 7), (2, 31, 5, 4), (2, 35, 3, 6)])
    * make("layout", ["nhwc", "nhwc", "b_fs_yx_fsv16", "fs_b_yx_fsv32"])
    * common.whole_blocks
    * sizes.sizes_2d
)
aligned_channels = (
    make("shape", [(2, 16, 9, 5), (1, 48, 6, 7)]) * one(layout="nhwc")
    + make("shape", [(2, 19, 9, 5), (2, 35, 5, 6)]) * make("layout", ["b_fs_yx_fsv16", "b_fs_yx_fsv32"])
) * sizes.sizes_2d
odd_channels = make("shape", [(2, 5, 9, 6), (1, 11, 6, 7)]) * one(layout="nhwc") * sizes.sizes_2d
any_rows = shapes.small * (sizes.edge_sizes + sizes.sizes_2d)
aligned_rows = (shapes.small + one(shape=(2, 3, 5, 16))) * make("size", [(5, 16), (10, 32), (3, 48)])
odd_rows = shapes.small * make("size", [(5, 9), (10, 15), (3, 33)])
shrinking = (sizes.steep + rows(sizes.usual)) * make("layout", ["nchw", "nhwc", "b_fs_yx_fsv16"])

wide_volumes = (
    make("shape", [(1, 2, 7, 9, 101), (2, 5, 5, 6, 83)]) * make("size", [(3, 4, 9), (2, 11, 30), (9, 2, 4)])
) * layouts.common

programs = [
    *(
        CHANNELS * CPU * wide_channels * kind
        for kind in (
            typed(NEAREST, "float32"),
            typed(LINEAR, "float32"),
            typed(LINEAR, "float16"),
            typed(LINEAR, "qasymm8"),
        )
    ),
    *(
        CHANNELS * GPU * aligned_channels * kind
        for kind in (typed(NEAREST, "qasymm8"), typed(LINEAR, "float16"), typed(LINEAR, "qasymm8_signed"))
    ),
    *(
        CHANNELS * GPU * odd_channels * kind
        for kind in (typed(NEAREST, "float32"), typed(LINEAR, "bfloat16"))
    ),
    *(
        ROWS * CPU * any_rows * kind
        for kind in (
            typed(NEAREST, "float16"),
            typed(LINEAR, "float32"),
            typed(NEAREST, "int8"),
            typed(LINEAR, "int16"),
        )
    ),
    *(
        ROWS * GPU * aligned_rows * kind
        for kind in (typed(NEAREST, "bfloat16"), typed(LINEAR, "float16"), typed(LINEAR, "qasymm8"))
    ),
    *(ROWS * GPU * odd_rows * kind for kind in (typed(NEAREST, "int16"), typed(LINEAR, "float32"))),
    *(
        SEPARABLE * tuning * shrinking * typed(ANTIALIASED, dtype)
        for tuning in (CPU, GPU)
        for dtype in ("float32", "float16", "qasymm8")
    ),
]
"""Each of these builds about one program."""

tall = rows(
    [
        {"kernel": "channels", "shape": (2, 32, 11, 13), "layout": "nhwc"},
        {"kernel": "rows", "shape": (4, 13, 11, 13)},
    ]
) * make("size", [(22, 39), (33, 35), (47, 33)])
"""Enough work items for the cpu tuning to give each a tile of several rows."""
whole_lines = [
    ROWS * one(shape=(2, 3, 5, 13)) * make("size", [(4, 32), (7, 64), (3, 96)]) * typed(NEAREST, "float16"),
    CHANNELS * one(shape=(2, 32, 4, 5), layout="nhwc") * sizes.sizes_2d * typed(NEAREST, "float32"),
]
"""Destinations that x86 writes with streaming stores, unless padding or a view shifts their cache lines."""


@drawn(
    ResampleFixture, [space * sizes.coordinates * common.fills * operand_chains for space in programs], 10, 40
)
@drawn(ResampleFixture, [tall * CPU * LINEAR * sizes.coordinates], 6, 24)
@drawn(ResampleFixture, [CPU * space for space in whole_lines], 6, 18)
@drawn(ResampleFixture, [CPU * space * common.storage for space in whole_lines], 8, 40)
def test_tunings(run: Run) -> None:
    validate(run)


images = [
    INTERLEAVED * CPU * make("size", [5, 16, 19]) * typed(LINEAR, "float32"),
    INTERLEAVED * CPU * make("size", [5, 16, 19]) * typed(NEAREST, "int8"),
    INTERLEAVED * GPU * one(size=16) * typed(LINEAR, "qasymm8"),
]


@drawn(
    ResampleFixture,
    [space * common.images * sizes.coordinates * common.image_chains for space in images],
    12,
    50,
)
def test_tuned_images(run: Run) -> None:
    validate(run)


long_rows = make("size", [(3, 19), (2, 45), (5, 64), (3, 101)]) * (
    ROWS * make("shape", [(2, 2, 2, 16), (2, 2, 3, 37), (1, 2, 2, 96), (1, 3, 2, 131)])
    + INTERLEAVED * make("shape", [(4, 2, 2, 8), (2, 3, 3, 23), (1, 3, 2, 64), (1, 5, 2, 47)])
)
"""Rows that hold the whole vectors from which a CPU shuffles its lanes, at ratios that need one or many."""
long_blends = [
    CPU * long_rows * typed(LINEAR, dtype) * sizes.coordinates for dtype in ("float32", "int16", "qasymm8")
]


@drawn(ResampleFixture, long_blends, 30, 200)
@drawn(ResampleFixture, [space * common.storage for space in long_blends], 12, 100)
def test_long_rows_on_a_cpu(run: Run) -> None:
    validate(run)


@drawn(
    ResampleFixture,
    [
        SEPARABLE * tuning * ANTIALIASED * common.flush_shapes * layouts.common * make("size", [3, 7, 18])
        for tuning in (CPU * one(dtype="float32"), CPU * one(dtype="qasymm8"), GPU * one(dtype="qasymm8"))
    ],
    12,
    60,
)
@drawn(
    ResampleFixture,
    [SEPARABLE * CPU * ANTIALIASED * one(dtype=dtype) * wide_volumes for dtype in ("float16", "qasymm8")],
    4,
    12,
)
@drawn(
    ResampleFixture,
    [
        SEPARABLE
        * CPU
        * ANTIALIASED
        * one(dtype="float32")
        * common.storage
        * operand_chains
        * make("shape", [(2, 2, 23, 9), (1, 7, 19, 11), (2, 19, 5, 8)])
        * make("size", [(9, 4), (17, 3)])
        * make("layout", ["nhwc", "nhwc", "b_fs_yx_fsv4", "b_fs_yx_fsv16"])
    ],
    24,
    100,
)
def test_separable_rows(run: Run) -> None:
    validate(run)


@data_test_case(
    ResampleFixture,
    Mode.NIGHTLY,
    (
        (CHANNELS * one(layout="nhwc") + ROWS) * make("kind", ["nearest", "linear"])
        + SEPARABLE * layouts.common * ANTIALIASED
    )
    * tunings
    * types.plain
    * make("shape", [(2, 16, 9, 37), (1, 48, 5, 8)])
    * make("size", [(4, 16), (10, 32)])
    * make("fill", ["random", "extremes"]),
)
def test_tunings_on_every_type(run: Run) -> None:
    validate(run)


FIXED = one(build="fixed")
fixed_cases = spelt(
    "kernel:plain tuning:gpu kind:linear size:7x4x3 antialias:true shape:2x3x4x9x7 layout:yxfb",
    "kernel:channels tuning:cpu kind:linear size:22x26 shape:2x35x11x13 layout:nhwc",
    "kernel:channels tuning:cpu kind:nearest size:7x9 shape:2x35x5x4 dtype:int8 layout:b_fs_yx_fsv8 "
    "post_ops:scale_channel_channel+sum",
    "kernel:channels tuning:gpu kind:linear size:10x9 coordinates:align_corners shape:2x24x5x7 "
    "dtype:float16 layout:nhwc",
    "kernel:rows tuning:cpu kind:linear size:33x38 shape:4x13x11x19",
    "kernel:rows tuning:cpu kind:nearest size:10x48 shape:2x3x5x24 dtype:float16",
    "kernel:rows tuning:gpu kind:nearest size:10x32 shape:2x3x5x16 dtype:uint8 src_quant:0.25_120",
    "kernel:rows tuning:gpu kind:linear size:10x32 shape:2x3x5x16 dtype:bfloat16 post_ops:add_full+relu_0.25",
    "kernel:separable tuning:cpu kind:linear size:8x11 antialias:true shape:2x3x37x61 dtype:uint8 "
    "layout:nhwc",
    "kernel:interleaved tuning:cpu kind:nearest size:7x13 shape:2x3x5x9 layout:nhwc",
    "kernel:interleaved tuning:gpu kind:linear size:10x32 shape:2x3x7x19 dtype:uint8 layout:nhwc "
    "post_ops:scale_channel_channel",
    "kernel:separable tuning:gpu kind:linear size:23x7 antialias:true shape:2x3x50x96",
)
long_extents = one(kind="linear", antialias=True) * spelt(
    "kernel:separable tuning:cpu size:66001 shape:1x1x132002",
    "kernel:separable tuning:cpu size:33001x1 shape:1x1x66002x1",
    "kernel:separable tuning:cpu size:2 shape:1x33001x3",
    "kernel:separable tuning:cpu size:2 shape:1x33001x3 layout:b_fs_yx_fsv16",
    "kernel:plain tuning:cpu size:3 shape:1x1x49155",
)
"""More columns, rows, channels or taps than 16 bits hold, where a fixed build counts in 32 bits."""
narrowed_vectors = GPU * spelt(
    "kernel:channels kind:linear size:10x16 shape:2x19x5x7 dtype:uint8 layout:nhwc dst_dtype:uint8 "
    "post_ops:add_channel",
    "kernel:channels kind:linear size:10x9 shape:2x32x5x7 dtype:uint8 layout:nhwc",
    "kernel:rows kind:linear size:5x16 shape:2x3x11x37 dtype:float16",
)
"""For odd channels, a wider destination type, and shrinking."""
long_sweeps = CPU * spelt(
    "kernel:rows kind:linear size:70x301 shape:1x2x31x170",
    "kernel:interleaved kind:linear size:70x301 shape:1x3x31x170 dtype:uint8 layout:nhwc",
    "kernel:channels kind:linear size:5x7 shape:1x4200x3x4 dtype:float16 layout:nhwc",
    "kernel:channels kind:nearest size:70x300 shape:1x256x9x7 dtype:uint8 layout:nhwc",
)
"""Rows that a fixed build must split: by columns, by channels, and into tiles."""
fixed_spaces = [
    forced(k) * tunings * sources * kinds(k) * sizes.coordinates * sizes.usual * operand_chains
    for k in KERNELS
]
fixed_edges = (
    layouts.every * tunings * sources * all_kinds * sizes.coordinates * shapes.vector_edges * sizes.edge_sizes
)


@suite(
    ResampleFixture,
    precommit=FIXED * (fixed_cases + long_extents),
    nightly=FIXED * (long_sweeps + narrowed_vectors)
    + (FIXED * fixed_edges).sample(20)
    + (
        FIXED
        * tunings
        * networks.resampling
        * layouts.common
        * make("dtype", ["float32", "float16", "qasymm8"])
    ).covering(1),
)
@drawn(ResampleFixture, [FIXED * space for space in fixed_spaces], 0, 7)
def test_fixed_builds(run: Run) -> None:
    validate(run)
