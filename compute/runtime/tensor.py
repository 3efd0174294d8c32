"""A tensor in device memory."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pyopencl as cl
from numpy.typing import ArrayLike

from clvet.compute.dtypes import Array, DType, QuantLike
from clvet.compute.errors import DeviceError, Refused
from clvet.compute.layouts import Layout
from clvet.compute.quantization import QuantScheme
from clvet.compute.runtime.device import Device
from clvet.compute.storage import from_bytes, pack, to_bytes, unpack
from clvet.compute.tensor_info import TensorInfo

if TYPE_CHECKING:
    import pyopencl.array

DeviceLike = Device | cl.CommandQueue | str | int | None


class Tensor:
    """A buffer and the `TensorInfo` that says where the elements lie in it.

    Wherever a `device` is taken, it may be a `Device`, a pyopencl queue, or what `Device.open` takes.
    """

    def __init__(self, info: TensorInfo, buffer: cl.Buffer, device: DeviceLike = None) -> None:
        if buffer.size < info.nbytes:
            raise Refused(
                "buffer-too-small", f"the tensor needs {info.nbytes} bytes; its buffer has {buffer.size}"
            )
        self.info = info
        self.buffer = buffer
        self.device = _device(device)

    @classmethod
    def empty(cls, info: TensorInfo, device: DeviceLike = None) -> "Tensor":
        """A new tensor of zero bytes, so that unused lanes and a first `Sum` are defined."""
        opened = _device(device)
        tensor = cls(info, opened.allocate(info.nbytes), opened)
        cl.enqueue_fill_buffer(
            opened.queue, tensor.buffer, np.zeros(1, np.uint8), 0, tensor.buffer.size
        ).wait()
        return tensor

    @classmethod
    def from_numpy(
        cls,
        x: ArrayLike,
        layout: str = "nchw",
        quant: QuantLike | QuantScheme = None,
        *,
        row_padding: int = 0,
        strides: Sequence[int] | None = None,
        packing: int = 2,
        device: DeviceLike = None,
    ) -> "Tensor":
        """Copy the logical array `x` to the device, which stores it as `TensorInfo` says."""
        values = np.asarray(x)
        info = TensorInfo(
            values.shape,
            values.dtype,
            layout,
            quant,
            row_padding=row_padding,
            strides=strides,
            packing=packing,
        )
        opened = _device(device)
        tensor = cls(info, opened.allocate(info.nbytes), opened)
        tensor._upload(pack(values, info))
        return tensor

    @classmethod
    def wrap(
        cls,
        array: "pyopencl.array.Array",
        layout: str = "nchw",
        quant: QuantLike = None,
        *,
        shape: Sequence[int] | None = None,
        queue: cl.CommandQueue | None = None,
    ) -> "Tensor":
        """Share the memory of a C-contiguous pyopencl array, and work on its queue or on `queue`.

        The array's axes are in storage order: (N, H, W, C) for nhwc. A blocked layout needs `shape`.
        """
        stored, dtype = Layout.of(layout), DType.of(array.dtype)
        queue, buffer = queue or array.queue, array.base_data
        if not array.flags.c_contiguous or array.offset % dtype.size:
            raise Refused("array-not-contiguous", "only a C-contiguous array can be wrapped; copy it first")
        if queue is None or not isinstance(buffer, cl.MemoryObjectHolder):
            raise Refused("array-not-in-buffer", "the array needs a queue, and a buffer rather than SVM")
        if shape is None:
            shape = _logical_shape(array.shape, stored)
        info = TensorInfo(shape, dtype, stored, quant, offset=array.offset // dtype.size)
        if info.storage_size - info.offset != array.size:
            raise Refused(
                "array-size",
                f"{info.shape} in {stored} takes {info.storage_size - info.offset} elements; "
                f"the array has {array.size}",
            )
        array.finish()
        # A memory pool's buffer is no `Buffer`, but serves as one.
        return cls(info, cast(cl.Buffer, buffer), queue)

    def view(self, channels: slice) -> "Tensor":
        """A range of the channels, sharing this tensor's memory."""
        return Tensor(self.info.view(channels), self.buffer, self.device)

    def numpy(self) -> Array:
        """The logical array, once the work on this tensor's queue is done."""
        return unpack(self._download(), self.info)

    def write(self, x: ArrayLike) -> None:
        """Replace the elements with the logical array `x`. A view's neighbours stay."""
        values = np.asarray(x)
        if values.shape != self.info.shape or DType.of(values.dtype) is not self.info.dtype:
            raise Refused(
                "array-mismatch",
                f"the tensor is {self.info.dtype} {self.info.shape}, the array {values.dtype} {values.shape}",
            )
        self._upload(pack(values, self.info, self._download() if self.info.is_view else None))

    def _download(self) -> Array:
        content = np.empty(self.info.nbytes, np.uint8)
        if content.size:
            # The caller's queue may run out of order.
            self.device.queue.finish()
            cl.enqueue_copy(self.device.queue, content, self.buffer)
        return from_bytes(content, self.info)

    def _upload(self, storage: Array) -> None:
        if storage.size:
            cl.enqueue_copy(self.device.queue, self.buffer, to_bytes(storage, self.info))

    def __repr__(self) -> str:
        return f"<Tensor {self.info.dtype} {self.info.shape} {self.info.layout} on {self.device.info.name}>"


def underlying(buffer: cl.Buffer) -> tuple[cl.Buffer, int]:
    """The buffer that `buffer` is a part of, or else itself, and the byte at which it starts there."""
    try:
        parent: Any = buffer.get_info(cl.mem_info.ASSOCIATED_MEMOBJECT)
    except cl.LogicError:
        raise DeviceError(
            "a tensor's buffer, or the one that it is part of, was released; "
            "hold a Buffer in a variable while you use a sub-buffer of it"
        ) from None
    origin: Any = 0 if parent is None else buffer.get_info(cl.mem_info.OFFSET)
    return parent or buffer, origin


def _device(device: DeviceLike) -> Device:
    if isinstance(device, Device):
        return device
    return Device(device) if isinstance(device, cl.CommandQueue) else Device.open(device)


def _logical_shape(stored: tuple[int, ...], layout: Layout) -> tuple[int, ...]:
    if layout not in (Layout.NCHW, Layout.NHWC, Layout.YXFB):
        raise Refused(
            "array-size", f"give shape=(N, C, ...): an array in {layout} does not show its channels"
        )
    if layout is Layout.NHWC:
        return (*stored[:1], *stored[-1:], *stored[1:-1])
    return (*stored[:-3:-1], *stored[:-2]) if layout is Layout.YXFB else stored
