"""Moves a sample into full device tensors, and checks full outputs, an image at a time where possible."""

import numpy as np
import pyopencl as cl

from clvet.compute import Tensor, TensorInfo
from clvet.compute.dtypes import Array
from clvet.compute.storage import pack, unpack
from clvet.validation.bench.checker import Checker
from clvet.validation.bench.sample import Repeats, Sample, in_order, repeated

_MOST_IMAGES = 1024


def upload(tensor: Tensor, sample: Sample, name: str) -> None:
    """Fill `tensor` with the repeats of an input. The host arranges distinct images, the device the rest."""
    info, queue, x = tensor.info, tensor.device.queue, sample.inputs[name]
    repeats = dict(sample.repeats_of(name))
    if not _has_images(info, sample, repeats):
        tensor.write(repeated(in_order(x, info.strides), repeats))
        return
    image, runs = _image(info)
    size = image.nbytes // runs
    for n, source in enumerate(repeats.pop(0).tolist()):
        if n == source:
            stored = pack(repeated(x[n : n + 1], repeats), image).view(np.uint8).reshape(runs, size)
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
    info, repeats = tensor.info, sample.repeats[name]
    if not _has_images(info, sample, repeats):
        checker.check(name, tensor.numpy())
        return
    image, runs = _image(info)
    size = image.nbytes // runs
    stored = np.empty((runs, size), np.uint8)
    passed: dict[int, Array] = {}
    for n, source in enumerate(repeats[0].tolist()):
        for run in range(runs):
            start = (run * info.shape[0] + n) * size
            cl.enqueue_copy(tensor.device.queue, stored[run], tensor.buffer, src_offset=start)
        if source not in passed or not np.array_equal(stored, passed[source]):
            checker.check(name, unpack(stored.reshape(-1).view(info.dtype.numpy), image), n)
            passed[source] = stored.copy()


def clone(tensor: Tensor) -> Tensor:
    device = tensor.device
    copy = Tensor(tensor.info, device.allocate(tensor.info.nbytes), device)
    cl.enqueue_copy(device.queue, copy.buffer, tensor.buffer, byte_count=tensor.info.nbytes)
    return copy


def _has_images(info: TensorInfo, sample: Sample, repeats: Repeats) -> bool:
    """Whether it is a batch of repeated images, each in few enough pieces to move by itself."""
    is_batch = sample.case.fixture.declared.image and 0 in repeats and len(repeats[0]) <= _MOST_IMAGES
    return (
        is_batch
        and info.rank > 0
        and not (info.is_view or info.is_strided or info.layout.order.endswith("n"))
    )


def _image(info: TensorInfo) -> tuple[TensorInfo, int]:
    """One image on its own, and in how many runs the full tensor stores it."""
    image = TensorInfo(
        (1, *info.shape[1:]), info.dtype, info.layout, info.quant, row_padding=info.row_padding
    )
    return image, image.storage_size // info.strides[0]
