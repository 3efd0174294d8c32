"""The device's copy rate and its rate of multiply-adds, which set the floor."""

import warnings
from collections.abc import Callable
from functools import partial
from importlib.resources import files

import numpy as np
import pyopencl as cl

from clvet.compute import Device, DeviceError
from clvet.validation.bench.clocks import Clock, Work
from clvet.validation.bench.method import Method

_BYTES_PER_ITEM = {"copy_16": 16, "copy_4x16": 64, "copy_64_streaming": 64}
_OPERATIONS_PER_LANE = 2 * 6 * 128
_PATTERN = 2**20
# A GPU takes microseconds to reach its rate, which only a long copy hides.
_GPU_FACTOR = 4


class Ceilings:
    """Two buffers, each at least as large as the working set, and the ways to copy one to the other."""

    def __init__(self, device: Device, method: Method) -> None:
        self._device, self._clock = device, Clock(device, method)
        wanted = method.working_set * (_GPU_FACTOR if method.gpu else 1)
        self._size = (
            max(1, min(wanted, device.info.max_alloc, device.info.memory // 4) // _PATTERN) * _PATTERN
        )
        self._src, self._dst = device.allocate(self._size), device.allocate(self._size)
        self._pattern = np.random.default_rng(0).integers(0, 256, _PATTERN, np.uint8)
        for offset in range(0, self._size, _PATTERN):
            cl.enqueue_copy(device.queue, self._src, self._pattern, dst_offset=offset)
        with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
            source = files(__package__).joinpath("ceilings.cl").read_text()
            self._program = cl.Program(device.context, source).build()

    def copy_rates(self) -> dict[str, float]:
        """GB/s by method, counting bytes read and bytes written."""
        group = min(256, self._device.capabilities.max_group_size)
        ways = {"clEnqueueCopyBuffer": self._work(lambda queue: cl.enqueue_copy(queue, self._dst, self._src))}
        for entry, size in _BYTES_PER_ITEM.items():
            ways[entry] = self._kernel(entry, self._size // size, group)
        rates, end = {}, np.empty_like(self._pattern)
        for name, work in ways.items():
            cl.enqueue_copy(self._device.queue, self._dst, ~self._pattern, dst_offset=self._size - _PATTERN)
            rates[name] = 2 * self._size / min(self._clock.times([work]).values()) / 1e6
            cl.enqueue_copy(self._device.queue, end, self._dst, src_offset=self._size - _PATTERN)
            if not np.array_equal(end, self._pattern):
                raise DeviceError(f"{self._device.info.name} copies a buffer wrongly with {name}")
        return rates

    def multiply_add_rate(self) -> float:
        """GFLOP/s in float32, with no memory in the way. Wide vectors fill a CPU's registers, not a GPU's."""
        lanes = 4 if self._device.info.kind == "gpu" else 16
        items = self._size // 256
        work = self._kernel(
            f"multiply_add_{lanes}", items, min(256, self._device.capabilities.max_group_size)
        )
        return items * lanes * _OPERATIONS_PER_LANE / min(self._clock.times([work]).values()) / 1e6

    def empty_kernel_us(self) -> dict[str, float]:
        times = self._clock.times([self._kernel("nothing", 1, 1)])
        return {f"OpenCL {clock}": ms * 1e3 for clock, ms in times.items()}

    def _kernel(self, entry: str, items: int, group: int) -> Work:
        kernel = cl.Kernel(self._program, entry)
        kernel.set_args(self._src, self._dst)
        return self._work(lambda queue: cl.enqueue_nd_range_kernel(queue, kernel, (items,), (group,)))

    def _work(self, launch: Callable[[cl.CommandQueue], cl.Event]) -> Work:
        return Work(partial(launch, self._device.queue), [launch])
