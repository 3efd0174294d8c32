"""The stock rows of the operators other than pooling and resampling, from real networks."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

from clvet.fixtures import Case
from clvet.validation.bench.results import Group

Labelled = tuple[str, Group, Case]

_MATMUL_GROUPS = {"float16": Group.MATMUL_16, "bfloat16": Group.MATMUL_16, "float32": Group.MATMUL_32}
_LLAMA = {"llama_qkv": (4096, 6144), "llama_up": (4096, 14336), "llama_down": (14336, 4096)}
_BERT = {"bert_up": (768, 3072), "bert_down": (3072, 768)}
_LAYER = "b_storage:transposed"
"""As PyTorch's Linear keeps its weights."""
_WEIGHTS = {"float16": "", "int4": "b_dtype:uint4 b_quant:block128+zp"}

# The channels and the side of the input, the filters, the window and the stride.
_RESNET = {
    "resnet7x7s2": (3, 224, 64, 7, 2),
    "resnet3x3_56": (64, 56, 64, 3, 1),
    "resnet3x3_14": (256, 14, 256, 3, 1),
    "resnet1x1_56": (64, 56, 256, 1, 1),
    "resnet1x1_14": (1024, 14, 256, 1, 1),
}
_MOBILENET = {"mobilenet3x3_56": (144, 56, 144, 3, 1), "mobilenet3x3s2_112": (96, 112, 96, 3, 2)}

_ROWWISE = {"softmax": "", "layer_norm": "weight:true bias:true", "rms_norm": "weight:true"}


def network_rows(batch: int) -> Iterator[Labelled]:
    """The sizes in the labels and the manual are those of a `batch` of 128. The work shrinks with it."""
    for rows in (_matmul, _conv, _attention, _memory):
        yield from rows(batch)


def cube(side: int, dtype: str) -> Case:
    """A square product, which is the best that a device does in that type."""
    is_integer = "int" in dtype
    return _case("matmul", f"{_LAYER} dst_dtype:int32" * is_integer, m=side, k=side, n=side, dtype=dtype)


def _case(operator: str, words: str = "", **axes: Any) -> Case:
    texts = (f"{n}:{'x'.join(map(str, v)) if isinstance(v, tuple) else v}" for n, v in axes.items())
    return Case.parse("/".join((operator, *texts, *words.split())))


def _matmul(batch: int) -> Iterator[Labelled]:
    side = 32 * math.isqrt(128 * batch)
    problems = {
        **{name: (16 * batch, k, n, _LAYER) for name, (k, n) in _LLAMA.items()},
        **{name: (32 * batch, k, n, f"{_LAYER} bias:true") for name, (k, n) in _BERT.items()},
        "batched": (side // 4, side // 4, side // 4, "batch:16"),
        "odd": (side - 1, side + 1, side + 3, ""),
    }
    for dtype, group in _MATMUL_GROUPS.items():
        yield f"cube/{dtype}", group, cube(side, dtype)
        for name, (m, k, n, words) in problems.items():
            yield f"{name}/{dtype}", group, _case("matmul", words, m=m, k=k, n=n, dtype=dtype)
    yield "cube/int8", Group.MATMUL_8, cube(side, "int8")
    for (weights, words), name, m in product(_WEIGHTS.items(), ("llama_up", "llama_down"), (1, 8)):
        k, n = _LLAMA[name]
        case = _case("matmul", f"{_LAYER} {words}", m=m, k=k, n=n, dtype="float16")
        yield f"{name}_m{m}/{weights}", Group.FEW_ROWS, case


def _conv(batch: int) -> Iterator[Labelled]:
    for layers, group in ((_RESNET, Group.CONV), (_MOBILENET, Group.DEPTHWISE)):
        for name, (channels, side, filters, window, stride) in layers.items():
            geometry = f"window:{window} stride:{stride} padding:{window // 2} dtype:float16 layout:nhwc"
            shape, groups = (batch, channels, side, side), channels if group is Group.DEPTHWISE else 1
            yield (
                f"{name}/float16/nhwc",
                group,
                _case("conv", geometry, shape=shape, filters=filters, groups=groups),
            )


def _attention(batch: int) -> Iterator[Labelled]:
    for tokens, d, causal in product((2048, 8192), (64, 128), (False, True)):
        # Each has as many tokens in all, and the same width of model.
        heads, length = 2048 // d * 8192 // tokens, 32 * math.isqrt(128 * batch) * tokens // 4096
        heads = max(1, heads * math.isqrt(128 * batch) // 128)
        words = "batch:1 dtype:bfloat16" + " causal:top_left" * causal
        case = _case("attention", words, h=heads, hk=heads, l=length, s=length, d=d, dv=d)
        yield f"attention{tokens}_d{d}{'_causal' * causal}/bfloat16", Group.ATTENTION, case
    case = _case("attention", "batch:1 h:32 hk:8 l:1 d:128 dv:128 dtype:bfloat16", s=256 * batch)
    yield "attention_decode/bfloat16", Group.ATTENTION, case


def _memory(batch: int) -> Iterator[Labelled]:
    def rows(length: int) -> tuple[int, int]:
        return batch * 2**19 // length, length

    cases = {
        f"{name}{length}/{dtype}": _case(name, words, shape=rows(length), dtype=dtype)
        for name, words in _ROWWISE.items()
        for length, dtype in ((128, "float16"), (4096, "bfloat16"), (131_072, "float32"))
    }
    cases |= {
        "sum_inner/float32": _case("reduce", "kind:sum", shape=rows(4096)),
        "sum_outer/float32": _case("reduce", "kind:sum axis:0", shape=rows(4096)),
        "max_inner/float16": _case("reduce", "kind:max dtype:float16", shape=rows(131_072)),
        "cumsum/float32": _case("scan", "kind:sum", shape=rows(4096)),
        "gelu/bfloat16": _case("unary", "kind:gelu dtype:bfloat16", shape=rows(4096)),
        "bias_add/float16": _case("binary", "kind:add b_shape:4096 dtype:float16", shape=rows(4096)),
    }
    yield from ((label, Group.MEMORY, case) for label, case in cases.items())
