"""One kernel launch, described without a device."""

import hashlib
import re
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from pathlib import Path

import numpy as np

from clvet.compute.dtypes import Array
from clvet.compute.errors import BuildError

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)"', re.MULTILINE)
_ANY_INCLUDE = re.compile(r"^[ \t]*#[ \t]*include", re.MULTILINE)
_CONDITIONAL = re.compile(r"[ \t]*#[ \t]*(if|el|endif)")
_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)


@dataclass(frozen=True)
class SourceFile:
    path: Path = field(hash=False)
    text: str


@dataclass(frozen=True)
class Program:
    """What is built: a source file, then the headers it includes, and the defines."""

    files: tuple[SourceFile, ...]
    defines: tuple[tuple[str, str], ...] = ()

    @cached_property
    def text(self) -> str:
        """One source with the defines on top and the headers in place. `#line` keeps logs true.

        Nothing is passed as a build option, so no path or value needs quoting.
        """
        return self._preamble + _joined(self.files)

    @cached_property
    def key(self) -> str:
        """The same for programs of the same content, wherever their files are."""
        return hashlib.sha256(self.text.encode()).hexdigest()[:32]

    @property
    def is_whole(self) -> bool:
        """Whether the key covers every header. One that is left to the compiler can change unseen."""
        return _is_whole(self.files) and not _ANY_INCLUDE.search(self._preamble)

    @property
    def _preamble(self) -> str:
        return "".join(f"#define {name} {value}\n" for name, value in self.defines)


@dataclass(frozen=True)
class Buffer:
    """An argument: the buffer of the operand `name`, or a null pointer if the problem has none."""

    name: str


@dataclass(frozen=True)
class Local:
    """An argument: local memory."""

    nbytes: int


SRC = Buffer("src")
DST = Buffer("dst")
INDICES = Buffer("indices")

Argument = Buffer | Local | np.generic | Array | None
"""A NumPy scalar is passed by value, an array as a read-only buffer, and None as a null pointer."""


@dataclass(frozen=True, eq=False)
class Launch:
    program: Program
    entry: str
    arguments: tuple[Argument, ...]
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None = None


@cache
def read_sources(path: str | Path) -> tuple[SourceFile, ...]:
    """A file and, once each, the files that its `#include "..."` lines name relative to it."""
    files: dict[Path, SourceFile] = {}
    pending = [Path(path).resolve()]
    while pending:
        current = pending.pop(0)
        if current in files:
            continue
        try:
            files[current] = SourceFile(current, current.read_text(encoding="utf-8-sig", errors="replace"))
        except OSError as error:
            raise BuildError(f"cannot read the kernel source {current}: {error.strerror}") from None
        named = (_included(current, name) for name in _INCLUDE.findall(files[current].text))
        # A missing header may be in a comment or a dead #if, so the compiler is left to report it.
        pending += [header for header in named if header.is_file()]
    return tuple(files.values())


@cache
def _included(parent: Path, name: str) -> Path:
    return (parent.parent / name).resolve()


# Many programs differ only in their defines.
@lru_cache(maxsize=32)
def _joined(files: tuple[SourceFile, ...]) -> str:
    return _expand(files[0], {file.path: file for file in files}, (), set())


@lru_cache(maxsize=32)
def _is_whole(files: tuple[SourceFile, ...]) -> bool:
    return not _ANY_INCLUDE.search(_joined(files))


def _expand(
    file: SourceFile, by_path: dict[Path, SourceFile], parents: tuple[Path, ...], present: set[Path]
) -> str:
    """`present` holds the `#pragma once` files that the compiler has read by now, whatever the defines.

    They are left out: shared headers would otherwise multiply with each level of includes.
    """
    label = re.sub(r'["\\\n]', "_", file.path.name)
    guard = "CLVET_ONCE_" + str(list(by_path).index(file.path))
    lines = [f'#line 1 "{label}"']
    once = False
    # What an #if includes is certain only until its branch ends.
    branches = [present]
    bare = _COMMENT_OR_STRING.sub(lambda found: "\n" * found[0].count("\n"), file.text)
    for number, (line, code) in enumerate(zip(file.text.split("\n"), bare.split("\n"), strict=True), 1):
        match = _INCLUDE.match(line)
        header = by_path.get(_included(file.path, match[1])) if match else None
        if match and header:
            if header.path not in (*parents, file.path, *branches[-1]):
                known = branches[-1] if _ANY_INCLUDE.match(code) else set(branches[-1])
                lines.append(_expand(header, by_path, (*parents, file.path), known))
            lines += [f'#line {number} "{label}"', line[match.end() :]]
        elif line.split() == ["#pragma", "once"]:
            once = True
            lines.append("")
        else:
            lines.append(line)
            if conditional := _CONDITIONAL.match(code):
                if conditional[1] != "if" and len(branches) > 1:
                    branches.pop()
                if conditional[1] != "endif":
                    branches.append(set(branches[-1]))
                # A branch that is skipped may have held a header, and the #line after it.
                if conditional[1] != "if" and "/*" not in line and not line.rstrip().endswith("\\"):
                    lines.append(f'#line {number + 1} "{label}"')
    text = "\n".join(lines) + "\n"
    if not once:
        return text
    present.add(file.path)
    return f"#ifndef {guard}\n#define {guard}\n{text}#endif\n"
