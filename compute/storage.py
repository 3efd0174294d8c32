"""Moves logical arrays into and out of a flat host copy of a tensor's buffer."""

from collections.abc import Iterator

import numpy as np

from clvet.compute.dtypes import Array
from clvet.compute.tensor_info import TensorInfo


def pack(values: Array, info: TensorInfo, storage: Array | None = None) -> Array:
    """Write `values` where `info` puts them, in `storage` or a new buffer of zeros, and return it.

    Nothing else in `storage` changes. Its element type is free, so booleans give a mask of the elements.
    """
    if storage is None:
        storage = np.zeros(info.storage_size, info.dtype.numpy)
    for channels, part in _parts(storage, info, 0, info.shape[1]):
        part[...] = values[:, channels].reshape(part.shape)
    return storage


def clear(storage: Array, info: TensorInfo) -> None:
    """Set the tensor's elements, and the unused lanes that follow its last channel, to zero."""
    if info.size == info.storage_size:
        storage[: info.size] = 0
        return
    for _, part in _parts(storage, info, 0, info.shape[1] + info.spare_lanes):
        part[...] = 0


def unpack(storage: Array, info: TensorInfo) -> Array:
    """The logical array that `storage` holds, as a C-contiguous copy."""
    return _gather(storage, info, 0, info.shape[1])


def unpack_spare_lanes(storage: Array, info: TensorInfo) -> Array:
    """The unused lanes that follow the last channel, shaped (N, spare_lanes, *spatial)."""
    return _gather(storage, info, info.shape[1], info.shape[1] + info.spare_lanes)


def _gather(storage: Array, info: TensorInfo, start: int, stop: int) -> Array:
    values = np.empty((info.shape[0], stop - start, *info.spatial), storage.dtype)
    for channels, part in _parts(storage, info, start, stop):
        values[:, channels].reshape(part.shape)[...] = part
    return values


def _parts(storage: Array, info: TensorInfo, start: int, stop: int) -> Iterator[tuple[slice, Array]]:
    """Views (N, blocks, lanes, *spatial) of a partial first block, the whole ones and a partial last one."""
    if not info.size:
        return
    width = info.layout.block
    strides = [stride * storage.itemsize for stride in (*info.strides[:2], 1, *info.strides[2:])]
    channel = start
    while channel < stop:
        block, lane = divmod(info.first_lane + channel, width)
        lanes = min(width - lane, stop - channel)
        blocks = (stop - channel) // width if lanes == width else 1
        first = (info.offset + block * info.strides[1] + lane) * storage.itemsize
        shape = (info.shape[0], blocks, lanes, *info.spatial)
        part: Array = np.ndarray(shape, storage.dtype, storage.view(np.uint8), first, strides)
        yield slice(channel - start, channel - start + blocks * lanes), part
        channel += blocks * lanes
