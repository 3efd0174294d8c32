"""Seeded configurations and hostile data for the tests of the references and their bounds."""

import numpy as np

from clvet import compute as c
from clvet.compute.dtypes import DATA_TYPES, DType
from clvet.reference import pooling, resampling

FILLS = ("signed", "positive", "small", "halves", "wide", "extremes", "tiny", "special")
MODEST = ("signed", "positive", "small", "halves")


def pick(rng, values):
    return values[rng.integers(len(values))]


@np.errstate(all="ignore")
def data(rng, shape, dtype, fill):
    if not dtype.is_float:
        if fill in ("small", "halves"):
            return rng.integers(max(dtype.lowest, -9), 10, shape).astype(dtype.numpy)
        if fill == "extremes":
            return rng.choice([dtype.lowest, dtype.highest, dtype.highest - 1], shape).astype(dtype.numpy)
        return rng.integers(dtype.lowest, dtype.highest + 1, shape).astype(dtype.numpy)
    signed = rng.uniform(-1, 1, shape)
    top = np.log2(dtype.highest)
    values = {
        "signed": lambda: signed * 50,
        "positive": lambda: signed + 2,
        "small": lambda: np.rint(signed * 9),
        "halves": lambda: np.rint(signed * 40) / 2,
        "wide": lambda: signed * 2 ** rng.uniform(-top, top, shape),
        "extremes": lambda: rng.choice([-1, -0.5, 0.3, 0.5, 1, 1], shape) * dtype.highest,
        "tiny": lambda: signed * 2 ** (-top * pick(rng, (0.5, 1)) - rng.uniform(-4, 12, shape)),
        "special": lambda: np.where(signed > 0.7, rng.choice([np.nan, np.inf, -np.inf], shape), signed),
    }[fill]()
    return values.astype(dtype.numpy)


def quant(rng, dtype):
    if dtype.is_float or rng.random() < 0.3:
        return None
    return pick(rng, (1, 0.5, 0.25, 2, 0.1, 0.37, 3)), int(rng.integers(max(dtype.lowest, -100), 128))


def post_ops(rng, shape):
    def operand(low=-3, high=3):
        values = rng.uniform(low, high, pick(rng, ((), shape[1:2], shape)))
        return np.rint(values * 2) / 2 if rng.random() < 0.5 else values

    def quantize():
        if rng.random() < 0.4:
            return c.Quantize(-8, 8, 0, 16, 17)
        return c.Quantize(
            operand(-9, -1), operand(1, 40), operand(), operand(-99, 99), pick(rng, (2, 9, 256))
        )

    makers = (
        lambda: c.Relu(pick(rng, (0, 0.1, 0.5, -1.5))),
        lambda: c.Clip(-2.5, 6),
        lambda: c.Linear(pick(rng, (0.5, 0.75, -1.3, 0, 3)), pick(rng, (0, -1, 0.3))),
        lambda: pick(rng, (c.Add, c.Sub, c.Mul, c.Min, c.Max))(operand()),
        lambda: pick(rng, (c.Add, c.Sub, c.Mul, c.Min, c.Max))(operand()),
        lambda: c.Scale(operand(), operand()),
        lambda: c.Sum(pick(rng, (1, -0.7))),
        quantize,
    )
    return [pick(rng, makers)() for _ in range(pick(rng, (0, 0, 1, 1, 2, 4)))]


def pooling_options(rng, rank):
    def numbers(*values):
        return tuple(pick(rng, values) for _ in range(rank))

    return {
        "kind": pick(rng, ("max", "avg", "avg", "l2")),
        "window": None if rng.random() < 0.15 else numbers(1, 2, 2, 3, 4),
        "stride": numbers(1, 2, 3),
        "padding": tuple(zip(numbers(0, 0, 1, 3), numbers(0, 0, 1, 2), strict=True)),
        "dilation": numbers(1, 1, 1, 2, 3),
        "rounding": pick(rng, ("floor", "ceil", "ceil_keep")),
        "exclude_padding": pick(rng, (True, False)),
        "mixed_precision": pick(rng, (True, False)),
    }


def resampling_options(rng, rank):
    return {
        "kind": pick(rng, ("nearest", "linear", "linear")),
        "size": tuple(rng.integers(1, (24, 9, 5)[rank - 1], rank)),
        "coordinates": pick(rng, ("half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners")),
        "nearest": pick(rng, ("half_up", "half_down", "floor", "ceil")),
        "antialias": pick(rng, (True, False)),
    }


def case(rng, operator, fills=FILLS):
    """An accepted (x, info, the keywords src_quant and old_dst)."""
    record, options = (
        (c.PoolingInfo, pooling_options) if operator is pooling else (c.ResampleInfo, resampling_options)
    )
    assert operator in (pooling, resampling)
    while True:
        rank = pick(rng, (1, 1, 2, 2, 3))
        shape = (2, 3, *(int(size) for size in rng.integers(1, (24, 9, 5)[rank - 1], rank)))
        dtype, chosen = pick(rng, (*DATA_TYPES, DType.FLOAT32)), options(rng, rank)
        try:
            dst_shape = operator.output_shape(shape, dtype, record(**chosen))
        except c.Refused:
            continue
        dst_dtype, src_quant = pick(rng, (dtype, pick(rng, DATA_TYPES))), quant(rng, dtype)
        info = record(
            **chosen,
            dst_dtype=dst_dtype,
            dst_quant=pick(rng, (None, quant(rng, dst_dtype))),
            post_ops=post_ops(rng, dst_shape),
            conventions=c.Conventions(
                ties=pick(rng, ("even", "away")),
                nan=pick(rng, ("propagate", "ignore")),
                empty_max=pick(rng, ("dst_lowest", "src_lowest", "-inf")),
            ),
        )
        old = data(rng, dst_shape, dst_dtype, pick(rng, fills))
        return data(rng, shape, dtype, pick(rng, fills)), info, {"src_quant": src_quant, "old_dst": old}
