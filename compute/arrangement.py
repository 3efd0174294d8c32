"""An order of a tensor's elements in memory, written as a pattern such as "n c h w -> c/4 n h w c%4"."""

import math
import re
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from clvet.compute.dtypes import Array
from clvet.compute.errors import Refused
from clvet.compute.integers import ceil_div
from clvet.compute.layouts import MAX_BLOCK

REST = "..."

_NAME = r"[A-Za-z]\w*"
_TERM = re.compile(rf"(\.\.\.)|({_NAME})(?:/([1-9]\d{{0,5}}))?(?:%([1-9]\d{{0,5}}))?")


class Term(NamedTuple):
    """An axis in memory. Index i of the logical `axis` lies at i // divisor % modulus along it."""

    axis: int
    divisor: int = 1
    modulus: int | None = None


@dataclass(frozen=True)
class Arrangement:
    """A pattern, applied to one shape."""

    shape: tuple[int, ...]
    terms: tuple[Term, ...]
    """Slowest first."""

    @classmethod
    def of(cls, pattern: str, shape: tuple[int, ...]) -> "Arrangement":
        """Raises `Refused` if the pattern is for another rank."""
        names, terms = parse(pattern)
        extra = len(shape) - len(names)
        if extra < -1 or (extra and REST not in names):
            raise Refused("stored-rank", f"the layout {pattern!r} does not fit the shape {shape}")
        rest = names.index(REST) if REST in names else len(names)
        placed: list[Term] = []
        for term in terms:
            if term.axis == rest:
                placed += map(Term, range(rest, rest + extra + 1))
            else:
                placed.append(term._replace(axis=term.axis + extra * (term.axis > rest)))
        return cls(shape, tuple(placed))

    @property
    def stored_shape(self) -> tuple[int, ...]:
        return tuple(map(self._extent, self.terms))

    def arranged(self, values: Array, padding: Array) -> Array:
        """The logical `values` in `stored_shape`. `padding` fills up the last blocks."""
        padded = np.full(self._padded_shape, padding, values.dtype)
        padded[self._inside] = values
        split = padded.reshape([*map(self._extent, self._split)])
        return split.transpose([*map(self._split.index, self.terms)]).copy()

    def logical(self, stored: Array) -> Array:
        """The inverse of `arranged`."""
        split = stored.transpose([*map(self.terms.index, self._split)])
        return np.array(split.reshape(self._padded_shape)[self._inside], order="C")

    @property
    def _split(self) -> list[Term]:
        """The terms in logical order."""
        return sorted(self.terms, key=lambda term: (term.axis, -term.divisor))

    @property
    def _padded_shape(self) -> list[int]:
        axes = range(len(self.shape))
        return [math.prod(self._extent(term) for term in self.terms if term.axis == axis) for axis in axes]

    @property
    def _inside(self) -> tuple[slice, ...]:
        return tuple(map(slice, self.shape))

    def _extent(self, term: Term) -> int:
        return term.modulus or ceil_div(self.shape[term.axis], term.divisor)


@cache
def parse(pattern: str) -> tuple[tuple[str, ...], tuple[Term, ...]]:
    """The names on the left, and the terms on the right, which count in those names. Raises `Refused`."""

    def mistake(advice: str) -> Refused:
        return Refused("unknown-layout", f"the layout {pattern!r} cannot be read; {advice}")

    left, arrow, right = pattern.partition("->")
    names, terms = tuple(left.split()), []
    if not arrow or not all(name == REST or re.fullmatch(_NAME, name) for name in names):
        raise mistake('name the axes and then their order in memory, as in "n c h w -> c/4 n h w c%4"')
    if len(set(names)) < len(names):
        raise mistake("give each axis on the left a name of its own")
    for word in right.split():
        found = _TERM.fullmatch(word)
        if not found or (name := found[1] or found[2]) not in names:
            raise mistake(f"{word!r} is no name from the left, alone or as in c/4, c%4 or c/4%2")
        terms.append(Term(names.index(name), int(found[3] or 1), int(found[4]) if found[4] else None))
    for axis, name in enumerate(names):
        parts = sorted((term for term in terms if term.axis == axis), key=lambda term: term.divisor)
        ends = [1, *(part.modulus and part.divisor * part.modulus for part in parts)]
        if ends != [*(part.divisor for part in parts), None] or any(part.modulus == 1 for part in parts):
            raise mistake(f"place {name} once: whole, or in parts that fit, such as {name}/4 and {name}%4")
        if parts[-1].divisor > MAX_BLOCK:
            raise mistake(f"keep the blocks of {name} within {MAX_BLOCK:,}")
    return names, tuple(terms)
