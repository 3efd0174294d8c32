"""Writes a draft as a Python file: a Kernel subclass for OpenCL, and otherwise a function."""

import inspect
import keyword
import os
import re
import textwrap
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path

import numpy as np

from clvet.fixtures.axes import REQUIRED
from clvet.fixtures.operator import Operator
from clvet.validation.errors import UsageError
from clvet.validation.init.calls import Call, call_of
from clvet.validation.init.draft import Draft, Mark, mark, quoted
from clvet.validation.init.reading import Routine

_WIDTH = 100


def target_text(routine: Routine, operator: Operator, output: Path) -> str:
    draft = Draft(routine, operator)
    call = call_of(draft)
    definitions = draft.scalars.definitions
    used = _names([*call.arguments, *call.launch, *call.before])
    for name in reversed(definitions):
        used |= _names([definitions[name]]) if name in used else set()
    if any(value.startswith("out.shape") for value in draft.values.values()):
        # Such an option gives the output's extents, which the kernel is told.
        used |= {
            axis.name
            for axis in operator.table.values()
            if axis.per_axis and axis.default is REQUIRED and axis not in operator.declared.shape_axes
        }
    limits = draft.limits(used)
    lines = [f"{name} = {text}" for name, text in definitions.items() if name in used] + call.before
    source = Path(os.path.relpath(routine.path.resolve(), output.resolve().parent))
    parameters = ", ".join(parameter.text for parameter in routine.declaration.parameters)
    head = [
        *(f"# {line}" for line in textwrap.wrap(f"A target for {routine.short_name}({parameters})", _WIDTH)),
        "# The arguments are guessed from their names. Operands are taken to be dense and row-major"
        + (", as (N, C, H, W)." if operator.declared.image else "."),
        "",
    ]
    write = _kernel_class if routine.language == "opencl" else _function
    return "\n".join([*head, *write(draft, call, source, limits, used, lines)]) + "\n"


def _function(
    draft: Draft, call: Call, source: Path, limits: dict[str, object], used: set[str], lines: list[str]
) -> list[str]:
    routine, operator = draft.routine, draft.operator
    operands = [one.name for one in operator.reads if not one.optional or one.name in used]
    options = [name for name in operator.table if name in used and _is_option(name, draft)]
    supports = _listed("SUPPORTS = {", [f"{quoted(n)}: {_text(v)}" for n, v in limits.items()], "}", "")
    if routine.language == "triton":
        imports, making = _triton_imports(routine, source, "triton" in used), ['DEVICE = "cuda"']
    else:
        kind, entry = "CudaSource" if routine.language == "cuda" else "CSource", quoted(routine.entry)
        if routine.unknown:
            entry = mark(f"the entry, as {routine.entry} with values for {', '.join(routine.unknown)}")
        imports = [f"from clvet.fixtures import {kind}"]
        making = [f"kernel = {kind}({quoted(source.as_posix())}).entry({entry})"]
    indent = "    " * (1 + call.is_in_loop)
    return [
        *imports,
        "",
        *supports,
        *making,
        "",
        "",
        f"def {operator.name}({', '.join([*operands, *options, 'out'])}):",
        *(f"    {line}" for line in lines),
        *_listed(f"{call.callee}(", [*call.arguments, *call.launch], ")", indent),
    ]


def _kernel_class(
    draft: Draft, call: Call, source: Path, limits: dict[str, object], used: set[str], lines: list[str]
) -> list[str]:
    operator, found = draft.operator, []
    fields = inspect.signature(type(operator).info_type).parameters
    for operand in operator.reads:
        if re.search(rf"\b{operand.name}\.s", " ".join([*lines, *call.arguments, *call.launch])):
            found.append(f'{operand.name} = problem.inputs["{operand.name}"]')
        if operand.optional and operand.name in draft.operands.values():
            limits[operand.name] = [True]
    found += ["out = problem.dst"] * ("out" in used)
    for axis in operator.table.values():
        if axis.name in used and _is_option(axis.name, draft):
            # A window that is global is None.
            whole = f" or {operator.reads[0].name}.shape[2:]" * (axis.per_axis and axis.default is None)
            found.append(f"{axis.name} = problem.info.{axis.name}{whole}")
        elif axis.name in fields and axis.name not in limits and axis.default not in (None, REQUIRED, ()):
            # A number stands for that number on every axis.
            limits[axis.name] = [np.ravel(axis.default)[0].item() if axis.per_axis else axis.default]
    limits |= {"rank": [2]} if operator.declared.image else {}
    classes = sorted({"Claims", "Kernel"} | used & {"Buffer", "Local"})
    return [
        f"from clvet.compute import {', '.join(classes)}",
        "",
        "",
        "class Target(Kernel):",
        f"    name = {quoted(draft.routine.short_name)}",
        f"    operator = {quoted(operator.name)}",
        f"    source = {quoted(source.as_posix())}",
        *_listed(
            "claims = Claims(", [f"{name}={_text(value)}" for name, value in limits.items()], ")", "    "
        ),
        "",
        "    def plan(self, problem, setting):",
        *(f"        {line}" for line in (*found, *lines)),
        *_listed("arguments = [", call.arguments, "]", " " * 8),
        *_listed("yield self.call(", [quoted(draft.routine.entry), "arguments", *call.launch], ")", " " * 8),
    ]


def _is_option(name: str, draft: Draft) -> bool:
    return name not in (*draft.scalars.definitions, *draft.operator.declared.operands)


def _triton_imports(routine: Routine, source: Path, needs_triton: bool) -> list[str]:
    """`source` leads from the target's folder to the kernel's file, which may be in a package."""
    path = routine.path.resolve()
    packages = list(takewhile(lambda folder: (folder / "__init__.py").is_file(), path.parents))
    module = ".".join([*(folder.name for folder in reversed(packages)), path.stem])
    if not all(part.isidentifier() and not keyword.iskeyword(part) for part in module.split(".")):
        raise UsageError(f"Python cannot import {routine.path} as {module}; rename it")
    lines = [*["import triton", ""] * needs_triton, f"from {module} import {routine.entry} as kernel"]
    if (root := Path(os.path.normpath(source.parent / ("../" * len(packages))))) == Path():
        return lines
    search = f"sys.path.insert(0, str(Path(__file__).parent / {quoted(root.as_posix())}))"
    return ["import sys", "from pathlib import Path", "", search, "", *lines]


def _names(texts: Iterable[str]) -> set[str]:
    """The variables and functions that they use."""
    code = re.sub(r'"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])*\'', "", " ".join(texts))
    return set(re.findall(r"(?<![\w.])[A-Za-z_]\w*\b(?!=)", code))


def _text(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_text, value))}]"
    return quoted(str(value)) if isinstance(value, str) and not isinstance(value, Mark) else repr(value)


def _listed(opening: str, items: list[str], closing: str, indent: str) -> list[str]:
    """On one line if that is short enough, and otherwise with a line for each item."""
    line = f"{indent}{opening}{', '.join(items)}{closing}"
    if len(line) <= _WIDTH:
        return [line]
    return [indent + opening, *(f"{indent}    {item}," for item in items), indent + closing]
