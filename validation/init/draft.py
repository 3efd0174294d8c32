"""What a first target passes to a kernel and claims for it, whatever the language."""

import re
from contextlib import suppress

from clvet.compute.dtypes import DType
from clvet.compute.errors import Refused
from clvet.fixtures.axes import REQUIRED, Axis
from clvet.fixtures.operator import Operator
from clvet.fixtures.targets.modules import FILL_IN
from clvet.fixtures.targets.native.c_types import Parameter
from clvet.validation.init.launching import geometry
from clvet.validation.init.operands import matched, plain
from clvet.validation.init.reading import Routine
from clvet.validation.init.scalars import Scalars

# Kernels that take no such argument each have a value of their own.
_BUILT_IN = {"eps": r"\b1(?:\.0*)?e-0?\d+"}
_ALSO_CALLED = {"average": "avg", "swish": "silu", "residual": "add"}


class Mark(str):
    """Asks the user for something. It prints as a call, in a dict too."""

    def __repr__(self) -> str:
        return f"{FILL_IN}({quoted(self)})"


def mark(question: str) -> str:
    return repr(Mark(question))


def quoted(text: str) -> str:
    shown = str.__repr__(text)
    return shown if '"' in text else f'"{shown[1:-1]}"'


class Draft:
    def __init__(self, routine: Routine, operator: Operator) -> None:
        self.routine, self.operator = routine, operator
        parameters = routine.declaration.parameters
        self.operands = matched(parameters, operator)
        names = [parameter.name for parameter in parameters if not parameter.pointers]
        self.scalars = Scalars(operator, names, ".numel()" if routine.language == "triton" else ".size")
        self.values = {name: value for name in names if (value := self.scalars.value(name))}
        self.geometry = (
            geometry(routine, self.values, self.scalars) if routine.declaration.is_kernel else None
        )
        self.start = self._start()
        """The input that the output must hold beforehand, if the kernel works in place."""

    def limits(self, used: set[str]) -> dict[str, object]:
        """By axis, its values or a `Mark`. `used` has the names in the arguments and the launch."""
        operator, declared = self.operator, self.operator.declared
        limits: dict[str, object] = {**self._types(), **self.scalars.limits}
        for name, (operand, _) in declared.overrides.items():
            if self.scalars.is_flat or (operand.name in self.operands.values() and operand.optional):
                limits[name] = [None]
        replacing = {axis.name for axis in operator.table.values() if axis.replaces}
        for axis in operator.table.values():
            if axis in declared.shape_axes or axis.name in (*used, *limits, *replacing, *declared.operands):
                continue
            if (value := self._fixed(axis)) is not None:
                limits[axis.name] = value
        is_complete = all(p.pointers or p.name in self.values for p in self.routine.declaration.parameters)
        for dimension in declared.dimensions:
            if dimension.many and dimension.broadcasts and not self.scalars.is_flat:
                limits[dimension.name] = [()]
            elif dimension.name in self.scalars.definitions and dimension.name not in used and is_complete:
                limits[dimension.name] = Mark(
                    f"the values of {dimension.name} that it takes, since it is not told"
                )
        if declared.image and is_complete and (untold := {"batch", "channels"} - used):
            limits["shape"] = Mark(
                f"a test of the shape, since it is not told the {' or '.join(sorted(untold))}"
            )
        return limits

    def _types(self) -> dict[str, object]:
        pointers = {p.name: p for p in self.routine.declaration.parameters if p.name in self.operands}
        by_operand = {self.operands[name]: parameter for name, parameter in pointers.items()}
        declared, result = self.operator.declared, by_operand.get(self.operator.writes[0].name)
        if (first := by_operand.get(declared.first.name, result)) is None:
            return {}
        limits = {"dtype": _type_of(first)}
        for operand, parameter in by_operand.items():
            axis = "dst_dtype" if parameter is result else declared.type_axis.get(operand, "")
            if axis in self.operator.table and (parameter.dtype, parameter.base) != (first.dtype, first.base):
                limits[axis] = _type_of(parameter)
        return limits

    def _fixed(self, axis: Axis) -> object:
        """The value of an option that the kernel is not told, if that may not be the default."""
        name, body = plain(self.routine.short_name), self.routine.declaration.body
        if axis.name in _BUILT_IN:
            literals = set(map(float, re.findall(_BUILT_IN[axis.name], body)))
            return list(literals) if len(literals) == 1 else Mark(f"the {axis.name} that it uses, in a list")
        if axis.default is False and axis.name in name.split("_"):
            return [True]
        if axis.default is not REQUIRED:
            return None
        for word, meant in _ALSO_CALLED.items():
            name = name.replace(word, meant)
        parts = [name[start:stop] for stop in range(len(name) + 1) for start in range(stop - 2)]
        # As gelu_tanh is: the value's name, and a function that the body calls.
        parts += [f"{part}_tanh" for part in parts if "tanh" in body]
        for part in sorted(filter(re.compile("[a-z]").match, parts), key=len, reverse=True):
            with suppress(ValueError):
                return [str(axis.parse(part))]
        return Mark(f"its {axis.name}, in a list")

    def _start(self) -> str | None:
        result = next(
            (n for n, operand in self.operands.items() if operand == self.operator.writes[0].name), ""
        )
        required = [operand.name for operand in self.operator.reads if not operand.optional]
        pointers = [one for one in self.routine.declaration.parameters if one.pointers and not one.is_local]
        if result and len(pointers) == 1 == len(required):
            return required[0]
        # As in BLAS, where beta scales what C holds.
        is_updated = "beta" in self.values.values() and plain(result) not in self.operands.values()
        return plain(result) if is_updated and plain(result) in self.operator.declared.operands else None


def _type_of(parameter: Parameter) -> object:
    with suppress(Refused):
        if parameter.dtype is not None and parameter.lanes == 1:
            return [str(DType.of(parameter.dtype))]
    advice = "; check too whether it counts its extents in vectors" * (parameter.lanes > 1)
    return Mark(f"the type of the elements of {parameter.text}, in a list{advice}")
