"""A queue, with the programs built for it."""

import os
from collections.abc import Iterable
from functools import cache

import pyopencl as cl

from clvet.compute.errors import DeviceError, NoDevice, TooLarge
from clvet.compute.runtime import probe
from clvet.compute.runtime.discovery import describe, handles, matching, remedy
from clvet.compute.runtime.programs import ProgramCache

_programs = cache(ProgramCache)


class Device:
    """`Device.open()` chooses one. `Device(queue)` works on the caller's queue."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        self.queue = queue
        try:
            self.context = queue.context
        except cl.LogicError:
            raise DeviceError(
                "the queue's context was released, and this driver does not let a queue keep it alive; "
                "hold the Context in a variable while you pass the queue"
            ) from None
        self.handle = queue.device
        self.info = describe(self.handle)
        if reason := probe.shortfall(self.info):
            raise DeviceError(f"{self.info} cannot be used: {reason}")
        self.capabilities = self.info.capabilities
        self.alignment: int = self.handle.mem_base_addr_align // 8
        """Bytes that the origin of a sub-buffer must be a multiple of."""
        self.programs = _programs(self.context, self.handle)

    @classmethod
    def open(cls, spec: str | int | None = None, needs: Iterable[str] = ()) -> "Device":
        """The best working device that `spec` names: "cpu", "gpu", an index or part of a name.

        None reads CLVET_DEVICE, and failing that prefers a GPU and never takes a simulator.
        Above all it prefers one that has the `needs`: extensions, "sub-groups" and "images".
        """
        return _open(os.environ.get("CLVET_DEVICE") if spec is None else str(spec), frozenset(needs))

    def require(self, extensions: Iterable[str], user: str) -> None:
        if missing := self.info.lacking(set(extensions)):
            raise DeviceError(f"{user} needs {', '.join(missing)}, which {self.info.name} lacks")

    def check_size(self, nbytes: int) -> None:
        if nbytes > self.info.max_alloc:
            raise TooLarge(
                f"a tensor of {nbytes:,} bytes is too large for {self.info.name}, "
                f"whose buffers hold at most {self.info.max_alloc:,}"
            )

    def allocate(self, nbytes: int) -> cl.Buffer:
        self.check_size(nbytes)
        try:
            # OpenCL has no empty buffers.
            return cl.Buffer(self.context, cl.mem_flags.READ_WRITE, max(nbytes, 1))
        except cl.MemoryError:
            raise TooLarge(f"{self.info.name} has no room for another {nbytes:,} bytes") from None

    def __repr__(self) -> str:
        return f"<Device {self.info}>"


@cache
def _open(spec: str | None, needs: frozenset[str]) -> Device:
    faults = []
    for candidate in matching(spec, needs):
        reason = probe.fault(candidate, remembered=True)
        if reason is None:
            return _device_at(candidate.index)
        faults.append(f"{candidate}: {reason}")
    raise NoDevice("\n  ".join([f"no OpenCL device works; {remedy()}", *faults]))


@cache
def _device_at(index: int) -> Device:
    return device_of(handles()[index])


def device_of(handle: cl.Device) -> Device:
    """A device with a context and a queue of its own."""
    # On Intel's CPU runtime a context becomes invalid once only its queue refers to it.
    context = cl.Context([handle])
    return Device(cl.CommandQueue(context))
