"""Sets a launch's arguments, each once it is known to fit its parameter."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pyopencl as cl

from clvet.compute.dtypes import Array, DType
from clvet.compute.errors import ArgumentError
from clvet.compute.launch import Argument, Buffer, Image, Launch, Local, Sampler, Workspace
from clvet.compute.runtime.device import Device
from clvet.compute.runtime.images import BufferImage, ImageFormat, format_of, sampler_of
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
        self._unwritable: dict[str, str] = {}
        self._writable: set[str] = set()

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

    def check_outputs(self) -> None:
        for name in self._unwritable.keys() - self._writable:
            raise ArgumentError(
                f"the output {name} is given only as {self._unwritable[name]}, which is not written"
            )

    def _value(self, argument: Argument, parameter: Parameter, launch: Launch, index: int) -> Any:
        if parameter.type and not isinstance(argument, (wanted := _wanted(parameter))[0]):
            raise Mismatch(f"give {wanted[1]}")
        content = argument.content if isinstance(argument, Image) else argument
        if isinstance(content, Buffer) and content.name in self._outputs:
            if parameter.is_writable or content.cast:
                self._writable.add(content.name)
            else:
                self._unwritable[content.name] = _place(launch, index, parameter)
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
            if not (isinstance(argument, Buffer) and argument.cast):
                _check_pointer(dtype, parameter)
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
                return tensor.buffer, tensor.info.dtype.numpy, tensor.info.nbytes
            name, content = content.name, self._allocator.undeclared(content.name)
            if content is None:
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


def _check_pointer(dtype: np.dtype[Any], parameter: Parameter) -> None:
    """Integer pointers are left alone, since kernels use them for bytes, packed values and bits."""
    element = parameter.element
    if element is not None and element.kind == dtype.kind == "f" and element != dtype:
        raise Mismatch(f"it holds {dtype}. If the kernel casts the pointer, give a Buffer cast=True")


def _place(launch: Launch, index: int, parameter: Parameter) -> str:
    return f"argument {index} of {launch.entry}" + f" (`{parameter}`)" * bool(parameter.type)


def _text(argument: object) -> str:
    if isinstance(argument, Buffer | Workspace):
        return f"the {type(argument).__name__} {argument.name}"
    if isinstance(argument, Image):
        return f"an Image of {_text(argument.content)}"
    if isinstance(argument, np.ndarray) and argument.ndim:
        return f"an array of {argument.dtype}"
    return repr(argument)
