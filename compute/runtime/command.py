"""Binds a plan to tensors, so that running it is only an enqueue."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations, product
from typing import Any

import numpy as np
import pyopencl as cl

from clvet.compute.errors import DeviceError, Refused
from clvet.compute.launch import Argument, Buffer, Launch, Local
from clvet.compute.problem import Problem
from clvet.compute.runtime import limits
from clvet.compute.runtime.device import Device
from clvet.compute.runtime.tensor import Tensor
from clvet.compute.tensor_info import Storage
from clvet.compute.tuning import Capabilities

BoundLaunch = tuple[cl.Kernel, tuple[int, ...], tuple[int, ...] | None]
"""A kernel with its arguments set, and its global and local size."""


class Command:
    """Built kernels with their arguments set."""

    def __init__(
        self, device: Device, plan: Callable[[Capabilities], Sequence[Launch]], tensors: Mapping[str, Tensor]
    ) -> None:
        self._device = device
        # A kernel object does not keep its buffers alive.
        self._held = []
        self.steps: list[BoundLaunch] = []
        for launch, kernel in self._built(plan, device.capabilities):
            if kernel.num_args != len(launch.arguments):
                raise DeviceError(
                    f"{launch.entry} takes {kernel.num_args} arguments, but {len(launch.arguments)} are given"
                )
            for index, argument in enumerate(launch.arguments):
                value = _bind(argument, device, tensors)
                self._held.append(value)
                try:
                    kernel.set_arg(index, value)
                except cl.Error as error:
                    raise DeviceError(
                        f"argument {index} of {launch.entry} cannot be {argument!r}: {error}. "
                        "Give numbers as NumPy scalars of the parameter's type, such as np.int32(3)"
                    ) from None
            self.steps.append((kernel, launch.global_size, launch.local_size))

    def enqueue(self, wait_for: Sequence[cl.Event] | None) -> cl.Event:
        queue = self._device.queue
        if not self.steps:
            return cl.enqueue_marker(queue, wait_for)
        for kernel, global_size, local_size in self.steps:
            try:
                event = cl.enqueue_nd_range_kernel(queue, kernel, global_size, local_size, None, wait_for)
            except cl.Error as error:
                raise limits.refusal(error, kernel, global_size, local_size, queue.device) or error from None
            # The caller's queue may run out of order.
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


def _bind(argument: Argument, device: Device, tensors: Mapping[str, Tensor]) -> Any:
    if isinstance(argument, Buffer):
        return tensors[argument.name].buffer if argument.name in tensors else None
    if isinstance(argument, Local):
        return cl.LocalMemory(argument.nbytes)
    if isinstance(argument, np.ndarray):
        device.check_size(argument.nbytes)
        content = np.ascontiguousarray(argument).view(np.uint8)
        return cl.Buffer(device.context, cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR, hostbuf=content)
    return argument.tobytes() if isinstance(argument, np.generic) else argument


def _extent(tensor: Tensor) -> tuple[int, int, int]:
    """The underlying buffer, and the first and one past the last byte that the tensor can touch."""
    try:
        parent: Any = tensor.buffer.get_info(cl.mem_info.ASSOCIATED_MEMOBJECT)
    except cl.LogicError:
        raise DeviceError(
            "a tensor's buffer, or the one that it is part of, was released; "
            "hold a Buffer in a variable while you use a sub-buffer of it"
        ) from None
    origin: Any = 0 if parent is None else tensor.buffer.get_info(cl.mem_info.OFFSET)
    info = tensor.info
    backwards = sum(min(stride, 0) * (n - 1) for stride, n in zip(info.strides, info.shape, strict=True))
    return (
        (parent or tensor.buffer).int_ptr,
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
