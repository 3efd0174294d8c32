"""One kernel launch, described without a device."""

import hashlib
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from clvet.compute.dtypes import Array, DType
from clvet.compute.errors import BuildError

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*("[^"\n]+"|<[^>\n]+>)', re.MULTILINE)
_ANY_INCLUDE = re.compile(r"^[ \t]*#[ \t]*include", re.MULTILINE)
_CONDITIONAL = re.compile(r"[ \t]*#[ \t]*(if|el|endif)")
_RAW_DELIMITER = re.compile(r'^[ \t]*(?:(R"\w*\()|\)\w*";?)[ \t]*$', re.MULTILINE)
_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)


@dataclass(frozen=True)
class SourceFile:
    path: Path = field(hash=False)
    text: str
    found: tuple[tuple[str, Path], ...] = field(default=(), hash=False)
    """The headers that do not lie beside it, by what follows `#include`."""
    is_generated: bool = False

    def header(self, spelling: str) -> Path | None:
        """The file that `#include` names with `spelling`, which has its quotes or angle brackets."""
        return dict(self.found).get(spelling) or _beside(self.path, spelling)


@dataclass(frozen=True)
class Program:
    """What is built: a source file, then the headers it includes, the defines and other build options."""

    files: tuple[SourceFile, ...]
    defines: tuple[tuple[str, str], ...] = ()
    options: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return next(file.path.name for file in self.files if not file.is_generated)

    @property
    def command_line(self) -> str:
        return " ".join(("-w", "-cl-kernel-arg-info", *self.options))

    @cached_property
    def text(self) -> str:
        """One source with the defines on top and the headers in place. `#line` keeps logs true.

        Neither is passed as a build option, so no path or value needs quoting.
        """
        return self._preamble + _joined(self.files)

    @cached_property
    def key(self) -> str:
        """The same for programs of the same content, wherever their files are."""
        return hashlib.sha256(f"{self.command_line}\n{self.text}".encode()).hexdigest()[:32]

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
    cast: bool = False
    """Whether the kernel casts the pointer, so that its declared type says nothing of the operand."""


@dataclass(frozen=True)
class Workspace:
    """An argument: a buffer of `size` elements that the launches of a plan share, by `name`.

    What it holds at the start is undefined.
    """

    name: str
    size: int
    dtype: DType | str = DType.UINT8

    @property
    def nbytes(self) -> int:
        return int(self.size) * DType.of(self.dtype).size


@dataclass(frozen=True, eq=False)
class Image:
    """An argument: an image whose pixels, row by row, are the elements of `content` as they are stored.

    The parameter's type gives the number of dimensions. One extent may be left out.
    """

    content: Buffer | Workspace | Array
    width: int | None = None
    height: int | None = None
    depth: int | None = None
    channels: int = 4
    dtype: DTypeLike | None = None
    """The type of a channel, if not that of the content."""


@dataclass(frozen=True)
class Sampler:
    """An argument: a `sampler_t`. The words are those of OpenCL's constants, such as "clamp_to_edge"."""

    addressing: str = "clamp"
    filter: str = "nearest"
    normalized: bool = False


@dataclass(frozen=True)
class Local:
    """An argument: local memory."""

    nbytes: int


SRC = Buffer("src")
DST = Buffer("dst")
INDICES = Buffer("indices")

Argument = Buffer | Workspace | Image | Sampler | Local | float | Sequence[float] | np.generic | Array | None
"""Numbers, and tuples of them for a vector, take the parameter's type. NumPy scalars and records must have
it. An array is a read-only buffer where the parameter is a pointer, and None a null pointer."""


@dataclass(frozen=True, eq=False)
class Launch:
    program: Program
    entry: str
    arguments: tuple[Argument, ...]
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None = None


@cache
def read_sources(
    path: str | Path, *more: str | Path, include_paths: tuple[Path, ...] = (), prelude: str = ""
) -> tuple[SourceFile, ...]:
    """The files and, once each, the headers that they include, which lie beside them or in `include_paths`.

    With several files or a `prelude`, a generated file comes first, which puts them together.
    """
    files: dict[Path, SourceFile] = {}
    pending = [Path(one).resolve() for one in (path, *more)]
    if more or prelude:
        parts = tuple((f"<{number}>", part) for number, part in enumerate(pending))
        text = prelude + "".join(f"\n#include {spelling}" for spelling, _ in parts)
        first = pending[0].with_name(f"the prelude of {pending[0].name}")
        files[first] = SourceFile(first, text, parts + _found(first, prelude, include_paths), True)
        pending += _headers(files[first])
    while pending:
        current = pending.pop(0)
        if current in files:
            continue
        try:
            text = current.read_text(encoding="utf-8-sig", errors="replace")
        except OSError as error:
            raise BuildError(f"cannot read the kernel source {current}: {error.strerror}") from None
        text = _unquoted(text)
        files[current] = SourceFile(current, text, _found(current, text, include_paths))
        pending += _headers(files[current])
    return tuple(files.values())


def without_comments(text: str) -> str:
    """Nor strings. Each line keeps its number."""
    return _COMMENT_OR_STRING.sub(lambda found: "\n" * found[0].count("\n"), text)


@cache
def split_options(text: str) -> tuple[tuple[tuple[str, str], ...], tuple[str, ...]]:
    """The macros that build options define, and the other options."""
    defines, others, words = [], [], iter(shlex.split(text))
    for word in words:
        if word.startswith("-I"):
            raise BuildError(f"the build options have {word}; give the folder in include_paths")
        if word.startswith("-D"):
            name, equals, value = (word[2:] or next(words, "")).partition("=")
            defines.append((name, value if equals else "1"))
        else:
            others.append(word)
    return tuple(defines), tuple(others)


def _unquoted(text: str) -> str:
    """A file for `#include` in C++ may be all raw string literals, with delimiters on lines of their own."""
    first = _RAW_DELIMITER.search(text)
    if first and first[1] and not without_comments(text[: first.start()]).strip():
        return _RAW_DELIMITER.sub("", text)
    return text


def _headers(file: SourceFile) -> list[Path]:
    # A missing header may be in a comment or a dead #if, so the compiler is left to report it.
    return [path for path in map(file.header, _INCLUDE.findall(file.text)) if path and path.is_file()]


def _found(path: Path, text: str, folders: tuple[Path, ...]) -> tuple[tuple[str, Path], ...]:
    found = {}
    for spelling in _INCLUDE.findall(text):
        if not ((near := _beside(path, spelling)) and near.is_file()):
            candidates = ((folder / spelling[1:-1]).resolve() for folder in folders)
            if header := next(filter(Path.is_file, candidates), None):
                found[spelling] = header
    return tuple(found.items())


@cache
def _beside(parent: Path, spelling: str) -> Path | None:
    return (parent.parent / spelling[1:-1]).resolve() if spelling.startswith('"') else None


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
    bare = without_comments(file.text)
    for number, (line, code) in enumerate(zip(file.text.split("\n"), bare.split("\n"), strict=True), 1):
        match = _INCLUDE.match(line)
        header = by_path.get(file.header(match[1]) or Path()) if match else None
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
