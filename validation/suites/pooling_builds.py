"""Pooling under the cpu and gpu tunings, and in fixed builds.

Each vector width is a program, and so is each fixed case. Shapes are therefore grouped by the width they get.
"""

from clvet.datasets import Dataset, layouts, make, networks, rows, shapes, types
from clvet.fixtures import PoolingFixture, Run
from clvet.validation.judge import validate
from clvet.validation.suite import Mode, data_test_case
from clvet.validation.suites import _common as common
from clvet.validation.suites import _pooling_fixed as fixed
from clvet.validation.suites import _windows as windows
from clvet.validation.suites._common import claimed, drawn, each, forced, one, operand_chains, suite
from clvet.validation.suites._pooling import KERNELS, kinds, sources, usual

CPU, GPU = one(tuning="cpu"), one(tuning="gpu")
tunings = CPU + GPU

MAX = one(kind="max") * make("nan", ["propagate", "ignore"])
AVG = one(kind="avg") * make("exclude_padding", [True, False])
SUMS = AVG + one(kind="l2")


def typed(kinds: Dataset, dtype: str) -> Dataset:
    return kinds * one(dtype=dtype) * make("dst_dtype", [None, None, None, "float32", "int8", "float16"])


wide_channels = (
    make("shape", [(2, 16, 9, 5), (1, 17, 6, 7), (2, 31, 5, 4), (2, 35, 11, 6), (1, 48, 4, 5)])
    * make("layout", ["nhwc", "nhwc", "b_fs_yx_fsv16", "fs_b_yx_fsv32"])
    * common.whole_blocks
)
aligned_channels = make("shape", [(2, 16, 9, 5), (1, 48, 6, 7)]) * one(layout="nhwc") + make(
    "shape", [(2, 19, 9, 5), (2, 35, 5, 6)]
) * make("layout", ["b_fs_yx_fsv16", "b_fs_yx_fsv32"])
overlapping = rows(
    [
        {"window": 3, "padding": 1},
        {"window": (2, 5)},
        {"window": (5, 2), "padding": (2, 0)},
        {"window": (4, 3), "stride": (2, 1), "padding": ((0, 3), (1, 1))},
    ]
)
apart = rows([{"window": 3, "stride": (2, 1), "dilation": (1, 2)}, {"window": 2, "stride": 2, "padding": 1}])
odd_channels = make("shape", [(2, 5, 9, 6), (1, 11, 6, 7)]) * one(layout="nhwc")
wide_rows = make("shape", [(2, 3, 9, 47), (1, 2, 5, 48), (2, 2, 6, 65), (1, 3, 4, 50)]) * make(
    "row_padding", [0, 0, 3]
)
odd_rows = make("shape", [(2, 3, 9, 13), (1, 2, 5, 33)])
staged_channels = make(
    "shape", [(2, 5, 9, 6), (2, 7, 45, 5), (2, 67, 6, 5), (1, 43, 13, 7), (1, 131, 6, 5)]
) * one(layout="nhwc")
staged_rows = make(
    "shape", [(2, 3, 9, 13), (3, 7, 5, 35), (1, 2, 45, 7), (2, 1, 7, 261), (1, 1, 14, 259), (1, 2, 12, 129)]
)
"""Groups of several rows, of one, and of part of one; tiles that fill the stage, and short last ones."""
aligned_rows = make("shape", [(2, 3, 9, 32), (1, 2, 6, 64)]) * rows(
    [
        {"window": 3, "padding": 1},
        {"window": 3, "stride": 2, "padding": 1},
        {"window": 2, "stride": 2},
        {"window": (2, 5), "padding": (0, 2)},
        {"window": (3, 4), "padding": ((1, 0), (3, 0))},
    ]
)
row_windows = (
    make("window", [2, 3, (1, 5), (4, 2)])
    * make("stride", [1, 2, (1, 2), (1, 3), (2, 1)])
    * make("dilation", [1, 1, (1, 2), (2, 1)])
    * make("padding", [0, 1, ((0, 1), (2, 0))])
)
shared_windows = windows.common + windows.whole
flat_planes = windows.all_planes * windows.whole * make("view", ["none", "none", "src_1_0", "src_3_2"])

CHANNELS, ROWS, REDUCE, PLANES, FIXED_DIVISOR = (
    one(kernel=name) for name in ("channels", "rows", "reduce", "planes", "avg_fixed_divisor")
)
INTERLEAVED = one(kernel="interleaved", layout="nhwc")

programs = [
    *(
        CHANNELS * CPU * wide_channels * windows.windows_2d * kind
        for kind in (
            typed(MAX, "float32"),
            typed(SUMS, "float16"),
            typed(MAX, "qasymm8"),
            typed(AVG, "int16"),
        )
    ),
    *(
        CHANNELS * GPU * aligned_channels * windows.windows_2d * kind
        for kind in (
            typed(MAX, "float16"),
            typed(SUMS, "bfloat16"),
            typed(MAX, "int8"),
            typed(AVG, "qasymm8"),
        )
    ),
    *(
        CHANNELS * GPU * odd_channels * apart * kind
        for kind in (typed(MAX, "bfloat16"), typed(SUMS, "float32"))
    ),
    *(
        ROWS * CPU * wide_rows * row_windows * kind
        for kind in (
            typed(MAX, "float32"),
            typed(SUMS, "float32"),
            typed(MAX, "float16"),
            typed(AVG, "qasymm8_signed"),
        )
    ),
    *(
        ROWS * GPU * aligned_rows * kind
        for kind in (typed(MAX, "float16"), typed(SUMS, "float32"), typed(MAX, "qasymm8"))
    ),
    ROWS * GPU * odd_rows * apart * typed(SUMS, "float16"),
    FIXED_DIVISOR * CPU * wide_channels * windows.common * typed(AVG, "qasymm8_signed"),
    FIXED_DIVISOR * CPU * wide_rows * row_windows * typed(AVG, "qasymm8"),
    FIXED_DIVISOR * GPU * aligned_channels * windows.common * typed(AVG, "qasymm8"),
    FIXED_DIVISOR * GPU * aligned_rows * typed(AVG, "int8"),
    *(
        REDUCE * CPU * wide_channels * shared_windows * kind
        for kind in (typed(SUMS, "float32"), typed(MAX, "int8"))
    ),
    *(
        REDUCE * GPU * aligned_channels * shared_windows * kind
        for kind in (typed(MAX, "float32"), typed(SUMS, "float16"), typed(AVG, "qasymm8"))
    ),
    REDUCE
    * GPU
    * (windows.large_windows + rows(windows.usual_global))
    * typed(MAX, "float16")
    * make("return_indices", [True, False]),
    *(
        PLANES * CPU * flat_planes * kind
        for kind in (typed(SUMS, "float32"), typed(MAX, "float16"), typed(AVG, "qasymm8"))
    ),
    *(
        PLANES * GPU * flat_planes * kind
        for kind in (typed(MAX, "float32"), typed(SUMS, "float16"), typed(MAX, "int8"))
    ),
]
"""Each of these builds about one program."""

tall = rows(
    [
        {"kernel": "channels", "shape": (2, 32, 43, 29), "layout": "nhwc", "kind": "max"},
        {"kernel": "rows", "shape": (4, 9, 43, 47), "kind": "avg"},
    ]
)
"""Enough work items for the cpu tuning to give each a tile of several rows."""


@drawn(PoolingFixture, [space * common.fills * operand_chains for space in programs], 12, 40)
@drawn(PoolingFixture, [tall * CPU * windows.common], 6, 12)
def test_tunings(run: Run) -> None:
    validate(run)


INDEXED = MAX * one(return_indices=True)
indexed = [
    CHANNELS * CPU * wide_channels * windows.windows_2d * typed(INDEXED, "float32"),
    CHANNELS * GPU * aligned_channels * windows.windows_2d * typed(INDEXED, "float16"),
    CHANNELS * GPU * staged_channels * overlapping * typed(INDEXED, "float32"),
    ROWS * CPU * wide_rows * row_windows * typed(INDEXED, "float16"),
]


@drawn(PoolingFixture, [space * common.fills for space in indexed], 16, 60)
def test_tuned_indices(run: Run) -> None:
    validate(run)


image_windows = overlapping + one(window=(2, 3), stride=(2, 1), dilation=(1, 2), padding=(0, 2))
aligned_images = make("shape", [(2, 3, 9, 16), (1, 2, 6, 24), (2, 1, 5, 32)])
odd_images = make("shape", [(2, 3, 9, 13), (1, 3, 14, 87)])
images = [
    INTERLEAVED * CPU * (aligned_images + odd_images) * typed(MAX, "float16"),
    INTERLEAVED * CPU * (aligned_images + odd_images) * typed(SUMS, "float32"),
    INTERLEAVED * GPU * aligned_images * typed(MAX, "float16"),
    INTERLEAVED * GPU * odd_images * typed(AVG, "float16"),
    FIXED_DIVISOR * one(layout="nhwc") * CPU * odd_images * typed(AVG, "qasymm8"),
]


@drawn(
    PoolingFixture, [space * image_windows * common.fills * common.image_chains for space in images], 12, 50
)
def test_tuned_images(run: Run) -> None:
    validate(run)


two_channels = make("shape", [(2, 2, 5, 91), (1, 2, 4, 64)])
long_images = make("shape", [(2, 3, 5, 87), (1, 3, 4, 128)]) + two_channels
strided_images = windows.strided_pixels * common.fills * common.image_chains


@drawn(
    PoolingFixture,
    [
        INTERLEAVED * CPU * long_images * kind * strided_images
        for kind in (typed(MAX, "float16"), typed(SUMS, "float32"))
    ],
    15,
    80,
)
@drawn(
    PoolingFixture,
    [
        INTERLEAVED * GPU * long_images * typed(MAX, "float16") * strided_images,
        INTERLEAVED * CPU * make("shape", [(2, 3, 6, 4), (1, 2, 5, 7)]) * typed(MAX, "int8") * strided_images,
        FIXED_DIVISOR * one(layout="nhwc") * tunings * long_images * typed(AVG, "qasymm8") * strided_images,
    ],
    0,
    40,
)
def test_strided_images(run: Run) -> None:
    validate(run)


cut = REDUCE * windows.cut_windows * common.fills * operand_chains


@drawn(
    PoolingFixture,
    [
        cut
        * make("layout", ["nchw", "nhwc"])
        * typed(MAX, "float32")
        * make("return_indices", [True, False]),
        cut * CPU * one(layout="b_fs_yx_fsv16") * typed(SUMS, "float32"),
    ],
    3,
    20,
)
@drawn(
    PoolingFixture,
    [
        cut * tuning * one(layout="nhwc") * kind
        for tuning in (CPU, GPU)
        for kind in (typed(AVG, "qasymm8"), typed(SUMS, "float16"), typed(INDEXED, "float32"))
    ],
    0,
    6,
)
def test_windows_in_pieces(run: Run) -> None:
    validate(run)


staged = [
    CHANNELS * staged_channels * typed(AVG, "qasymm8"),
    CHANNELS * staged_channels * typed(MAX, "float32"),
    ROWS * staged_rows * typed(AVG, "float16"),
]


@drawn(
    PoolingFixture,
    [space * GPU * overlapping * common.telling_fills * operand_chains for space in staged],
    25,
    120,
)
def test_staged_stores(run: Run) -> None:
    validate(run)


remainders = make("shape", [(2, 3, 3, width) for width in range(33, 49)])
"""Rows and planes that end in each lane of the widest vector."""
border_windows = rows([{"window": 3, "padding": 1}, {"window": 3, "stride": 2, "padding": (1, 2)}])


@data_test_case(
    PoolingFixture,
    Mode.PRECOMMIT,
    (
        ROWS * CPU * border_windows * one(dtype="float32")
        + PLANES * CPU * windows.whole * make("dtype", ["float32", "qasymm8"])
    )
    * one(kind="avg")
    * remainders,
)
@data_test_case(
    PoolingFixture,
    Mode.PRECOMMIT,
    (
        (common.wide_flush_shapes + make("shape", [(1, 1, 1, 27), (1, 1, 1, 29), (1, 1, 2, 32)]))
        * make("stride", [(1, 2), (2, 1)])
        * rows([{"window": (1, 2)}, {"window": (1, 3), "padding": (0, 1)}])
    )
    * ROWS
    * CPU
    * one(kind="avg", dtype="float32"),
)
def test_every_remainder(run: Run) -> None:
    validate(run)


@data_test_case(
    PoolingFixture,
    Mode.NIGHTLY,
    rows(
        row
        for k in KERNELS[1:]
        for row in each(
            one(kernel=k.name) * tunings * claimed(k, types.plain) * kinds(k, windows.max_and_avg),
            make("fill", ["random", "extremes"]),
        )
    ).map(lambda row: {**row, "layout": "nchw" if row["kernel"] in ("rows", "planes") else "nhwc"})
    * make("shape", [(2, 16, 9, 32), (1, 48, 5, 64)])
    * (
        rows([{"window": 3, "padding": 1, "exclude_padding": False}, {"window": 2, "stride": 2}])
        + windows.whole
    ),
)
def test_tunings_on_every_type(run: Run) -> None:
    validate(run)


FIXED = one(build="fixed")
fixed_spaces = [
    forced(k) * tunings * claimed(k, sources) * kinds(k) * usual(k) * common.fills * operand_chains
    for k in KERNELS
]
fixed_edges = layouts.every * tunings * types.every * windows.kinds * shapes.vector_edges * windows.windows_2d


@suite(
    PoolingFixture,
    precommit=FIXED * fixed.precommit,
    nightly=FIXED * (fixed.long_sweeps + fixed.nightly + fixed.tall_windows)
    + (FIXED * fixed_edges).sample(24)
    + (
        FIXED * tunings * networks.pooling * layouts.common * make("dtype", ["float32", "float16", "qasymm8"])
    ).covering(1),
)
@drawn(PoolingFixture, [FIXED * space for space in fixed_spaces], 0, 6)
def test_fixed_builds(run: Run) -> None:
    validate(run)
