"""Convolution and its transpose: each kernel, and the choice between them, on every geometry and storage."""

from collections.abc import Callable, Iterable
from functools import partial

from clvet.compute.tensor_info import Storage
from clvet.datasets import Dataset, concat, layouts, make, post_ops, rows, types
from clvet.datasets.matrices import EDGES
from clvet.fixtures import ConvFixture, ConvTransposeFixture, Run
from clvet.validation.judge import validate
from clvet.validation.suite import Mode, data_test_case
from clvet.validation.suites import _conv as factors
from clvet.validation.suites._common import F, each, image_chains, one, spelt, storage
from clvet.validation.suites._conv import (
    batches,
    depthwise_kernels,
    fills,
    kernels,
    layer,
    planes,
    small,
    telling_fills,
    usual_options,
    usual_types,
)

_BOTH = (ConvFixture, ConvTransposeFixture)


def both(
    precommit: Dataset | None, nightly: Dataset, operators: Iterable[object] = _BOTH
) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for operator in (operator for operator in _BOTH if operator in operators):
            assembled = partial(factors.assembled, transposed=operator is ConvTransposeFixture)
            for mode, dataset in ((Mode.PRECOMMIT, precommit), (Mode.NIGHTLY, nightly)):
                if dataset is not None:
                    function = data_test_case(operator, mode, dataset.map(assembled))(function)
        return function

    return decorate


def drawn(space: Dataset, precommit: int, nightly: int) -> Callable[[F], F]:
    return both(space.sample(precommit), space.sample(nightly, 1))


def each_of(wanted: Dataset, free: Dataset, nightly: Dataset) -> Callable[[F], F]:
    """Every row of `wanted`, completed from `free`. At night, with every row of `nightly` too."""
    return both(each(wanted, free), each(wanted * nightly, free))


_bias = make("bias", [False, True])
_data = layouts.common * usual_types * telling_fills * _bias
_float_data = layouts.common * types.floats * telling_fills * _bias
_any_place = batches * factors.spaces * factors.options


@drawn(_any_place * (factors.ungrouped + factors.grouped) * kernels * _data, 200, 400)
@drawn(_any_place * factors.depthwise * depthwise_kernels * _float_data, 70, 150)
@drawn(
    factors.wide_padding * make("spatial", [(3, 4), (7, 72), (40, 9)]) * factors.shares * kernels * _data,
    40,
    80,
)
@each_of(factors.large_windows, depthwise_kernels * _data, one(batch=2))
def test_geometry(run: Run) -> None:
    validate(run)


_whole = make(
    "shares",
    [(1, 16, 16), (1, 32, 16), (1, 16, 64), (1, 64, 32), (2, 16, 16), (1, 3, 32), (16, 1, 1), (64, 1, 1)],
)
_tiles = make("spatial", [(7, 7), (8, 8), (4, 16), (10, 18), (14, 14)]) * _whole


@drawn(
    _tiles * batches * usual_options * depthwise_kernels * layouts.common * usual_types * fills * _bias,
    90,
    180,
)
@each_of(factors.many_tiles, kernels * usual_types * layouts.common * one(fill="exact"), one(bias=True))
def test_tiles(run: Run) -> None:
    validate(run)


_few = make("shares", [(1, 3, 5), (1, 2, 2), (2, 2, 3), (3, 1, 1)])
_short = make("spatial", [(3, 4), (5, 3)])
_windows = rows(row for row in usual_options if row["window"] in (1, 2, 3))


def edges(
    name: str, values: Iterable[object], free: Dataset, data: Dataset = usual_types
) -> Callable[[F], F]:
    return each_of(make(name, values), free * _windows * data * layouts.common * telling_fills, _bias)


@edges("shares", [(1, n, 3) for n in EDGES], _short * batches * kernels)
@edges("shares", [(1, 3, n) for n in EDGES], _short * batches * one(kernel="tiled"))
@edges("shares", [(2, n, n + 1) for n in EDGES[:17]], _short * kernels)
@edges("shares", [(n, 1, 1) for n in EDGES], _short * one(kernel="depthwise"), types.floats)
@edges("spatial", [(3, n) for n in EDGES], _few * one(kernel="tiled"))
@edges("spatial", [(3, n + 2) for n in EDGES], _few * depthwise_kernels)
@edges("spatial", [(n, 3) for n in EDGES], _few * depthwise_kernels)
@edges("batch", EDGES, _few * _short * depthwise_kernels)
def test_extents(run: Run) -> None:
    validate(run)


_sums = rows(
    [
        layer((4, 5), (1, 8, 5), 3),
        layer((3, 4), (1, 512, 5), 3, padding=1),
        layer((2, 3), (1, 4096, 5), 1),
        layer((31, 33), (3, 1, 1), 31, padding=(0, 0, 1), crop=(0, 30, 29)),
    ]
)
_sum_fills = make("fill", ["exact", "sparse", "one_signed", "cancelling"])
_longest_sum = rows([layer((1, 3), (1, 32_768, 3), (1, 1, 2))])


@each_of(_sums * (types.floats + factors.integers) * _sum_fills, kernels * layouts.common, one(bias=True))
@each_of(_longest_sum * _sum_fills, kernels * (types.floats + factors.integers), one(bias=True))
def test_long_sums(run: Run) -> None:
    validate(run)


def limits(cases: Dataset, kernels: Dataset) -> Callable[[F], F]:
    data = types.floats * layouts.common * one(fill="exact")
    return both(each(cases, kernels * data), each(cases * kernels, data))


@limits(factors.long(1031) + factors.long(65_539) + factors.many_outputs, make("kernel", ["plain", "tiled"]))
@limits(factors.long_depthwise(1031) + factors.long_depthwise(65_539), make("kernel", [None, "depthwise"]))
def test_launch_limits(run: Run) -> None:
    validate(run)


_small = small * depthwise_kernels
_BYTES = ["int8", "uint8"]
_pairs = (types.floats + make("dtype", _BYTES) * make("w_dtype", _BYTES)) * make(
    "dst_dtype", [row["dtype"] for row in types.plain]
)
_claimed = concat(
    one(kernel="plain") * layouts.every, make("kernel", ["tiled", "depthwise"]) * layouts.common
)
_one_depthwise = rows([layer((5, 6), (5, 1, 1), 3, padding=1)])


@each_of(factors.listed_types * fills, _small * layouts.common, one(ties="away"))
@both(None, each(_pairs * _claimed, _one_depthwise * make("fill", ["exact", "random"])))
def test_types(run: Run) -> None:
    validate(run)


@each_of(post_ops.single + post_ops.chains, _small * usual_types * telling_fills, layouts.common)
def test_post_ops(run: Run) -> None:
    validate(run)


_stored = concat(
    *(
        make(f"{name}_storage", [kind for kind in Storage if (name, kind) != ("dst", Storage.BROADCAST)])
        for name in ("src", "w", "dst")
    ),
    make("w_storage", ["transposed+sliced+offset"]) * make("src_storage", ["transposed+sliced+offset"]),
)
_unbiased = (
    batches * planes * factors.shares * usual_options * depthwise_kernels * usual_types * telling_fills
)


@each_of(
    _stored * make("batch", [2, 3]),
    planes * factors.shares * usual_options * depthwise_kernels * usual_types * telling_fills,
    layouts.common,
)
@each_of(make("bias_storage", ["stepped", "offset", "broadcast"]) * one(bias=True), _unbiased, layouts.common)
@drawn(layouts.every * _small * usual_types * telling_fills * image_chains, 40, 80)
@drawn(storage * layouts.every * _small * usual_types * telling_fills * image_chains, 30, 80)
def test_storage(run: Run) -> None:
    validate(run)


_empty = rows(
    [layer((3, 4), (1, 2, 3), 2, batch=0), layer((3, 4), (1, 0, 5), 2), layer((3, 4), (2, 2, 0), 2)]
)


@each_of(_empty * kernels, usual_types * one(bias=True), one(post_ops="linear_0.5_0.25"))
def test_empty(run: Run) -> None:
    validate(run)


_settings = spelt("tuning:cpu", "tuning:gpu") * make("kernel", ["tiled", "depthwise"])
_fixed = spelt("kernel:tiled dtype:float16", "kernel:depthwise", "kernel:plain dtype:qasymm8") * one(
    build="fixed"
)


@both(None, (_settings * _any_place * (factors.shares + _whole) * _float_data).sample(80))
@both(None, _fixed * _one_depthwise * one(bias=True, layout="nhwc"))
def test_builds(run: Run) -> None:
    validate(run)


_on_cpu = one(kernel="tiled", tuning="cpu")
_in_vectors = make("shares", [(1, 16, 16), (1, 15, 33), (1, 24, 48), (2, 32, 17), (3, 17, 16), (1, 3, 32)])
_cpu_data = _data * image_chains
_cpu_places = _on_cpu * _any_place * (_in_vectors + factors.grouped) * _cpu_data
_cpu_tiles = _on_cpu * (factors.many_tiles + rows([layer((17, 18), (1, 48, 289), 2)]))


@drawn(_cpu_places, 40, 200)
@both(None, each(_on_cpu * _stored * one(batch=2), planes * _in_vectors * usual_options * _data))
@each_of(_cpu_tiles, usual_types * layouts.common * one(fill="exact"), make("build", ["generic", "fixed"]))
@both(None, each(_on_cpu * (_sums + _empty) * (types.floats + factors.integers), layouts.common * _sum_fills))
def test_cpu_plan(run: Run) -> None:
    """Vectors of channels that lie within one tap or span several, and several tiles and steps."""
    validate(run)


_halves = make("dtype", ["float16", "bfloat16"])
_gpu_results = make("dst_dtype", [None, None, None, "float32"]) * image_chains * _bias
_gpu_storage = spelt(
    *["layout:nhwc"] * 4,
    "layout:nchw",
    *(f"layout:nhwc {name}_storage:{kind}" for name in ("src", "w", "dst") for kind in ("sliced", "offset")),
)
_tensor_cores = one(kernel="tiled", tuning="gpu") * _halves * _gpu_results * _gpu_storage
_in_pieces = make("shares", [(1, c, k) for c in (3, 8, 12, 64, 72) for k in (5, 8, 64, 72, 136)])
_on_tensor_cores = _tensor_cores * _in_pieces * _any_place * fills
_sliding = one(kernel="depthwise", tuning="gpu", build="fixed", layout="nhwc") * types.floats * _gpu_results
_vectors = make("shares", [(n, 1, 1) for n in (4, 6, 8, 20)]) * make(
    "spatial", [(16, 8), (13, 11), (3, 19), (37,)]
)
_slides = _sliding * _vectors * batches * telling_fills


@both(_on_tensor_cores.sample(20), _on_tensor_cores.sample(300, 1), [ConvFixture])
@both(
    None,
    each(factors.full_gpu * make("build", ["generic", "fixed"]), _tensor_cores * telling_fills),
    [ConvFixture],
)
@both(
    None,
    each((_sums + _longest_sum) * _sum_fills, _tensor_cores)
    + each(factors.layers, _tensor_cores * one(fill="sparse")),
    [ConvFixture],
)
@both(
    rows([layer((13, 11), (6, 1, 1), 3, padding=1, batch=2)]) * _sliding.sample(1) * telling_fills,
    each(usual_options + factors.options.sample(12), _slides),
    [ConvFixture],
)
def test_gpu_plans(run: Run) -> None:
    """On Hopper `tiled` takes 16-bit floats to the tensor cores. On any GPU a fixed `depthwise` slides."""
    validate(run)


_layer_data = usual_types * layouts.common * make("fill", ["exact", "sparse"]) * one(bias=True)


@both(None, each(factors.layers, _layer_data), [ConvFixture])
@both(None, each(factors.transposed_layers, _layer_data), [ConvTransposeFixture])
def test_layers(run: Run) -> None:
    validate(run)
