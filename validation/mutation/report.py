"""The scores of a campaign, as text and as JSON."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from clvet.validation.mutation.outcomes import Fate, Method, Result
from clvet.validation.mutation.population import Population
from clvet.validation.mutation.source.faults import Fault
from clvet.validation.mutation.source.mutants import Mutant
from clvet.validation.reports.text import plural, table

VERSION = 1

_ROWS = {
    "killed": "killed",
    "wrong": "  by a wrong answer",
    "crashed": "  by a crash",
    "timed_out": "  by a time-out",
    "survived": "survived",
    "equivalent": "set aside as equivalent",
    "score_before_equivalents": "score before equivalents",
    "score": "score after equivalents",
}


@dataclass(frozen=True)
class Finding:
    mutant: Mutant
    results: Mapping[Method, Result]
    equivalence: str = ""
    """The written reason, if there is one."""

    def status(self, method: Method = Method.CLVET) -> str:
        fate = self.results[method].fate
        if fate.is_kill:
            return "killed"
        return "equivalent" if fate is Fate.SURVIVED and self.equivalence and not self.is_refuted else fate

    @property
    def is_counted(self) -> bool:
        return self.results[Method.CLVET].fate not in (Fate.UNBUILT, Fate.UNCOMPILED)

    @property
    def is_refuted(self) -> bool:
        return bool(self.equivalence) and any(result.fate.is_kill for result in self.results.values())


@dataclass(frozen=True)
class Report:
    population: Population
    methods: Sequence[Method]
    findings: Sequence[Finding]
    seed: int
    seconds: float

    @property
    def exit_status(self) -> int:
        if all(not finding.is_counted for finding in self.findings):
            return 2
        return int(any(finding.status() == "survived" or finding.is_refuted for finding in self.findings))

    def summary(self, method: Method) -> dict[str, Any]:
        statuses = Counter(finding.status(method) for finding in self.findings)
        fates = Counter(finding.results[method].fate for finding in self.findings)
        killed, survived, equivalent = (statuses[name] for name in ("killed", "survived", "equivalent"))
        return {
            "killed": killed,
            "wrong": fates[Fate.WRONG],
            "crashed": fates[Fate.CRASHED],
            "timed_out": fates[Fate.TIMED_OUT],
            "survived": survived,
            "equivalent": equivalent,
            "unbuilt": statuses["unbuilt"],
            "uncompiled": statuses["uncompiled"],
            "score_before_equivalents": _share(killed, killed + survived + equivalent),
            "score": _share(killed, killed + survived),
        }

    def to_json(self) -> dict[str, Any]:
        population, device = self.population, self.population.device
        return {
            "version": VERSION,
            "target": population.target.name,
            "device": device.name,
            "driver": f"{device.platform} {device.driver}",
            "seed": self.seed,
            "seconds": round(self.seconds, 1),
            "cases": sum(len(group.subjects) for group in population.groups),
            "population": len(population.compiled),
            "uncompiled": self._uncompiled(),
            "summary": self.summary(Method.CLVET),
            "customary": self.summary(Method.CUSTOMARY) if Method.CUSTOMARY in self.methods else None,
            "mutants": [_finding_json(finding) for finding in self.findings],
        }

    def lines(self) -> list[str]:
        lines = []
        for finding in self.findings:
            result = finding.results[Method.CLVET]
            if finding.status() == "survived":
                how = f"ran in {plural(result.runs, 'case')}" if result.runs else "no case executes it"
                lines += _described("SURVIVED", finding.mutant, how)
            elif finding.is_refuted:
                lines += _described("NOT EQUIVALENT", finding.mutant, f"caught by {result.case}")
        summaries = [self.summary(method) for method in self.methods]
        width = max(map(len, self.methods))
        scores = [(label, *(_cell(s[name]).rjust(width) for s in summaries)) for name, label in _ROWS.items()]
        lines += [*self._by_fault(), "", *table(("", *(m.rjust(width) for m in self.methods)), scores)]
        if unbuilt := summaries[0]["unbuilt"]:
            lines.append(f"Not counted: {plural(unbuilt, 'mutant')} that did not build.")
        if conditions := summaries[0]["uncompiled"]:
            lines.append(f"Not counted: {plural(conditions, 'mutant')} in an #if that changed no program.")
        if uncompiled := self._uncompiled():
            where = ", ".join(f"{file} {count}" for file, count in uncompiled.items())
            total = plural(len(self.population.uncompiled), "mutant")
            lines.append(f"Not run: {total} in code that no program of these cases compiles here ({where}).")
        return lines

    def _by_fault(self) -> list[str]:
        rows: list[Sequence[str | int]] = []
        for fault in Fault:
            if built := [f for f in self.findings if f.mutant.fault is fault and f.is_counted]:
                kills = (sum(f.status(method) == "killed" for f in built) for method in self.methods)
                rows.append((fault, len(built), sum(f.status() == "equivalent" for f in built), *kills))
        return table(("fault", "built", "equivalent", *(f"{method} kills" for method in self.methods)), rows)

    def _uncompiled(self) -> dict[str, int]:
        return dict(Counter(mutant.key.file for mutant in self.population.uncompiled).most_common())


def _described(label: str, mutant: Mutant, remark: str) -> list[str]:
    key = mutant.key
    within = f" in {key.within}" if key.within else ""
    return [
        f"{label} {key.file}:{mutant.line}{within}: {mutant.fault}, {remark} [{mutant.id}]",
        f"  - {key.line}",
        f"  + {key.becomes}",
        "",
    ]


def _finding_json(finding: Finding) -> dict[str, Any]:
    mutant, key = finding.mutant, finding.mutant.key
    results = {
        method: {
            "status": finding.status(method),
            "how": r.fate,
            "case": r.case,
            "reason": r.reason,
            "runs": r.runs,
        }
        for method, r in finding.results.items()
    }
    return {
        "id": mutant.id,
        "file": key.file,
        "line": mutant.line,
        "within": key.within,
        "fault": mutant.fault,
        "change": {"line": key.line, "becomes": key.becomes, "occurrence": key.occurrence},
        **results[Method.CLVET],
        "equivalence": finding.equivalence,
        "customary": results.get(Method.CUSTOMARY),
    }


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _cell(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}" if isinstance(value, float) else f"{value:,}"
