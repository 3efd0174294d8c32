"""The operators' definitions as literal loops over fractions. Slow, and shares no geometry with clvet."""

import itertools
import math
from fractions import Fraction

import numpy as np

from clvet import compute as c
from clvet.compute.dtypes import UNQUANTIZED, DType, Quant
from clvet.compute.post_ops import aligned

HALF = Fraction(1, 2)


def windows(sizes, info):
    """The output's spatial shape, and per output its input positions in window order and its divisor."""
    axes = []
    for a, size in enumerate(sizes):
        window = size if info.window is None else info.window[a]
        stride, (begin, end), dilation = info.stride[a], info.padding[a], info.dilation[a]
        outputs = Fraction(size + begin + end - ((window - 1) * dilation + 1), stride) + 1
        outputs = math.floor(outputs) if info.rounding == "floor" else math.ceil(outputs)
        if info.rounding == "ceil" and (outputs - 1) * stride - begin >= size:
            outputs -= 1
        reads = [[o * stride - begin + j * dilation for j in range(window)] for o in range(outputs)]
        low, high = (0, size) if info.exclude_padding else (-begin, size + end)
        axes.append([([i for i in r if 0 <= i < size], sum(low <= i < high for i in r)) for r in reads])
    shape = tuple(map(len, axes))
    found = {}
    for output in np.ndindex(shape):
        taps, counts = zip(*(axis[o] for axis, o in zip(axes, output, strict=True)), strict=True)
        found[output] = list(itertools.product(*taps)), math.prod(counts)
    return shape, found


def position(o, inputs, outputs, coordinates):
    if outputs == 1 and coordinates in ("pytorch_half_pixel", "align_corners"):
        return Fraction(0)
    if coordinates == "align_corners":
        return Fraction(o * (inputs - 1), outputs - 1)
    if coordinates == "asymmetric":
        return Fraction(o * inputs, outputs)
    return (o + HALF) * Fraction(inputs, outputs) - HALF


def weights(o, inputs, outputs, info):
    """Input to normalised weight, for one output on one axis."""
    p = position(o, inputs, outputs, info.coordinates)
    if info.kind == "nearest":
        rounded = {
            "half_up": math.floor(p + HALF),
            "half_down": math.ceil(p - HALF),
            "floor": math.floor(p),
            "ceil": math.ceil(p),
        }
        return {min(max(rounded[info.nearest], 0), inputs - 1): Fraction(1)}
    width = max(1, Fraction(inputs, outputs)) if info.antialias else 1
    raw = {j: 1 - abs(p - j) / width for j in range(inputs) if abs(p - j) < width}
    return {j: weight / sum(raw.values()) for j, weight in raw.items()}


def quants(x, info, src_quant):
    dtype, dst_quant = info.result_type(DType.of(x.dtype), Quant.of(src_quant))
    return Quant.of(src_quant) or UNQUANTIZED, dtype, dst_quant or UNQUANTIZED


def real(code, quant):
    return Fraction(quant.scale) * (Fraction(float(code)) - quant.zero_point)


def whole(value, ties):
    if ties == "away":
        return math.floor(abs(value) + HALF) * (1 if value > 0 else -1)
    return round(value)


def post_op(step, value, operands, old, ties):
    match step:
        case c.Relu():
            return value if value > 0 else value * Fraction(step.slope)
        case c.Clip():
            return min(max(value, Fraction(step.low)), Fraction(step.high))
        case c.Linear():
            return value * Fraction(step.alpha) + Fraction(step.beta)
        case c.Scale():
            return value * operands[0] + operands[1]
        case c.Sum():
            return value + Fraction(step.scale) * old
        case c.Quantize():
            in_low, in_high, out_low, out_high = operands
            level = whole(
                (min(max(value, in_low), in_high) - in_low) / (in_high - in_low) * (step.levels - 1), ties
            )
            return out_low + level * (out_high - out_low) / (step.levels - 1)
    (y,) = operands
    results = {
        c.Add: value + y,
        c.Sub: value - y,
        c.Mul: value * y,
        c.Min: min(value, y),
        c.Max: max(value, y),
    }
    return results[type(step)]


def stored(value, dtype, quant, ties):
    if not dtype.is_float:
        return min(
            max(whole(value / Fraction(quant.scale), ties) + quant.zero_point, dtype.lowest), dtype.highest
        )
    digits, least = {"float32": (24, -149), "float16": (11, -24), "bfloat16": (8, -133)}[dtype]
    spacing = Fraction(2) ** max(math.frexp(value)[1] - digits, least)
    rounded = float(round(value / spacing) * spacing)
    return rounded if abs(rounded) <= dtype.highest else math.copysign(math.inf, rounded)


def last_plane(x, info, src_quant, old_dst):
    """The stored values of the last (n, c) plane, for finite data. Infinite real results are left out."""
    source, dtype, target = quants(x, info, src_quant)
    plane, ties = x[-1, -1], info.conventions.ties
    if isinstance(info, c.PoolingInfo):
        _, found = windows(plane.shape, info)
        empty = {
            "dst_lowest": real(dtype.lowest, target),
            "src_lowest": real(DType.of(x.dtype).lowest, source),
            "-inf": None,
        }[info.conventions.empty_max]
        values = {
            o: _pooled([real(plane[i], source) for i in taps], n, info, empty)
            for o, (taps, n) in found.items()
        }
    else:
        values = {o: _resampled(plane, o, info, source) for o in np.ndindex(info.size)}
    shape = old_dst.shape
    operands = [
        [np.broadcast_to(aligned(getattr(s, n), shape), shape) for n in s.operands] for s in info.post_ops
    ]
    result = {}
    for output, value in values.items():
        if value is not None:
            at = (-1, -1, *output)
            for step, arrays in zip(info.post_ops, operands, strict=True):
                numbers = [Fraction(float(array[at])) for array in arrays]
                value = post_op(step, value, numbers, real(old_dst[at], target), ties)
            result[output] = stored(value, dtype, target, ties)
    return result


def _pooled(taps, divisor, info, empty):
    if info.kind == "max":
        return max(taps, default=empty)
    if info.kind == "avg":
        return Fraction(sum(taps), divisor)
    return Fraction(math.sqrt(sum(tap * tap for tap in taps) / divisor))


def _resampled(plane, output, info, quant):
    axes = [weights(*sizes, info).items() for sizes in zip(output, plane.shape, info.size, strict=True)]
    terms = (zip(*pairs, strict=True) for pairs in itertools.product(*axes))
    return sum(real(plane[at], quant) * math.prod(factors) for at, factors in terms)
