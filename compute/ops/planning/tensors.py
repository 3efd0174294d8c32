"""Plans for kernels on tensors of any rank and format: the host's side of tensors.h and result.h."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from clvet.compute.claims import Claims
from clvet.compute.conventions import Ties
from clvet.compute.dtypes import FLOAT_TYPES, UNQUANTIZED, Array, DType
from clvet.compute.integers import ceil_div, floor_power_of_two
from clvet.compute.kernel import Kernel
from clvet.compute.launch import Argument, Buffer, Launch
from clvet.compute.ops.planning.chain import float_bits, lower
from clvet.compute.ops.planning.finish import TYPE_CODES
from clvet.compute.problem import Problem
from clvet.compute.tensor_info import MAX_RANK, Storage, TensorInfo
from clvet.compute.tuning import Build, Setting, Tuning

MAX_AXES = 6
PACKINGS = tuple(2**power for power in range(1, 9))
"""Those that elements.h unpacks."""

# Leaves room in an int for the sum of two offsets and the overshoot of the last work-group.
_INT_REACH = 2**30

Axes = int | Iterable[int]
"""The tensor's axes that the kernel counts through as one, row-major. With none, the index is ignored."""


class View(tuple[int, ...]):
    """A `Tensor` of tensors.h."""


class _Part(NamedTuple):
    extent: int
    first: int = 0
    block: int = 1
    stride: int = 0
    lane: int = 0

    @property
    def is_linear(self) -> bool:
        return self.block == 1


def strided_claims(
    dtypes: Iterable[DType] = FLOAT_TYPES,
    dst_dtypes: Iterable[DType] | None = None,
    layouts: Iterable[str] = ("nchw",),
    **more: Any,
) -> Claims:
    """Those of a kernel that finds its elements through `view`. `more` goes to `Claims`."""
    return Claims(
        dtypes,
        layouts,
        dst_dtype=dst_dtypes,
        views=True,
        padded_rows=True,
        storage=Storage,
        empty=True,
        **more,
    )


def view(info: TensorInfo | None, *axes: Axes, shape: Sequence[int] | None = None) -> View:
    """A tensor with the kernel's `axes`, after it is broadcast to `shape`. None is an absent operand."""
    return _ABSENT if info is None else _view(info, _parts(info), axes, shape)


def scale_views(
    problem: Problem, name: str, *axes: Axes, shape: Sequence[int] | None = None
) -> tuple[View, View]:
    """The operands NAME_scale and NAME_zero_point, to be indexed just as that operand's `view` is."""
    owner = problem.inputs[name]

    def spread(info: TensorInfo | None) -> View:
        if info is None or owner.scheme is None:
            return _ABSENT
        parts, axis, block = _parts(info), owner.scheme.axis, owner.scheme.block
        if block is None:
            (channels,), parts = parts, [_Part(extent) for extent in owner.shape]
            parts[axis] = channels
        else:
            parts[axis] = _Part(owner.shape[axis], block=block, stride=parts[axis].stride)
        return _view(info, parts, axes, shape)

    return spread(problem.inputs.get(f"{name}_scale")), spread(problem.inputs.get(f"{name}_zero_point"))


def result(problem: Problem, *axes: Axes) -> tuple[tuple[Any, ...], Array | None]:
    """The `Result` of result.h and its `chain` argument, for an operator with `ResultOptions`."""
    dst, info = problem.dst, problem.info
    scale = (dst.quant or UNQUANTIZED).scale
    chain = lower(info.chain_for(dst.shape), TensorInfo(dst.shape), scale, math.inf)
    stored = _view(dst, _parts(dst), axes, None, info.conventions.ties is Ties.AWAY)
    return (stored, len(chain.steps) // 3, math.prod(dst.shape[1:2]), math.prod(dst.shape[2:])), chain.buffer


def fixed_steps(setting: Setting, stored: tuple[Any, ...], chain: Array | None) -> str | None:
    """The build option FIXED_STEPS of result.h, from what `result` returned."""
    if chain is None or setting.build is not Build.FIXED:
        return None
    return "{" + ",".join(map(str, chain[: 3 * stored[1]])) + "}"


def group_size(setting: Setting, local_bytes: int = 0) -> int:
    """A power of two that the device allows, where each work item takes `local_bytes` of local memory."""
    device, wanted = setting.device, 256 if setting.tuning is Tuning.GPU else 64
    return floor_power_of_two(min(wanted, device.max_group_size, device.local_bytes // max(local_bytes, 1)))


def strided_launch(
    kernel: Kernel[Any],
    problem: Problem,
    setting: Setting,
    arguments: Iterable[str | Argument],
    params: tuple[Any, ...],
    items: int,
    *,
    group: int | None = None,
    lanes: int = 1,
    entry: str | None = None,
    **defines: object,
) -> Launch:
    """A launch of at least `items` work items, in whole groups.

    A name among the `arguments` is that operand's buffer, or null. `params` follows them. It is nested
    tuples, as the C struct is. Every field is an index_t, from which `float_from` reads a Python float.
    """
    given = [Buffer(argument) if isinstance(argument, str) else argument for argument in arguments]
    numbers, group = list(_flat(params)), group or group_size(setting)
    items = ceil_div(items, group) * group
    fixed = setting.build is Build.FIXED
    narrow = fixed and _fit_int(problem, given, numbers, items)
    options = {
        "LANES": lanes,
        "SRC_LANES": lanes,
        "INDEX": "int" if narrow else "long",
        "INLINES": fixed or setting.device.is_gpu,
        "UNROLLS": fixed,
        **defines,
    }
    if fixed:
        options["FIXED"] = "{" + ",".join(map(str, numbers)) + "}"
    packed = np.array(numbers, np.int32 if narrow else np.int64)
    return Launch(kernel.program(options), entry or kernel.entry, (*given, packed), (items,), (group,))


def _fit_int(problem: Problem, arguments: Sequence[Argument], numbers: Sequence[int], items: int) -> bool:
    sizes = [max(info.size, info.storage_size) for info in problem.tensors.values()]
    sizes += [argument.size for argument in arguments if isinstance(argument, np.ndarray)]
    return max(items, *sizes) < _INT_REACH and -(2**31) <= min(numbers) <= max(numbers) < 2**31


def _flat(record: tuple[Any, ...]) -> Iterator[int]:
    for field in record:
        if isinstance(field, tuple):
            yield from field if isinstance(field, View) else _flat(field)
        else:
            yield float_bits(field) if isinstance(field, float) else int(field)


def _parts(info: TensorInfo) -> list[_Part]:
    parts = [_Part(extent, stride=stride) for extent, stride in zip(info.shape, info.strides, strict=True)]
    lane = 1
    for axis, block in reversed(info.layout.blocks):
        parts[axis] = parts[axis]._replace(first=info.first_lane * (axis == 1), block=block, lane=lane)
        lane *= block
    return parts


def _view(
    info: TensorInfo,
    own: list[_Part],
    axes: Sequence[Axes],
    shape: Sequence[int] | None,
    ties_away: bool = False,
) -> View:
    if len(axes) > MAX_AXES:
        raise ValueError(f"a kernel sees at most {MAX_AXES} axes of a tensor; join some")
    # Index 0 of a lone channel may still lie inside a block.
    offset = info.offset + sum(part.first * part.lane for part in own if part.extent == 1)
    if shape is not None:
        own = [_Part(1)] * (len(shape) - len(own)) + own
        own = [_Part(n) if part.extent == 1 else part for part, n in zip(own, shape, strict=True)]
    heads: list[tuple[int, int, int]] = []
    pool: list[_Part] = []
    for joined in axes:
        parts = _collapsed([own[axis] for axis in ([joined] if isinstance(joined, int) else joined)])
        if len(parts) <= 1 and all(part.is_linear for part in parts):
            heads.append((sum(part.stride for part in parts), 0, 0))
        else:
            heads.append((0, len(pool), len(pool) + len(parts)))
            pool += parts
    scale, zero = info.quant or UNQUANTIZED
    return _padded((TYPE_CODES[info.dtype], info.packing, offset, scale, zero, ties_away), heads, pool)


def _collapsed(parts: list[_Part]) -> list[_Part]:
    """Fastest first, with axes that run on made one. Each that is left costs the kernel a division."""
    kept: list[_Part] = []
    for part in (part for part in reversed(parts) if part.extent > 1):
        if (
            kept
            and part.is_linear
            and kept[-1].is_linear
            and part.stride == kept[-1].stride * kept[-1].extent
        ):
            kept[-1] = kept[-1]._replace(extent=kept[-1].extent * part.extent)
        else:
            kept.append(part)
    return kept


def _padded(fields: tuple[Any, ...], heads: Sequence[tuple[int, int, int]], pool: Sequence[_Part]) -> View:
    unused_axes, unused_parts = 3 * (MAX_AXES - len(heads)), len(_Part._fields) * (MAX_RANK - len(pool))
    return View((*_flat((*fields, *heads)), *(0,) * unused_axes, *_flat(tuple(pool)), *(0,) * unused_parts))


_ABSENT = _padded((-1, 2, 0, 1.0, 0, False), (), ())
