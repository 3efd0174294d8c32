"""The points on which libraries disagree. Each operator names the fields that concern it."""

import math
from dataclasses import dataclass

from clvet.compute.errors import Refused
from clvet.compute.options import BAD_OPTION, Choice, assign, real, whole


class Ties(Choice):
    """How a value halfway between two integers rounds."""

    EVEN = "even"
    AWAY = "away"
    EITHER = "either"
    TRUNCATE = "truncate"


class NanRule(Choice):
    """What max does with NaN."""

    PROPAGATE = "propagate"
    IGNORE = "ignore"
    UNSPECIFIED = "unspecified"


class EmptyMax(Choice):
    """The maximum of no elements."""

    DST_LOWEST = "dst_lowest"
    SRC_LOWEST = "src_lowest"
    NEGATIVE_INFINITY = "-inf"


class Positions(Choice):
    """How positions in an input are computed."""

    EXACT = "exact"
    FLOAT32 = "float32"


class Overhang(Choice):
    """Whether a divisor that counts padding also counts the taps that rounding up puts beyond it."""

    EXCLUDED = "excluded"
    COUNTED = "counted"


class MaxStart(Choice):
    """What a maximum starts from, and so gives for a window that holds only -inf."""

    NEGATIVE_INFINITY = "-inf"
    LOWEST = "lowest"


class AntialiasEdges(Choice):
    """What becomes of the taps of an antialiasing filter that lie outside the input."""

    DROPPED = "dropped"
    CLAMPED = "clamped"


class Heads(Choice):
    """Which of Hk key heads the query head h of H reads: h // (H / Hk), or h % Hk."""

    GROUPED = "grouped"
    INTERLEAVED = "interleaved"


class MaskedRow(Choice):
    """What attention gives for a query that has no key left."""

    ZERO = "zero"
    NAN = "nan"
    UNSPECIFIED = "unspecified"


class IndexTies(Choice):
    """Which of several equal extremes argmax and argmin name."""

    FIRST = "first"
    ANY = "any"


MAX_WEIGHT_BITS = 30


@dataclass(frozen=True, init=False)
class Conventions:
    """The shipped kernels follow these, but for the values that `is_loose` leaves to targets."""

    ties: Ties
    nan: NanRule
    empty_max: EmptyMax
    positions: Positions
    tolerance: float
    """An absolute error allowed beyond the derived bound."""
    overhang: Overhang = Overhang.EXCLUDED
    max_start: MaxStart = MaxStart.NEGATIVE_INFINITY
    antialias_edges: AntialiasEdges = AntialiasEdges.DROPPED
    weight_bits: int = 0
    """The fraction bits of resampling's weights, if they are in fixed point; otherwise 0."""
    heads: Heads = Heads.GROUPED
    masked_row: MaskedRow = MaskedRow.ZERO
    index_ties: IndexTies = IndexTies.FIRST

    def __init__(
        self,
        ties: str = "even",
        nan: str = "propagate",
        empty_max: str = "dst_lowest",
        positions: str = "exact",
        tolerance: float = 0.0,
        *,
        overhang: str = "excluded",
        max_start: str = "-inf",
        antialias_edges: str = "dropped",
        weight_bits: int = 0,
        heads: str = "grouped",
        masked_row: str = "zero",
        index_ties: str = "first",
    ) -> None:
        if not 0 <= whole(weight_bits, "weight_bits") <= MAX_WEIGHT_BITS:
            raise Refused(BAD_OPTION, f"weight_bits is {weight_bits}; keep it from 0 to {MAX_WEIGHT_BITS}")
        if not 0 <= real(tolerance, "tolerance") < math.inf:
            raise Refused(BAD_OPTION, f"tolerance is {tolerance}; make it finite and not negative")
        assign(
            self,
            ties=Ties.parse(ties, "ties"),
            nan=NanRule.parse(nan, "nan"),
            empty_max=EmptyMax.parse(empty_max, "empty_max"),
            positions=Positions.parse(positions, "positions"),
            tolerance=float(tolerance),
            overhang=Overhang.parse(overhang, "overhang"),
            max_start=MaxStart.parse(max_start, "max_start"),
            antialias_edges=AntialiasEdges.parse(antialias_edges, "antialias_edges"),
            weight_bits=int(weight_bits),
            heads=Heads.parse(heads, "heads"),
            masked_row=MaskedRow.parse(masked_row, "masked_row"),
            index_ties=IndexTies.parse(index_ties, "index_ties"),
        )

    @classmethod
    def parse(cls, value: object, option: str) -> "Conventions":
        if not isinstance(value, Conventions):
            raise Refused(BAD_OPTION, f"{option} takes a Conventions(...), not {value!r}")
        return value

    @property
    def is_loose(self) -> bool:
        """Whether any field has a value that only a target may declare."""
        return (
            self.ties in (Ties.EITHER, Ties.TRUNCATE)
            or self.nan is NanRule.UNSPECIFIED
            or self.positions is not Positions.EXACT
            or self.tolerance > 0
            or self.max_start is MaxStart.LOWEST
            or self.antialias_edges is AntialiasEdges.CLAMPED
            or self.weight_bits > 0
            or self.masked_row is MaskedRow.UNSPECIFIED
            or self.index_ties is IndexTies.ANY
        )


DEFAULT_CONVENTIONS = Conventions()
