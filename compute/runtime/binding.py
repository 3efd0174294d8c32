"""Sets a launch's arguments, each once it is known to fit its parameter."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pyopencl as cl

from clvet.compute.dtypes import Array, DType
from clvet.compute.errors import ArgumentError
from clvet.compute.launch import INDICES, Argument, Buffer, Image, Launch, Local, Sampler, Workspace
from clvet.compute.runtime.device import Device
from clvet.compute.runtime.images import BufferImage, ImageFormat, format_of, sampler_of
from clvet.compute.runtime.pointer_use import computes_with, only_indexes
from clvet.compute.runtime.signature import Mismatch, Parameter, by_value, parameters_of
from clvet.compute.runtime.tensor import Tensor


class Allocator:
    """Makes the memory that a plan needs beside its tensors. Validation puts guards around it."""

    def __init__(self, device: Device) -> None:
        self.device = device

    def undeclared(self, name: str) -> Array | None:
        """The values of an input that is no tensor of the problem, such as a post-op's operand."""
        return None

    def constant(self, name: str, values: Array) -> cl.Buffer:
        self.device.check_size(values.nbytes)
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
        return cl.Buffer(self.device.context, flags, hostbuf=np.ascontiguousarray(values).view(np.uint8))

    def workspace(self, wanted: Workspace) -> cl.Buffer:
        return self.device.allocate(wanted.nbytes)

    def pixels(self, name: str, nbytes: int) -> Array | None:
        """Host memory for an image to lie in, or None to leave that to the driver."""
        return None


class Binding:
    """The arguments of the launches of one plan."""

    def __init__(
        self, device: Device, tensors: Mapping[str, Tensor], outputs: Collection[str], allocator: Allocator
    ) -> None:
        self._device, self._tensors, self._outputs, self._allocator = device, tensors, outputs, allocator
        self._workspaces: dict[str, tuple[Workspace, cl.Buffer]] = {}
        self._images: dict[tuple[int, ImageFormat], BufferImage] = {}
        self._held: list[object] = []
        self._misfits: dict[tuple[str, object], list[str]] = defaultdict(list)
        """By check and buffer, what is wrong with each parameter that gets it. Empty where nothing is."""
        self._given: set[int] = set()
        self._absent: set[str] = set()

    def set_arguments(self, launch: Launch, kernel: cl.Kernel) -> dict[BufferImage, bool]:
        """The images among them, and whether the launch may write each. Raises `ArgumentError`."""
        parameters = parameters_of(kernel, launch.program, launch.entry, self._device)
        if len(parameters) != len(launch.arguments):
            listed = ", ".join(filter(None, map(str, parameters)))
            raise ArgumentError(
                f"{launch.entry} takes {len(parameters)} arguments, but {len(launch.arguments)} are given"
                + f": {launch.entry}({listed})" * bool(listed)
            )
        images: dict[BufferImage, bool] = {}
        for index, (argument, parameter) in enumerate(zip(launch.arguments, parameters, strict=True)):
            try:
                value = self._value(argument, parameter, launch, index)
                self._held.append(value)
                if isinstance(value, BufferImage):
                    images[value] = images.get(value, False) or parameter.is_writable
                    value = value.image
                kernel.set_arg(index, value)
            except (Mismatch, cl.LogicError) as error:
                raise ArgumentError(
                    f"{_place(launch, index, parameter)} cannot be {_text(argument)}: {error}"
                ) from None
        return images

    def check(self, operands: Collection[str]) -> None:
        """Raises `ArgumentError` for what only a whole plan shows. `operands` are all of the operator's.

        One parameter that fits a buffer is enough: at the others it may stand in for one that is not used.
        """
        for misfits in filter(all, self._misfits.values()):
            raise ArgumentError(misfits[0])
        known = {f"{name}{part}" for name in operands for part in ("", "_scale", "_zero_point")}
        unknown = self._absent - known - {INDICES.name}
        left_out = {id(one): name for name, one in self._tensors.items() if id(one) not in self._given}
        # With nothing left out, any name may stand for a null pointer.
        if unknown and left_out:
            raise ArgumentError(
                f"Buffer({min(unknown)!r}) names no operand, and no argument gives "
                f"{' or '.join(left_out.values())}. For a null pointer, give None"
            )

    def _value(self, argument: Argument, parameter: Parameter, launch: Launch, index: int) -> Any:
        if parameter.type and not isinstance(argument, (wanted := _wanted(parameter))[0]):
            raise Mismatch(f"give {wanted[1]}")
        content = argument.content if isinstance(argument, Image) else argument
        if isinstance(content, Buffer) and content.name in self._outputs:
            self._misfits["access", id(self._tensors[content.name])].append(
                _unwritten(content, launch, index, parameter)
            )
        if isinstance(argument, Image):
            return self._image(argument, parameter, index)
        if isinstance(argument, Sampler):
            return sampler_of(argument, self._device)
        if isinstance(argument, Local):
            return cl.LocalMemory(argument.nbytes)
        # What pyopencl makes of a vector is an array of no axes.
        is_table = isinstance(argument, np.ndarray) and (
            parameter.space or (argument.ndim and not parameter.type)
        )
        if isinstance(argument, Buffer | Workspace) or is_table:
            buffer, dtype, _ = self._memory(argument, index)
            if buffer is not None:
                self._misfits["type", buffer.int_ptr].append(
                    _mistyped(argument, dtype, launch, index, parameter)
                )
            return buffer
        if argument is None or isinstance(argument, cl.MemoryObjectHolder | cl.LocalMemory | cl.Sampler):
            return argument
        return by_value(argument, parameter, launch.program, self._device)

    def _image(self, wanted: Image, parameter: Parameter, index: int) -> BufferImage:
        name = getattr(wanted.content, "name", f"argument {index}")
        buffer, dtype, nbytes = self._memory(wanted.content, index)
        if buffer is None:
            raise Mismatch(f"the case has no {name}, and OpenCL has no null image")
        is_input = not isinstance(wanted.content, Workspace) and name not in self._outputs
        if is_input and parameter.access == "write_only":
            raise Mismatch(f"{name} is an input")
        form = format_of(wanted, parameter, dtype, nbytes)
        # One image for one buffer, or the copy of an image that was not written would undo the other's.
        if (key := (buffer.int_ptr, form)) not in self._images:
            self._images[key] = BufferImage(form, buffer, self._device, self._allocator.pixels(name, nbytes))
        return self._images[key]

    def _memory(self, content: Any, index: int) -> tuple[cl.Buffer | None, np.dtype[Any], int]:
        """The buffer, the type of its elements, and its bytes."""
        name = f"argument {index}"
        if isinstance(content, Workspace):
            if content.name not in self._workspaces:
                self._workspaces[content.name] = content, self._allocator.workspace(content)
            first, buffer = self._workspaces[content.name]
            if first.nbytes != content.nbytes:
                raise Mismatch(f"it has another size than {_text(first)} before it")
            return buffer, DType.of(content.dtype).numpy, content.nbytes
        if isinstance(content, Buffer):
            if tensor := self._tensors.get(content.name):
                self._given.add(id(tensor))
                return tensor.buffer, tensor.info.dtype.numpy, tensor.info.nbytes
            name, content = content.name, self._allocator.undeclared(content.name)
            if content is None:
                self._absent.add(name)
                return None, np.dtype(np.uint8), 0
        self._held.append(buffer := self._allocator.constant(name, content))
        return buffer, content.dtype, content.nbytes


def _wanted(parameter: Parameter) -> tuple[tuple[type, ...], str]:
    """The kinds of argument that a parameter takes, and those in words."""
    if parameter.access:
        return (Image, cl.Image), "an Image, such as Image(SRC, width)"
    if parameter.space == "local":
        return (Local, cl.LocalMemory), "Local(nbytes)"
    if parameter.space:
        return (
            Buffer,
            Workspace,
            np.ndarray,
            type(None),
            cl.Buffer,
        ), "a Buffer, a Workspace, an array or None"
    if parameter.type == "sampler_t":
        return (Sampler, cl.Sampler), "a Sampler"
    return (int, float, tuple, list, np.generic, np.ndarray), "a number, a tuple or a NumPy record"


def _unwritten(output: Buffer, launch: Launch, index: int, parameter: Parameter) -> str:
    """Empty if the kernel may write the output through this parameter."""
    if parameter.is_writable or output.cast:
        return ""
    if not (parameter.access or only_indexes(launch.program, launch.entry, parameter.name)):
        return ""
    place = _place(launch, index, parameter)
    return f"the output {output.name} is given only as {place}, which is not written"


def _mistyped(
    argument: Argument, dtype: np.dtype[Any], launch: Launch, index: int, parameter: Parameter
) -> str:
    """Empty if the types may fit. Kernels use integer pointers for bytes, packed values and bits."""
    element = parameter.element
    if element is None or not (element.kind == dtype.kind == "f") or element == dtype:
        return ""
    if getattr(argument, "cast", False) or not computes_with(launch.program, launch.entry, parameter.name):
        return ""
    return f"{_place(launch, index, parameter)} cannot be {_text(argument)}: it holds {dtype}"


def _place(launch: Launch, index: int, parameter: Parameter) -> str:
    return f"argument {index} of {launch.entry}" + f" (`{parameter}`)" * bool(parameter.type)


def _text(argument: object) -> str:
    if isinstance(argument, Buffer | Workspace):
        return f"the {type(argument).__name__} {argument.name}"
    if isinstance(argument, Image):
        return f"an Image of {_text(argument.content)}"
    if isinstance(argument, np.ndarray | np.void) and argument.dtype.names:
        return f"the record {argument}"
    if isinstance(argument, np.ndarray) and argument.ndim:
        return f"an array of {argument.dtype}"
    return repr(argument)
