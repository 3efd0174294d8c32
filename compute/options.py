"""Turns what callers write into enums and tuples, once, at the edge."""

import operator
from collections.abc import Sequence
from enum import StrEnum
from typing import Any, Self, TypeVar

import numpy as np

from clvet.compute.errors import Refused

T = TypeVar("T")

PerAxis = int | Sequence[int]
Padding = int | Sequence[int | Sequence[int]]

BAD_OPTION = "bad-option"


class Choice(StrEnum):
    """An option with a few named values."""

    @classmethod
    def parse(cls, value: object, option: str) -> Self:
        if isinstance(value, cls):
            return value
        try:
            return cls(str(value).strip().lower())
        except ValueError:
            raise Refused(BAD_OPTION, f"{option} is {value!r}; use one of {', '.join(cls)}") from None

    def __repr__(self) -> str:
        return repr(self.value)


def assign(record: object, **values: object) -> None:
    """Set fields of a frozen dataclass from its constructor."""
    vars(record).update(values)


def altered(record: T, **values: object) -> T:
    """A copy of a frozen dataclass with other `values`, which its constructor does not see."""
    copy = object.__new__(type(record))
    vars(copy).update(vars(record), **values)
    return copy


def is_sequence(value: object) -> bool:
    return isinstance(value, (list, tuple)) or (isinstance(value, np.ndarray) and value.ndim > 0)


def whole(value: Any, option: str) -> int:
    if type(value) is int:
        return value
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise Refused(BAD_OPTION, f"{option} takes whole numbers, not {value!r}")
    return operator.index(value)


def real(value: Any, option: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float | np.integer | np.floating):
        raise Refused(BAD_OPTION, f"{option} takes a number, not {value!r}")
    return float(value)


def flag(value: object, option: str) -> bool:
    if not isinstance(value, int | np.bool_) or value not in (0, 1):
        raise Refused(BAD_OPTION, f"{option} is True or False, not {value!r}")
    return bool(value)


def per_axis(value: Any, option: str) -> int | tuple[int, ...]:
    """One number for every axis, or one per axis."""
    return tuple(whole(v, option) for v in value) if is_sequence(value) else whole(value, option)


def padding_pairs(value: Any) -> int | tuple[tuple[int, int], ...]:
    """One number for every side, or a (begin, end) pair per axis."""
    if not is_sequence(value):
        return whole(value, "padding")
    entries = [entry if is_sequence(entry) else (entry, entry) for entry in value]
    if any(len(entry) != 2 for entry in entries):
        raise Refused(BAD_OPTION, f"each padding entry is a number or a (begin, end) pair, not {value!r}")
    return tuple((whole(begin, "padding"), whole(end, "padding")) for begin, end in entries)


def spell_out(value: int | tuple[int, ...], rank: int, option: str) -> tuple[int, ...]:
    """The option's value on each of `rank` spatial axes."""
    return (value,) * rank if isinstance(value, int) else _one_per_axis(value, rank, option)


def spell_out_padding(value: int | tuple[tuple[int, int], ...], rank: int) -> tuple[tuple[int, int], ...]:
    return ((value, value),) * rank if isinstance(value, int) else _one_per_axis(value, rank, "padding")


def _one_per_axis(value: tuple[T, ...], rank: int, option: str) -> tuple[T, ...]:
    if len(value) != rank:
        raise Refused(
            "option-rank",
            f"{option} has {len(value)} entries but the input has {rank} spatial axes; "
            "give one number, or one entry per axis",
        )
    return value
