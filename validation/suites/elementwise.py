"""`unary` and `binary`: every value, tails, ranks, broadcasts and storage, on each kernel."""

from collections.abc import Callable, Iterator
from itertools import product

from clvet.compute import DType
from clvet.compute.ops.elementwise.info import SELECTING, BinaryKind, UnaryKind
from clvet.compute.tensor_info import Storage
from clvet.datasets import Dataset, Row, concat, make, rows, types
from clvet.fixtures import BinaryFixture, Operator, Run, UnaryFixture
from clvet.fixtures.value_fills import EVERY_SIZE, PAIRS_SIZE, special_values
from clvet.validation.judge import validate
from clvet.validation.suite import Mode, data_test_case
from clvet.validation.suites._common import F, drawn, each, one, spelt, suite

_kinds = {UnaryFixture: make("kind", list(UnaryKind)), BinaryFixture: make("kind", list(BinaryKind))}
_unary, _binary = _kinds.values()
_kernels = make("kernel", [None, "vectors", "plain"])
_forced = make("kernel", ["vectors", "plain"])
_telling = make("fill", ["random", "wide"])
"""Those under which a misplaced element nearly always shows."""
_usual = types.floats * _kernels * _telling


def both(cases: Callable[[Operator, Dataset], Callable[[F], F]]) -> Callable[[F], F]:
    """The same suite for each operator, from its fixture and its kinds."""
    return lambda function: cases(UnaryFixture, _unary)(cases(BinaryFixture, _binary)(function))


def shapes(*texts: str) -> Dataset:
    return make("shape", texts)


# These rows differ only in kind and type, so a target that lists one of each keeps all the values.
_every = one(shape=(64, EVERY_SIZE // 64), fill="every")
_single = one(dtype="float32") * spelt("shape:9x1024 fill:edges", "shape:16x1024 fill:wide")


@suite(
    UnaryFixture,
    precommit=_unary * (types.floats * _every + _single),
    nightly=_unary * (types.floats * _every + _single) * one(kernel="plain"),
)
def test_every_value(run: Run) -> None:
    validate(run)


_paired: list[Row] = [
    {"shape": PAIRS_SIZE + 3},
    {"shape": (64, 64), "a_shape": (64, 1), "b_shape": 64},
    {"shape": (64, 64), "a_shape": 64, "b_shape": (64, 1)},
    {"shape": (61, 67), "b_shape": 67},
    {"shape": (61, 67), "a_shape": (61, 1)},
]
_spread = one(shape=(4, 1024)) * make("fill", ["every", "bits", "wide", "edges"])
_count = len(special_values(DType.FLOAT32))
_scalars = make("shape", range(_count, 2 * _count)) * one(fill="pairs")


@suite(
    BinaryFixture,
    precommit=each(_binary * types.floats * (rows(_paired) * one(fill="pairs") + _spread), _kernels),
    nightly=_binary * types.floats * (rows(_paired) * one(fill="pairs") + _spread) * _forced,
)
@suite(
    BinaryFixture,
    precommit=each(_scalars * spelt("b_shape:none", "a_shape:none") * _binary, types.floats * _kernels),
    nightly=each(_scalars * spelt("b_shape:1", "a_shape:1") * _binary, types.floats * _forced),
)
def test_pairs_of_values(run: Run) -> None:
    validate(run)


def _selecting(operator: Operator, kinds: Dataset) -> Callable[[F], F]:
    selecting = kinds.where(lambda row: row["kind"] in SELECTING) * one(nan="ignore", shape=PAIRS_SIZE + 1)
    wanted = selecting * types.floats * _forced
    telling = "pairs" if "pairs" in operator.fills else "edges"
    return suite(operator, precommit=wanted * one(fill=telling), nightly=wanted * one(fill="special"))


@both(_selecting)
def test_ignored_nan(run: Run) -> None:
    validate(run)


_small = shapes("67", "3x37", "2x3x23", "5x32", "2x2x3x11")


def _filled(operator: Operator, kinds: Dataset) -> Callable[[F], F]:
    wanted = kinds * make("fill", list(operator.fills))
    return suite(
        operator,
        precommit=each(wanted, types.floats * _small * _kernels),
        nightly=each(wanted * types.floats, _small * _forced),
    )


@both(_filled)
def test_fills(run: Run) -> None:
    validate(run)


_lengths = make("shape", sorted({*range(1, 36), *(2**p + d for p in range(6, 13) for d in (-1, 0, 1))}))
_tail_fills = make("fill", ["random", "wide", "edges", "special"])


def _tails(operator: Operator, kinds: Dataset) -> Callable[[F], F]:
    # A tail often has a formula of its own, so it gets hard values too.
    tails = kinds * shapes("3", "7", "15", "31") * _tail_fills
    return suite(
        operator,
        precommit=each(_lengths * _kernels, kinds * types.floats * _telling)
        + each(tails, types.floats * _forced),
        nightly=each(_lengths * kinds, types.floats * _kernels * _tail_fills),
    )


@both(_tails)
def test_tails(run: Run) -> None:
    validate(run)


_ranks = shapes(
    "none", "1x1", "1x7", "7x1", "4x16", "2x1x9", "2x3x4x5", "1x8x3x3", "2x3x2x2x5", "2x3x1x2x3x2"
) + shapes("2x2x2x3x2x2x2", "2x1x2x2x3x2x2x2", "0", "0x5", "3x0", "2x0x3")


@both(
    lambda operator, kinds: suite(
        operator,
        precommit=each(_ranks * _kernels, kinds * types.floats * _telling),
        nightly=each(_ranks * kinds, _usual),
    )
)
def test_ranks(run: Run) -> None:
    validate(run)


def _patterns(shape: tuple[int, ...]) -> Iterator[Row]:
    """Each axis is whole in both operands, or 1 in either. Leading axes of 1 are given, and also left out."""
    for short in product("=ab", repeat=len(shape)):
        own = {s: tuple(1 if who == s else n for who, n in zip(short, shape, strict=True)) for s in "ab"}
        yield {"shape": shape, "a_shape": own["a"], "b_shape": own["b"]}
        while short[0] != "=" and own[short[0]][:1] == (1,):
            own[short[0]] = own[short[0]][1:]
            yield {"shape": shape, "a_shape": own["a"], "b_shape": own["b"]}


def broadcasts(*wholes: tuple[int, ...]) -> Dataset:
    return rows(row for shape in wholes for row in _patterns(shape))


# With equal extents, an operand that is lined up with the wrong axis still fits.
_broadcasts = broadcasts((19,), (3, 18), (5, 5), (3, 2, 9), (4, 4, 4))
_deep = broadcasts((2, 3, 4, 5))
_whole_vectors = broadcasts((80, 67))
"""Large enough for a vector path. The whole divides into vectors, but a row does not."""
_odd_broadcasts = spelt(
    "shape:1x1x5 a_shape:5 b_shape:1x1x1",
    "shape:1x1 a_shape:none",
    "shape:2x3x2x3x2 a_shape:2x1x2x1x2 b_shape:3x1x3x1",
    "shape:2x3x2x3x2x4 a_shape:3x1x3x1x4 b_shape:2x1x2x1x2x1",
    "shape:2x2x2x2x2x2x3 b_shape:2x1x2x1x2x1x3",
    "shape:0x3 a_shape:1x3 b_shape:0x1",
    "shape:2x0 b_shape:1",
    "shape:0 a_shape:none",
)


@suite(
    BinaryFixture,
    precommit=each(
        (_broadcasts + _odd_broadcasts) * _forced + (_deep + _whole_vectors) * one(kernel=None),
        _binary * types.floats * _telling,
    )
    + each(broadcasts((3, 18)) * _binary, _usual),
    nightly=each((_broadcasts + _odd_broadcasts) * _binary + _deep * make("kind", ["sub", "pow"]), _usual),
)
def test_broadcasts(run: Run) -> None:
    validate(run)


def _storage(operand: str, *more: str) -> Dataset:
    alone = [kind for kind in Storage if operand != "dst" or kind is not Storage.BROADCAST]
    return make(f"{operand}_storage", [*more, *alone, "transposed+sliced", "sliced+offset", "stepped+offset"])


def _stored(operator: Operator, kinds: Dataset) -> Callable[[F], F]:
    operands = list(operator.declared.operands)
    alone = concat(*map(_storage, operands)) + rows([{f"{o}_storage": "transposed" for o in operands}])
    together = broadcasts((3, 2, 9), (5, 18)) if len(operands) > 2 else _small
    for operand in operands:
        together *= _storage(operand, "dense", "dense")
    first = suite(
        operator,
        precommit=each(alone * shapes("37", "5x18", "2x3x8") * _forced, kinds * types.floats * _telling),
        nightly=each(alone * kinds, _small * _usual),
    )
    return lambda function: first(drawn(operator, [together * kinds * _usual], 60, 300)(function))


@both(_stored)
def test_storage(run: Run) -> None:
    validate(run)


_long = shapes("1029x3", "2x1029x2", "65539", "65537x2", "2x65537", "1x65537x1", "65537x1x1x1")
_long_broadcasts = spelt(
    "shape:65537x2 b_shape:2",
    "shape:65537x2 a_shape:65537x1",
    "shape:2x65537 b_shape:2x1",
    "shape:2x65537x1 a_shape:65537x1",
    "shape:1029x67 a_shape:1029x1 b_shape:67",
)
_many = shapes("1025x1027")


def _limits(operator: Operator, kinds: Dataset) -> Callable[[F], F]:
    # What is tried here is the same for every kind, so it gets the one with the quickest bound.
    wanted, kind = (_long + _long_broadcasts, "sub") if operator is BinaryFixture else (_long, "abs")
    return suite(
        operator,
        precommit=each((wanted + _many) * _forced, one(kind=kind) * types.floats),
        nightly=each(wanted * _forced, kinds * types.floats),
    )


@both(_limits)
def test_launch_limits(run: Run) -> None:
    validate(run)


def _built(operator: Operator, kinds: Dataset) -> Callable[[F], F]:
    shape = spelt("shape:3x549 b_shape:3x1" if operator is BinaryFixture else "shape:3x549 x_storage:sliced")
    tuned = one(kernel="vectors", fill="edges") * shape
    kind = "pow" if operator is BinaryFixture else "mish"
    fixed = one(build="fixed") * shape * make("tuning", ["cpu", "gpu"]) * _forced
    return suite(
        operator,
        precommit=each(tuned * one(tuning="cpu") * kinds, types.floats)
        + tuned * one(build="fixed", kind=kind, dtype="float16"),
        nightly=tuned * make("tuning", ["cpu", "gpu"]) * kinds * types.floats
        + each(fixed, kinds * types.floats * one(fill="edges"))
        + spelt("shape:5x1000 build:fixed tuning:gpu fill:edges") * types.halves * one(kind=kind),
    )


@both(_built)
def test_builds(run: Run) -> None:
    validate(run)


_cpu = one(tuning="cpu", kernel="vectors")
_swept = shapes("15", "16", "17", "64", "2048", "3091")
_swept_rows = spelt(
    "shape:600x18 b_shape:18",
    "shape:5x32 a_shape:5x1",
    "shape:2x2100 b_shape:2100",
    "shape:3x4x7 b_shape:4x1",
)


@suite(
    UnaryFixture,
    precommit=each(_swept * _cpu, _unary * types.floats * _telling) + _unary * _single * _cpu,
    nightly=_unary * types.floats * _every * _cpu
    + each((_storage("x") + _storage("dst")) * _cpu, _small * _unary * types.floats * _telling)
    + spelt("kind:gelu shape:64x1024 dtype:bfloat16 fill:every", "kind:tanh shape:7")
    * one(build="fixed")
    * _cpu,
)
@suite(
    BinaryFixture,
    precommit=each((_swept + _swept_rows) * _cpu, _binary * types.floats * _telling),
    nightly=each(_binary * rows(_paired) * one(fill="pairs") * _cpu, types.floats)
    + each(_broadcasts * _cpu, _binary * types.floats * _telling),
)
def test_sweeps(run: Run) -> None:
    validate(run)


_activations = spelt(
    "kind:relu shape:1x64x112x112",
    "kind:hardswish shape:1x240x14x14",
    "kind:gelu shape:1x128x3072 dtype:float16",
    "kind:gelu_tanh shape:1x64x3072",
    "kind:silu shape:1x16x11008 dtype:bfloat16",
    "kind:mish shape:1x128x38x38 dtype:float16",
)
_residuals_and_gates = spelt(
    "kind:add shape:1x256x56x56",
    "kind:add shape:1x12x128x128 b_shape:1x1x1x128 dtype:float16",
    "kind:mul shape:2x240x14x14 b_shape:2x240x1x1",
    "kind:mul shape:1x16x11008 dtype:bfloat16",
    "kind:div shape:1x12x128x128 b_shape:none",
    "kind:pow shape:1x128x768 b_shape:none fill:exact",
)


@data_test_case(UnaryFixture, Mode.NIGHTLY, _activations)
@data_test_case(BinaryFixture, Mode.NIGHTLY, _residuals_and_gates)
def test_layers(run: Run) -> None:
    validate(run)
