"""Failures in groups of one cause, and what can be said of each group."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from clvet.fixtures.checking import CHECK
from clvet.fixtures.targets.oclgrind_log import DEFINITE
from clvet.validation.diagnosis.causes import causes, tally
from clvet.validation.diagnosis.conditions import Cases, Conditions, size_of
from clvet.validation.diagnosis.symptoms import by_symptom, symptom
from clvet.validation.diagnosis.wording import OR, VERBS, Evidence, Explanation, observations, read, written
from clvet.validation.reports.text import plural
from clvet.validation.verdict import SIMULATED, Outcome, Verdict


@dataclass(frozen=True)
class Group:
    symptom: str
    shared: tuple[str, ...]
    """What all these failures have and most other cases lack, such as "dtype:int8"."""
    passing: int
    """How many cases have all of that and pass."""
    cause: str
    """The alternative that the diagnoses single out, if they do."""
    diagnosis: tuple[str, ...]
    """The alternatives that fit most of the diagnosed cases, then what was observed in most of all cases."""
    verdicts: tuple[Verdict, ...]
    """Smallest first. The first names the group's explanations. All lack advice that would not mend it."""
    holds: int = 0
    """For how many cases the first line of `diagnosis` was checked and holds."""

    @property
    def title(self) -> str:
        title = self.symptom + (f" with {', '.join(self.shared)}" if self.shared else "")
        if not self.holds:
            return title
        alternatives = read(self.diagnosis[:1])
        labels = OR.join(alternative.label for alternative in alternatives)
        claim = VERBS[alternatives[0].evidence] + labels if alternatives else self.diagnosis[0]
        return f"{title}; {claim} in {self.holds:,} of {plural(len(self.verdicts), 'case')}"


def group_failures(verdicts: Iterable[Verdict]) -> list[Group]:
    """The failed and crashed verdicts in groups, largest first. Passing ones give the contrast."""
    # Checked problems have nothing in common, so none shares a cause with another.
    subjects = defaultdict(list)
    for verdict in sorted(verdicts, key=lambda v: (size_of(v), v.total, v.id, v.device, v.suite)):
        subjects[verdict.id.startswith(f"{CHECK}/") and verdict.suite].append(verdict)
    groups = (group for subject in subjects.values() for group in _of_one_subject(subject))
    return sorted(groups, key=lambda group: (-len(group.verdicts), group.title))


def _of_one_subject(verdicts: Sequence[Verdict]) -> list[Group]:
    failed = [verdict for verdict in verdicts if verdict.status in (Outcome.FAILED, Outcome.CRASHED)]
    if not failed:
        return []
    if failed[0].id.startswith(f"{CHECK}/"):
        # Its sizes change together, so what its failures share is chance. Shrinking tells instead.
        return [group for alike in by_symptom(failed) for group in _groups(alike, [])]
    passed = [verdict for verdict in verdicts if verdict.status in (Outcome.PASSED, Outcome.WEAK)]
    # A case that Oclgrind did not run may have the same race, so its pass is no contrast.
    hidden = [v for v in failed if _only_under_oclgrind(v)]
    groups = _groups(hidden, [verdict for verdict in passed if verdict.simulation == SIMULATED])
    return groups + _groups([v for v in failed if not _only_under_oclgrind(v)], passed)


def _only_under_oclgrind(verdict: Verdict) -> bool:
    return verdict.has_simulated_findings and not verdict.wrong and set(verdict.findings) <= set(DEFINITE)


def _groups(failed: list[Verdict], passed: list[Verdict]) -> list[Group]:
    if not failed:
        return []
    conditions = Conditions(failed + passed)
    passing = conditions.cases(passed)
    parts = causes(conditions.cases(failed), passing, conditions)
    return [_group(part, passing, conditions) for part in parts]


def _group(cases: Cases, passing: Cases, conditions: Conditions) -> Group:
    members = conditions.verdicts(cases)
    rule = conditions.shared(cases, conditions.meeting([]) & ~cases)
    alternatives, holds = _explanations(members)
    seen = Counter(line for verdict in members for line in _observed(verdict))
    common = [line for line, count in seen.most_common() if 2 * count > len(members)]
    return Group(
        symptom(members),
        tuple(conditions.spelt(condition, members[0]) for condition in rule),
        (passing & conditions.meeting(rule)).bit_count(),
        alternatives[0].label if len(alternatives) == 1 else "",
        (*written(alternatives), *common),
        (_leading(members[0], alternatives), *(_advising(verdict, alternatives) for verdict in members[1:])),
        holds or (seen[common[0]] if common else 0),
    )


def _explanations(members: Sequence[Verdict]) -> tuple[list[Explanation], int]:
    """What explains most members best, and for how many. Several, if nothing tells them apart."""
    named = tally(members)
    evidence = {label: max(one.evidence for one in cases.values()) for label, cases in named.items()}
    votes = {label: sum(one.evidence is evidence[label] for one in named[label].values()) for label in named}
    best = max(named, key=lambda label: (len(named[label]), evidence[label], votes[label]), default="")
    if 2 * len(cases := named.get(best, {})) <= sum(bool(verdict.diagnosis) for verdict in members):
        return [], 0
    if evidence[best] is Evidence.COULD_BE:
        twins = [
            label
            for label in named
            if (named[label].keys(), evidence[label]) == (cases.keys(), evidence[best])
        ]
        return [Explanation(label, Evidence.COULD_BE) for label in twins], len(cases)
    # A match comes without a declaration where that would not make the case pass.
    hopeless = any(one.evidence is Evidence.MATCHES and not one.declaration for one in cases.values())
    mends = len(cases) == len(members) and not hopeless and not any(v.findings for v in members)
    # The longest keeps the most of what was declared before.
    declaration = max((one.declaration for one in cases.values()), key=len) if mends else ""
    return [Explanation(best, evidence[best], declaration)], len(cases)


def _observed(verdict: Verdict) -> list[str]:
    """Without the details in brackets, which vary with the shape."""
    return [line.partition(" (")[0] for line in observations(verdict.diagnosis)]


def _leading(verdict: Verdict, alternatives: Sequence[Explanation]) -> Verdict:
    """Many alternatives fit the smallest case by chance. The other cases have decided between them."""
    own = {alternative.label for alternative in read(verdict.diagnosis)}
    kept = [alternative for alternative in alternatives if alternative.label in own]
    return replace(verdict, diagnosis=(*written(kept), *observations(verdict.diagnosis)))


def _advising(verdict: Verdict, alternatives: Sequence[Explanation]) -> Verdict:
    advised = {alternative.label for alternative in alternatives if alternative.declaration}
    own = read(verdict.diagnosis)
    shown = (one for one in own if one.evidence > Evidence.NONE)
    kept = [one if one.label in advised else replace(one, declaration="") for one in shown]
    return (
        verdict
        if kept == own
        else replace(verdict, diagnosis=(*written(kept), *observations(verdict.diagnosis)))
    )
