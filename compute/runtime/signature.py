"""What a built kernel's parameters are, and the bytes of those that go by value."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pyopencl as cl

from clvet.compute.errors import BuildError
from clvet.compute.program import Program
from clvet.compute.runtime.device import Device

_SCALARS = dict(
    zip(
        ("char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float", "double"),
        map(np.dtype, ("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8")),
        strict=True,
    )
)
_NUMERIC = re.compile(rf"({'|'.join(_SCALARS)})(2|3|4|8|16)?\*?")
_SPACES = {
    cl.kernel_arg_address_qualifier.GLOBAL: "global",
    cl.kernel_arg_address_qualifier.CONSTANT: "constant",
    cl.kernel_arg_address_qualifier.LOCAL: "local",
}
_ACCESSES = {
    cl.kernel_arg_access_qualifier.READ_ONLY: "read_only",
    cl.kernel_arg_access_qualifier.WRITE_ONLY: "write_only",
    cl.kernel_arg_access_qualifier.READ_WRITE: "read_write",
}

_signatures: "WeakKeyDictionary[Device, dict[tuple[str, str], tuple[Parameter, ...]]]" = WeakKeyDictionary()
_measured: dict[tuple[Any, ...], int] = {}


class Mismatch(Exception):
    """What is wrong with one argument."""


@dataclass(frozen=True)
class Parameter:
    """Its fields are empty if the driver does not tell, as for a program that was loaded from a binary."""

    name: str = ""
    type: str = ""
    space: str = ""
    """global, constant or local, for a pointer."""
    access: str = ""
    """read_only, write_only or read_write, for an image."""
    is_const: bool = False

    @cached_property
    def element(self) -> np.dtype[Any] | None:
        """The scalar that it is, holds or points to. None for a struct or a typedef."""
        return _SCALARS[match[1]] if (match := _NUMERIC.fullmatch(self.type)) else None

    @cached_property
    def lanes(self) -> int:
        return int(match[2] or 1) if (match := _NUMERIC.fullmatch(self.type)) else 1

    @property
    def is_writable(self) -> bool:
        return not (self.is_const or self.space == "constant" or self.access == "read_only")

    def __str__(self) -> str:
        const = "const" if self.is_const and self.space == "global" else ""
        return " ".join(filter(None, (self.access, self.space, const, self.type, self.name)))


def parameters_of(kernel: cl.Kernel, program: Program, entry: str, device: Device) -> tuple[Parameter, ...]:
    known = _signatures.setdefault(device, {})
    if (program.key, entry) not in known:
        known[program.key, entry] = tuple(_parameter(kernel, index) for index in range(kernel.num_args))
    return known[program.key, entry]


def by_value(value: Any, parameter: Parameter, program: Program, device: Device) -> bytes:
    """Raises `Mismatch`. A struct or a typedef is measured by one more build, but not for raw bytes."""
    element, lanes = parameter.element, parameter.lanes
    if not isinstance(value, np.generic | np.ndarray):
        return _numbers(
            value, _scalar_type(parameter, program, device) if element is None else element, lanes
        )
    content = value.tobytes()
    if element is not None:
        record: Any = value.dtype
        given = record[0].base if record.names else record
        # Raw bytes and an integer of the other sign are taken as they are, and so are the bits of a half.
        if given.kind in "iuf" and (
            given.itemsize != element.itemsize
            or ((given.kind == "f") != (element.kind == "f") and element.itemsize > 2)
        ):
            raise Mismatch(f"it has the type {given}; give a plain Python number, or np.{element}")
        size = element.itemsize * (lanes + (lanes == 3))
    elif parameter.type and (value.dtype.kind != "V" or value.dtype.names):
        size = _measure(f"sizeof({parameter.type})", program, device)
    else:
        return content
    if len(content) != size:
        advice = "; a struct's padding counts: make its dtype with align=True" * (element is None)
        raise Mismatch(f"it has {len(content)} bytes, and {parameter.type} has {size}{advice}")
    return content


def _parameter(kernel: cl.Kernel, index: int) -> Parameter:
    info = cl.kernel_arg_info
    fields = (info.NAME, info.TYPE_NAME, info.ADDRESS_QUALIFIER, info.ACCESS_QUALIFIER, info.TYPE_QUALIFIER)
    try:
        answers: list[Any] = [kernel.get_arg_info(index, field) for field in fields]
    except cl.Error as error:
        if error.code != cl.status_code.KERNEL_ARG_INFO_NOT_AVAILABLE:
            raise
        return Parameter()
    name, spelt, space, access, qualifiers = answers
    spelt = spelt.rstrip("\0").replace(" *", "*")
    if spelt.startswith("image"):
        return Parameter(name, spelt, access=_ACCESSES.get(access, "read_only"))
    is_const = bool(qualifiers & cl.kernel_arg_type_qualifier.CONST)
    return Parameter(name, spelt, _SPACES.get(space, ""), is_const=is_const)


def _numbers(value: Any, element: np.dtype[Any], lanes: int) -> bytes:
    numbers = list(value) if isinstance(value, tuple | list) else [value]
    if len(numbers) != lanes:
        raise Mismatch(f"give a tuple of {lanes} numbers" if lanes > 1 else "give one number")
    for number in numbers:
        if element.kind == "f" and isinstance(number, int | float | np.number):
            continue
        if not isinstance(number, int | np.integer):
            raise Mismatch(f"{number!r} is not {'a' if element.kind == 'f' else 'a whole'} number")
        if not np.iinfo(element).min <= number <= np.iinfo(element).max:
            raise Mismatch(f"{number} is out of its range")
    # A vector of three has the size of one of four.
    with np.errstate(over="ignore"):
        return np.array(numbers + [0] * (lanes == 3), element).tobytes()


def _scalar_type(parameter: Parameter, program: Program, device: Device) -> np.dtype[Any]:
    if not (name := parameter.type):
        raise Mismatch("the driver does not tell its type; give a NumPy scalar, such as np.int32(3)")
    try:
        traits = _measure(f"sizeof({name}) * 4 + (({name})0.5f > 0) + (({name})-1 < 0)", program, device)
    except BuildError:
        raise Mismatch("that is no scalar type; give a NumPy record or array of the same bytes") from None
    return np.dtype(f"{'uif'[traits % 4]}{traits // 4}")


def _measure(expression: str, program: Program, device: Device) -> int:
    """The value of a constant expression at the end of `program`."""
    key = device.info.identity, program.key, expression
    if key not in _measured:
        first, *others = program.files
        text = (
            f"{first.text}\nkernel void clvet_measure(global int *clvet_out) {{ *clvet_out = {expression}; }}"
        )
        probe = replace(program, files=(replace(first, text=text), *others))
        kernel, result = device.programs.kernel(probe, "clvet_measure"), np.zeros(1, np.int32)
        buffer = device.allocate(result.nbytes)
        cl.enqueue_copy(device.queue, result, buffer, wait_for=[kernel(device.queue, (1,), None, buffer)])
        _measured[key] = int(result[0])
    return _measured[key]
