"""Attention: each kernel, and the choice between them, on every extent, mask, type and storage."""

from collections.abc import Callable

from clvet.compute.tensor_info import Storage
from clvet.datasets import Dataset, make, matrices, networks, rows, types
from clvet.fixtures import AttentionFixture, Run
from clvet.validation.judge import validate
from clvet.validation.suite import Mode, data_test_case
from clvet.validation.suites._common import F, drawn, each, one, spelt, suite


def _pairs(first: str, second: str, *pairs: tuple[int, int]) -> Dataset:
    return rows({first: a, second: b} for a, b in pairs)


def _sizes(*sizes: str) -> Dataset:
    """Each is the extents of q, and then hk, s and dv."""
    names = ("batch", "h", "l", "d", "hk", "s", "dv")
    return rows(dict(zip(names, map(int, size.split()), strict=True)) for size in sizes)


def each_of(wanted: Dataset, free: Dataset, nightly: Dataset) -> Callable[[F], F]:
    """Every row of `wanted`, completed from `free`. At night, with every row of `nightly` too."""
    return suite(AttentionFixture, precommit=each(wanted, free), nightly=each(wanted * nightly, free))


forced = make("kernel", ["tiled", "plain"])
kernels = forced + make("kernel", [None])
fills = make("fill", [name for name in AttentionFixture.fills if name != "nan_scores"])
telling_fills = make("fill", ["random", "selective", "rising"])
"""Those under which a misplaced key nearly always shows."""

heads = spelt(
    "batch:1 h:1 hk:1", "batch:2 h:2 hk:2", "batch:1 h:6 hk:2", "batch:2 h:3 hk:1", "batch:1 h:3 hk:3"
)
lengths = _pairs("l", "s", (1, 70), (5, 37), (19, 19), (35, 13), (9, 139), (3, 7), (40, 67), (33, 33))
head_sizes = _pairs("d", "dv", (16, 16), (5, 9), (24, 8), (8, 20), (32, 32))
small = heads * lengths * head_sizes
typed = types.floats * kernels

causal = make("causal", ["top_left", "bottom_right"])
windows = make("window", [(0, 0), (3, 0), (0, 5), (7, 2), (16, 16), (31, 1), (64, 0), (2, 1000), (1000, 3)])
mask_types = one(mask=True) * make("mask_dtype", ["bool", None])
_broadcasts = make("mask_batch", [None, 1]) * make("mask_h", [None, 1]) * make("mask_l", [None, 1])
masks = mask_types * (_broadcasts + spelt("mask_s:1", "mask_batch:1 mask_h:1 mask_s:1"))
hiding = rows([{}, {}, {}, *causal, *mask_types, *spelt("causal:bottom_right window:21_0")])
"""One way to hide keys, or none."""
lse = make("return_lse", [False, True])

_others = {"l": [1, 3, 10], "s": [6, 21, 45], "d": [8, 13], "dv": [8, 11]}


def along(name: str) -> Callable[[F], F]:
    first, second, third = (make(other, extents) for other, extents in _others.items() if other != name)
    free = first * second * third * heads * types.floats * telling_fills * hiding * lse
    return each_of(make(name, matrices.EDGES) * forced, free, one(tuning="gpu"))


_whole_tiles = (
    make("l", [1, 16, 64, 128])
    * make("s", [32, 64, 128, 256])
    * _pairs("d", "dv", (32, 32), (64, 64), (128, 128))
)
_squares = _pairs("l", "s", *((n, n) for n in (1, 2, 17, 63, 64, 65, 128, 129, 200)))
_few_heads = spelt("batch:1 h:1 hk:1", "batch:1 h:2 hk:1", "batch:1 h:2 hk:2", "batch:2 h:1 hk:1")


@along("l")
@along("s")
@along("d")
@along("dv")
@drawn(AttentionFixture, [_whole_tiles * _few_heads * hiding * typed * fills * lse], 24, 60)
@each_of(
    _pairs("d", "dv", *((n, n) for n in (40, 48, 72, 80, 96, 112, 160, 256)), (192, 128), (576, 512))
    * forced,
    _few_heads * _pairs("l", "s", (1, 70), (9, 37), (17, 17)) * types.floats * telling_fills * hiding,
    lse,
)
def test_extents(run: Run) -> None:
    validate(run)


@each_of(fills * types.floats * hiding, small * kernels * lse, one(tuning="cpu"))
@data_test_case(AttentionFixture, Mode.NIGHTLY, each(one(fill="nan_scores") * typed * hiding, small * lse))
def test_fills(run: Run) -> None:
    validate(run)


_groups = _pairs(
    "h", "hk", (4, 2), (6, 2), (6, 3), (8, 2), (12, 4), (15, 3), (7, 1), (5, 5), (33, 11), (71, 1)
)
_few_queries = _pairs("l", "s", (1, 37), (2, 20), (7, 9))


@each_of(
    _groups * make("heads", ["grouped", "interleaved"]) * forced,
    make("batch", [1, 2, 3]) * _few_queries * head_sizes * types.floats * hiding * lse,
    one(fill="sparse"),
)
def test_heads(run: Run) -> None:
    validate(run)


_unequal = _pairs("l", "s", (1, 1), (1, 65), (2, 129), (65, 1), (130, 35), (35, 130), (64, 192), (97, 96))
_free = _few_heads * head_sizes * typed * fills * lse
_several = _pairs("batch", "h", (2, 4), (3, 2)) * one(hk=2) * head_sizes


@each_of(causal * (_squares + _unequal), _free, one(scale=0.4))
@each_of(windows * (causal + one(causal=None)), _free * (_squares + _unequal), one(scale=0.4))
@each_of(masks * forced, _several * lengths * types.floats * fills * lse, causal)
@each_of(
    mask_types * _pairs("l", "s", (3, 300), (70, 260), (130, 129)) * telling_fills,
    heads * head_sizes * typed,
    lse,
)
@each_of(spelt("mask:true mask_dtype:float32") * types.floats * forced, small * fills, causal)
@each_of(
    one(masked_row="nan") * (mask_types + one(causal="bottom_right")) * forced,
    _several * one(l=35, s=21) * types.floats,
    lse,
)
def test_masks(run: Run) -> None:
    validate(run)


scales = make("scale", [1, 0.3, 0.03125, 2.5, -0.7, 0])
softcaps = make("softcap", [0.7, 5, 30, 50])
_every_option = (
    (make("scale", [None] * 6) + scales)
    * (make("softcap", [None] * 2) + softcaps)
    * (one(causal=None) + causal)
    * (make("window", [None] * 9) + windows)
    * (make("mask", [False] * 10) + masks)
)


@each_of(scales * forced, small * types.floats * telling_fills * hiding * lse, one(softcap=5))
@each_of(softcaps * fills, small * typed * hiding * lse, scales)
@drawn(AttentionFixture, [_every_option * small * typed * fills * lse], 120, 450)
def test_options(run: Run) -> None:
    validate(run)


_long_fills = make("fill", ["sparse", "selective", "rising", "late", "equal"])


@each_of(
    _sizes("1 1 8 8 1 4099 32", "1 2 1 16 1 2500 64") * _long_fills * types.floats, kernels * lse, causal
)
@each_of(
    _sizes("1 1 2 8 1 70001 8") * make("fill", ["late", "equal"]) * types.floats,
    kernels,
    one(return_lse=True),
)
@each_of(
    (mask_types + spelt("causal:bottom_right window:700_0")) * make("fill", ["selective", "rising", "large"]),
    _sizes("2 4 1 8 2 2100 16", "1 1 9 16 1 1300 16") * typed * lse,
    one(softcap=30),
)
@data_test_case(
    AttentionFixture, Mode.NIGHTLY, each(_sizes("1 1 1100 16 1 1100 16") * causal, typed * telling_fills)
)
def test_many_keys(run: Run) -> None:
    validate(run)


_long = _sizes(
    *("1029 1 2 3 1 3 2", "1 1030 2 3 515 3 2", "1 1 1031 8 1 19 8", "1 1 3 8 1 1027 8"),
    *("1 1 3 1033 1 5 2", "1 1 3 4 1 5 1035"),
)
_longer = _sizes(
    *("65537 1 1 1 1 2 1", "1 65538 1 1 65538 2 1", "1 1 65539 2 1 2 2"),
    *("1 1 2 65541 1 3 2", "1 1 2 2 1 2 65543", "1 1 1027 2 1 2 1025"),
)
"""One extent past 65,535, the usual limit of a grid, or more than 2^20 outputs."""


@each_of(_long * forced, types.floats * telling_fills * lse, causal)
@each_of(_longer * forced, types.floats * one(fill="sparse"), one(return_lse=True))
@each_of(
    _sizes("1 1 515 8 1 515 8") * one(causal="top_left"), typed * one(fill="selective"), one(window=(300, 0))
)
def test_launch_limits(run: Run) -> None:
    validate(run)


def _stored(*operands: str) -> list[Dataset]:
    kinds = [*Storage, "transposed+sliced+offset"]
    return [
        make(f"{name}_storage", [kind for kind in kinds if name not in ("dst", "lse") or kind != "broadcast"])
        for name in operands
    ]


_q, _k, _v, _mask, _dst, _lse = _stored("q", "k", "v", "mask", "dst", "lse")
_one_stored = _q + _k + _v + _dst + _mask * mask_types + _lse * one(return_lse=True)
_for_storage = _several * _few_queries * types.floats * one(fill="random")


@each_of(_one_stored * forced, _for_storage, one(causal="bottom_right"))
@drawn(
    AttentionFixture,
    [_q * _k * _v * _mask * _dst * _lse * mask_types * one(return_lse=True) * _for_storage * forced],
    20,
    80,
)
def test_storage(run: Run) -> None:
    validate(run)


_empty = _sizes("0 2 3 8 2 5 8", "2 0 3 8 1 5 8", "1 2 0 8 2 5 8", "1 2 3 8 2 0 8", "1 2 3 8 1 20 0")


@each_of(_empty * forced * lse, types.floats * hiding, one(masked_row="nan"))
def test_empty(run: Run) -> None:
    validate(run)


_builds = make("tuning", ["cpu", "gpu"]) * one(kernel="tiled")
_past_tiles = _sizes("1 2 70 72 1 131 72", "1 2 1 64 1 200 130", "1 1 131 20 1 70 12")


@each_of(
    _builds * _past_tiles * (causal + mask_types), types.floats * telling_fills * lse, one(window=(40, 9))
)
@each_of(
    one(build="fixed") * (_builds + one(kernel="plain")),
    _sizes("1 4 35 40 2 70 24") * one(causal="bottom_right") * types.floats,
    one(mask=True, softcap=5, return_lse=True),
)
def test_builds(run: Run) -> None:
    validate(run)


_halves_on_gpu = make("dtype", ["float16", "bfloat16"]) * one(kernel="tiled", tuning="gpu")
_in_lines = _pairs("d", "dv", (8, 8), (64, 64), (40, 72), (128, 128), (72, 24), (136, 136), (256, 64))
_bands = rows([{}, {}, *causal, *spelt("causal:bottom_right window:150_0", "window:9_140")])
_rare = rows([{}, {}, {}, *spelt("heads:interleaved", "masked_row:nan", "scale:0.3")])
_over_stages = _pairs("l", "s", (1, 1), (1, 130), (5, 128), (17, 300), (70, 37), (129, 129), (45, 520))
_split = _sizes("1 4 1 64 1 2100 64", "2 4 3 128 2 1300 128", "1 2 40 8 1 1500 136")
_many_heads = _sizes("3 47 3 8 47 5 8", "1 134 1 8 134 140 8")
_many_tiles = _many_heads + _sizes("1 140 65 8 70 140 8", "1 46 260 8 46 40 8", "1 268 1 8 134 900 8")
"""More than a GPU has compute units, so that a work-group makes several."""


@drawn(
    AttentionFixture,
    [_halves_on_gpu * _in_lines * _over_stages * heads * _bands * _rare * fills * lse],
    16,
    240,
)
@suite(
    AttentionFixture,
    precommit=each(_split, _halves_on_gpu * _bands * telling_fills * lse),
    nightly=each(_split * fills * _bands, _halves_on_gpu * _rare * lse),
)
@suite(
    AttentionFixture,
    precommit=each(_many_heads, _halves_on_gpu * causal * telling_fills * lse),
    nightly=each(_many_tiles * (causal + one(causal=None)), _halves_on_gpu * telling_fills * lse),
)
@data_test_case(
    AttentionFixture,
    Mode.NIGHTLY,
    each(
        (_split + _in_lines * one(batch=1, h=2, hk=1, l=70, s=300)) * one(fill="nan_scores"),
        _halves_on_gpu * lse,
    )
    + each((_split + _many_heads) * one(build="fixed"), _halves_on_gpu * _bands * telling_fills * lse)
    + each((_q + _k + _v + _dst + _lse) * _sizes("2 4 40 64 2 300 64"), _halves_on_gpu * one(return_lse=True))
    + each(_sizes("1 1 2 8 1 70001 8") * _long_fills * _halves_on_gpu, lse),
)
def test_aligned_lines(run: Run) -> None:
    """Tensor cores take 16-bit rows that start at multiples of 16 bytes, and split long runs of keys."""
    validate(run)


@data_test_case(
    AttentionFixture,
    Mode.NIGHTLY,
    each(networks.attention * make("fill", ["random", "selective"]), types.floats),
)
def test_layers(run: Run) -> None:
    validate(run)
