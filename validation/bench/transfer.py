"""Moves a sample into full device tensors, and checks full outputs, an image at a time where possible."""

import numpy as np
import pyopencl as cl

from clvet.compute import Tensor, TensorInfo
from clvet.compute.dtypes import Array
from clvet.compute.storage import pack, unpack
from clvet.validation.bench.sample import Checker, Sample


def upload(tensor: Tensor, sample: Sample, x: Array) -> None:
    """Fill `tensor` with the repeats of `x`. The host arranges the distinct images, the device the rest."""
    info, queue = tensor.info, tensor.device.queue
    if _scattered(info):
        tensor.write(sample.whole(x))
        return
    image, runs = _image(info)
    size = image.nbytes // runs
    for n, source in enumerate(sample.images.tolist()):
        if n == source:
            stored = pack(sample.widened(x[n : n + 1]), image).view(np.uint8).reshape(runs, size)
        for run in range(runs):
            start = run * info.shape[0] * size
            if n == source:
                cl.enqueue_copy(queue, tensor.buffer, stored[run], dst_offset=start + n * size)
            else:
                buffer, origin, to = tensor.buffer, start + source * size, start + n * size
                cl.enqueue_copy(queue, buffer, buffer, byte_count=size, src_offset=origin, dst_offset=to)
    queue.finish()


def check(name: str, tensor: Tensor, sample: Sample, checker: Checker) -> None:
    """Read every element back. An image with the same bytes as one that passed is not unpacked."""
    info = tensor.info
    if not checker.piecewise:
        checker.check(name, 0, tensor.numpy())
        return
    if _scattered(info):
        for n, got in enumerate(tensor.numpy()):
            checker.check(name, n, got[None])
        return
    image, runs = _image(info)
    size = image.nbytes // runs
    stored = np.empty((runs, size), np.uint8)
    passed: dict[int, Array] = {}
    for n, source in enumerate(sample.images.tolist()):
        for run in range(runs):
            start = (run * info.shape[0] + n) * size
            cl.enqueue_copy(tensor.device.queue, stored[run], tensor.buffer, src_offset=start)
        if source not in passed or not np.array_equal(stored, passed[source]):
            checker.check(name, n, unpack(stored.reshape(-1).view(info.dtype.numpy), image))
            passed[source] = stored.copy()


def clone(tensor: Tensor) -> Tensor:
    device = tensor.device
    copy = Tensor(tensor.info, device.allocate(tensor.info.nbytes), device)
    cl.enqueue_copy(device.queue, copy.buffer, tensor.buffer, byte_count=tensor.info.nbytes)
    return copy


def _scattered(info: TensorInfo) -> bool:
    """Whether an image lies in too many pieces to move by itself."""
    return info.is_view or info.layout.order.endswith("n")


def _image(info: TensorInfo) -> tuple[TensorInfo, int]:
    """One image on its own, and in how many runs the full tensor stores it."""
    image = TensorInfo(
        (1, *info.shape[1:]), info.dtype, info.layout, info.quant, row_padding=info.row_padding
    )
    return image, image.storage_size // info.strides[0]
