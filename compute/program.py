"""What is built: the sources as one text, with their macros and build options."""

import hashlib
import re
import shlex
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path

from clvet.compute.errors import BuildError
from clvet.compute.sources import INCLUDE, SourceFile, without_comments

_ANY_INCLUDE = re.compile(r"^[ \t]*#[ \t]*include", re.MULTILINE)
_CONDITIONAL = re.compile(r"[ \t]*#[ \t]*(if|el|endif)")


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
        match = INCLUDE.match(line)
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
