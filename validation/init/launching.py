"""Guesses a launch from how a kernel's body uses its indices. It knows two plain forms.

In one, each work-item has an index that it compares with a bound. In the other, a group takes a row.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from clvet.validation.init.reading import Routine
from clvet.validation.init.scalars import Scalars

_BLOCKS = {1: (256,), 2: (16, 16), 3: (8, 8, 4)}
_SHARED = r"\b(?:__shared__|__local|local)\b"
_NAMED = {"row": "m", "col": "n", "column": "n"}
_CAST = re.compile(r"\((?:const|unsigned|int|long|size_t|u?int\d*_t|u?long|uint|\s)+\)|static_cast<[^>]*>")


@dataclass(frozen=True)
class Geometry:
    """Python expressions, by axis. None stands for what is not known."""

    extents: tuple[str | None, ...]
    """The work-items that there must be, or for `is_groups` the groups."""
    block: tuple[str | None, ...] | None
    """None: the kernel checks no bound, so the work-items must be exactly those."""
    is_groups: bool = False


UNKNOWN = Geometry((None,), (None,), is_groups=True)


def geometry(routine: Routine, values: Mapping[str, str], scalars: Scalars) -> Geometry:
    """`values` has an expression for each scalar that is known."""
    body = _CAST.sub("", routine.declaration.body)
    if routine.language == "triton":
        return _programs(body, values, scalars)
    body = re.sub(r"get_(group_id|local_size|local_id|global_id)\s*\(\s*([012])\s*\)", _as_in_cuda, body)
    axes = [axis for axis in "xyz" if re.search(rf"(blockIdx|globalIdx)\.{axis}", body)]
    if not axes or axes != list("xyz"[: len(axes)]):
        return UNKNOWN
    indices = [_index(body, axis) for axis in axes]
    if all(indices):
        return _items(body, indices, values, scalars)
    return _rows(body, values) if scalars.has_rows and axes == ["x"] else UNKNOWN


def _items(body: str, indices: list[str], values: Mapping[str, str], scalars: Scalars) -> Geometry:
    bounds = tuple(_bound(body, index, values) for index in indices)
    cooperates = re.search(rf"{_SHARED}|__shfl|sub_group", body)
    if all(bounds) and not cooperates:
        return Geometry(bounds, tuple(map(str, _BLOCKS[len(indices)])))
    if cooperates or "threadIdx" in body:
        return Geometry(bounds, (None,) * len(indices))
    # OpenCL launches exactly the work-items that are asked for, so a kernel need check no bound.
    if scalars.is_flat and len(indices) == 1:
        return Geometry(("rows" if scalars.has_rows else scalars.size,), None)
    named = (_NAMED.get(index, index) for index in indices)
    extents = (name if name in scalars.definitions else None for name in named)
    return Geometry(tuple(bound or name for bound, name in zip(bounds, extents, strict=True)), None)


def _rows(body: str, values: Mapping[str, str]) -> Geometry:
    factors = re.findall(r"blockIdx\.x\s*\*\s*(\w+)|(\w+)\s*\*\s*blockIdx\.x", body)
    if not {"".join(pair) for pair in factors} <= values.keys():
        return UNKNOWN
    if "threadIdx" not in body:
        return Geometry(("rows",), ("1",), is_groups=True)
    # An array of fixed size, or steps of a fixed length, tie the block to a number that is not read here.
    is_free = "blockDim.x" in body and not re.search(rf"(?<!extern ){_SHARED}[^;*]*\[", body)
    block = "128" if re.search(r"__syncthreads|barrier", body) else "32"
    return Geometry(("rows",), (block if is_free else None,), is_groups=True)


def _as_in_cuda(call: re.Match[str]) -> str:
    names = {
        "group_id": "blockIdx",
        "local_size": "blockDim",
        "local_id": "threadIdx",
        "global_id": "globalIdx",
    }
    return f"{names[call[1]]}.{'xyz'[int(call[2])]}"


def _index(body: str, axis: str) -> str:
    """The variable or call that gives a work-item's place in the whole launch, or the empty string."""
    block, size, thread = (f"{name}.{axis}" for name in ("blockIdx", "blockDim", "threadIdx"))
    products = (f"{block}*{size}", f"{size}*{block}")
    forms = {f"globalIdx.{axis}", *(f"{p}+{thread}" for p in products), *(f"{thread}+{p}" for p in products)}
    assignments = re.findall(r"(\w+)\s*=\s*([^;,=]+)", body)
    held = (name for name, text in assignments if re.sub(r"[\s()]", "", text) in forms)
    return next(held, f"globalIdx.{axis}" * (f"[globalIdx.{axis}]" in body))


def _bound(body: str, index: str, values: Mapping[str, str]) -> str | None:
    """The product of scalars with which `index` is first compared."""
    alone, product = rf"[(;,&|=]\s*{index}(?:\[[^]]*\])?", r"\w+(?:\s*\*\s*\w+)*"
    found = re.search(rf"{alone}\s*(?:<|>=)\s*\(?({product})\s*(?:[);,&|]|$)", body, re.MULTILINE)
    names = re.findall(r"\w+", found[1]) if found else []
    if not names or not all(name in values for name in names):
        return None
    return " * ".join(values[name] for name in names)


def _programs(body: str, values: Mapping[str, str], scalars: Scalars) -> Geometry:
    """For Triton, `block` has the names of constants."""
    for axis in "012":
        body = re.sub(rf"\w+\.program_id\((axis=)?{axis}\)(\.to\([\w.]+\))?", f"PROGRAM{axis}", body)
        for name in re.findall(rf"^(\w+) = PROGRAM{axis}$", body, re.MULTILINE):
            body = re.sub(rf"\b{name}\b", f"PROGRAM{axis}", body)
    axes, extents, blocks = sorted(set(re.findall(r"PROGRAM(\d)", body))), [], []
    for axis in axes:
        start = re.search(
            rf"^(\w+) = \(?(?:PROGRAM{axis} \* (\w+)|(\w+) \* PROGRAM{axis})", body, re.MULTILINE
        )
        if not start or (block := start[2] or start[3]) in values:
            is_row = scalars.has_rows and axes == ["0"] and not re.search(r"PROGRAM0 (//|%)", body)
            return Geometry(("rows",), None, is_groups=True) if is_row else UNKNOWN
        later = re.findall(rf"^(\w+) = {start[1]} \+", body, re.MULTILINE)
        extents.append(next(filter(None, (_bound(body, name, values) for name in (start[1], *later))), None))
        blocks.append(block)
    return Geometry(tuple(extents), tuple(blocks)) if axes else UNKNOWN
