"""The record of a run, and its JSON form."""

import json
import shlex
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from clvet.validation.errors import UsageError
from clvet.validation.verdict import BAD, PRECISION_NOTE, TARGET_MISTAKE, Outcome, Verdict

VERSION = 1
MAX_BYTES = 2**30
SKIPPED_FILE = "pytest skipped a whole file, with any suites in it: "

_STRICT = "--strict allows no skipped or weak case, and the run has "


@dataclass(frozen=True)
class Station:
    """Where cases ran. `Verdict.device` holds the `label` of its station."""

    target: str = ""
    device: str = ""
    driver: str = ""
    notes: tuple[str, ...] = ()
    command: tuple[str, ...] = ("clvet", "run")
    """What runs a case here again, less its `--case`."""
    option: str = ""
    """The --device that chose it, if a run had several: two of one model have the same name."""
    kernels: tuple[str, ...] = ()
    """Those of a user's target file."""

    @property
    def label(self) -> str:
        return (self.device or self.target) + (f" [{self.option}]" if self.option else "")

    @property
    def precision(self) -> str:
        """Empty unless the target declared one."""
        notes = (note for note in self.notes if note.startswith(PRECISION_NOTE))
        return next(notes, "").removeprefix(PRECISION_NOTE).removesuffix(".")

    def __str__(self) -> str:
        where = f"{self.target} on {self.label}" if self.device else self.label
        return where + (f" ({self.driver})" if self.driver else "")

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Station":
        texts = {key: str(data.get(key, "")) for key in ("target", "device", "driver", "option")}
        notes, command = (tuple(map(str, data[key])) for key in ("notes", "command"))
        return cls(notes=notes, command=command, kernels=tuple(map(str, data.get("kernels", ()))), **texts)


@dataclass(frozen=True)
class Part:
    """One shard of one target's run."""

    target: str
    selection: str
    shard: str


@dataclass
class Report:
    seed: int = 0
    mode: str = ""
    stations: list[Station] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    unrun: list[str] = field(default_factory=list)
    """The ids of the selected cases that have no verdict."""
    problems: list[str] = field(default_factory=list)
    """What fails the run, though no one case is to blame."""
    notes: list[str] = field(default_factory=list)
    removed: dict[str, int] = field(default_factory=dict)
    """Rows that were refused at collection, by rule."""
    shards: list[str] = field(default_factory=list)
    """The parts that this report holds, as I/N. Empty for a whole run."""
    selection: str = ""
    """A digest that the shards of one selection share."""
    known: dict[str, bool] = field(default_factory=dict)
    """For each known failure that matched a case that ran, whether any such case did fail."""
    seconds: float = 0.0
    unmatched: list[str] = field(default_factory=list)
    """The known failures that matched no case."""
    parts: list[Part] = field(default_factory=list)
    """Of a merged report that still lacks shards, those that it holds."""

    def call_none_stale(self) -> None:
        """For a run that a filter narrowed: a known failure may show in the cases that were left out."""
        self.known = {label: True for label, failed in self.known.items() if failed}

    def be_strict(self) -> None:
        """Makes skipped and weak cases a problem."""
        counts = self.summary
        found = [f"{counts[name]:,} {name}" for name in (Outcome.SKIPPED, Outcome.WEAK) if counts[name]]
        found += ["a skipped file"] * any(note.startswith(SKIPPED_FILE) for note in self.notes)
        if found:
            problem = f"{_STRICT}{' and '.join(found)}"
            self.problems = [*(other for other in self.problems if not other.startswith(_STRICT)), problem]

    @property
    def summary(self) -> dict[str, int]:
        counts = Counter(verdict.status for verdict in self.verdicts)
        return {str(outcome): counts[outcome] for outcome in Outcome}

    @property
    def all_problems(self) -> list[str]:
        """A known failure is called stale only by a whole run: its failing cases may be in another part."""
        if self.shards or self.unrun:
            return self.problems
        stale = (label for label, failed in self.known.items() if not failed)
        return [*self.problems, *(f"every case of {label} passes; remove the entry" for label in stale)]

    @property
    def exit_status(self) -> int:
        if any(verdict.status in BAD for verdict in self.verdicts):
            return 1
        if any(problem.startswith(TARGET_MISTAKE) for problem in self.problems):
            return 2
        if self.unrun or self.all_problems:
            return 1
        idle = all(verdict.status is Outcome.SKIPPED for verdict in self.verdicts)
        return 2 if idle or any(verdict.is_unjudged for verdict in self.verdicts) else 0

    def station_of(self, verdict: Verdict) -> Station:
        return next(
            (s for s in self.stations if verdict.device in ("", s.label)), Station(device=verdict.device)
        )

    def rerun(self, verdict: Verdict) -> str:
        return shlex.join([*self.station_of(verdict).command, "--case", verdict.id])

    def repro(self, verdict: Verdict) -> str:
        words = self.station_of(verdict).command[2:]
        kept = [word for word in words if not word.startswith(("--mode=", "--repeat=", "--no-oclgrind"))]
        if verdict.has_simulated_findings:
            kept = [*(word for word in kept if not word.startswith("--device=")), "--device=oclgrind"]
        return shlex.join(["clvet", "repro", verdict.id, *kept])

    def dumps(self) -> str:
        """One case to a line, which keeps large files quick to write, search and compare."""
        head = {
            "version": VERSION,
            "summary": self.summary,
            "exit_status": self.exit_status,
            **{
                key: ", ".join(dict.fromkeys(getattr(station, key) for station in self.stations))
                for key in ("target", "device", "driver")
            },
            **{key: value for key, value in vars(self).items() if key != "verdicts"},
            "stations": [asdict(station) for station in self.stations],
            "parts": [asdict(part) for part in self.parts],
            "stale": self.all_problems[len(self.problems) :],
        }
        cases = ",\n".join(json.dumps(verdict.to_json(), allow_nan=False) for verdict in self.verdicts)
        return json.dumps(head, indent=1).removesuffix("\n}") + f',\n "cases": [\n{cases}\n]}}\n'

    @classmethod
    def read(cls, path: Path) -> "Report":
        try:
            if path.stat().st_size > MAX_BYTES:
                raise UsageError(f"{path} is larger than {MAX_BYTES:,} bytes")
            text = path.read_bytes()
        except OSError as error:
            raise UsageError(f"{path} cannot be read: {error.strerror}") from None
        try:
            data = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{path} is not JSON: {error}") from None
        if not isinstance(data, dict) or not isinstance(data.get("cases"), list):
            raise UsageError(f"{path} is not the report of a run: it has no list of cases")
        if data.get("version") != VERSION:
            raise UsageError(
                f"{path} has version {data.get('version')!r:.40}, and this clvet reads {VERSION}"
            )
        try:
            return cls._from_json(data)
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise UsageError(f"{path} is damaged: {cause}") from None

    @classmethod
    def _from_json(cls, data: Mapping[str, Any]) -> "Report":
        texts = ("unrun", "problems", "notes", "shards", "unmatched")
        lists: dict[str, Any] = {key: list(map(str, data.get(key, ()))) for key in texts}
        report = cls(
            int(data.get("seed", 0)),
            str(data.get("mode", "")),
            [Station.from_json(station) for station in data.get("stations", ())],
            [_checked(Verdict.from_json(case)) for case in data["cases"]],
            removed={rule: int(count) for rule, count in data.get("removed", {}).items()},
            known={label: bool(failed) for label, failed in data.get("known", {}).items()},
            selection=str(data.get("selection", "")),
            seconds=float(data.get("seconds", 0)),
            parts=[Part(*(str(part[key]) for key in Part.__match_args__)) for part in data.get("parts", ())],
            **lists,
        )
        if data.get("summary", report.summary) != report.summary:
            raise ValueError("its cases are not those that its summary counts")
        return report


def _checked(v: Verdict) -> Verdict:
    texts = (
        v.id,
        v.reason,
        v.kernel,
        v.suite,
        v.device,
        v.dst_dtype,
        v.simulation,
        *v.findings,
        *v.wrong_map,
        *v.diagnosis,
    )
    numbers = (v.wrong, v.total, v.share or 0, v.seconds)
    if not all(isinstance(x, str) for x in texts) or not all(isinstance(x, int | float) for x in numbers):
        raise TypeError(f"a field of the case {v.id!r:.200} has the wrong type")
    # Raises OverflowError for an integer that no report could format.
    sum(map(float, (*numbers, *(x for e in v.worst for x in (e.got, e.expected, e.low, e.high)))))
    return v
