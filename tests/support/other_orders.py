"""Correct pooling and resampling in plain NumPy, as a --target. SUM_ORDER is "reverse" or "pairwise".

Nothing here comes from clvet's references, so a failure is a false alarm or a fault in this file.
"""

import itertools
import math
import os
from fractions import Fraction

import numpy as np

SUPPORTS = {
    "dtype": ["float32", "float16", "bfloat16", "int8", "uint8", "int16", "int32"],
    "rank": [1, 2, 3],
}


def total(terms):
    """Over the first axis, rounded to the terms' type after each addition."""
    if os.environ["SUM_ORDER"] == "reverse":
        return np.add.accumulate(terms[::-1], dtype=terms.dtype)[-1]
    while len(terms) > 1:
        paired = len(terms) // 2 * 2
        terms = np.concatenate([terms[:paired:2] + terms[1:paired:2], terms[paired:]])
    return terms[0]


def store(steps, unit, dtype, quant):
    """`steps` is the real result over `unit`."""
    if dtype.kind not in "iu":
        return (steps.astype(np.float32) * np.float32(unit)).astype(dtype)
    scale, zero = quant or (1, 0)
    steps = steps.astype(np.float64)
    codes = np.rint(np.nan_to_num(steps if unit == scale else steps * unit / scale)) + zero
    return np.clip(codes, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def pool(
    x,
    kind,
    window,
    stride,
    padding,
    dilation,
    rounding,
    exclude_padding,
    mixed_precision,
    src_quant,
    dst_dtype,
    dst_quant,
):
    unit, zero = src_quant or (1, 0)
    is_integer = x.dtype.kind in "iu"
    values = x.astype(np.int64) - zero if is_integer else x.astype(np.float32 if mixed_precision else x.dtype)
    rank, counts, masks = x.ndim - 2, [], []
    for axis, (size, taps, step, (begin, end), gap) in enumerate(
        zip(x.shape[2:], window, stride, padding, dilation, strict=True)
    ):
        steps = Fraction(size + begin + end - (taps - 1) * gap - 1, step)
        last = math.floor(steps) if rounding == "floor" else math.ceil(steps)
        last -= rounding == "ceil" and last * step - begin >= size
        at = np.arange(taps)[:, None] * gap + np.arange(last + 1) * step - begin
        masks.append((at >= 0) & (at < size))
        counts.append((masks[-1] if exclude_padding else at < size + end).sum(0))
        values = values.take(at, 2 + 2 * axis, mode="clip")
    on_data = math.prod(np.expand_dims(m, tuple(range(2, 2 * (rank - a)))) for a, m in enumerate(masks)) > 0
    lowest = -(2**40) if is_integer else -np.inf
    values = np.where(on_data, values, np.array(lowest if kind == "max" else 0, values.dtype))
    values = np.moveaxis(values, range(2, 2 + 2 * rank, 2), range(rank))
    terms = values.reshape(-1, *values.shape[rank:])
    if kind == "max":
        return store(terms.max(0), unit, dst_dtype, dst_quant)
    divisor, wide = math.prod(np.ix_(*counts)), np.float64 if is_integer else np.float32
    mean = total(terms * terms if kind == "l2" else terms).astype(wide) / divisor.astype(wide)
    return store(np.sqrt(mean) if kind == "l2" else mean, unit, dst_dtype, dst_quant)


def position(output, inputs, outputs, coordinates):
    if outputs == 1 and coordinates in ("align_corners", "pytorch_half_pixel"):
        return Fraction(0)
    if coordinates == "align_corners":
        return Fraction(output * (inputs - 1), outputs - 1)
    half = Fraction(coordinates != "asymmetric", 2)
    return (output + half) * inputs / outputs - half


ROUNDINGS = {
    "half_up": lambda p: math.floor(p + Fraction(1, 2)),
    "half_down": lambda p: math.ceil(p - Fraction(1, 2)),
    "floor": math.floor,
    "ceil": math.ceil,
}


def blend(values, axis, positions, width):
    taps, weights = [], []
    for at in positions:
        near = range(max(0, math.floor(at - width) + 1), min(values.shape[axis], math.ceil(at + width)))
        raw = [width - abs(at - tap) for tap in near]
        whole = sum(raw)
        taps.append(near)
        weights.append([float(weight / whole) for weight in raw])
    taps, weights = (np.array(list(itertools.zip_longest(*rows, fillvalue=0))) for rows in (taps, weights))
    terms = np.moveaxis(values, axis, -1)[..., taps] * weights.astype(np.float32)
    return np.moveaxis(total(np.moveaxis(np.where(weights > 0, terms, 0), -2, 0)), -1, axis)


def resample(x, kind, size, coordinates, nearest, antialias, src_quant, dst_dtype, dst_quant):
    unit, zero = src_quant or (1, 0)
    values = x.astype(np.int64) - zero if x.dtype.kind in "iu" else x
    for axis, (inputs, outputs) in enumerate(zip(x.shape[2:], size, strict=True), 2):
        positions = [position(output, inputs, outputs, coordinates) for output in range(outputs)]
        if kind == "nearest":
            values = values.take([ROUNDINGS[nearest](at) for at in positions], axis, mode="clip")
        else:
            width = max(1, Fraction(inputs, outputs)) if antialias else 1
            values = blend(values.astype(np.float32), axis, positions, width)
    return store(values, unit, dst_dtype, dst_quant)
