"""Every mutant of a set of sources, each with a name that survives moves of its line."""

import hashlib
import os
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from clvet.compute.sources import SourceFile
from clvet.validation.mutation.source.faults import Edit, Fault, edits_of
from clvet.validation.mutation.source.sites import Form, Site, sites_in, statement_prefixes
from clvet.validation.mutation.source.tokens import pieces_of, spelt, tokens_of


class Key(NamedTuple):
    file: str
    """Relative to the folder that holds all the target's sources."""
    within: str
    line: str
    """The text of the changed lines, without comments."""
    becomes: str
    occurrence: int = 1
    """Tells apart mutants that agree in all else."""


class Slot(NamedTuple):
    """A span of the source in which a run-time switch can choose between the original and a mutant."""

    form: Form
    start: int
    end: int


@dataclass(frozen=True)
class Mutant:
    key: Key
    fault: Fault
    path: Path
    line: int
    piece: int
    """The index of the directive or code that holds it."""
    start: int
    end: int
    replacement: str
    slot: Slot | None
    alternative: str
    """The slot's text with the fault in it."""

    @cached_property
    def id(self) -> str:
        return hashlib.sha256("\n".join(map(str, self.key)).encode()).hexdigest()[:10]

    def applied_to(self, text: str) -> str:
        return text[: self.start] + self.replacement + text[self.end :]


def mutants_of(sources: Iterable[SourceFile]) -> list[Mutant]:
    """In the order of files and lines."""
    files = sorted({file for file in sources if not file.is_generated}, key=lambda file: file.path)
    root = Path(os.path.commonpath([file.path.parent for file in files]))
    prefixes = statement_prefixes(file.text for file in files)
    return [m for file in files for m in _in_file(file, file.path.relative_to(root).as_posix(), prefixes)]


def sample(mutants: Iterable[Mutant], size: int, seed: int) -> list[Mutant]:
    """A uniform draw. It holds every smaller draw, and editing the source changes it only where it must."""
    listed = list(mutants)
    ranked = sorted(listed, key=lambda mutant: hashlib.sha256(f"{seed}/{mutant.id}".encode()).digest())
    drawn = {mutant.id for mutant in ranked[:size]}
    return [mutant for mutant in listed if mutant.id in drawn]


def _in_file(file: SourceFile, label: str, prefixes: frozenset[str]) -> Iterator[Mutant]:
    text = file.text
    starts = [(piece.tokens[0].start, index) for index, piece in enumerate(pieces_of(text)) if piece.tokens]
    seen: Counter[Key] = Counter()

    def piece_at(offset: int) -> int:
        return starts[bisect_right(starts, offset, key=lambda pair: pair[0]) - 1][1]

    for site in sites_in(text, prefixes):
        for edit in edits_of(site):
            start, end = site.tokens[edit.first].start, site.tokens[edit.last].end
            if piece_at(start) != piece_at(end - 1):
                continue
            replacement = _kept_apart(text, start, end, edit.text)
            before, after = text[text.rfind("\n", 0, start) + 1 : start], text[end:].partition("\n")[0]
            old, new = (_tidy(before + middle + after) for middle in (text[start:end], replacement))
            key = Key(label, site.within, old, new)
            seen[key] += 1
            slot = _slot(site, edit)
            if slot and piece_at(slot.start) != piece_at(slot.end - 1):
                slot = None
            yield Mutant(
                key._replace(occurrence=seen[key]),
                edit.fault,
                file.path,
                text.count("\n", 0, start) + 1,
                piece_at(start),
                start,
                end,
                replacement,
                slot,
                _tidy(text[slot.start : start] + replacement + text[end : slot.end]) if slot else "",
            )


def _slot(site: Site, edit: Edit) -> Slot | None:
    tokens = site.tokens
    # A barrier under a condition is compiled in another way than a plain one.
    if site.form is Form.DIRECTIVE or tokens[0].text.endswith("barrier"):
        return None
    if site.form not in (Form.FRAGMENT, Form.DECLARATOR):
        return Slot(site.form, tokens[0].start, tokens[-1].end)
    changed = tokens[edit.first]
    is_number = changed.kind == "number" and site.form is Form.FRAGMENT
    return Slot(Form.DEFINITION, changed.start, changed.end) if is_number else None


def _kept_apart(text: str, start: int, end: int, replacement: str) -> str:
    """With spaces where it would fuse with a neighbour, as - does with -."""

    def fuses(left: str, right: str) -> bool:
        return len(tokens_of(left + right)) < len(tokens_of(left)) + len(tokens_of(right))

    left, right = text[start - 1 : start], text[end : end + 1]
    if not replacement:
        return " " * fuses(left, right)
    return " " * fuses(left, replacement) + replacement + " " * fuses(replacement, right)


def _tidy(text: str) -> str:
    return spelt(tokens_of(text + "\n"))
