"""Reads a kernel's source files, and finds the headers that they include."""

import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from clvet.compute.errors import BuildError

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*("[^"\n]+"|<[^>\n]+>)', re.MULTILINE)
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


def _unquoted(text: str) -> str:
    """A file for `#include` in C++ may be all raw string literals, with delimiters on lines of their own."""
    first = _RAW_DELIMITER.search(text)
    if first and first[1] and not without_comments(text[: first.start()]).strip():
        return _RAW_DELIMITER.sub("", text)
    return text


def _headers(file: SourceFile) -> list[Path]:
    # A missing header may be in a comment or a dead #if, so the compiler is left to report it.
    return [path for path in map(file.header, INCLUDE.findall(file.text)) if path and path.is_file()]


def _found(path: Path, text: str, folders: tuple[Path, ...]) -> tuple[tuple[str, Path], ...]:
    found = {}
    for spelling in INCLUDE.findall(text):
        if not ((near := _beside(path, spelling)) and near.is_file()):
            candidates = ((folder / spelling[1:-1]).resolve() for folder in folders)
            if header := next(filter(Path.is_file, candidates), None):
                found[spelling] = header
    return tuple(found.items())


@cache
def _beside(parent: Path, spelling: str) -> Path | None:
    return (parent.parent / spelling[1:-1]).resolve() if spelling.startswith('"') else None
