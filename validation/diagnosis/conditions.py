"""Finds the conditions, such as "dtype:int8", that tell some cases from others."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import reduce
from heapq import nlargest
from operator import and_

from clvet.fixtures import Case, operators
from clvet.fixtures.axes import REQUIRED
from clvet.fixtures.checking import CHECK
from clvet.fixtures.declared import Declared
from clvet.validation.verdict import Verdict

Condition = tuple[str, str]
"""An axis and a value."""

Cases = int
"""A set of a run's cases, as the bits of an integer. A rule is found by thousands of intersections."""

_MOST_CONDITIONS = 4
_BEAM = 32
_LEAST_GAIN = 1.02
"""A condition that gains less fits chance."""
_DEFAULT, _NOT_DEFAULT = "<default>", "<other>"
_PLAIN_EXTENTS = {"batch": "1", "channels": "1", "channels mod 4": "0"}
"""What is read from the shape, with the values that stand for a default."""
_MODULI = tuple(2**power for power in range(1, 9))
_THRESHOLDS = (0, *(2**power for power in range(21)))
_ABOVE, _MOD, _IS = " above ", " mod ", " is "
_OPPOSITES = {_ABOVE: " up to ", _IS: " is not "}


class Conditions:
    """What the cases of a run have. A rule is a list of conditions, all of which must hold."""

    def __init__(self, verdicts: Sequence[Verdict]) -> None:
        self._verdicts = verdicts
        self._index = {id(verdict): index for index, verdict in enumerate(verdicts)}
        self._all: Cases = (1 << len(verdicts)) - 1
        having: defaultdict[Condition, list[Verdict]] = defaultdict(list)
        for verdict in verdicts:
            for axis, value in _values(verdict).items():
                having[axis, value].append(verdict)
                having[axis, _NOT_DEFAULT].append(verdict)
        # Of conditions that do equally well the first is taken, so a value goes before "other than".
        order = sorted(having, key=lambda condition: (condition[1] == _NOT_DEFAULT, condition))
        self._having = {condition: self.cases(having[condition]) for condition in order}
        for axis, value in order:
            if value == _NOT_DEFAULT:
                self._having[axis, _DEFAULT] = self._all & ~self._having[axis, value]
        # Those of an image's shape are few, and count as other axes do.
        cuts = (pair for pair in self._having if _ABOVE in pair[0] or _MOD in pair[0])
        self._of_extents = {pair for pair in cuts if pair[0] not in _PLAIN_EXTENTS}

    def cases(self, verdicts: Iterable[Verdict]) -> Cases:
        bits = bytearray(len(self._verdicts) // 8 + 1)
        for verdict in verdicts:
            byte, bit = divmod(self._index[id(verdict)], 8)
            bits[byte] |= 1 << bit
        return int.from_bytes(bits, "little")

    def verdicts(self, cases: Cases) -> list[Verdict]:
        return [self._verdicts[index] for index, bit in enumerate(reversed(f"{cases:b}")) if bit == "1"]

    def meeting(self, rule: Iterable[Condition]) -> Cases:
        return reduce(and_, (self._having[condition] for condition in rule), self._all)

    def shared(self, cases: Cases, others: Cases) -> list[Condition]:
        """The rule that all of `cases` meet, and fewest of `others`."""
        common = [condition for condition, having in self._having.items() if cases & having == cases]
        return self._grown(cases, others, common)

    def typical(self, cases: Cases, others: Cases) -> list[Condition]:
        """The rule that best tells `cases` from `others`. It may leave some of them out."""
        return self._grown(
            cases, others, [condition for condition, having in self._having.items() if cases & having]
        )

    def spelt(self, condition: Condition, example: Verdict) -> str:
        axis, value = condition
        if value not in (_DEFAULT, _NOT_DEFAULT):
            return f"{axis}:{value}"
        if word := next((word for word in _OPPOSITES if word in axis), None):
            return axis if value == _NOT_DEFAULT else axis.replace(word, _OPPOSITES[word])
        default = "0" if _MOD in axis else _PLAIN_EXTENTS.get(axis, "default")
        # A stored report may name an operator that is not loaded.
        with suppress(ValueError, KeyError):
            row = Case.parse(example.id).fixture.table[axis]
            default = row.format(row.default) if row.default not in (None, REQUIRED) else default
        return f"{axis} other than {default}" if value == _NOT_DEFAULT else f"{axis}:{default}"

    def _grown(self, cases: Cases, others: Cases, usable: Sequence[Condition]) -> list[Condition]:
        def score(rule: list[Condition]) -> float:
            """The F-measure, leaning to precision: a fault need not show in every case that has it."""
            meeting = self.meeting(rule)
            caught = (cases & meeting).bit_count()
            return caught / (0.4 * cases.bit_count() + caught + (others & meeting).bit_count())

        def adds(condition: Condition, rule: list[Condition]) -> bool:
            """Extents can be cut in so many ways that some cut always trims a few passes by chance."""
            if condition not in self._of_extents:
                return condition not in rule
            left = others & self.meeting(rule)
            return 2 * (left & self._having[condition]).bit_count() < left.bit_count()

        # The best first condition may be one that two faults share, so several rules grow side by side.
        usable = [condition for condition in usable if others & ~self._having[condition]]
        best: list[Condition] = []
        beam = [best]
        for _ in range(_MOST_CONDITIONS):
            longer = ([*rule, condition] for rule in beam for condition in usable if adds(condition, rule))
            beam = nlargest(_BEAM, longer, key=score)
            if beam and score(beam[0]) > _LEAST_GAIN * score(best):
                best = beam[0]
        return best


def axes_of(verdict: Verdict) -> dict[str, str]:
    """The text of each axis that its id gives."""
    return dict(part.partition(":")[::2] for part in verdict.id.split("/")[1:])


def has_images(verdict: Verdict) -> bool:
    """Whether the case's first input is (N, C, *spatial)."""
    declared = _declared(verdict)
    return declared.image if declared else "/shape:" in verdict.id


def size_of(verdict: Verdict) -> int:
    """The product of the extents in the case's id."""
    given = axes_of(verdict)
    return math.prod(n for name in {"shape", *_dimensions(verdict)} for n in _extents(given.get(name, "")))


def _declared(verdict: Verdict) -> Declared | None:
    """None for an operator that is not loaded, as a stored report may name."""
    name = verdict.id.partition("/")[0]
    return next((operator.declared for operator in operators() if operator.name == name), None)


def _dimensions(verdict: Verdict) -> dict[str, bool]:
    """For each that is an axis, whether it stands for several."""
    if verdict.id.startswith(f"{CHECK}/"):
        return {
            axis: False for axis, text in axes_of(verdict).items() if axis != "problem" and text.isdecimal()
        }
    declared = _declared(verdict)
    return {name: many for name, many, _ in declared.dimensions} if declared else {}


def _extents(text: str) -> list[int]:
    return [int(extent[:18]) for extent in text.split("x") if extent.isdecimal()]


def _values(verdict: Verdict) -> dict[str, str]:
    """Those that are not at their default. Whole extents are left out, since they are never the cause."""
    values = axes_of(verdict)
    values |= {"operator": verdict.id.partition("/")[0], "kernel": verdict.kernel, "device": verdict.device}
    if has_images(verdict) and len(shape := _extents(values.pop("shape", ""))) > 2:
        extents = {"batch": str(shape[0]), "channels": str(shape[1]), "channels mod 4": str(shape[1] % 4)}
        values |= {axis: text for axis, text in extents.items() if text != _PLAIN_EXTENTS[axis]}
        values["rank"] = str(len(shape) - 2)
    for name, many in _dimensions(verdict).items():
        own = _extents(values.pop(name, ""))
        values |= _of_extent(name, math.prod(own), () if many else _MODULI)
        if many and name != "batch" and own:
            values |= {f"{name} rank": str(len(own)), **_of_extent(f"last of {name}", own[-1], _MODULI)}
    if declared := _declared(verdict):
        for axis in [axis for axis in declared.overrides if values.pop(axis, "")]:
            names = axis, declared.overrides[axis][1]
            values |= {f"{name}{_IS}broadcast": _NOT_DEFAULT for name in names}
        # Each kind of storage by itself, so that "transposed" covers "transposed+offset" too.
        for axis in declared.storage_axis.values():
            kinds = values[axis].split("+") if axis in values else ()
            values |= {f"{of}{_IS}{kind}": _NOT_DEFAULT for kind in kinds for of in (axis, "storage")}
    return {axis: value for axis, value in values.items() if value}


def _of_extent(name: str, extent: int, moduli: Sequence[int]) -> dict[str, str]:
    remainders = (f"{name}{_MOD}{modulus}" for modulus in moduli if extent % modulus)
    thresholds = (f"{name}{_ABOVE}{threshold}" for threshold in _THRESHOLDS if extent > threshold)
    return dict.fromkeys((*remainders, *thresholds), _NOT_DEFAULT)
