"""Which parts of its sources a program compiles. Where that is in doubt, they count as compiled."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from clvet.compute.program import Program
from clvet.compute.sources import SourceFile
from clvet.validation.mutation.source.conditions import UNKNOWN, holds
from clvet.validation.mutation.source.mutants import Mutant
from clvet.validation.mutation.source.planting import planted
from clvet.validation.mutation.source.tokens import Piece, macro_parts, pieces_of, tokens_of

_CONDITIONALS = ("if", "ifdef", "ifndef", "elif", "else", "endif")


@dataclass(frozen=True)
class Compiled:
    pieces: frozenset[tuple[Path, int]]
    macros_in_code: frozenset[str]
    """Those that the code may expand, as opposed to those that only conditions read."""
    is_certain: bool


class Preprocessor:
    """`predefined` are the macros that the device's compiler brings."""

    def __init__(self, predefined: Iterable[str] = ()) -> None:
        self._predefined = frozenset(predefined)
        self._compiled: dict[Program, Compiled] = {}

    def compiled(self, program: Program) -> Compiled:
        if program not in self._compiled:
            self._compiled[program] = _Walk(program, self._predefined).result()
        return self._compiled[program]

    def changes(self, mutant: Mutant, program: Program) -> bool:
        """Whether the compiler could see other code in `program` with the mutant than without."""
        original = self.compiled(program)
        if (mutant.path, mutant.piece) not in original.pieces:
            return False
        piece = next(pieces_of(file.text)[mutant.piece] for file in program.files if file.path == mutant.path)
        if not piece.directive or not original.is_certain or mutant.key.within in original.macros_in_code:
            return True
        return _Walk(planted(program, mutant), self._predefined).result() != original


def tested_names(files: Iterable[SourceFile]) -> set[str]:
    """The names on which a conditional directive may depend."""
    pieces = [piece for file in files for piece in pieces_of(file.text) if piece.tokens]
    names = {name for piece in pieces if piece.directive in _CONDITIONALS for name in piece.names}
    definitions = [piece for piece in pieces if piece.directive == "define"]
    while more := {name for one in definitions if one.tokens[0].text in names for name in one.names} - names:
        names |= more
    return names - {"defined"}


@dataclass
class _Branch:
    """Each field is True, False, or None for not known."""

    active: bool | None
    taken: bool | None


class _Walk:
    def __init__(self, program: Program, predefined: frozenset[str]) -> None:
        self._files = {file.path: file for file in program.files}
        self._values: dict[str, tuple[str, ...] | None] = dict.fromkeys(predefined, (UNKNOWN,))
        self._uses: dict[str, set[str]] = {}
        self._pieces: set[tuple[Path, int]] = set()
        self._names: set[str] = set()
        self._once: set[Path] = set()
        self._branches: list[_Branch] = []
        self._is_certain = True
        for name, value in program.defines:
            self._define(_definition(f"{name} {value}"))
        self._file(program.files[0].path, ())

    def result(self) -> Compiled:
        used: set[str] = set()
        pending = set(self._names)
        # A name that is written nowhere but in its definition may be made by pasting.
        pending |= self._uses.keys() - _mentioned(tuple(file.text for file in self._files.values()))
        while pending:
            used |= pending
            pending = {name for macro in pending & self._uses.keys() for name in self._uses[macro]} - used
        return Compiled(frozenset(self._pieces), frozenset(used & self._uses.keys()), self._is_certain)

    def _file(self, path: Path | None, parents: tuple[Path, ...]) -> None:
        if path is None or path in self._once or path in parents or path not in self._files:
            return
        for index, piece in enumerate(pieces_of(self._files[path].text)):
            if piece.directive in _CONDITIONALS:
                if self._branch(piece):
                    self._pieces.add((path, index))
            elif piece.tokens and all(branch.active is not False for branch in self._branches):
                self._pieces.add((path, index))
                word = piece.tokens[0].text
                if piece.directive == "define":
                    self._define(piece)
                elif piece.directive == "undef":
                    self._undefine(word)
                elif piece.directive == "include":
                    spelling = "".join(token.text for token in piece.tokens)
                    self._file(self._files[path].header(spelling), (*parents, path))
                elif (piece.directive, word) == ("pragma", "once"):
                    self._once |= {path} if self._is_sure() else set()
                else:
                    self._names |= piece.names

    def _branch(self, piece: Piece) -> bool:
        """Follow a conditional directive, and tell whether its condition is evaluated."""
        opens = piece.directive.startswith("if")
        taken = self._branches.pop().taken if self._branches and not opens else False
        if piece.directive == "endif":
            return False
        if taken or any(branch.active is False for branch in self._branches):
            self._branches.append(_Branch(active=False, taken=True))
            return False
        start = {"ifdef": ("defined",), "ifndef": ("!", "defined"), "else": ("1",)}.get(piece.directive, ())
        value = holds((*start, *(token.text for token in piece.tokens)), self._values)
        self._is_certain &= value is not None
        self._branches.append(
            _Branch(value, value) if taken is False else _Branch(value and None, value or None)
        )
        return True

    def _is_sure(self) -> bool:
        return all(branch.active for branch in self._branches)

    def _define(self, piece: Piece) -> None:
        name, takes_arguments, body = macro_parts(piece.tokens)
        known = self._is_sure() and not takes_arguments
        self._values[name] = tuple(token.text for token in body) if known else None
        self._uses.setdefault(name, set()).update(piece.names)

    def _undefine(self, name: str) -> None:
        if self._is_sure():
            self._values.pop(name, None)
        else:
            self._values[name] = None


@lru_cache(2**10)
def _definition(text: str) -> Piece:
    tokens = tokens_of(text)
    return Piece("define", tokens, frozenset(token.text for token in tokens))


@lru_cache(2**6)
def _mentioned(texts: tuple[str, ...]) -> frozenset[str]:
    pieces = (piece for text in texts for piece in pieces_of(text))
    return frozenset(token.text for p in pieces for token in p.tokens[p.directive == "define" :])
