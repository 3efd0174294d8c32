"""Blocks of a tensor: a range of indices along each axis."""

import math
from collections.abc import Sequence

Region = tuple[range, ...]


def whole(shape: Sequence[int]) -> Region:
    return tuple(map(range, shape))


def index(region: Region, within: Region | None = None) -> tuple[slice, ...]:
    """Picks the block from its tensor, or from the block `within`."""
    starts = [axis.start for axis in within] if within else [0] * len(region)
    return tuple(
        slice(axis.start - start, axis.stop - start) for axis, start in zip(region, starts, strict=True)
    )


def elements(region: Region) -> int:
    return math.prod(map(len, region))


def along(region: Region, axis: int, indices: range) -> Region:
    """With other indices on one axis."""
    axis %= len(region)
    return (*region[:axis], indices, *region[axis + 1 :])


def broadcast(region: Region, shape: Sequence[int]) -> Region:
    """What that block reads of an operand that broadcasts."""
    own = region[len(region) - len(shape) :]
    return tuple(range(1) if extent == 1 else axis for axis, extent in zip(own, shape, strict=True))
