"""What became of one case. Reports are made from these records alone."""

import math
from collections.abc import Callable, Mapping
from dataclasses import Field, dataclass, fields, replace
from enum import StrEnum
from functools import cache
from typing import Any

from clvet.fixtures.targets.oclgrind_log import DEFINITE

TARGET_MISTAKE = "the target has a mistake, so the kernel was not run: "
"""Begins the reason of a case that ends the run with status 2."""

PRECISION_NOTE = "Declared precision: "
"""Begins the note that says under which precision a run's verdicts hold."""
SIMULATED = "checked"

UNJUDGED = "could not judge: "
"""Begins the reason of a skip that may hide a mistake, so that the run ends with status 2."""


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    CRASHED = "crashed"
    SKIPPED = "skipped"
    WEAK = "weak"
    """Nothing was wrong, but a trivial output would have passed too."""
    KNOWN = "known"


BAD = (Outcome.FAILED, Outcome.CRASHED)


@dataclass(frozen=True)
class Element:
    """One wrong element, in stored values or codes. `low` and `high` pass."""

    output: str
    position: tuple[int, ...]
    got: float
    expected: float
    low: float
    high: float

    def __str__(self) -> str:
        where = f"{self.output}[{', '.join(map(str, self.position))}]"
        got, expected, low, high = (_text(x) for x in (self.got, self.expected, self.low + 0, self.high + 0))
        bound = f"bound [{low}, {high}]" if self.low < self.high else "exactly"
        return f"{where}: got {got}, expected {expected}, {bound}"


@dataclass(frozen=True)
class Verdict:
    id: str
    status: Outcome
    reason: str = ""
    kernel: str = ""
    worst: tuple[Element, ...] = ()
    wrong: int = 0
    total: int = 0
    """The number of output elements that were judged."""
    share: float | None = None
    """The largest error as a share of the error allowed."""
    dst_dtype: str = ""
    findings: tuple[str, ...] = ()
    """The kinds of memory misuse that were found."""
    wrong_map: tuple[str, ...] = ()
    """Where the first wrong output is wrong, as at most 64 lines of 64 cells.

    Cells run over an image's space or any other output's last axis, and lines over the rest.
    "." is right, and 1 to 9 grow with the
    share of wrong elements in the cell.
    """
    suite: str = ""
    device: str = ""
    diagnosis: tuple[str, ...] = ()
    seconds: float = 0.0
    crashed: bool = False
    """Whether a known failure was a crash or a time-out."""
    simulation: str = ""
    """For a case that was also to run under Oclgrind: `SIMULATED`, or why it could not."""

    @property
    def has_simulated_findings(self) -> bool:
        """Whether Oclgrind, beside the device, found a misuse."""
        return self.simulation == SIMULATED and any(kind in DEFINITE for kind in self.findings)

    @property
    def is_unjudged(self) -> bool:
        return self.status is Outcome.SKIPPED and self.reason.startswith(UNJUDGED)

    def excused(self, reason: str) -> "Verdict":
        """This failure as a known one."""
        crashed = self.status is Outcome.CRASHED
        return replace(self, status=Outcome.KNOWN, reason=f"{reason}: {self.reason}", crashed=crashed)

    def to_json(self) -> dict[str, Any]:
        """Strict JSON, in which NaN and infinities are strings. Fields at their defaults are left out."""
        values = ((field, getattr(self, field.name)) for field in _fields(type(self)))
        return {field.name: _encode(value) for field, value in values if value != field.default}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Verdict":
        """Ignores keys that it does not know."""
        known = {field.name: data[field.name] for field in _fields(cls) if field.name in data}
        known |= {name: tuple(value) for name, value in known.items() if isinstance(value, list)}
        known["status"] = Outcome(data["status"])
        known["worst"] = tuple(map(_element, data.get("worst", ())))
        known["share"] = _number(data.get("share"))
        return cls(**known)


_fields: Callable[[type], tuple[Field[Any], ...]] = cache(fields)


def _text(number: float) -> str:
    return str(number) if isinstance(number, int) else f"{number:.9g}"


def _encode(value: object) -> Any:
    if type(value) in (str, int):
        return value
    if isinstance(value, Element):
        return {name: _encode(part) for name, part in vars(value).items()}
    if isinstance(value, tuple):
        return [_encode(part) for part in value]
    if isinstance(value, Outcome) or (isinstance(value, float) and not math.isfinite(value)):
        return str(value)
    return value


def _number(value: Any) -> Any:
    return float(value) if isinstance(value, str) else value


def _element(data: Mapping[str, Any]) -> Element:
    numbers = (_number(data[name]) for name in ("got", "expected", "low", "high"))
    return Element(data["output"], tuple(data["position"]), *numbers)
