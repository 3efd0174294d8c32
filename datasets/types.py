"""Stock element types, on the axis `dtype`, and pairs with `dst_dtype`."""

from clvet.datasets.combinators.sources import make, rows

_FLOATS = ("float32", "float16", "bfloat16")
_INTEGERS = ("int8", "uint8", "int16", "int32")
_QUANTIZED = ("qasymm8", "qasymm8_signed")

floats = make("dtype", _FLOATS)
halves = make("dtype", _FLOATS[1:])
integers = make("dtype", _INTEGERS)
quantized = make("dtype", _QUANTIZED)
"""uint8 and int8, each with a stock scale and zero point."""
plain = floats + integers
every = floats + quantized + integers

pairs = plain * make("dst_dtype", _FLOATS + _INTEGERS)
mixed_pairs = rows(row for row in pairs if row["dtype"] != row["dst_dtype"])
"""The 42 pairs of different types. `covering` keeps each, since a list of rows is one factor."""

requantized = rows(
    {"dtype": dtype, "src_quant": src_quant, "dst_dtype": dst_dtype, "dst_quant": dst_quant}
    for dtype, src_quant, dst_dtype, dst_quant in [
        ("uint8", (0.5, 128), "uint8", (0.5, 97)),
        ("uint8", (0.02, 3), "uint8", (0.037, 11)),
        ("uint8", (0.25, 255), "int8", (0.125, 100)),
        ("int8", (0.1, -7), "int8", (0.03, 20)),
        ("int8", (1.0, -128), "uint8", (2.0, 0)),
        ("int8", (0.3, 5), "float32", None),
        ("uint8", (0.3, 140), "float16", None),
        ("float32", None, "uint8", (0.01, 120)),
        ("float16", None, "int8", (0.02, -3)),
        ("int16", (0.001, -300), "int8", (0.2, 4)),
    ]
)
"""Changes of scale, zero point or both: finer and coarser, exact and not, into and out of floats."""
