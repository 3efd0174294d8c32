"""A Triton kernel as a target: clvet run --target examples/triton_target.py

It needs triton, torch and a CUDA device.
"""

from typing import Any

import triton
import triton.language as tl

# x and out are PyTorch tensors on this device, each between poisoned guard bands.
DEVICE = "cuda"
SUPPORTS = {"kind": ["max", "avg"], "dtype": ["float32", "float16", "bfloat16"]}

Pair = tuple[int, int]

OUTPUTS_PER_PROGRAM = 256
# Triton would otherwise compile again whenever one of these is 1 or a multiple of 16.
GEOMETRY = ["total", "ih", "iw", "oh", "ow", "kh", "kw", "sh", "sw", "top", "left"]


@triton.jit(do_not_specialize=GEOMETRY)
def pool2d(
    src, dst, total, ih, iw, oh, ow, kh, kw, sh, sw, top, left, IS_MAX: tl.constexpr, BLOCK: tl.constexpr
):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    live = at < total
    plane = src + at // (oh * ow) * (ih * iw)
    y0 = at // ow % oh * sh - top
    x0 = at % ow * sw - left
    result = tl.full([BLOCK], float("-inf") if IS_MAX else 0.0, tl.float32)
    count = tl.zeros([BLOCK], tl.float32)
    for tap in range(kh * kw):
        y = y0 + tap // kw
        x = x0 + tap % kw
        on_data = live & (y >= 0) & (y < ih) & (x >= 0) & (x < iw)
        value = tl.load(plane + y * iw + x, mask=on_data, other=0.0).to(tl.float32)
        if IS_MAX:
            result = tl.where(on_data & ((value > result) | (value != value)), value, result)
        else:
            result += value
            count += on_data.to(tl.float32)
    if not IS_MAX:
        result = tl.div_rn(result, count)
    tl.store(dst + at, result.to(dst.dtype.element_ty), mask=live)


def pool(x: Any, kind: str, window: Pair, stride: Pair, padding: tuple[Pair, Pair], out: Any) -> None:
    (top, _), (left, _) = padding
    geometry = (out.numel(), *x.shape[2:], *out.shape[2:], *window, *stride, top, left)
    grid = (triton.cdiv(out.numel(), OUTPUTS_PER_PROGRAM),)
    pool2d[grid](x, out, *geometry, IS_MAX=kind == "max", BLOCK=OUTPUTS_PER_PROGRAM)
