"""The factors of the matrix product's suites."""

from itertools import combinations

from clvet.compute import MatMul
from clvet.compute.tensor_info import Storage
from clvet.datasets import Dataset, Row, concat, make, rows, types
from clvet.fixtures import MatMulFixture
from clvet.validation.suites import _common as common
from clvet.validation.suites._common import spelt

forced = make("kernel", [kernel.name for kernel in MatMul.kernels])
kernels = make("kernel", [None]) + forced
"""The free choice, and each kernel forced."""
tuned = make("kernel", [kernel.name for kernel in MatMul.kernels if kernel.priority]) * make(
    "tuning", ["cpu", "gpu"]
)
variants = rows([*kernels, *tuned])
"""With each size of tile. In a generic build, types and strides are arguments, so these need few programs."""

_SOURCES = {kernel.name: kernel.claims.dtype for kernel in MatMul.kernels}


def _is_claimed(row: Row) -> bool:
    return "dtype" not in row or not row.get("kernel") or row["dtype"] in _SOURCES[str(row["kernel"])]


def each(wanted: Dataset, free: Dataset) -> Dataset:
    """A type that the row's kernel lacks is left out first, or every completion would be tried in vain."""
    return common.each(wanted.where(_is_claimed), free)


fills = make("fill", list(MatMulFixture.fills))
telling_fills = make("fill", ["exact", "random", "nonfinite"])
"""Those under which a misplaced term nearly always shows."""

fp8 = spelt(
    "dtype:float8_e4m3fn dst_dtype:float32",
    "dtype:float8_e4m3fn a_quant:0.5_0 b_quant:0.03_0 dst_dtype:bfloat16",
    "dtype:float8_e5m2 b_dtype:float8_e4m3fn a_quant:channel b_quant:channel dst_dtype:float16",
)
integers = spelt("dtype:int8", "dtype:uint8 b_dtype:int8", "dtype:uint8", "dtype:int8 b_dtype:uint8") * spelt(
    "dst_dtype:int32"
)
scaled_integers = spelt(
    "dtype:uint8 a_quant:0.02_120 b_dtype:int8 b_quant:channel dst_dtype:uint8 dst_quant:0.05_110",
    "dtype:int8 a_quant:0.25_-10 b_quant:0.125_3 dst_dtype:int8 dst_quant:2_-7",
    "dtype:int8 a_quant:channel+zp b_quant:channel+zp dst_dtype:float32",
)
blocks = make("b_quant", ["block32", "block32+zp", "block16+zp", "block64", "block128+zp", "channel+zp"])
nibbles = spelt("dtype:float16 b_dtype:uint4", "dtype:bfloat16 b_dtype:int4") * make("packing", [2, 32])
weights = (nibbles + spelt("dtype:float16 b_dtype:int8")) * blocks

listed_types = rows([*types.floats, *fp8, *integers, *scaled_integers, *weights])
usual_types = rows(
    [
        *[*types.floats] * 4,
        *fp8,
        *integers,
        *scaled_integers,
        *spelt(
            "dtype:float16 b_dtype:uint4 b_quant:block32+zp",
            "dtype:bfloat16 b_dtype:int4 b_quant:block16 packing:32",
            "dtype:float16 b_dtype:int8 b_quant:block64",
        ),
    ]
)
"""About half are plain floats."""

_FP8, _BYTES = ["float8_e4m3fn", "float8_e5m2"], ["int8", "uint8"]
_scales = [None, (0.3, 0), "channel"]
_zero_points = [*_scales, (0.02, 5), "channel+zp"]
families = [
    (types.floats, make("bias_dtype", [None, "float32", "float16", "bfloat16"]) * spelt("bias:true")),
    (make("dtype", _FP8) * make("b_dtype", _FP8), make("a_quant", _scales) * make("b_quant", _scales)),
    (
        make("dtype", _BYTES) * make("b_dtype", _BYTES),
        make("a_quant", _zero_points) * make("b_quant", _zero_points),
    ),
    (
        types.floats * make("b_dtype", [*_BYTES, "int4", "uint4"]),
        (blocks + make("b_quant", _zero_points)) * make("packing", [2, 32]),
    ),
]
"""The pairs of types that can be multiplied on a device, each with the options that suit them."""
results = make("dst_dtype", ["float32", "float16", "bfloat16", *_FP8, "int16", "int32"]) + spelt(
    "dst_dtype:int8 dst_quant:0.5_-3", "dst_dtype:uint8 dst_quant:0.25_120"
)

addends = (
    make("alpha", [1, 1, 0.5, -1.3])
    * make("bias", [False, True])
    * spelt("beta:0", "beta:0 c:true", "beta:1", "beta:-0.5", "beta:0.7")
)
"""Where beta is 0, `c` is all NaN."""


def storage(operand: str, most: int) -> Dataset:
    """Each combination of up to `most` kinds of storage that the operand can have."""
    kinds = [kind for kind in Storage if operand != "dst" or kind is not Storage.BROADCAST]
    joined = ("+".join(some) for count in range(1, most + 1) for some in combinations(kinds, count))
    return make(f"{operand}_storage", joined)


def one_stored(most: int) -> Dataset:
    """One operand is not dense."""
    return concat(
        *(storage(operand, most) for operand in ("a", "b", "dst")),
        storage("c", most) * spelt("beta:0.5"),
        storage("bias", most) * spelt("bias:true"),
    )


def _or_dense(operand: str) -> Dataset:
    return make(f"{operand}_storage", ["dense"] * 4) + storage(operand, 2)


all_stored = _or_dense("a") * _or_dense("b") * _or_dense("dst") * _or_dense("c") * _or_dense("bias")
