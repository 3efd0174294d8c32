"""Resampling geometry and kinds, as factors."""

from clvet.datasets import make, rows, shapes
from clvet.validation.suites._common import one

coordinates = make("coordinates", ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"])

nearest = one(kind="nearest") * make("nearest", ["half_up", "half_down", "floor", "ceil"])
linear = one(kind="linear")
antialiased = one(kind="linear", antialias=True)

sizes_1d = make("size", [1, 2, 3, 6, 11, 13, 18, 26, 33, 44])
sizes_2d = make(
    "size",
    [
        1,
        (1, 9),
        (3, 1),
        (2, 3),
        (4, 5),
        (5, 7),
        (10, 14),
        (13, 8),
        (7, 23),
        (18, 3),
        (9, 6),
        (8, 22),
        (3, 12),
    ],
)
sizes_3d = make("size", [1, (2, 3, 4), (7, 2, 9), (4, 10, 3), (1, 5, 14), (9, 7, 1), (3, 4, 6)])
"""Against the small shapes: up and down, whole and broken ratios, unchanged axes, and sizes of 1."""

edge_sizes = make(
    "size",
    [
        (height, width)
        for height, width in zip(
            (3, 4, 5, 7, 8, 9) * 2, (7, 8, 9, 15, 16, 17, 31, 32, 33, 3, 5, 4), strict=True
        )
    ],
)

by_rank = (
    (shapes.small_1d + shapes.unit_1d) * sizes_1d,
    shapes.small * sizes_2d,
    (shapes.small_3d + shapes.unit_3d) * sizes_3d,
)

usual = make("shape", [(2, 5, 6, 9), (1, 8, 9, 16), (3, 7, 5, 12), (2, 35, 4, 5)]) * make(
    "size", [(3, 4), (12, 18), (7, 13), (4, 8), (10, 5)]
)

long_rows = rows(
    {"shape": (1, channels, *before), "size": after}
    for channels, before, after in [
        (4, (2051,), (4099,)),
        (5, (4099,), (2053,)),
        (4, (2, 2051), (3, 1500)),
        (4, (2053, 2), (2500, 3)),
        (4, (7,), (2307,)),
        (1, (70_001,), (66_000,)),
    ]
)
"""Longer than float16 can count, and one whose positions have numerators beyond 32 bits."""

steep = rows(
    [
        {"shape": (2, 5, 37, 61), "size": (4, 7)},
        {"shape": (1, 3, 90, 130), "size": (11, 19)},
        {"shape": (1, 4, 3, 700), "size": (2, 9)},
        {"shape": (1, 37, 5, 170), "size": (3, 10)},
        {"shape": (2, 4, 1500), "size": (5,)},
        {"shape": (1, 6, 13, 11, 17), "size": (3, 2, 5)},
        {"shape": (2, 9, 40, 6), "size": (1, 15)},
    ]
)
"""Many inputs under each output, and more elements in a row than a work-group has items."""
