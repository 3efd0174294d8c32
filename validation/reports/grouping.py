"""Sorts failures into a few causes: by symptom, by the values they share, and by diagnosis."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from operator import and_

from clvet.fixtures import Case
from clvet.validation.verdict import Outcome, Verdict

MAX_GROUPS = 6
"""For one symptom. The last takes whatever is left."""

_MAX_CONDITIONS = 4
_DEFAULT, _NOT_DEFAULT = "<default>", "<other>"
_SYMPTOM_LENGTH = 100
_MATCHES = "matches "

Feature = tuple[str, str]


@dataclass(frozen=True)
class Group:
    symptom: str
    shared: tuple[str, ...]
    """What all these failures have and most passing cases lack, such as "kind:avg" or "not padding:0x0"."""
    passing: int
    """How many cases have all of that and pass."""
    diagnosis: tuple[str, ...]
    verdicts: tuple[Verdict, ...]
    """The best example first: diagnosed, and small."""

    @property
    def title(self) -> str:
        shared = f" with {', '.join(self.shared)}" if self.shared else ""
        return "; ".join([self.symptom + shared, *(x for x in self.diagnosis if x.startswith(_MATCHES))])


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
            for cause, part in _by_diagnosis([judged[index] for index in _indices(failing)]).items():
                earlier_rule, earlier = causes.get(cause or number, (rule, []))
                causes[cause or number] = [f for f in earlier_rule if f in rule], earlier + part
        for rule, members in causes.values():
            passed = reduce(and_, (features[feature] for feature in rule), passing)
            groups.append(_group(rule, members, passed.bit_count()))
    return sorted(groups, key=lambda group: (-len(group.verdicts), group.title))


def _group(rule: list[Feature], members: list[Verdict], passing: int) -> Group:
    members.sort(key=lambda verdict: (not _cause(verdict), not verdict.diagnosis, verdict.total, verdict.id))
    shared = tuple(_spelt(feature, members[0]) for feature in rule)
    lines = Counter(line.partition(" (")[0] for verdict in members for line in verdict.diagnosis)
    diagnosed = sum(bool(verdict.diagnosis) for verdict in members)
    common = tuple(line for line, n in lines.items() if 2 * n > diagnosed or line == _cause(members[0]))
    return Group(_heading(members[0]), shared, passing, common, tuple(members))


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
            if best is None or scores[best] <= _score(failing, passed, total):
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
    """The reading that the diagnosis singled out, less the details in brackets."""
    return next((line.partition(" (")[0] for line in verdict.diagnosis if line.startswith(_MATCHES)), "")


def _by_diagnosis(members: list[Verdict]) -> dict[str, list[Verdict]]:
    """A case with no cause of its own joins one that its diagnosis mentions, or else the most frequent."""
    causes = [cause for cause, _ in Counter(filter(None, map(_cause, members))).most_common()] or [""]
    parts: defaultdict[str, list[Verdict]] = defaultdict(list)
    for verdict in members:
        mentioned = (cause for cause in causes if cause.removeprefix(_MATCHES) in " ".join(verdict.diagnosis))
        parts[_cause(verdict) or next(mentioned, causes[0])].append(verdict)
    return parts


def _spelt(feature: Feature, example: Verdict) -> str:
    axis, value = feature
    if value not in (_DEFAULT, _NOT_DEFAULT):
        return f"{axis}:{value}"
    default = "default"
    # A stored report may name an operator that is not loaded.
    with suppress(ValueError, KeyError):
        row = Case.parse(example.id).fixture.table[axis]
        default = row.format(row.default) if row.default is not None else default
    return f"{'not ' * (value == _NOT_DEFAULT)}{axis}:{default}"


def _mask(indices: Sequence[int]) -> int:
    bits = bytearray(indices[-1] // 8 + 1 if indices else 0)
    for index in indices:
        bits[index // 8] |= 1 << index % 8
    return int.from_bytes(bits, "little")


def _indices(mask: int) -> Iterator[int]:
    return (index for index, bit in enumerate(reversed(f"{mask:b}")) if bit == "1")
