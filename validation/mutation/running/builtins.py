"""Spares PoCL the declarations of built-in functions that a program does not call.

It reads some fifteen thousand of them twice for every build, which is a fifth of the time. A program that
brings those it needs, from PoCL's own header and with all their overloads, compiles to the same code.
"""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyopencl as cl
from pyopencl._cl import _Program

from clvet.compute import Device
from clvet.compute.program import Program

WITHOUT_HEADER = "-D_OPENCL_H_"
"""The build option that sets the header's include guard."""

LABEL = "clvet_builtins.h"
"""What a build log calls the declarations."""

_HEADER = re.compile(r"^error: (/.*/opencl-c\.h):\d", re.MULTILINE)
_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
_PART = re.compile(r"#(?:.*\\\n)*.*|[^#;\s][^#;]*;?")
_FUNCTION = re.compile(r"(?!#|typedef)[^(]*?\b([a-z]\w*)\s*\(")
# PoCL renames most built-ins, and its log has the new name.
_NAME = re.compile(r"(?:_cl_)?(\w+)")


@dataclass(frozen=True)
class Declared(Program):
    """A program to build `WITHOUT_HEADER`."""

    declarations: str = ""

    @cached_property
    def text(self) -> str:
        return f'#line 1 "{LABEL}"\n' + self.declarations + Program(self.files, self.defines).text


@dataclass(frozen=True)
class Builtins:
    parts: tuple[tuple[str, str], ...] = ()
    """The header's directives and declarations, each after the name of its function, if any."""

    @classmethod
    def of(cls, device: Device) -> "Builtins":
        """Empty where the compiler has no such header. It names the file when a macro breaks a line of it."""
        handle = device.queue.device
        if handle.platform.name != "Portable Computing Language":
            return cls()
        program = _Program(device.context, "kernel void none(void) {}")
        try:
            with _stderr_muted():
                program._build(b"-w -Dget_work_dim=0", [handle])
        except cl.Error:
            if found := _HEADER.search(str(program.get_build_info(handle, cl.program_build_info.LOG))):
                return cls.parse(Path(found[1]).read_text(encoding="utf-8"))
        return cls()

    @classmethod
    def parse(cls, header: str) -> "Builtins":
        text = _COMMENT.sub(" ", header).replace("#ifndef _OPENCL_H_", "#if 1")
        parts = (part for part in _PART.findall(text) if not part.startswith("#include"))
        return cls(tuple((match[1] if (match := _FUNCTION.match(part)) else "", part) for part in parts))

    def named_in(self, text: str) -> set[str]:
        return self._names.intersection(_NAME.findall(text))

    def declared(self, program: Program, names: Collection[str]) -> Declared:
        lines = "".join(f"{part}\n" for name, part in self.parts if not name or name in names)
        return Declared(program.files, program.defines, program.options, lines)

    @cached_property
    def _names(self) -> set[str]:
        return {name for name, _ in self.parts}


@contextmanager
def _stderr_muted() -> Iterator[None]:
    """Clang counts its errors there."""
    with Path(os.devnull).open("wb") as nowhere, os.fdopen(os.dup(2), "wb") as before:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(before.fileno(), 2)
