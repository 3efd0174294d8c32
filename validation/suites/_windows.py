"""Pooling geometry and kinds, as factors."""

from clvet.datasets import make, rows, shapes
from clvet.validation.suites._common import one

roundings = make("rounding", ["floor", "ceil", "ceil_keep"])

kinds = rows(
    [
        {"kind": "max"},
        {"kind": "max", "nan": "ignore"},
        {"kind": "avg"},
        {"kind": "avg", "exclude_padding": False},
        {"kind": "l2"},
        {"kind": "l2", "exclude_padding": False},
    ]
)
max_and_avg = make("kind", ["max", "avg"])

windows_1d = (
    make("window", [1, 2, 3, 4, 7])
    * make("stride", [1, 2, 3, 5])
    * make("padding", [0, 1, ((0, 2),), ((3, 1),)])
    * roundings
)
windows_2d = (
    make("window", [2, 3, (1, 1), (2, 3), (3, 2), (1, 4), (4, 1), (5, 4), (6, 3), (7, 2)])
    * make("stride", [1, 2, (1, 2), (2, 1), (3, 4), (1, 3)])
    * make("padding", [0, 1, ((0, 1), (1, 0)), ((2, 0), (0, 3)), (2, 1), ((1, 3), (2, 1))])
    * roundings
)
windows_3d = (
    make("window", [2, 3, (1, 2, 3), (3, 1, 2), (2, 4, 1)])
    * make("stride", [1, 2, (2, 1, 3), (3, 2, 1)])
    * make("padding", [0, 1, (1, 0, 2), (0, 1, 0), ((0, 1), (1, 0), (0, 1)), ((2, 0), (0, 0), (1, 0))])
    * roundings
)

dilated = (
    shapes.small_1d * make("dilation", [2, 3]) * windows_1d,
    shapes.small * make("dilation", [2, (1, 2), (2, 1), (2, 3)]) * windows_2d,
    shapes.small_3d * make("dilation", [2, (2, 1, 1), (1, 2, 3), (3, 1, 2)]) * windows_3d,
)

common = rows(
    [
        {"window": 2, "stride": 2},
        {"window": 3, "stride": 2, "padding": 1},
        {"window": 3, "padding": 1},
        {"window": (2, 3)},
        {"window": (4, 2), "stride": (1, 2), "padding": ((1, 2), (0, 1))},
        {"window": (1, 2), "stride": (2, 1)},
    ]
)
"""Few windows, with divisors odd and even, for suites that are about something else."""
common_shapes = make("shape", [(2, 5, 6, 9), (1, 8, 9, 16), (3, 7, 5, 12), (2, 35, 4, 5)])
usual = common_shapes * common

strided_pixels = rows(
    [
        {"window": 2, "stride": 2},
        {"window": 3, "stride": 2, "padding": 1},
        {"window": (2, 3), "stride": (1, 3), "padding": ((0, 1), (2, 1)), "rounding": "ceil"},
        {"window": (1, 2), "stride": (2, 5), "dilation": (1, 3), "padding": (0, 2)},
        {"window": (3, 4), "stride": (1, 2), "rounding": "ceil"},
    ]
)
"""For images, whose rows are read as one run of elements."""

whole = one(window="global")
planes = make(
    "shape",
    [(2, 5, 3, 7), (3, 7, 1, 2), (2, 35, 2, 4), (2, 8, 7, 9), (3, 6, 29), (2, 4, 2, 3, 5), (1, 12, 9, 12)],
)
usual_global = planes * whole
all_planes = (
    planes
    + shapes.unit
    + shapes.unit_1d
    + shapes.unit_3d
    + shapes.group_edges
    + shapes.group_edges_1d
    + shapes.width_edges
    + shapes.large_planes
    + make("shape", [(1, 67, 3, 5), (2, 5, 7, 9, 13), (3, 3, 19, 23), (1, 4, 1535), (2, 4, 1537)])
)

large_windows = rows(
    [
        {"shape": (2, 5, 17, 19), "window": (13, 11), "stride": (3, 5), "padding": (2, 3)},
        {"shape": (1, 6, 21, 30), "window": (9, 16), "stride": (6, 7), "rounding": "ceil"},
        {"shape": (2, 4, 31, 29), "window": (12, 11), "stride": 9, "dilation": 2, "padding": (1, 4)},
        {"shape": (2, 5, 300), "window": 129, "stride": 57, "padding": ((7, 30),)},
        {"shape": (1, 4, 270), "window": 58, "stride": 2},
        {"shape": (2, 5, 7, 8, 9), "window": (5, 6, 7), "stride": (2, 3, 1), "padding": 1},
        {"shape": (2, 4, 5, 6), "window": (19, 21), "stride": 3, "padding": (9, 10)},
        {"shape": (1, 9, 12, 14), "window": (8, 16), "stride": (4, 1), "padding": (0, 2)},
    ]
)
long_sums = make("shape", [(2, 4, 64, 128), (1, 5, 90, 92), (1, 4, 16411)]) * whole
"""At and beyond 2^13 taps, where a float32 quotient no longer settles an 8-bit tie."""

cut_windows = rows(
    [
        {"shape": (2, 7, 131, 127), "window": "global"},
        {"shape": (1, 67, 79, 83), "window": "global", "row_padding": 3},
        {"shape": (2, 3, 17, 31, 33), "window": "global"},
        {"shape": (1, 5, 150, 140), "window": (131, 129), "stride": (25, 9), "padding": (4, 3)},
    ]
)
"""So few and so large that work-groups share each, in pieces that do not divide it."""

vast_windows = make("shape", [(2, 4, 3, 4), (1, 5, 6, 5)]) * rows(
    {"window": (2 * height + 1, 2 * width + 1), "padding": (height, width), "stride": 2}
    for height, width in [(150, 130), (20_000, 1), (1, 40_000)]
)
"""Nearly all padding. Where that counts, divisors pass 16 bits.

None is larger, since a right target may pad its input in full, or visit every tap.
"""

empty_windows = rows(
    [
        {"shape": (2, 5, 13), "window": 3, "padding": ((3, 0),)},
        {"shape": (2, 6, 4, 7), "window": 2, "stride": 2, "padding": ((2, 0), (0, 5))},
        {"shape": (1, 9, 5, 6), "window": (3, 2), "padding": ((0, 4), (3, 1))},
        {"shape": (2, 4, 6, 8), "window": 1, "stride": (2, 3), "rounding": "ceil_keep"},
        {"shape": (2, 5, 2, 3), "window": 2, "dilation": (3, 4), "padding": (2, 3)},
        {"shape": (1, 7, 3, 4, 5), "window": (1, 2, 2), "padding": ((1, 2), (0, 0), (1, 2))},
    ]
)
"""Each has windows wholly in padding, and others on data."""
