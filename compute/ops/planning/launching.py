"""What the shipped kernels share: their claims, and the step from `Params` to a generic or fixed launch."""

import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from clvet.compute.claims import Claims
from clvet.compute.dtypes import DATA_TYPES, DType
from clvet.compute.kernel import Kernel
from clvet.compute.launch import Argument, Launch
from clvet.compute.layouts import BLOCKED_LAYOUTS, Layout
from clvet.compute.ops.planning.chain import Chain
from clvet.compute.ops.planning.shape import PORTABLE_LANES, Shape, group_size, takes_channel_vectors
from clvet.compute.problem import Problem
from clvet.compute.rules import Rule
from clvet.compute.tuning import Build, Setting, Tuning

CHANNEL_LAYOUTS = (Layout.NHWC, *BLOCKED_LAYOUTS)

CHANNEL_VECTORS: Rule[Any] = Rule(
    "channel-vectors",
    lambda problem: not takes_channel_vectors(problem),
    f"needs {PORTABLE_LANES} channels or more in nhwc, and a blocked view that starts at a multiple of "
    f"{PORTABLE_LANES}; use the plain kernel",
)

# Leaves room in an int for the sums of two offsets and the overshoot of the last work-group.
_INT_REACH = 2**30


def fused_claims(
    layouts: Iterable[Layout],
    dst_layouts: Iterable[Layout] | None = None,
    dtypes: Iterable[DType] = DATA_TYPES,
    **options: Any,
) -> Claims:
    """The claims of a kernel that finishes through finish.h."""
    layouts = tuple(layouts)
    return Claims(
        dtypes,
        layouts,
        dst_dtype=DATA_TYPES,
        dst_layout=dst_layouts,
        quantized=True,
        views=True,
        padded_rows=True,
        post_ops=True,
        zeroed_lanes=True,
        empty=True,
        **options,
    )


def uses_ptx(setting: Setting, capability: int = 35) -> bool:
    return setting.tuning is Tuning.GPU and setting.device.ptx >= capability


def launch(
    kernel: Kernel[Any],
    problem: Problem,
    setting: Setting,
    *,
    shape: Shape,
    defines: Mapping[str, object],
    buffers: Sequence[Argument],
    params: tuple[Any, ...],
    chain: Chain,
    reach: int,
) -> Launch:
    """`params` is nested tuples of integers, as the C struct is. `reach` bounds the positions computed."""
    numbers = _flatten(params, [])
    group = shape.group or group_size(setting)
    groups = shape.count_groups(group)
    chain_size = 0 if chain.buffer is None else chain.buffer.size
    # A stage counts the destination in bytes.
    dst_size = problem.dst.nbytes if shape.stage else problem.dst.storage_size
    reach = max(reach, problem.src.storage_size, dst_size, chain_size, groups * group)
    fixed = setting.build is Build.FIXED
    narrow = fixed and reach < _INT_REACH and all(-(2**31) <= number < 2**31 for number in numbers)
    options = {
        "SRC_TYPE": problem.src.dtype.name,
        "LANES": shape.lanes,
        "SRC_LANES": shape.lanes,
        "ALONG_ROW": shape.along_row,
        "INDEX": "int" if narrow else "long",
        "INLINES": fixed or setting.device.is_gpu,
        "UNROLLS": fixed,
        "PTX": uses_ptx(setting),
        "SWEEPS": shape.sweeps,
        "SLOTS": shape.slots,
        "STAGE": shape.stage,
        **defines,
    }
    if fixed:
        options["FIXED"] = _initializer(numbers)
        if chain.steps:
            options["FIXED_STEPS"] = _initializer(chain.steps)
    packed = struct.pack(f"={len(numbers)}{'i' if narrow else 'q'}", *numbers)
    arguments = (*buffers, chain.buffer, np.void(packed))
    return Launch(kernel.program(options), kernel.entry, arguments, (groups * group,), (group,))


def _flatten(record: tuple[Any, ...], numbers: list[int]) -> list[int]:
    for field in record:
        if isinstance(field, tuple):
            _flatten(field, numbers)
        else:
            numbers.append(field)
    return numbers


def _initializer(numbers: Iterable[int]) -> str:
    return "{" + ", ".join(str(int(number)) for number in numbers) + "}"
