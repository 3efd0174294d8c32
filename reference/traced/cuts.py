"""For a block of a step's result, the blocks of its operands that it reads. By default that is all."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from clvet.reference.traced.graph import Step, Value
from clvet.reference.traced.regions import Region, along, broadcast, whole
from clvet.reference.traced.rules import RULES


@dataclass(frozen=True)
class Cut:
    """A smaller step of the same kind."""

    reads: Mapping[str, Any]
    """By argument: a region, or one for each of a list of tensors. The others are read whole."""
    gives: Region
    """The block that it computes, which holds the one that was asked for. It may be wrong outside that."""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """Those that change."""
    op: str = ""


Arguments = Mapping[str, Any]
Cutter = Callable[[Arguments, Value, Region], Cut | None]

_CUTTERS: dict[str, Cutter] = {}


def cut(step: Step, result: Value, region: Region) -> Cut:
    cutter = _pointwise if RULES[step.op].pointwise else _CUTTERS.get(step.op)
    found = cutter(step.arguments, result, region) if cutter and region != whole(result.shape) else None
    return found or Cut({}, whole(result.shape))


def _cutter(names: str) -> Callable[[Cutter], Cutter]:
    def register(function: Cutter) -> Cutter:
        _CUTTERS.update(dict.fromkeys(names.split(), function))
        return function

    return register


def _broadcast(arguments: Arguments, region: Region) -> dict[str, Region]:
    return {name: broadcast(region, x.shape) for name, x in arguments.items() if isinstance(x, Value)}


def _pointwise(a: Arguments, result: Value, region: Region) -> Cut:
    return Cut(_broadcast(a, region), region)


@_cutter("expand full empty")
def _sized(a: Arguments, result: Value, region: Region) -> Cut:
    return Cut(_broadcast(a, region), region, {"size": [len(axis) for axis in region]})


@_cutter("tril triu")
def _triangle(a: Arguments, result: Value, region: Region) -> Cut:
    return Cut({"self": region}, region, {"diagonal": a["diagonal"] + region[-2].start - region[-1].start})


@_cutter("permute")
def _permuted(a: Arguments, result: Value, region: Region) -> Cut:
    return Cut({"self": tuple(region[axis] for axis in np.argsort(np.mod(a["dims"], len(region))))}, region)


@_cutter("view")
def _reshaped(a: Arguments, result: Value, region: Region) -> Cut:
    """Reads the least block that holds the elements, and picks them from it."""
    shape, strides = a["self"].shape, [math.prod(result.shape[axis + 1 :]) for axis in range(len(region))]
    if not shape:
        return Cut({}, whole(result.shape))
    # One axis of the source at a time, since most depend on few of the result's.
    picks = []
    for axis, extent in enumerate(shape):
        inner = math.prod(shape[axis + 1 :])
        steps = zip(np.ix_(*map(np.asarray, region)), strides, result.shape, strict=True)
        used = (
            at * stride
            for at, stride, n in steps
            if stride % (inner * extent) and not _is_below(stride * n, inner, strides)
        )
        picks.append(sum(used, np.zeros((1,) * len(region), np.int64)) // inner % extent)
    read = tuple(range(int(pick.min()), int(pick.max()) + 1) for pick in picks)
    size = [len(axis) for axis in region]
    indices = [np.broadcast_to(pick - axis.start, size) for pick, axis in zip(picks, read, strict=True)]
    return Cut({"self": read}, region, {"indices": indices}, op="index")


def _is_below(span: int, inner: int, strides: list[int]) -> bool:
    """Whether an axis that spans so many elements can never carry into a multiple of `inner`."""
    return span <= inner and inner in strides


@_cutter("slice")
def _sliced(a: Arguments, result: Value, region: Region) -> Cut:
    dim = a["dim"]
    taken = range(a["self"].shape[dim])[a["start"] : a["end"] : a["step"]][
        region[dim].start : region[dim].stop
    ]
    return Cut(
        {"self": along(region, dim, range(taken[0], taken[-1] + 1))}, region, {"start": 0, "end": None}
    )


@_cutter("cat")
def _joined(a: Arguments, result: Value, region: Region) -> Cut:
    dim, start, reads = a["dim"], 0, []
    for x in a["tensors"]:
        ends = np.clip([region[dim].start - start, region[dim].stop - start], 0, x.shape[dim])
        reads.append(along(region, dim, range(*ends)))
        start += x.shape[dim]
    return Cut({"tensors": reads}, region)


@_cutter(
    "sum mean prod amax amin any all max min argmax argmin var std var_mean std_mean linalg_vector_norm "
    "logsumexp cumsum cumprod cummax cummin logcumsumexp _logcumsumexp sort topk flip roll "
    "normalize normalize_backward normalize_weight_backward "
    "_softmax _log_softmax _safe_softmax _softmax_backward_data _log_softmax_backward_data"
)
def _lines(a: Arguments, result: Value, region: Region) -> Cut | None:
    """Whole lines along the step's axes, whether the result keeps those or not."""
    shape = np.broadcast_shapes(*(x.shape for x in a.values() if isinstance(x, Value)))
    dims = a.get("dim", a.get("dims"))
    if dims is None or not np.size(dims) or not shape:
        return None
    axes = set(np.mod(np.atleast_1d(dims), len(shape)).tolist())
    if len(result.shape) == len(shape):
        region = tuple(
            range(result.shape[axis]) if axis in axes else part for axis, part in enumerate(region)
        )
        others = iter([part for axis, part in enumerate(region) if axis not in axes])
    else:
        others = iter(region)
    return Cut(
        _broadcast(a, tuple(range(n) if axis in axes else next(others) for axis, n in enumerate(shape))),
        region,
    )


@_cutter("index_select")
def _looked_up(a: Arguments, result: Value, region: Region) -> Cut | None:
    table = along(region, a["dim"], range(a["self"].shape[a["dim"]]))
    return Cut({"self": table, "index": (region[a["dim"]],)}, region) if len(a["index"].shape) == 1 else None


def _product(first: str, second: str) -> Cutter:
    def cutter(a: Arguments, result: Value, region: Region) -> Cut:
        depth = range(a[first].shape[-1])
        added = _broadcast({name: x for name, x in a.items() if name not in (first, second)}, region)
        rows, columns = broadcast(along(region, -1, depth), a[first].shape), along(region, -2, depth)
        return Cut({**added, first: rows, second: broadcast(columns, a[second].shape)}, region)

    return cutter


_cutter("mm bmm _int_mm _scaled_mm")(_product("self", "mat2"))
_cutter("addmm")(_product("mat1", "mat2"))
_cutter("baddbmm")(_product("batch1", "batch2"))
_cutter("softmax_matmul")(_product("scores", "v"))


def _window(outputs: range, extent: int, reach: int, stride: int, padding: int) -> tuple[range, int]:
    """The inputs to read, and the first output that they give. The padding stays, so the rim is wrong."""
    first = max(outputs.start - math.ceil(padding / stride), 0)
    first = min(first, max(extent - reach, 0) // stride)
    last = max((outputs.stop - 1) * stride - padding, first * stride) + reach
    return range(first * stride, min(last, extent)), first


def _scattering_window(
    outputs: range, extent: int, reach: int, stride: int, padding: int
) -> tuple[range, int]:
    """The same for a transposed convolution, whose padding crops the result."""
    first = min(max((outputs.start - max(reach, padding)) // stride, 0), extent - 1)
    return range(first, min((outputs.stop + 2 * padding) // stride + 2, extent)), first * stride


def _windows(a: Arguments, name: str, size: Any, region: Region, rank: int) -> tuple[Region, Region]:
    """The spatial part of a cut."""
    options = (size, a["stride"] or size, a["padding"], a.get("dilation", 1))
    rows = zip(
        region[-rank:],
        a[name].shape[-rank:],
        *(np.broadcast_to(x, rank).tolist() for x in options),
        strict=True,
    )
    window = _scattering_window if a.get("transposed") else _window
    found = [
        window(part, n, gap * (taps - 1) + 1, stride, padding) for part, n, taps, stride, padding, gap in rows
    ]
    gives = (range(first, part.stop) for (_, first), part in zip(found, region[-rank:], strict=True))
    return tuple(read for read, _ in found), tuple(gives)


@_cutter("convolution")
def _convolved(a: Arguments, result: Value, region: Region) -> Cut:
    (batch, filters, *_), (_, inner, *size) = region, a["weight"].shape
    channels, per_group = a["input"].shape[1] // a["groups"], result.shape[1] // a["groups"]
    groups = range(filters.start // per_group, math.ceil(filters.stop / per_group))
    if len(groups) > 1:
        filters = range(groups.start * per_group, groups.stop * per_group)
    read = range(groups.start * channels, groups.stop * channels)
    within = range(filters.start % per_group, (filters.stop - 1) % per_group + 1)
    weight = (*((read, within) if a["transposed"] else (filters, range(inner))), *whole(size))
    space, gives = _windows(a, "input", size, region, len(size))
    reads = {"input": (batch, read, *space), "weight": weight, "bias": (filters,)}
    return Cut(reads, (batch, filters, *gives), {"groups": len(groups)})


def _pooled(rank: int) -> Cutter:
    def cutter(a: Arguments, result: Value, region: Region) -> Cut | None:
        planes = region[:-rank]
        # An index counts from the start of its plane.
        if "kernel_size" not in a or result.dtype != a["self"].dtype:
            return Cut(
                {"self": (*planes, *whole(a["self"].shape[-rank:]))}, (*planes, *whole(result.shape[-rank:]))
            )
        space, gives = _windows(a, "self", a["kernel_size"], region, rank)
        return Cut({"self": (*planes, *space)}, (*planes, *gives))

    return cutter


for _rank in 2, 3:
    _NAMES = "max_pool{0}d_with_indices avg_pool{0}d adaptive_max_pool{0}d _adaptive_avg_pool{0}d"
    _cutter(f"{_NAMES} reflection_pad{{0}}d replication_pad{{0}}d".format(_rank))(_pooled(_rank))


@_cutter("constant_pad_nd")
def _padded(a: Arguments, result: Value, region: Region) -> Cut | None:
    return _pooled(len(a["pad"]) // 2)(a, result, region) if a["pad"] else None
