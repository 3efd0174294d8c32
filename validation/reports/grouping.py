"""Sorts failures into a few causes: by symptom, by the values they share, and by diagnosis."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from operator import and_

from clvet.fixtures import Case
from clvet.validation.diagnosis import cause as matched
from clvet.validation.diagnosis import suspects
from clvet.validation.verdict import Outcome, Verdict

MAX_GROUPS = 6
"""For one symptom. The last takes whatever is left."""

_MAX_CONDITIONS = 4
_LEAST_GAIN = 1.02
"""A condition that gains less fits chance, and splits a few failures off their cause."""
_DEFAULT, _NOT_DEFAULT = "<default>", "<other>"
_SYMPTOM_LENGTH = 100

Feature = tuple[str, str]


@dataclass(frozen=True)
class Group:
    symptom: str
    shared: tuple[str, ...]
    """What all these failures have and most passing cases lack, such as "dtype:int8"."""
    passing: int
    """How many cases have all of that and pass."""
    cause: str
    """The reading that the diagnoses singled out, if they did."""
    diagnosis: tuple[str, ...]
    """The lines that most diagnoses share."""
    verdicts: tuple[Verdict, ...]
    """The best example first: diagnosed, partly right, and small."""

    @property
    def title(self) -> str:
        shared = f" with {', '.join(self.shared)}" if self.shared else ""
        verb = "matches" if matched(self.verdicts[0].diagnosis) else "could be"
        return self.symptom + shared + (f"; {verb} {self.cause}" if self.cause else "")


def group_failures(verdicts: Iterable[Verdict]) -> list[Group]:
    """The failed and crashed verdicts in groups, largest first. Passing ones give the contrast."""
    judged = [verdict for verdict in verdicts if verdict.status not in (Outcome.SKIPPED, Outcome.KNOWN)]
    by_symptom: defaultdict[str, list[int]] = defaultdict(list)
    for index, verdict in enumerate(judged):
        by_symptom[_symptom(verdict)].append(index)
    passing = _mask(by_symptom.pop("", []))
    if not by_symptom:
        return []
    features = _features(judged)
    groups = []
    for indices in by_symptom.values():
        causes: dict[object, tuple[list[Feature], list[Verdict]]] = {}
        for number, (rule, failing) in enumerate(_rules(_mask(indices), passing, features)):
            for cause, more, part in _by_diagnosis(failing, judged, features):
                earlier_rule, earlier = causes.get(cause or number, (rule + more, []))
                causes[cause or number] = [f for f in earlier_rule if f in rule + more], earlier + part
        for rule, members in causes.values():
            passed = reduce(and_, (features[feature] for feature in rule), passing)
            groups.append(_group(rule, members, passed.bit_count()))
    return sorted(groups, key=lambda group: (-len(group.verdicts), group.title))


def _group(rule: list[Feature], members: list[Verdict], passing: int) -> Group:
    members.sort(key=lambda v: (-_certainty(v), v.wrong == v.total, v.total, v.id))
    shared = tuple(_spelt(feature, members[0]) for feature in rule)
    lines = Counter(line.partition(" (")[0] for verdict in members for line in verdict.diagnosis)
    diagnosed = sum(bool(verdict.diagnosis) for verdict in members)
    common = tuple(line for line, n in lines.items() if 2 * n > diagnosed)
    cause = _cause(members[0])
    return Group(_heading(members[0]), shared, passing, cause, common, tuple(members))


def _certainty(verdict: Verdict) -> int:
    return sum(map(bool, (verdict.diagnosis, _cause(verdict), matched(verdict.diagnosis))))


def _heading(verdict: Verdict) -> str:
    if verdict.findings:
        return f"memory misuse ({', '.join(verdict.findings)})"
    if verdict.wrong:
        return "wrong values"
    line = verdict.reason.partition("\n")[0].removesuffix(":") or str(verdict.status)
    return line if len(line) <= _SYMPTOM_LENGTH else line[:_SYMPTOM_LENGTH] + "..."


def _symptom(verdict: Verdict) -> str:
    """Empty for a case that passed. Sizes and positions in a message do not make it another symptom."""
    if verdict.status in (Outcome.PASSED, Outcome.WEAK):
        return ""
    return re.sub(r"\d[\d, ]*", "#", _heading(verdict))[: _SYMPTOM_LENGTH // 2]


def _features(verdicts: Sequence[Verdict]) -> dict[Feature, int]:
    """For each feature, the cases that have it, as the bits of an integer."""
    having: defaultdict[Feature, list[int]] = defaultdict(list)
    for index, verdict in enumerate(verdicts):
        operator, *parts = verdict.id.split("/")
        values = dict(part.partition(":")[::2] for part in parts)
        values |= {"operator": operator, "kernel": verdict.kernel, "device": verdict.device}
        values["rank"] = str(values.get("shape", "").count("x") - 1)
        for feature in values.items():
            having[feature].append(index)
    features = {feature: _mask(indices) for feature, indices in sorted(having.items()) if feature[1]}
    given: defaultdict[str, int] = defaultdict(int)
    for (axis, _), mask in features.items():
        given[axis] |= mask
    for axis, mask in given.items():
        features[axis, _NOT_DEFAULT] = mask
        features[axis, _DEFAULT] = mask ^ ((1 << len(verdicts)) - 1)
    return features


def _rules(left: int, passing: int, features: dict[Feature, int]) -> Iterator[tuple[list[Feature], int]]:
    """Sequential covering: grow the rule that best tells the remaining failures from passes, and repeat."""
    for number in range(1, MAX_GROUPS + 1):
        rule: list[Feature] = []
        failing, passed, total = left, passing, left.bit_count()
        while passed and len(rule) < _MAX_CONDITIONS:
            # The last group may not leave any failure behind.
            usable = (f for f, mask in features.items() if number < MAX_GROUPS or mask & left == left)
            scores = {f: _score(failing & features[f], passed & features[f], total) for f in usable}
            best = max(scores, key=lambda feature: scores[feature], default=None)
            if best is None or scores[best] <= _LEAST_GAIN * _score(failing, passed, total):
                break
            rule.append(best)
            failing, passed = failing & features[best], passed & features[best]
        yield rule, failing
        if not (left := left & ~failing):
            return


def _score(failing: int, passing: int, total: int) -> float:
    """The F-measure, leaning to precision: a cause need not explain every failure, or fail every time."""
    caught = failing.bit_count()
    return caught / (0.4 * total + caught + passing.bit_count())


def _cause(verdict: Verdict) -> str:
    """The reading that the diagnosis singled out, if it did."""
    found = suspects(verdict.diagnosis)
    return found[0] if len(found) == 1 else ""


def _by_diagnosis(
    failing: int, verdicts: Sequence[Verdict], features: dict[Feature, int]
) -> Iterator[tuple[str, list[Feature], list[Verdict]]]:
    """Each cause, what tells it from the others, and its cases.

    Few cases are diagnosed. The rest join a cause that they suspect, or else whose cases they resemble.
    """
    parts: defaultdict[str, list[int]] = defaultdict(list)
    for index in _indices(failing):
        parts[_cause(verdicts[index])].append(index)
    undecided = parts.pop("", [])
    causes = sorted(parts, key=lambda cause: -len(parts[cause])) or [""]
    decided = failing & ~_mask(undecided)
    rules = {c: next(_rules(_mask(parts[c]), decided & ~_mask(parts[c]), features))[0] for c in causes}
    alike = {c: set(_indices(reduce(and_, (features[f] for f in rules[c]), failing))) for c in causes}
    for index in undecided:
        possible = [cause for cause in causes if cause in suspects(verdicts[index].diagnosis)] or causes
        parts[next((cause for cause in possible if index in alike[cause]), possible[0])].append(index)
    for cause in causes:
        yield (
            cause,
            rules[cause] if alike[cause] >= set(parts[cause]) else [],
            [verdicts[i] for i in parts[cause]],
        )


def _spelt(feature: Feature, example: Verdict) -> str:
    axis, value = feature
    if value not in (_DEFAULT, _NOT_DEFAULT):
        return f"{axis}:{value}"
    default = "default"
    # A stored report may name an operator that is not loaded.
    with suppress(ValueError, KeyError):
        row = Case.parse(example.id).fixture.table[axis]
        default = row.format(row.default) if row.default is not None else default
    return f"{axis} other than {default}" if value == _NOT_DEFAULT else f"{axis}:{default}"


def _mask(indices: Sequence[int]) -> int:
    bits = bytearray(indices[-1] // 8 + 1 if indices else 0)
    for index in indices:
        bits[index // 8] |= 1 << index % 8
    return int.from_bytes(bits, "little")


def _indices(mask: int) -> Iterator[int]:
    return (index for index, bit in enumerate(reversed(f"{mask:b}")) if bit == "1")
