"""The arguments and the launch of a draft, as Python expressions in its language's form."""

import re
from dataclasses import dataclass, field

from clvet.fixtures.targets.native.c_types import Parameter
from clvet.validation.init.draft import Draft, mark, quoted
from clvet.validation.init.launching import Geometry
from clvet.validation.init.reading import CONSTEXPR


@dataclass
class Call:
    callee: str = "kernel"
    arguments: list[str] = field(default_factory=list)
    launch: list[str] = field(default_factory=list)
    """What follows the arguments."""
    before: list[str] = field(default_factory=list)
    """Statements. With `is_in_loop`, the last begins a loop around the call."""
    is_in_loop: bool = False


def call_of(draft: Draft) -> Call:
    language, geometry, call = draft.routine.language, draft.geometry, Call()
    parameters = [p for p in draft.routine.declaration.parameters if p.base != CONSTEXPR]
    if draft.start and language == "opencl":
        call.before.append(mark(f"it works in place: a launch that first copies {draft.start} to the output"))
    elif draft.start:
        call.before.append(f"out[...] = {draft.start}")
    for operand in (draft.operator.writes[0], *draft.operator.reads):
        if not operand.optional and operand.name not in (*draft.operands.values(), draft.start):
            call.before.append(mark(f"pass the operand {operand.name}, and remove this line"))
    if geometry is None and draft.scalars.has_rows and "rows" not in draft.values.values():
        call.is_in_loop = True
        call.before.append("for row in range(rows):")
    call.arguments = [_argument(draft, parameter, call.is_in_loop) for parameter in parameters]
    if geometry and language == "triton":
        _launch_triton(draft, geometry, call)
    elif geometry and language == "cuda":
        call.launch = [f"grid={_tuple(_groups(geometry))}", f"block={_tuple(_block(geometry))}"]
        if shared := re.search(r"extern\s+__shared__\s+([^;]*?)\w+\s*\[", draft.routine.declaration.body):
            call.launch.append(f"shared={_room(shared[1].strip(), geometry)}")
    elif geometry and geometry.block is None:
        call.launch = [_tuple(_extents(geometry), always=True)]
    elif geometry:
        sizes = [
            f"{groups} * {block}" for groups, block in zip(_groups(geometry), _block(geometry), strict=True)
        ]
        sizes = [mark("the global size")] if None in (geometry.block or ()) else sizes
        call.launch = [_tuple(sizes, always=True), _tuple(_block(geometry), always=True)]
    return call


def _argument(draft: Draft, parameter: Parameter, is_in_loop: bool) -> str:
    operator = draft.operator
    if parameter.is_local and draft.geometry:
        return f"Local({_room(parameter.base, draft.geometry)})"
    if not parameter.pointers:
        return draft.values.get(parameter.name) or mark(f"the value of {parameter.text}")
    if (operand := draft.operands.get(parameter.name)) is None:
        return mark(f"what {parameter.text} points to: an operand, scratch memory or None")
    if draft.routine.language == "opencl":
        return f"Buffer({quoted(operand)})"
    name = "out" if operand == operator.writes[0].name else operand
    has_rows = operand in (operator.reads[0].name, operator.writes[0].name)
    return f"{name}.reshape(rows, -1)[row]" if is_in_loop and has_rows else name


def _launch_triton(draft: Draft, geometry: Geometry, call: Call) -> None:
    blocks = geometry.block or ()
    grid = _extents(geometry)
    if not geometry.is_groups:
        grid = [f'triton.cdiv({extent}, meta["{block}"])' for extent, block in zip(grid, blocks, strict=True)]
    call.before.append(f"grid = {'lambda meta: ' * (not geometry.is_groups)}{_tuple(grid, always=True)}")
    call.callee = "kernel[grid]"
    parameters = draft.routine.declaration.parameters
    first = next((index for index, one in enumerate(parameters) if one.base == CONSTEXPR), len(parameters))
    # What follows a constant goes by keyword too.
    later = [one for one in parameters[first:] if one.base != CONSTEXPR]
    call.arguments[first:] = [
        f"{p.name}={text}" for p, text in zip(later, call.arguments[first:], strict=True)
    ]
    for name in (one.name for one in parameters if one.base == CONSTEXPR):
        is_size = name in blocks or re.search("block|tile", name, re.IGNORECASE)
        if is_size and not draft.routine.is_autotuned:
            loops = re.search(rf"\brange\(.*, {name}\)", draft.routine.declaration.body)
            is_row = draft.scalars.has_rows and name not in blocks and not loops
            size = "triton.next_power_of_2(cols)" if is_row else "32" if len(blocks) > 1 else "1024"
            call.launch.append(f"{name}={size if geometry.extents[0] else mark(f'the value of {name}')}")
        elif not is_size and not (draft.routine.is_autotuned and "group" in name.lower()):
            call.launch.append(f"{name}={draft.values.get(name) or mark(f'the value of {name}')}")


def _extents(geometry: Geometry) -> list[str]:
    what = "groups or blocks" if geometry.is_groups else "work-items"
    return [extent or mark(f"the {what} along axis {axis}") for axis, extent in enumerate(geometry.extents)]


def _block(geometry: Geometry) -> list[str]:
    return [
        size or mark(f"the size of a group or block along axis {axis}")
        for axis, size in enumerate(geometry.block or ())
    ]


def _groups(geometry: Geometry) -> list[str]:
    if geometry.is_groups:
        return _extents(geometry)
    return [
        f"({extent} + {int(size) - 1}) // {size}"
        if extent and size
        else mark(f"the blocks along axis {axis}")
        for axis, (extent, size) in enumerate(zip(geometry.extents, geometry.block or (), strict=True))
    ]


def _room(element: str, geometry: Geometry) -> str:
    """The bytes of shared memory: room for two floats a work-item, as a reduction of a pair needs."""
    if element == "float" and geometry.is_groups and geometry.block and geometry.block[0]:
        return f"{geometry.block[0]} * 8"
    return mark("the bytes of shared or local memory")


def _tuple(items: list[str], always: bool = False) -> str:
    return f"({', '.join(items)})" if len(items) > 1 else f"({items[0]},)" if always else items[0]
