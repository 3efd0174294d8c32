"""Images that stand for a buffer during a launch, and samplers."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from clvet.compute.dtypes import Array
from clvet.compute.errors import Unsupported
from clvet.compute.launch import Image, Sampler
from clvet.compute.runtime.device import Device
from clvet.compute.runtime.signature import Mismatch, Parameter
from clvet.compute.runtime.tensor import underlying

_KINDS = {
    "image1d_t": (cl.mem_object_type.IMAGE1D, ("image2d_max_width",)),
    "image1d_buffer_t": (cl.mem_object_type.IMAGE1D_BUFFER, ("image_max_buffer_size",)),
    "image2d_t": (cl.mem_object_type.IMAGE2D, ("image2d_max_width", "image2d_max_height")),
    "image3d_t": (
        cl.mem_object_type.IMAGE3D,
        ("image3d_max_width", "image3d_max_height", "image3d_max_depth"),
    ),
}
_ORDERS = {1: cl.channel_order.R, 2: cl.channel_order.RG, 4: cl.channel_order.RGBA}
_CHANNEL_TYPES = {
    "float32": cl.channel_type.FLOAT,
    "float16": cl.channel_type.HALF_FLOAT,
    **{f"int{bits}": getattr(cl.channel_type, f"SIGNED_INT{bits}") for bits in (8, 16, 32)},
    **{f"uint{bits}": getattr(cl.channel_type, f"UNSIGNED_INT{bits}") for bits in (8, 16, 32)},
}


class BufferImage:
    """It is filled from the buffer before a launch, and copied back after one that may write it.

    So whatever holds for the buffer, such as its layout and its poison, holds for the pixels.
    """

    def __init__(
        self,
        wanted: Image,
        parameter: Parameter,
        buffer: cl.Buffer,
        dtype: np.dtype[Any],
        nbytes: int,
        device: Device,
        memory: Callable[[int], Array | None],
    ) -> None:
        """`memory` may give host bytes for the pixels. Raises `Mismatch` or `Unsupported`."""
        dtype = dtype if wanted.dtype is None else np.dtype(wanted.dtype)
        if parameter.type not in _KINDS:
            raise Mismatch(f"an Image can be one of {', '.join(_KINDS)}")
        if wanted.channels not in _ORDERS or dtype.name not in _CHANNEL_TYPES:
            raise Mismatch(f"a pixel has 1, 2 or 4 channels of {', '.join(_CHANNEL_TYPES)}")
        if not device.handle.image_support:
            raise Unsupported(f"{device.info.name} has no images")
        kind, limits = _KINDS[parameter.type]
        self._queue, self._is_written = device.queue, parameter.is_writable
        # PoCL 3.0 crashes on a copy between an image and a sub-buffer.
        self._buffer, self._offset = underlying(buffer)
        self._shape = _shape(wanted, len(limits), nbytes, wanted.channels * dtype.itemsize)
        most = tuple(getattr(device.handle, limit) for limit in limits)
        if any(extent > limit for extent, limit in zip(self._shape, most, strict=True)):
            raise Unsupported(
                f"{device.info.name} has no {parameter.type} of {self._shape}; the most is {most}"
            )
        form = cl.ImageFormat(_ORDERS[wanted.channels], _CHANNEL_TYPES[dtype.name])
        context, flags = device.context, cl.mem_flags.READ_WRITE
        if form not in cl.get_supported_image_formats(context, flags, kind):
            raise Unsupported(f"{device.info.name} has no {parameter.type} of {wanted.channels} x {dtype}")
        host = memory(nbytes)
        placed = flags if host is None else flags | cl.mem_flags.USE_HOST_PTR
        if kind == cl.mem_object_type.IMAGE1D_BUFFER:
            self._store = cl.Buffer(context, placed, nbytes, host)
            self.image = cl.create_image(context, flags, form, self._shape, buffer=self._store)
        else:
            self.image = cl.create_image(context, placed, form, self._shape, hostbuf=host)

    def fill(self, wait_for: Sequence[cl.Event] | None) -> cl.Event:
        return self._copy(self.image, self._buffer, wait_for)

    def copy_back(self, wait_for: Sequence[cl.Event]) -> cl.Event:
        return self._copy(self._buffer, self.image, wait_for) if self._is_written else wait_for[0]

    def _copy(self, to: Any, source: Any, wait_for: Sequence[cl.Event] | None) -> cl.Event:
        place: dict[str, Any] = {"offset": self._offset, "origin": (0, 0, 0), "region": self._shape}
        copied: cl.Event = cl.enqueue_copy(self._queue, to, source, wait_for=wait_for, **place)
        return copied


def sampler_of(wanted: Sampler, device: Device) -> cl.Sampler:
    modes = []
    for word, choices in ((wanted.addressing, cl.addressing_mode), (wanted.filter, cl.filter_mode)):
        if not hasattr(choices, word.upper()):
            known = ", ".join(name.lower() for name in vars(choices) if name.isupper())
            raise Mismatch(f"{word!r} is none of {known}")
        modes.append(getattr(choices, word.upper()))
    return cl.Sampler(device.context, wanted.normalized, modes[0], modes[1])


def _shape(wanted: Image, rank: int, nbytes: int, pixel: int) -> tuple[int, ...]:
    given = wanted.width, wanted.height, wanted.depth
    if given[:rank].count(None) > 1 or any(extent not in (None, 1) for extent in given[rank:]):
        raise Mismatch(f"it has {rank} extents, of which one may be left out")
    rest = nbytes // max(pixel * math.prod(extent for extent in given if extent is not None), 1)
    shape = [int(rest if extent is None else extent) for extent in given[:rank]]
    if min(shape) < 1 or math.prod(shape) * pixel != nbytes:
        raise Mismatch(
            f"its content has {nbytes:,} bytes, which are not {' x '.join(map(str, shape))} pixels "
            f"of {pixel}; claim a layout that fills whole pixels and rows"
        )
    return tuple(shape)
