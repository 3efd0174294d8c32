"""Images that stand for a buffer during a launch, and samplers."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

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

_supported = cache(cl.get_supported_image_formats)


class ImageFormat(NamedTuple):
    type: str
    shape: tuple[int, ...]
    channels: int
    dtype: str


class BufferImage:
    """It is filled from the buffer before a launch, and copied back after one that may write it.

    So whatever holds for the buffer, such as its layout and its poison, holds for the pixels.
    """

    def __init__(self, form: ImageFormat, buffer: cl.Buffer, device: Device, host: Array | None) -> None:
        """The pixels lie in `host`, if it is given. Raises `Unsupported`."""
        self._queue = device.queue
        # PoCL 3.0 crashes on a copy between an image and a sub-buffer.
        self._buffer, offset = underlying(buffer)
        kind, limits = _KINDS[form.type]
        pixel = cl.ImageFormat(_ORDERS[form.channels], _CHANNEL_TYPES[form.dtype])
        context, flags = device.context, cl.mem_flags.READ_WRITE
        if not device.handle.image_support or pixel not in _supported(context, flags, kind):
            raise Unsupported(f"{device.info.name} has no {form.type} of {form.channels} x {form.dtype}")
        most = tuple(getattr(device.handle, limit) for limit in limits)
        if any(extent > limit for extent, limit in zip(form.shape, most, strict=True)):
            raise Unsupported(f"an {form.type} on {device.info.name} has at most {_by(most)} pixels")
        placed = flags if host is None else flags | cl.mem_flags.USE_HOST_PTR
        self._pixels: Any
        self._in: dict[str, Any]
        self._out: dict[str, Any]
        if kind == cl.mem_object_type.IMAGE1D_BUFFER:
            nbytes = form.shape[0] * form.channels * np.dtype(form.dtype).itemsize
            self._pixels = store = cl.Buffer(context, placed, nbytes, host)
            self.image = cl.create_image(context, flags, pixel, form.shape, buffer=store)
            self._in, self._out = (
                {side: offset, "byte_count": nbytes} for side in ("src_offset", "dst_offset")
            )
        else:
            self._pixels = self.image = cl.create_image(context, placed, pixel, form.shape, hostbuf=host)
            self._in = self._out = {"offset": offset, "origin": (0, 0, 0), "region": form.shape}

    def fill(self, wait_for: Sequence[cl.Event] | None) -> cl.Event:
        return cl.enqueue_copy(self._queue, self._pixels, self._buffer, wait_for=wait_for, **self._in)

    def copy_back(self, wait_for: Sequence[cl.Event]) -> cl.Event:
        return cl.enqueue_copy(self._queue, self._buffer, self._pixels, wait_for=wait_for, **self._out)


def sampler_of(wanted: Sampler, device: Device) -> cl.Sampler:
    modes = []
    for word, choices in ((wanted.addressing, cl.addressing_mode), (wanted.filter, cl.filter_mode)):
        if not hasattr(choices, word.upper()):
            known = ", ".join(name.lower() for name in vars(choices) if name.isupper())
            raise Mismatch(f"{word!r} is none of {known}")
        modes.append(getattr(choices, word.upper()))
    return cl.Sampler(device.context, wanted.normalized, modes[0], modes[1])


def format_of(wanted: Image, parameter: Parameter, content: np.dtype[Any], nbytes: int) -> ImageFormat:
    """For content of that type and size. Raises `Mismatch`."""
    dtype = content if wanted.dtype is None else np.dtype(wanted.dtype)
    if parameter.type not in _KINDS:
        raise Mismatch(f"an Image can be one of {', '.join(_KINDS)}")
    if wanted.channels not in _ORDERS or dtype.name not in _CHANNEL_TYPES:
        raise Mismatch(f"a pixel has 1, 2 or 4 channels of {', '.join(_CHANNEL_TYPES)}")
    rank, pixel = len(_KINDS[parameter.type][1]), wanted.channels * dtype.itemsize
    given = wanted.width, wanted.height, wanted.depth
    if given[:rank].count(None) > 1 or any(extent not in (None, 1) for extent in given[rank:]):
        raise Mismatch(f"it has {rank} extents, of which one may be left out")
    rest = nbytes // max(pixel * math.prod(extent for extent in given if extent is not None), 1)
    shape = tuple(int(rest if extent is None else extent) for extent in given[:rank])
    if min(shape) < 1 or math.prod(shape) * pixel != nbytes:
        raise Mismatch(
            f"its {nbytes:,} bytes are not {_by(shape)} pixels of {pixel} bytes; "
            "store it in a layout that fills whole pixels and rows"
        )
    return ImageFormat(parameter.type, shape, wanted.channels, dtype.name)


def _by(extents: tuple[int, ...]) -> str:
    return " x ".join(map(str, extents))
