"""Programs with one fault, or with many behind a switch that turns on one at a time."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from clvet.compute.program import Program
from clvet.compute.sources import SourceFile, read_sources
from clvet.validation.mutation.source.mutants import Mutant, Slot
from clvet.validation.mutation.source.sites import Form

_ERROR = re.compile(r"^.*\berror\b.*$", re.MULTILINE)
_LOCATION = re.compile(r"([^\s=/\\]+):(\d+):(\d+)")


def planted(program: Program, mutant: Mutant) -> Program:
    """`program` with the fault written into its source."""
    texts = {file.path: mutant.applied_to(file.text) for file in program.files if file.path == mutant.path}
    return _rewritten(program, texts, [mutant])


class Switch(NamedTuple):
    """Addresses in the host's memory, which a CPU device shares, so that kernels keep their arguments."""

    chosen: int
    """An int: the index of the mutant that is on, or -1."""
    reached: int
    """A byte for each mutant, set when its slot is evaluated."""


class _Insertion(NamedTuple):
    offset: int
    text: str
    owners: tuple[Mutant, ...] = ()


@dataclass(frozen=True)
class Switched:
    """Wraps each mutant's slot in a choice between the original and the fault. Lines keep their numbers."""

    mutants: Sequence[Mutant]
    switch: Switch

    def program(self, original: Program) -> Program:
        texts = {file.path: "".join(text for text, _ in self._parts(file)) for file in original.files}
        return _rewritten(original, texts, self.mutants)

    def blamed(self, original: Program, log: str) -> list[Mutant]:
        """The mutants in whose text a build log places an error."""
        places = {
            (name, int(line), int(column))
            for error in _ERROR.findall(log)
            for name, line, column in _LOCATION.findall(error)
        }
        blamed: dict[Mutant, None] = {}
        for file in original.files:
            line, column = 1, 1
            for text, owners in self._parts(file):
                size = len(text.rpartition("\n")[2].encode())
                if owners and any((file.path.name, line, column + step) in places for step in range(size)):
                    blamed |= dict.fromkeys(owners)
                line, column = line + text.count("\n"), size + (1 if "\n" in text else column)
        return list(blamed)

    def _parts(self, file: SourceFile) -> Iterator[tuple[str, tuple[Mutant, ...]]]:
        slots: dict[Slot, dict[int, Mutant]] = {}
        for index, mutant in enumerate(self.mutants):
            if mutant.path == file.path and mutant.slot:
                slots.setdefault(mutant.slot, {})[index] = mutant
        insertions = [
            one for slot in sorted(slots, key=lambda s: s.start) for one in self._wrap(slot, slots[slot])
        ]
        done = 0
        for offset, text, owners in sorted(insertions, key=lambda insertion: insertion.offset):
            yield file.text[done:offset], ()
            yield text, owners
            done = offset
        yield file.text[done:], ()

    def _wrap(self, slot: Slot, mutants: Mapping[int, Mutant]) -> Iterator[_Insertion]:
        marks = "".join(f"*(global uchar *){self.switch.reached + index}UL = 1, " for index in mutants)
        chosen = f"*(global const int *){self.switch.chosen}UL"
        everyone = tuple(mutants.values())
        if slot.form is Form.JUMP:
            yield _Insertion(slot.start, f"{{ if ({marks}{chosen} != {min(mutants)}) ", everyone)
            yield _Insertion(slot.end, " }", everyone)
            return
        cast = "" if slot.form in (Form.VALUE, Form.DEFINITION) else "(void)"
        yield _Insertion(slot.start, f"({marks}", everyone)
        for index, mutant in mutants.items():
            yield _Insertion(
                slot.start, f"{chosen} == {index} ? {cast}({mutant.alternative or 0}) : ", (mutant,)
            )
        yield _Insertion(slot.start, f"{cast}(", everyone)
        yield _Insertion(slot.end, "))", everyone)


def _rewritten(program: Program, texts: Mapping[Path, str], mutants: Sequence[Mutant]) -> Program:
    files = tuple(replace(file, text=texts.get(file.path, file.text)) for file in program.files)
    if any("clvet_" in mutant.replacement for mutant in mutants):
        (helpers,) = read_sources(Path(__file__).with_name("helpers.h"))
        main = files[0].path
        files = (
            SourceFile(
                main.with_name("clvet_mutant.cl"),
                f'{helpers.text}#include "{main.name}"\n',
                is_generated=True,
            ),
            *files,
        )
    return Program(files, program.defines, program.options)
