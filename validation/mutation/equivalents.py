"""Mutants that no input can tell from the original, each with the reason why."""

import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from clvet.validation.errors import UsageError
from clvet.validation.mutation.source.mutants import Key, Mutant

VERSION = 1
MAX_CHARACTERS = 2**20
SHIPPED = Path(__file__).with_name("equivalents.toml")

_FIELDS = ("file", "within", "line", "becomes", "occurrence", "reason")


@dataclass(frozen=True)
class Equivalents:
    reasons: Mapping[Key, str] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> "Equivalents":
        try:
            with path.open(encoding="utf-8-sig") as file:
                text = file.read(MAX_CHARACTERS + 1)
            if len(text) > MAX_CHARACTERS:
                raise UsageError(f"{path} is longer than {MAX_CHARACTERS:,} characters")
            data = tomllib.loads(text)
        except OSError as error:
            raise UsageError(f"{path} cannot be read: {error.strerror}") from None
        except (tomllib.TOMLDecodeError, UnicodeError, RecursionError) as error:
            raise UsageError(f"{path} is not TOML in UTF-8: {error}") from None
        tables = data.pop("equivalent", [])
        if data != {"version": VERSION} or not isinstance(tables, list):
            raise UsageError(f"{path} must hold `version = {VERSION}`, then only [[equivalent]] tables")
        numbered = enumerate(tables, 1)
        return cls(dict(pair for n, table in numbered for pair in _entry(table, f"{path}: equivalent {n}")))

    def reason(self, mutant: Mutant) -> str:
        """Empty unless the mutant is set aside."""
        return self.reasons.get(_unspaced(mutant.key), "")

    def stale(self, mutants: Iterable[Mutant]) -> list[Key]:
        """The entries that name none of `mutants`."""
        present = {_unspaced(mutant.key) for mutant in mutants}
        return [key for key in self.reasons if key not in present]


def _entry(table: Any, place: str) -> Iterator[tuple[Key, str]]:
    if not isinstance(table, dict):
        raise UsageError(f"{place} must be an [[equivalent]] table")
    if unknown := sorted(table.keys() - _FIELDS):
        raise UsageError(f"{place}: unknown key {unknown[0]!r}; use {', '.join(_FIELDS)}")
    for name in ("file", "line", "reason"):
        if not isinstance(table.get(name), str) or not table[name].strip():
            raise UsageError(f"{place} needs a {name}, as text")
    becomes, within, occurrence = table.get("becomes"), table.get("within", ""), table.get("occurrence", 1)
    changes: list[Any] = becomes if isinstance(becomes, list) else [becomes]
    if not changes or not all(isinstance(change, str) for change in changes):
        raise UsageError(f"{place} needs `becomes`: the changed line, or a list of them")
    if not isinstance(within, str) or type(occurrence) is not int or occurrence < 1:
        raise UsageError(f"{place}: within is text, and occurrence a whole number from 1")
    for change in changes:
        key = Key(table["file"].strip(), within.strip(), table["line"], change, occurrence)
        yield _unspaced(key), " ".join(table["reason"].split())


def _unspaced(key: Key) -> Key:
    return key._replace(line="".join(key.line.split()), becomes="".join(key.becomes.split()))
