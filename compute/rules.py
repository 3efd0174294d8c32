"""Rules are tables of (id, condition, message)."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from clvet.compute.errors import Refused

S = TypeVar("S")


@dataclass(frozen=True)
class Rule(Generic[S]):
    """Refuses a subject for which `broken` is true. The message says what to change."""

    id: str
    broken: Callable[[S], bool]
    message: str | Callable[[S], str]


def enforce(rules: Iterable[Rule[S]], subject: S) -> None:
    """Raise `Refused` for the first rule that `subject` breaks. A rule may rely on those before it."""
    for rule in rules:
        if rule.broken(subject):
            raise Refused(rule.id, rule.message if isinstance(rule.message, str) else rule.message(subject))
