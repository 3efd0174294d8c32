"""The matrix product: each kernel, and the choice between them, on every extent, type and storage."""

from collections.abc import Callable

from clvet.datasets import Dataset, concat, make, matrices, networks, post_ops, types
from clvet.fixtures import MatMulFixture, Run
from clvet.validation.judge import validate
from clvet.validation.suite import Mode, data_test_case
from clvet.validation.suites import _matmul as factors
from clvet.validation.suites._common import F, drawn, one, spelt, suite
from clvet.validation.suites._matmul import each, fills, kernels, telling_fills, usual_types, variants


def each_of(wanted: Dataset, free: Dataset, nightly: Dataset) -> Callable[[F], F]:
    """Every row of `wanted`, completed from `free`. At night, with every row of `nightly` too."""
    return suite(MatMulFixture, precommit=each(wanted, free), nightly=each(wanted * nightly, free))


_others = {"m": [1, 3, 6, 19], "k": [6, 21, 40, 75], "n": [3, 10, 22, 37]}


def along(name: str) -> Callable[[F], F]:
    first, second = (make(other, extents) for other, extents in _others.items() if other != name)
    free = first * second * usual_types * telling_fills
    return each_of(make(name, matrices.EDGES) * variants, free, make("b_storage", ["dense", "transposed"]))


@along("m")
@along("k")
@along("n")
@drawn(MatMulFixture, [matrices.edges * variants * usual_types * fills], 240, 1200)
@drawn(MatMulFixture, [matrices.whole_tiles * variants * usual_types * fills], 80, 600)
def test_extents(run: Run) -> None:
    validate(run)


_sum_fills = make("fill", ["exact", "sparse", "one_signed", "cancelling"])
_sum_types = types.floats + spelt(
    "dtype:float8_e4m3fn dst_dtype:float32",
    "dtype:float8_e5m2 dst_dtype:float32",
    "dtype:int8 dst_dtype:int32",
    "dtype:uint8 b_dtype:int8 dst_dtype:int32",
    "dtype:float16 b_dtype:uint4 b_quant:block32+zp",
)
_sums = make("k", [64, 4096, 65_536]) * one(m=4, n=6)


@suite(
    MatMulFixture,
    precommit=each(_sums * _sum_types * _sum_fills, kernels),
    nightly=each(_sums * usual_types.unique() * _sum_fills, variants),
)
@each_of(_sums * variants * make("fill", ["sparse", "cancelling"]), types.floats, one(b_storage="transposed"))
@data_test_case(MatMulFixture, Mode.PRECOMMIT, _sums * one(dtype="float64") * _sum_fills)
def test_long_sums(run: Run) -> None:
    """A fault may lie in the code for one length and type alone, so each has every fill that tells."""
    validate(run)


_long_batches = spelt("batch:1029 m:2 k:3 n:2", "batch:65537 m:1 k:2 n:2", "batch:260x257 m:1 k:2 n:1")
_long = matrices.long + matrices.many_outputs + _long_batches


@suite(
    MatMulFixture,
    precommit=each(_long * kernels, types.floats * one(fill="exact")),
    nightly=each(_long * kernels + matrices.long * factors.tuned, usual_types * telling_fills),
)
def test_launch_limits(run: Run) -> None:
    validate(run)


@drawn(MatMulFixture, [matrices.batches * variants * matrices.small * usual_types * fills], 60, 600)
@each_of(matrices.batches * kernels, matrices.small * usual_types * telling_fills, one(beta=0.5))
def test_batches(run: Run) -> None:
    validate(run)


_one_size = one(m=7, k=36, n=20) * kernels
_at_the_limits = factors.results * make("alpha", [300, 2**40]) * make("fill", ["exact", "random"])
"""Results beyond both ends of each type."""
_ties = (
    spelt("dtype:float32 alpha:0.5", "dtype:int8 a_quant:0.5_0 b_quant:1_0")
    * make("dst_dtype", ["int16", "int32"])
    * make("ties", ["even", "away"])
    * one(fill="exact")
)
_narrow_blocks = (
    one(dtype="float16", fill="exact")
    * make("b_dtype", ["int8", "uint4"])
    * make("b_quant", ["block2", "block3+zp"])
)


@each_of(factors.listed_types * fills, matrices.small * variants, one(bias=True))
@each_of(
    factors.integers * variants * one(fill="large"), matrices.sizes((5, 64, 7), (9, 34, 20)), one(batch=2)
)
@data_test_case(MatMulFixture, Mode.PRECOMMIT, matrices.small * one(dtype="float64") * fills)
@data_test_case(MatMulFixture, Mode.PRECOMMIT, each(_at_the_limits + _ties + _narrow_blocks, _one_size))
def test_types(run: Run) -> None:
    validate(run)


def claims(results: Dataset, free: Dataset) -> Dataset:
    return concat(
        *(
            each(factors.forced * pairs * results, options * free * matrices.small * telling_fills)
            for pairs, options in factors.families
        )
    )


@suite(
    MatMulFixture,
    precommit=claims(one(), factors.results),
    nightly=claims(factors.results, one()),
)
def test_claims(run: Run) -> None:
    validate(run)


_small = variants * matrices.small * usual_types
_finishes = spelt("bias:true", "alpha:0.5 beta:-0.5", "bias:true beta:1 post_ops:linear_0.5_0.25")
_split = matrices.sizes((1, 4099, 9), (19, 8200, 6))
"""Sums long enough to be split, whose addends must still be added once."""


@each_of(factors.addends * kernels, matrices.small * usual_types * fills, one(batch=2))
@each_of(post_ops.single + post_ops.chains, _small * telling_fills, one(bias=True))
@each_of(_finishes * _split, kernels * types.floats * one(fill="exact"), one(batch=2))
def test_addends_and_post_ops(run: Run) -> None:
    validate(run)


_some_batches = make("batch", [(), (), (2,), (2, 3)])
_stored_tiles = concat(*(factors.storage(operand, 1) for operand in ("a", "b", "dst"))) * matrices.sizes(
    (128, 128, 128), (136, 61, 141)
)
"""A fast path takes whole tiles whose rows are whole vectors apart. In the second size, a slice's are."""


@data_test_case(
    MatMulFixture, Mode.PRECOMMIT, each(_stored_tiles, kernels * types.floats * one(fill="exact"))
)
@suite(
    MatMulFixture,
    precommit=each(
        factors.one_stored(1) * variants, matrices.small * usual_types * _some_batches * telling_fills
    ),
    nightly=each(
        factors.one_stored(5) * variants, matrices.small * usual_types * _some_batches * telling_fills
    ),
)
@drawn(
    MatMulFixture,
    [factors.all_stored * one(beta=1, bias=True) * _small * _some_batches * telling_fills],
    100,
    800,
)
def test_storage(run: Run) -> None:
    validate(run)


_empty = matrices.sizes((0, 5, 3), (4, 0, 3), (4, 5, 0), (0, 0, 0)) + spelt(
    "batch:0 m:2 k:3 n:4", "batch:2x0 b_batch:1 m:2 k:3 n:4", "batch:2 m:2 k:0 n:19 bias:true beta:0.5"
)


@each_of(_empty * kernels, usual_types, one(post_ops="linear_0.5_0.25"))
def test_empty(run: Run) -> None:
    validate(run)


_fixed = (
    one(build="fixed")
    * (matrices.small + matrices.sizes((64, 96, 128), (1, 256, 64), (67, 130, 70)))
    * usual_types
    * factors.addends
    * make("b_storage", ["dense", "transposed"])
    * make("fill", ["exact", "sparse"])
)


@data_test_case(
    MatMulFixture,
    Mode.PRECOMMIT,
    spelt("m:136 k:72 n:132 alpha:0.5 bias:true kernel:tiled build:fixed tuning:gpu") * telling_fills,
)
@drawn(MatMulFixture, [one(**row) * _fixed for row in factors.forced + factors.tuned], 1, 6)
def test_fixed_builds(run: Run) -> None:
    """Each problem is a program. In the first, lines are whole vectors, and no extent is whole tiles."""
    validate(run)


_on_gpu = one(tuning="gpu")
_halves = make("dtype", ["float16", "bfloat16"])
_either_way = make("a_storage", ["dense", "transposed"]) * make("b_storage", ["dense", "transposed"])
_few_batches = spelt("batch:none", "batch:none", "batch:3", "batch:2x3 a_batch:2x1 b_batch:3")
_after = spelt("beta:0", "beta:0", "bias:true post_ops:relu_0", "alpha:0.5 beta:-0.5 post_ops:mul_full+sum")
_lines = [16, 48, 64, 80, 144]
# Slicing pads an extent of 61 or 125 to whole lines.
_in_lines = make("m", _lines) * make("k", [*_lines, 1808]) * make("n", _lines) * _either_way + (
    make("m", [9, 61])
    * make("k", [61, 125])
    * make("n", [61, 125])
    * one(a_storage="sliced", dst_storage="sliced")
) * make("b_storage", ["sliced", "transposed+sliced"])
_line_types = (
    _halves * make("dst_dtype", [None, None, "float32"])
    + factors.integers
    + spelt("dtype:int8 a_quant:channel b_quant:channel dst_dtype:float16")
)
_steps = (
    make("m", [1, 2, 7, 8, 9, 19])
    * make("k", [32, 64, 96, 128, 384, 2176])
    * make("n", [1, 8, 31, 32, 40, 72])
)
_weights = _halves * (
    make("b_dtype", ["int4", "uint4"]) * make("packing", [2, 2, 32]) + make("b_dtype", ["int8", "uint8"])
) * (factors.blocks + make("b_quant", [None, (0.02, 5)])) + concat(*[_halves] * 12)
_shared_steps = spelt(
    "m:8 k:4736 n:40 dtype:float16 b_dtype:uint4 b_quant:block128+zp b_storage:transposed",
    "m:3 k:4096 n:64 dtype:bfloat16 b_dtype:int4 b_quant:block64",
    "m:1 k:2368 n:31 dtype:bfloat16 b_storage:transposed",
)
"""More steps than a work-group has warps. Some do not divide evenly."""


@drawn(
    MatMulFixture,
    [
        _on_gpu * _in_lines * _line_types * _few_batches * _after * fills,
        _on_gpu
        * _steps
        * _weights
        * make("b_storage", ["dense", "transposed"])
        * _few_batches
        * _after
        * fills,
    ],
    40,
    500,
)
@data_test_case(MatMulFixture, Mode.NIGHTLY, _on_gpu * _shared_steps * one(build="fixed", fill="exact"))
def test_aligned_lines(run: Run) -> None:
    """Tensor cores take factors whose lines start at multiples of 16 bytes, and weights in whole steps."""
    validate(run)


_builds = make("build", ["generic", "fixed"])
_wide_tiles = one(batch=67, m=72, k=80) * make("n", [72, 136, 200])
_many_tiles = matrices.sizes((2200, 464, 1000), (1424, 336, 2288), (2304, 272, 1744), (2101, 130, 1999))


@suite(
    MatMulFixture,
    precommit=each(_on_gpu * _wide_tiles, _halves * _either_way * one(fill="exact")),
    nightly=each(
        _on_gpu * (_wide_tiles * _either_way + _many_tiles * _builds),
        _line_types * _after * telling_fills,
    ),
)
def test_large_tiles(run: Run) -> None:
    """A GPU's plan takes those only where there are enough to fill it, and then several for a work-group."""
    validate(run)


_on_cpu = one(tuning="cpu")
_panels = matrices.sizes((287, 129, 255), (288, 256, 512), (289, 127, 257), (601, 260, 545))
_wide_panels = matrices.sizes((5, 33, 1024), (48, 64, 2081), (9, 31, 2048))
_dots = one(kernel="rows", b_storage="transposed") * matrices.sizes(
    (1, 4200, 7), (2, 2048, 258), (3, 1041, 130), (4, 128, 3), (5, 640, 33), (8, 1153, 261)
)
_dot_types = _weights + concat(*[types.floats] * 20)


@suite(
    MatMulFixture,
    precommit=each(_on_cpu * _panels * one(fill="exact"), _either_way * usual_types)
    + each(_on_cpu * _wide_panels * one(fill="exact"), types.floats * _after)
    + each(_on_cpu * _dots, _dot_types * _after * telling_fills),
    nightly=each(
        _on_cpu * (_panels * _either_way + _wide_panels * make("batch", [(), (3,)])) * _builds,
        usual_types * _after * telling_fills,
    )
    + each(_on_cpu * _dots * _builds * _few_batches.unique(), _dot_types * _after * telling_fills),
)
def test_cpu_plans(run: Run) -> None:
    """Several tiles each way, several steps along k, and the parts of each that are left over."""
    validate(run)


_layer_types = spelt(
    "dtype:bfloat16 fill:random",
    "dtype:float32 fill:sparse",
    "dtype:float16 b_dtype:uint4 b_quant:block128+zp fill:exact",
)


@data_test_case(MatMulFixture, Mode.NIGHTLY, each(networks.matmul, _layer_types))
def test_layers(run: Run) -> None:
    validate(run)
