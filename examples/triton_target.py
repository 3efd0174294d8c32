"""A Triton kernel as a target: clvet run --target examples/triton_target.py

It needs the extra `triton`. Without a GPU, Triton's interpreter runs it.
"""

from typing import Any

import triton
import triton.language as tl

# x and out are PyTorch tensors on this device, each between poisoned guard bands.
DEVICE = "cuda"
SUPPORTS = {"dtype": ["float32", "float16", "bfloat16"]}


@triton.jit
def softmax_rows(src, dst, columns, LOG: tl.constexpr, BLOCK: tl.constexpr):
    first = tl.program_id(0).to(tl.int64) * columns
    lanes = tl.arange(0, BLOCK)
    tops = tl.full([BLOCK], float("-inf"), tl.float32)
    for start in range(0, columns, BLOCK):
        x = tl.load(src + first + start + lanes, start + lanes < columns, float("-inf"))
        tops = tl.maximum(tops, x.to(tl.float32))
    top = tl.max(tops)
    sums = tl.zeros([BLOCK], tl.float32)
    for start in range(0, columns, BLOCK):
        x = tl.load(src + first + start + lanes, start + lanes < columns, float("-inf"))
        sums += tl.exp(x - top)
    total = tl.sum(sums)
    for start in range(0, columns, BLOCK):
        live = start + lanes < columns
        x = tl.load(src + first + start + lanes, live) - top
        tl.store(dst + first + start + lanes, x - tl.log(total) if LOG else tl.exp(x) / total, live)


def softmax(x: Any, log: bool, out: Any) -> None:
    columns = x.shape[-1]
    softmax_rows[(x.numel() // columns,)](x, out, columns, LOG=log, BLOCK=1024)
