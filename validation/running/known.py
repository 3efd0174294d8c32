"""The file of known failures."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from clvet.datasets.files.toml_text import TomlError, parse_toml
from clvet.fixtures import AxisError, Case, Description, Operator, Run, operator_named, operators
from clvet.fixtures.targets.oclgrind_log import DEFINITE
from clvet.validation.errors import UsageError
from clvet.validation.running.relations import Relation
from clvet.validation.running.symptoms import Excuse, Symptom, found_in
from clvet.validation.verdict import Outcome, Verdict

VERSION = 2
MAX_BYTES = 2**20

_TEXT, _TEXTS = "a string", "a string or a list of strings"
_PATTERNS = ("target", "device", "driver")
_FIRST_KEYS = {
    "reason": _TEXT,
    "operator": _TEXT,
    "axes": "a table",
    "hangs": "true or false",
    **dict.fromkeys(_PATTERNS, _TEXT),
}
"""Those of version 1, with what each holds."""
_KEYS = {
    **_FIRST_KEYS,
    **dict.fromkeys(("when", "symptom", "finding", "output", "diagnosis"), _TEXTS),
    "message": _TEXT,
    "max_ulps": "a whole number",
    "max_error": "a number",
}
_TYPES = {
    _TEXT: (str,),
    _TEXTS: (str, list),
    "a table": (dict,),
    "true or false": (bool,),
    "a whole number": (int,),
    "a number": (int, float),
}
_LIMITS = {
    "message": (Symptom.EXCEPTION, Symptom.CRASH),
    "finding": (Symptom.MEMORY,),
    **dict.fromkeys(("output", "diagnosis", "max_ulps", "max_error"), (Symptom.VALUES,)),
}
"""The keys that limit a symptom. In an entry that names none, each implies the first."""
_WILDCARDS = re.compile(r"(?:[*?\s]|\[![^]]*\])*")

Choices = list[dict[str, Any]]
"""One axis's values, of which one must match. A shorthand stands for several axes, hence the dict."""


@dataclass(frozen=True)
class KnownFailure:
    label: str
    reason: str
    hangs: bool
    patterns: Mapping[str, str]
    conditions: Mapping[str, list[Choices]]
    """By operator."""
    relations: Mapping[str, list[Relation]] = field(default_factory=dict)
    """By operator."""
    excuse: Excuse | None = None
    """None excuses any failure or crash."""

    @property
    def may_need_oclgrind(self) -> bool:
        """Whether it excuses a misuse of memory that a device may hide."""
        if self.excuse is None or Symptom.MEMORY not in self.excuse.symptoms:
            return False
        return any(kind in DEFINITE for kind in self.excuse.findings or DEFINITE)

    def applies_to(self, where: Description) -> bool:
        return all(found_in(getattr(where, key), pattern) for key, pattern in self.patterns.items())

    def matches(self, case: Case, kernel: str) -> bool:
        conditions = self.conditions.get(case.operator)
        return (
            conditions is not None
            and all(
                any(all(_has(case, kernel, *pair) for pair in choice.items()) for choice in choices)
                for choices in conditions
            )
            and all(relation.holds(case) for relation in self.relations.get(case.operator, ()))
        )

    def explains(self, verdict: Verdict, run: Run | None) -> bool:
        """Whether a case that `matches` went wrong in the way that this entry describes."""
        went_wrong = verdict.status in (Outcome.FAILED, Outcome.CRASHED)
        return went_wrong and (self.excuse is None or self.excuse.covers(verdict, run))


@dataclass(frozen=True)
class KnownFailures:
    entries: tuple[KnownFailure, ...] = ()

    @staticmethod
    def read_text(path: Path) -> str:
        try:
            with path.open(encoding="utf-8-sig") as file:
                text = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise UsageError(f"{path} cannot be read: {error.strerror}") from None
        except UnicodeError:
            raise UsageError(f"{path} is not UTF-8, which TOML requires") from None
        if len(text) > MAX_BYTES:
            raise UsageError(f"{path} is longer than {MAX_BYTES:,} characters")
        return text

    @classmethod
    def parse(cls, text: str, name: str) -> "KnownFailures":
        try:
            data = _folded(parse_toml(text), name)
        except TomlError as error:
            raise UsageError(f"{name} {error}") from None
        if (version := data.get("version")) not in (1, VERSION):
            raise UsageError(f"{name} must start with `version = {VERSION}`, or with `version = 1`")
        if unknown := sorted(data.keys() - {"version", "failure"}):
            raise UsageError(f"{name}: unknown key {unknown[0]!r}; entries are [[failure]] tables")
        tables = data.get("failure", [])
        if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
            raise UsageError(f"{name}: write each entry as a [[failure]] table")
        return cls(tuple(_entry(table, name, number, version) for number, table in enumerate(tables, 1)))


def _entry(table: dict[str, Any], name: str, number: int, version: int) -> KnownFailure:
    place = f"{name}: failure {number}"
    table = _folded(table, place)
    for key, value in table.items():
        _check_key(key, value, version, place)
    if not (reason := table.get("reason", "").strip()):
        raise UsageError(f"{place} needs a reason")
    patterns = {key: table[key].strip() for key in _PATTERNS if key in table}
    narrowed = any(table.get(key) for key in ("operator", "axes", "when", "diagnosis", "message"))
    if not narrowed and all(map(_WILDCARDS.fullmatch, patterns.values())):
        raise UsageError(f"{place} would match every case; give it axes, an operator, a device or a driver")
    try:
        named = [operator_named(table["operator"].strip().lower())] if "operator" in table else operators()
        axes = _folded(table.get("axes", {}), place)
        conditions, relations = _by_operator(axes, _texts(table, "when"), list(named))
    except AxisError as error:
        raise UsageError(f"{place}: {error}") from None
    label, hangs = f"known failure {number} ({reason})", table.get("hangs", False)
    excuse = _excuse(table, place) if version > 1 else None
    return KnownFailure(label, reason, hangs, patterns, conditions, relations, excuse)


def _check_key(key: str, value: Any, version: int, place: str) -> None:
    if key not in _KEYS:
        raise UsageError(f"{place}: unknown key {key!r}; use {', '.join(_KEYS)}")
    if version == 1 and key not in _FIRST_KEYS:
        raise UsageError(f"{place}: {key} needs `version = {VERSION}` at the start of the file")
    parts = value if isinstance(value, list) else [value]
    if type(value) not in _TYPES[_KEYS[key]] or (parts is value and not all(type(p) is str for p in parts)):
        raise UsageError(f"{place}: {key} must be {_KEYS[key]}")
    if key != "reason" and (not parts or any(isinstance(part, str) and not part.strip() for part in parts)):
        raise UsageError(f"{place}: {key} is blank; fill it in, or leave the key out")
    if key in ("max_ulps", "max_error") and not 0 < value < math.inf:
        raise UsageError(f"{place}: {key} must be above 0, and finite")
    # Version 1 takes these, as long as another key narrows the entry.
    if version > 1 and (value == {} or (key in (*_PATTERNS, "message") and _WILDCARDS.fullmatch(value))):
        raise UsageError(f"{place}: {key} would match everything; narrow it, or leave the key out")


def _texts(table: Mapping[str, Any], key: str) -> tuple[str, ...]:
    value = table.get(key, [])
    return tuple(text.strip() for text in ([value] if isinstance(value, str) else value))


def _excuse(table: Mapping[str, Any], place: str) -> Excuse | None:
    names, limits = ", ".join(Symptom), [key for key in _LIMITS if key in table]
    if table.get("hangs"):
        if idle := [key for key in ("symptom", *limits) if key in table]:
            raise UsageError(f"{place}: {idle[0]} has no effect, since cases that hang are skipped")
        return None
    try:
        symptoms = {Symptom(text.lower()) for text in _texts(table, "symptom")}
    except ValueError:
        raise UsageError(f"{place}: symptom cannot be {table['symptom']!r:.80}; use {names}") from None
    if not (symptoms := symptoms or {_LIMITS[key][0] for key in limits}):
        raise UsageError(f"{place} needs a symptom: one or more of {names}")
    for key in limits:
        if symptoms.isdisjoint(_LIMITS[key]):
            raise UsageError(f"{place}: {key} has no effect without the symptom {' or '.join(_LIMITS[key])}")
    return Excuse(
        frozenset(symptoms),
        table.get("message", "*").strip(),
        _texts(table, "finding"),
        _texts(table, "output"),
        _texts(table, "diagnosis"),
        table.get("max_ulps"),
        table.get("max_error"),
    )


def _by_operator(
    axes: Mapping[str, Any], when: tuple[str, ...], candidates: list[Operator]
) -> tuple[dict[str, list[Choices]], dict[str, list[Relation]]]:
    """An entry is for the operators that can read it. If none can, the closest says why."""
    conditions, relations, errors = {}, {}, []
    for operator in sorted(candidates, key=lambda operator: len(axes.keys() - set(operator.axes))):
        try:
            choices = [_choices(operator, name, raw) for name, raw in axes.items()]
            relations[operator.name] = [Relation.parse(text, operator) for text in when]
            conditions[operator.name] = choices
        except AxisError as error:
            errors.append(error)
    if not conditions:
        raise errors[0]
    return conditions, relations


def _choices(operator: Operator, name: str, raw: object) -> Choices:
    if name not in operator.axes:
        raise AxisError(f"{operator.name} has no axis {name!r}; its axes are {', '.join(operator.axes)}")
    if raw == []:
        raise AxisError(f"{name} has no values")
    choices = []
    for value in raw if isinstance(raw, list) else [raw]:
        try:
            row = operator.expand({name: value})
            choices.append({axis: operator.table[axis].parse(part) for axis, part in row.items()})
        except (ValueError, TypeError, OverflowError) as error:
            raise AxisError(f"{name} cannot be {value!r:.80}: {error}") from None
    return choices


def _has(case: Case, kernel: str, axis: str, wanted: Any) -> bool:
    if axis == "kernel":
        return wanted in kernel.split("+")
    value, declared = case.values[axis], case.fixture.declared
    if axis in declared.storage_axis.values() and wanted:
        return bool(wanted <= value)
    # A case leaves out a type that follows from the first input's.
    typed = (name for name, own in declared.type_axis.items() if own == axis and name in case.inputs)
    if wanted and (name := next(typed, None)):
        value = case.inputs[name].dtype
    # Its NaNs and infinities provoke the same faults.
    if (axis, wanted, value) == ("fill", "special", "payloads"):
        return True
    if case.fixture.table[axis].per_axis and value and wanted and len(wanted) == 1:
        wanted *= len(value)
    return bool(value == wanted)


def _folded(table: Mapping[str, Any], place: str) -> dict[str, Any]:
    folded = {key.strip().lower(): value for key, value in table.items()}
    if len(folded) < len(table):
        raise UsageError(f"{place} gives a key twice, in different letter case")
    return folded
