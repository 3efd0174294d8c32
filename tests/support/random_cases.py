"""Draws rows of any configuration, valid or not, from a seeded generator."""

from clvet.compute import Layout
from clvet.fixtures import FILLS

TYPES = ["float32", "float16", "bfloat16", "int8", "uint8", "int16", "int32"]
BROADCASTS = ["scalar", "channel", "full", "-1.5", "3"]


def _mostly(rng, usual, rare, chance=0.02):
    return rng.choice(rare if rng.random() < chance else usual)


def _quant(rng, dtype):
    if rng.random() < (0.99 if dtype is None or "float" in dtype else 0.5):
        return None
    scale = _mostly(rng, [1, 0.5, 0.125, 4, 0.1, 0.037, 3.3, 1e-3], [0, -1, float("inf"), 1e-30, 1e30])
    return scale, _mostly(rng, [0, 1, 7, 100, 127], [-128, 255, -5, 70_000], 0.1)


def _post_op(rng):
    def operand():
        return rng.choice(BROADCASTS)

    return rng.choice(
        [
            f"relu_{rng.choice([0, 0.1, -2])}",
            f"clip_{_mostly(rng, [-3, 0, '-inf'], [9], 0.1)}_{rng.choice([0.5, 6, 'inf'])}",
            f"linear_{rng.choice([0.5, -1.25, 3])}_{rng.choice([0, 0.3, -7])}",
            *(f"{name}_{operand()}" for name in ("add", "sub", "mul", "min", "max")),
            f"scale_{operand()}_{operand()}",
            f"sum_{rng.choice([1, -0.5])}",
            f"quantize_{rng.choice(['-2', 'channel'])}_{rng.choice(['6', 'channel'])}_{operand()}_100"
            f"_{_mostly(rng, [2, 17, 256], [1], 0.1)}{rng.choice(['', '_int8', '_uint8'])}",
        ]
    )


def _shared(rng, operator):
    rank = rng.choice([1, 2, 2, 3])
    longest = (70, 18, 7)[rank - 1]
    spatial = [_mostly(rng, range(1, longest + 1), [0], 0.005) for _ in range(rank)]
    channels = rng.choice([*range(1, 10), 15, 16, 17, 32, 33, 35])
    dtype = rng.choice(TYPES)
    dst_dtype = _mostly(rng, [None], TYPES, 0.4)
    margins = [rng.choice([0, 0, 1, 3, 4, 16, 32]) for _ in range(4)]
    views = ["src_{}_{}+dst_{}_{}".format(*margins), f"concat_{rng.choice([1, 4, 16])}"]
    return {
        "shape": (rng.randint(1, 3), channels, *spatial),
        "dtype": dtype,
        "src_quant": _quant(rng, dtype),
        "layout": rng.choice(["nchw", "nchw", "nhwc", *Layout]),
        "dst_dtype": dst_dtype,
        "dst_quant": _quant(rng, dst_dtype or dtype),
        "post_ops": [_post_op(rng) for _ in range(rng.choice([0, 0, 0, 1, 1, 2, 4]))],
        "ties": _mostly(rng, ["even", "away"], ["truncate", "either"]),
        "fill": rng.choice(list(FILLS)),
        "view": _mostly(rng, [None], [views[0], views[0], views[1]], 0.3),
        "row_padding": _mostly(rng, [0], [1, 4, (3, 0), (0, 2)], 0.25),
        "kernel": _mostly(rng, [None], [kernel.name for kernel in operator.function.kernels], 0.5),
    }


def _pooling(rng, rank, dtype):
    def per_axis(usual, rare):
        return tuple(_mostly(rng, usual, rare, 0.01) for _ in range(_mostly(rng, [rank], [4], 0.005)))

    sides = [0, 0, 0, 1, 1, 2, 4]
    kind = _mostly(rng, ["max", "avg"], ["l2"], 0.25 if "float" in dtype else 0.03)
    row = {
        "kind": kind,
        "exclude_padding": rng.random() < 0.5,
        "mixed_precision": rng.random() < 0.7,
        "return_indices": rng.random() < (0.25 if kind == "max" else 0.02),
        "nan": _mostly(rng, ["propagate", "ignore"], ["unspecified"]),
        "empty_max": rng.choice(["dst_lowest", "src_lowest", "-inf"]),
    }
    if rng.random() < 0.15:
        return row
    return row | {
        "window": per_axis([1, 2, 2, 3, 3, 4, 5, 7], [0, 13, 40]),
        "stride": per_axis([1, 1, 2, 2, 3, 5], [0, -1, 30]),
        "padding": tuple(zip(per_axis(sides, [-1, 20]), per_axis(sides, [-1, 20]), strict=False)),
        "dilation": per_axis([1, 1, 1, 1, 2, 3], [0]),
        "rounding": rng.choice(["floor", "floor", "ceil", "ceil_keep"]),
    }


def _resampling(rng, rank, dtype):
    return {
        "kind": rng.choice(["nearest", "linear", "linear"]),
        "size": tuple(_mostly(rng, range(1, (90, 24, 9)[rank - 1]), [0, -1]) for _ in range(rank)),
        "coordinates": rng.choice(["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]),
        "nearest": rng.choice(["half_up", "half_down", "floor", "ceil"]),
        "antialias": rng.random() < 0.4,
        "dst_layout": _mostly(rng, [None], list(Layout), 0.3),
    }


def random_row(rng, operator):
    """`rng` is a `random.Random`."""
    row = _shared(rng, operator)
    return row | {"pool": _pooling, "resample": _resampling}[operator.name](
        rng, len(row["shape"]) - 2, row["dtype"]
    )
