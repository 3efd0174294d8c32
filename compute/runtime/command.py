"""Binds a plan to tensors, so that running it is only an enqueue."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import combinations, product

import pyopencl as cl

from clvet.compute.errors import DeviceError, Refused
from clvet.compute.launch import Launch
from clvet.compute.problem import Problem
from clvet.compute.runtime import limits
from clvet.compute.runtime.binding import Allocator, Binding
from clvet.compute.runtime.device import Device
from clvet.compute.runtime.tensor import Tensor, underlying
from clvet.compute.tensor_info import Storage
from clvet.compute.tuning import Capabilities

BoundLaunch = tuple[cl.Kernel, tuple[int, ...], tuple[int, ...] | None]
"""A kernel with its arguments set, and its global and local size."""


class Command:
    """Built kernels with their arguments set."""

    def __init__(
        self,
        device: Device,
        plan: Callable[[Capabilities], Sequence[Launch]],
        tensors: Mapping[str, Tensor],
        outputs: Collection[str] = (),
        allocator: Allocator | None = None,
        operands: Collection[str] = (),
    ) -> None:
        """`outputs` names those of `tensors` that the plan is to write. Raises `ArgumentError`.

        `operands` names those of the operator, of which `tensors` may lack the optional ones.
        """
        self._device = device
        # A kernel object does not keep its buffers alive, but this does.
        self._binding = Binding(device, tensors, outputs, allocator or Allocator(device))
        built = self._built(plan, device.capabilities)
        self._images = [self._binding.set_arguments(launch, kernel) for launch, kernel in built]
        self._binding.check(operands)
        self.steps: list[BoundLaunch] = [(kernel, one.global_size, one.local_size) for one, kernel in built]

    def enqueue(self, wait_for: Sequence[cl.Event] | None) -> cl.Event:
        queue = self._device.queue
        if not self.steps:
            return cl.enqueue_marker(queue, wait_for)
        # The caller's queue may run out of order, so each command waits for the one before.
        for (kernel, global_size, local_size), images in zip(self.steps, self._images, strict=True):
            for image in images:
                wait_for = (image.fill(wait_for),)
            try:
                event = cl.enqueue_nd_range_kernel(queue, kernel, global_size, local_size, None, wait_for)
            except cl.Error as error:
                raise limits.refusal(error, kernel, global_size, local_size, queue.device) or error from None
            for image in filter(images.get, images):
                event = image.copy_back((event,))
            wait_for = (event,)
        return event

    def _built(
        self, plan: Callable[[Capabilities], Sequence[Launch]], planned: Capabilities
    ) -> list[tuple[Launch, cl.Kernel]]:
        """Only a built kernel knows its limits, so a plan that exceeds them is made again for lower ones."""
        built = []
        for launch in plan(planned):
            kernel = self._device.programs.acquire(launch.program, launch.entry, self)
            if excess := limits.excess(launch, kernel, self._device, planned):
                if excess.lower == planned:
                    raise DeviceError(excess.message)
                return self._built(plan, excess.lower)
            built.append((launch, kernel))
        return built


def bind_outputs(
    problem: Problem, inputs: Mapping[str, Tensor], given: Mapping[str, Tensor]
) -> dict[str, Tensor]:
    """Every output of `problem`: the given tensors, checked, and new ones for the rest."""
    wanted = {name: problem.buffers[name] for name in problem.outputs}
    device = next(iter(inputs.values())).device
    for name, tensor in given.items():
        if name not in wanted:
            raise Refused(
                "unknown-output", f"there is no output {name!r}; the outputs are {', '.join(wanted)}"
            )
        if tensor.info != wanted[name]:
            raise Refused("dst-shape", f"{name} must be a tensor of {wanted[name]}")
        if Storage.BROADCAST in tensor.info.storage:
            raise Refused(
                "dst-overlaps-src", f"{name} has a stride of 0; give each element memory of its own"
            )
    for name, tensor in (*inputs.items(), *given.items()):
        if tensor.device.context != device.context:
            raise Refused(
                "dst-context", f"{name} is in another OpenCL context; put it on the source's device"
            )
    for (first, a), (second, b) in (*product(inputs.items(), given.items()), *combinations(given.items(), 2)):
        if _overlap(a, b):
            raise Refused("dst-overlaps-src", f"{second} overlaps {first}; give it memory of its own")
    return {name: given.get(name) or Tensor.empty(info, device) for name, info in wanted.items()}


def _extent(tensor: Tensor) -> tuple[int, int, int]:
    """The underlying buffer, and the first and one past the last byte that the tensor can touch."""
    whole, origin = underlying(tensor.buffer)
    info = tensor.info
    backwards = sum(min(stride, 0) * (n - 1) for stride, n in zip(info.strides, info.shape, strict=True))
    return (
        whole.int_ptr,
        origin + (info.offset + backwards) * info.dtype.bits // 8,
        origin + info.nbytes,
    )


def _overlap(a: Tensor, b: Tensor) -> bool:
    (memory_a, start_a, stop_a), (memory_b, start_b, stop_b) = _extent(a), _extent(b)
    if memory_a != memory_b or stop_a <= start_b or stop_b <= start_a:
        return False
    x, y = a.info, b.info
    if not (x.size and y.size):
        return False
    if x.is_strided or y.is_strided or len(x.shape) < 2 or len(y.shape) < 2:
        return True
    blocks, rest = divmod(start_b - start_a, x.strides[1] * x.dtype.size)
    same_frame = (x.dtype, x.layout, x.strides, x.shape[0], x.spatial) == (
        (y.dtype, y.layout, y.strides, y.shape[0], y.spatial)
    )
    if rest or stop_a != stop_b or not same_frame:
        return True
    # Two views of one tensor: their bytes interleave, so compare their channels.
    first_b = blocks * x.layout.block + y.first_lane - x.first_lane
    return -y.shape[1] < first_b < x.shape[1]
