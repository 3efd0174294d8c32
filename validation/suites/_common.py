"""What the suites of all operators share: ways to reduce a product, and operator-neutral factors."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from clvet.compute import Kernel
from clvet.datasets import Dataset, Row, concat, make, post_ops, rows, types
from clvet.datasets.combinators.filters import Derived
from clvet.fixtures import Operator
from clvet.validation.suite import Mode, data_test_case

F = TypeVar("F", bound=Callable[..., object])


def suite(operator: Operator, *, precommit: Dataset, nightly: Dataset) -> Callable[[F], F]:
    """One function with a dataset for each mode."""
    first = data_test_case(operator, Mode.PRECOMMIT, precommit)
    second = data_test_case(operator, Mode.NIGHTLY, nightly)
    return lambda function: first(second(function))


def drawn(operator: Operator, spaces: Iterable[Dataset], precommit: int, nightly: int) -> Callable[[F], F]:
    """For each mode, so many rows of each space."""
    listed = list(spaces)
    few = [space.sample(precommit, seed) for seed, space in enumerate(listed)]
    many = [space.sample(nightly, seed) for seed, space in enumerate(listed, len(listed))]
    return suite(operator, precommit=concat(*few), nightly=concat(*many))


class _OneFactor(Derived):
    """Like `rows(source)`, but it lists nothing on import."""

    @property
    def length(self) -> int:
        return self.source.length

    def at(self, index: int) -> Row:
        return self.source.at(index)


def each(wanted: Dataset, free: Dataset) -> Dataset:
    """Every row of `wanted`, completed by some row of `free` that is not refused."""
    return (_OneFactor(wanted) * free).covering(1)


def without_tables(kernels: Iterable[Kernel[Any]]) -> tuple[Kernel[Any], ...]:
    """Those that work out their own geometry. The one that reads it from tables has its own suites."""
    return tuple(kernel for kernel in kernels if kernel.name != "tables")


def forced(kernel: Kernel[Any]) -> Dataset:
    """The kernel on each layout that it claims."""
    return make("kernel", [kernel.name]) * make("layout", kernel.claims.layout)


def claimed(kernel: Kernel[Any], dtypes: Dataset) -> Dataset:
    """The rows of `dtypes` whose source the kernel claims."""
    stored = {"qasymm8": "uint8", "qasymm8_signed": "int8"}
    return rows(row for row in dtypes if stored.get(str(row["dtype"]), row["dtype"]) in kernel.claims.dtype)


def one(**axes: object) -> Dataset:
    return rows([axes])


def spelt(*cases: str) -> Dataset:
    """Rows written as in an id, with spaces between the axes."""
    return rows(dict(part.split(":") for part in case.split()) for case in cases)


fills = make("fill", ["random", "negative", "extremes", "large", "exact", "ties", "special"])
telling_fills = make("fill", ["random", "negative", "exact"])
"""Those under which a misplaced tap nearly always shows."""
ties = make("ties", ["even", "away"])

conversions = types.mixed_pairs + types.requantized
wide_quantized = rows(
    [
        {"dtype": "int16", "src_quant": (0.5, -20000), "dst_dtype": "int16", "dst_quant": (0.5, 20000)},
        {"dtype": "int32", "src_quant": (1, 2**30), "dst_dtype": "int32", "dst_quant": (1, -(2**30))},
        {"dtype": "int32", "src_quant": (0.25, -(2**31)), "dst_dtype": "float32"},
        {"dtype": "int32", "src_quant": (2, 77), "dst_dtype": "int16", "dst_quant": (4, -5)},
        {"dtype": "float32", "dst_dtype": "int32", "dst_quant": (0.5, 1_000_001)},
        {"dtype": "bfloat16", "dst_dtype": "int16", "dst_quant": (0.125, 300)},
    ]
)
"""Zero points whose difference from a code leaves the type."""

results = types.every + rows(
    [
        {"dtype": "float32", "dst_dtype": "qasymm8_signed"},
        {"dtype": "float16", "dst_dtype": "int16"},
        {"dtype": "qasymm8", "dst_dtype": "float32"},
        {"dtype": "int8", "dst_dtype": "float16"},
        {"dtype": "uint8", "dst_dtype": "int32"},
    ]
)
"""Every source, and every size of destination beside another size of source."""

float_results = types.floats * make("dst_dtype", [None, "bfloat16", "float16", "float32", "int8"])

exact_chains = make(
    "post_ops", ["quantize_-4_4_-8_8_17", "quantize_-8_8_0_8_9", "linear_0.5_0.25", "sum_0.5"]
)
"""Exact on coarse data, so that the rule for ties decides the result."""
chains = post_ops.single + post_ops.chains + exact_chains + make("post_ops", ["min_full+max_full+sum+sum_-2"])

operand_chains = make("post_ops", ["none", "none", "add_channel", "mul_full+sum"])
"""For suites about where tensors lie: operands and an old destination must be found too."""

image_chains = operand_chains + make("post_ops", ["scale_channel_channel"])
images_2d = make("shape", [(2, 3, 5, 7), (1, 3, 9, 16), (2, 2, 6, 11), (2, 1, 7, 9)])
images = make("shape", [*(row["shape"] for row in images_2d), (2, 3, 13), (1, 3, 3, 4, 6)])
"""Pixels that are shorter than a vector."""

views = make(
    "view",
    [
        "src_3_2",
        "dst_3_2",
        "src_1_0+dst_2_0",
        "both_0_5",
        "both_4_0",
        "src_8_3+dst_4_1",
        "src_4_4+dst_12_8",
        "src_32_0+dst_16_16",
        "src_16_1+dst_32_0",
        "src_37_1+dst_17_30",
    ],
)
"""Starts on and off vectors and blocks; ends at the parent's last channel and before it."""
whole_blocks = make("view", ["none", "none", "src_32_3+dst_16_0", "src_16_0+dst_32_16"])
wide_flush_shapes = make(
    "shape", [(2, 8, 8, 47), (4, 16, 2, 49), (2, 17, 2, 32), (1, 19, 4, 32), (8, 16, 1, 35)]
)
flush_shapes = wide_flush_shapes + make(
    "shape",
    [(2, 8, 8, 5), (4, 32, 3, 3), (2, 3, 8, 8), (1, 5, 4, 32), (8, 16, 13), (2, 4, 4, 4, 7), (8, 16, 1, 1)],
)
"""Multiples of 128 elements, so that a source can end right at a tripwire, in an odd row, plane or pixel."""
padded_rows = make("row_padding", [1, (4, 0), (0, 3), (5, 8)])
storage = views * make("row_padding", [0, 0, (2, 1)]) + make("view", ["none"] * 3) * padded_rows
