"""Reductions and scans: each kernel, and the choice between them, on every kind, length, axis and storage."""

from collections.abc import Callable, Iterable
from itertools import combinations

from clvet.compute.ops.reduction.info import ReduceKind, ScanKind
from clvet.compute.tensor_info import Storage
from clvet.datasets import Dataset, make, rows, types
from clvet.fixtures import Operator, ReduceFixture, Run, ScanFixture
from clvet.validation.judge import validate
from clvet.validation.suite import Mode, data_test_case
from clvet.validation.suites._common import F, each, one, spelt, suite

Factor = dict[Operator, Dataset]

kinds: Factor = {ReduceFixture: make("kind", list(ReduceKind)), ScanFixture: make("kind", list(ScanKind))}
options: Factor = {
    ReduceFixture: make("keepdims", [False, True]),
    ScanFixture: make("exclusive", [False, True]) * make("reverse", [False, True]),
}
kernels: Factor = {
    ReduceFixture: make("kernel", [None, "columns", "rows", "plain"]),
    ScanFixture: make("kernel", [None, "rows", "plain"]),
}
floats = types.floats


def fills(*names: str) -> Dataset:
    return make("fill", names or list(ReduceFixture.fills))


telling = fills("exact", "exact", "peak")
"""Under these, one lost or misplaced element shows at any length."""


def both(wanted: Dataset, free: Dataset, *by: Factor, at_night: Factor | None = None) -> Callable[[F], F]:
    """For each operator, every row of `wanted` with every row of the factors `by`, completed from `free`."""

    def decorate(function: F) -> F:
        for fixture in (ReduceFixture, ScanFixture):
            for mode, crossed in [(Mode.PRECOMMIT, by), *[(Mode.NIGHTLY, (*by, at_night))] * bool(at_night)]:
                own, rest = wanted, free
                for factor in (kinds, options, kernels):
                    own, rest = (
                        (own * factor[fixture], rest) if factor in crossed else (own, rest * factor[fixture])
                    )
                data_test_case(fixture, mode, each(own, rest))(function)
        return function

    return decorate


def last(lengths: Iterable[int], count: int) -> Dataset:
    return rows({"shape": (count, n), "axis": -1} for n in lengths)


def first(lengths: Iterable[int], count: int) -> Dataset:
    return rows({"shape": (n, count), "axis": 0} for n in lengths)


def around(*blocks: int) -> list[int]:
    return sorted({block + step for block in blocks for step in (-1, 0, 1)})


_short = [*around(2, 4, 8, 16, 32, 64, 128, 256), 24, 48, 96, 100, 197]
_lengths = [*_short, *around(512, 1024), 384, 768, 1000]
_counts = rows({"shape": (2, 19, n), "axis": 1} for n in _short) + rows(
    {"shape": (n, 21), "axis": 1} for n in _short
)


@both(last(_lengths, 5), floats * telling, kernels)
@both(first(_lengths, 6), floats * telling, at_night=kinds)
@both(last([*around(2048, 4096, 8192), 3000, 16_385, 32_769], 3), floats * telling, at_night=kernels)
@both(last([1, 2, 3, 9, 33, 64, 257, 1025, 2049], 4) + first([1, 17, 129, 1025], 5), floats * telling, kinds)
@both(_counts, floats * fills("random", "exact"), at_night=kernels)
def test_extents(run: Run) -> None:
    validate(run)


@both(floats * fills(), last([6, 13, 70, 300], 17) + first([37], 18), kinds, at_night=kernels)
@both(last([203], 17) * fills(), floats, kinds)
@both(last([2100], 17) + first([140], 17), floats * fills("special"), kinds)
@both(last([2100], 7) + first([140], 7), floats * fills("ties"), kinds)
@both(last([4096], 3) * fills("random", "positive", "large", "rising"), floats, kinds, at_night=kernels)
@both(make("shape", [2, 3, 5, 9, 33, 70, 300, 1100]), floats * fills("special"), kinds)
@both(last([131], 131), floats * fills("peak"), kinds, at_night=kernels)
@both(fills("random", "special") * floats, last([5, 45], 17), options)
@both(one(nan="ignore", fill="special") * last([1, 3, 75], 17), floats, kinds, kernels)
def test_data(run: Run) -> None:
    validate(run)


_many = spelt(
    *("shape:1029x3 axis:1", "shape:65537x2 axis:1", "shape:2x65537 axis:0", "shape:65537x2x1 axis:1"),
    *("shape:260x2x257 axis:1", "shape:1x65537x2 axis:1"),
)


@both(last([65_537], 2) * floats, fills("exact"), kinds)
@data_test_case(
    ReduceFixture, Mode.PRECOMMIT, one(shape=(7, 66_001), dtype="float16", fill="ties") * kinds[ReduceFixture]
)
@both(last([70_001], 1), floats * fills("peak"), kinds, at_night=kernels)
@both(spelt("shape:2x65537x3 axis:1", "shape:3x33001x20 axis:1"), floats * fills("exact"), kernels)
@both(_many, floats * fills("exact"), at_night=kernels)
@suite(
    ReduceFixture,
    precommit=each(
        one(shape=2**20 + 1025, fill="exact") * kinds[ReduceFixture], floats * kernels[ReduceFixture]
    ),
    nightly=each(first([2**20 + 1], 2) * kinds[ReduceFixture], floats * telling * kernels[ReduceFixture]),
)
@suite(
    ScanFixture,
    precommit=spelt("kind:sum shape:1049601 fill:exact", "kind:max shape:1048577x1 fill:rising kernel:rows"),
    nightly=each(
        one(shape=2**20 + 1) * kinds[ScanFixture], telling * options[ScanFixture] * kernels[ScanFixture]
    ),
)
@suite(
    ReduceFixture,
    precommit=spelt("kind:sum shape:1048579x2 fill:exact", "kind:max shape:2x1048579 axis:0"),
    nightly=spelt(
        "kind:sum shape:1048579x2 fill:exact kernel:rows", "kind:min shape:1048579x2 kernel:columns"
    ),
)
def test_launch_limits(run: Run) -> None:
    validate(run)


_shapes = [
    (23,),
    (5, 18),
    (6, 6),
    (3, 17, 5),
    (4, 4, 4),
    (1, 9, 1),
    (2, 3, 5, 18),
    (3, 1, 4, 2, 5),
    (2, 3) * 4,
]
_every_axis = rows({"shape": s, "axis": axis} for s in _shapes for axis in range(-len(s), len(s)))
_several = rows(
    {"shape": shape, "axis": axes}
    for shape in [(7, 19), (3, 17, 5), (4, 3, 5, 18)]
    for count in range(2, len(shape) + 1)
    for axes in combinations(range(len(shape)), count)
) + spelt(
    *(
        "shape:3x5x7 axis:-1x0",
        "shape:2x6x9x4 axis:-2x-3",
        "shape:4x1x9x1 axis:1x3",
        "shape:2x3x2x3x2x3 axis:4x0x2",
    ),
    *("shape:9x3x33x35 axis:0x2x3", "shape:260x257 axis:0x1"),
)
_rest = floats * fills("random", "exact", "ties") * options[ReduceFixture]


@both(_every_axis, floats * fills("random", "exact"), at_night=kernels)
@both(spelt("shape:3x17x5 axis:1", "shape:23 axis:0"), floats * fills("random"), kinds, options)
@suite(
    ReduceFixture,
    precommit=each(_several * kernels[ReduceFixture], _rest * kinds[ReduceFixture]),
    nightly=each(_several * kinds[ReduceFixture], _rest * kernels[ReduceFixture]),
)
@data_test_case(
    ReduceFixture,
    Mode.PRECOMMIT,
    each(spelt("shape:5x3x7 axis:2x0", "shape:4x6x7 axis:1x2") * kinds[ReduceFixture], _rest),
)
def test_axes(run: Run) -> None:
    validate(run)


_storages = ["+".join(some) for count in (1, 2) for some in combinations(Storage, count)]
_stored = make("x_storage", _storages) + make("dst_storage", [s for s in _storages if "broadcast" not in s])
_strided = make("shape", [(6, 37), (3, 18, 21)]) * make("axis", [-1, -2, 0])


@both(_stored, _strided * floats * fills("random", "exact"), kernels)
@data_test_case(
    ReduceFixture,
    Mode.PRECOMMIT,
    each(
        _stored,
        one(shape=(3, 6, 5, 9))
        * make("axis", [(2, 3), (0, 2), (1, 2)])
        * _rest
        * kinds[ReduceFixture]
        * kernels[ReduceFixture],
    ),
)
def test_storage(run: Run) -> None:
    validate(run)


@both(spelt("shape:0x5 axis:1", "shape:3x0x2 axis:2"), floats, kernels)
@both(spelt("shape:3x0 axis:1", "shape:0x5 axis:0", "shape:0 axis:0"), floats, kinds, at_night=kernels)
def test_empty(run: Run) -> None:
    validate(run)


_tuned = (last([3, 67, 1300], 5) + first([3, 300], 37)) * floats


def tuned(fixture: Operator, tuning: str) -> Dataset:
    forced = kernels[fixture].where(lambda row: row["kernel"] not in (None, "plain"))
    return each(
        forced * one(tuning=tuning) * kinds[fixture] * fills("exact", "ties", "special"),
        _tuned * options[fixture],
    )


_refined = one(build="fixed", tuning="gpu") * fills("exact", "ties", "special")
_refined_lines = spelt(
    "kind:max shape:19x1000 dtype:float16",
    "kind:argmin shape:2x70000 dtype:bfloat16",
    "kind:variance shape:1100x24 axis:0 dtype:float16",
    "kind:logsumexp shape:5x4099",
)
_refined_scans = spelt(
    "kind:sum shape:3x9000 dtype:bfloat16 exclusive:true",
    "kind:max shape:19x100 reverse:true",
)


@data_test_case(ReduceFixture, Mode.NIGHTLY, _refined_lines * _refined)
@data_test_case(ScanFixture, Mode.NIGHTLY, _refined_scans * _refined)
@suite(ReduceFixture, precommit=tuned(ReduceFixture, "cpu"), nightly=tuned(ReduceFixture, "gpu"))
@suite(ScanFixture, precommit=tuned(ScanFixture, "cpu"), nightly=tuned(ScanFixture, "gpu"))
def test_tunings(run: Run) -> None:
    validate(run)


_cpu = one(tuning="cpu")
_swept = (
    last([16, 17, 63, 64, 65, 127, 2048, 3091], 3)
    + last([18], 600)
    + first([5], 16)
    + first([389], 49)
    + spelt("shape:17x3x271 axis:1", "shape:7x576 axis:0")
)
"""Around a CPU's vector and four of them, several lines for a work item, and lines in pieces."""
_runs = _several + spelt("shape:3x2x2100 axis:0x2", "shape:20x5x3x37 axis:0x2")
_cpu_fixed = one(build="fixed", tuning="cpu") * fills("exact", "ties", "special")
_cpu_lines = spelt(
    "kind:argmin shape:3x70001 dtype:bfloat16",
    "kind:max shape:70x7 dtype:float16",
    "kind:variance shape:6x5x49 axis:0x2",
    "kind:logsumexp shape:300x35 axis:0 dtype:float16",
)
_cpu_scans = spelt(
    "kind:sum shape:70x83 dtype:float16 reverse:true",
    "kind:max shape:3x64 exclusive:true",
    "kind:prod shape:9x11 axis:0 dtype:bfloat16",
)


@both(_swept * _cpu, floats * telling, options, at_night=kinds)
@both((last([3091], 7) + first([389], 19)) * _cpu, floats * fills("special", "ties"), kinds, at_night=options)
@both(one(nan="ignore", fill="special") * _cpu, floats * (last([75], 17) + first([9], 19)), kinds)
@both(spelt("shape:3x0 axis:1", "shape:0x5 axis:0") * _cpu, floats, at_night=kernels)
@suite(
    ReduceFixture,
    precommit=each(_runs * _cpu, _rest * kinds[ReduceFixture]),
    nightly=each(_runs * _cpu * kinds[ReduceFixture], _rest * kernels[ReduceFixture])
    + each((last([203], 17) + first([37], 18)) * _cpu * fills() * kinds[ReduceFixture], floats)
    + _cpu_lines * _cpu_fixed,
)
@both(_stored * _cpu, _strided * floats * fills("random", "exact"), at_night=kernels)
@data_test_case(ScanFixture, Mode.NIGHTLY, _cpu_scans * _cpu_fixed)
def test_sweeps(run: Run) -> None:
    validate(run)


_layers = spelt(
    "kind:argmax shape:4x128256 dtype:bfloat16 fill:ties build:fixed",
    "kind:logsumexp shape:8x50257 dtype:float16 fill:large",
    "kind:mean shape:8x2048x7x7 axis:2x3 keepdims:true dtype:float16",
    "kind:variance shape:8x64x28x28 axis:0x2x3 fill:offset build:fixed tuning:gpu",
    "kind:sum shape:512x768 axis:0 dtype:bfloat16 fill:exact build:fixed",
    "kind:l2 shape:128x4096 keepdims:true dtype:float16 fill:large",
    "kind:argmax shape:1x21x128x128 axis:1",
)
_scanned_layers = spelt(
    "kind:sum shape:4x32000 fill:positive build:fixed",
    "kind:sum shape:2x256x512 axis:1 reverse:true dtype:bfloat16 fill:exact",
    "kind:prod shape:1024x192 exclusive:true",
)


@data_test_case(ReduceFixture, Mode.NIGHTLY, _layers)
@data_test_case(ScanFixture, Mode.NIGHTLY, _scanned_layers)
def test_layers(run: Run) -> None:
    validate(run)
