"""What a process that runs cases tells the one that reports. Each message travels as one string."""

import json
from dataclasses import asdict, dataclass, field

from clvet.validation.reports.report import Station
from clvet.validation.running import Result
from clvet.validation.verdict import Verdict


@dataclass(frozen=True)
class Manifest:
    """What a process collected, and where it runs it. It goes with the process's first report."""

    cases: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The suite and id of each item that has one case, by node id."""
    station: Station | None = None
    known: list[str] = field(default_factory=list)
    """The labels of the known failures for that station."""
    selection: str = ""
    notes: list[str] = field(default_factory=list)
    removed: dict[str, int] = field(default_factory=dict)

    def dumps(self) -> str:
        return json.dumps(vars(self) | {"station": self.station and asdict(self.station)})

    @classmethod
    def loads(cls, text: str) -> "Manifest":
        data = json.loads(text)
        return cls(**data | {"station": data["station"] and Station.from_json(data["station"])})


@dataclass(frozen=True)
class Results:
    """What became of an item's cases. It goes with the item's last report."""

    results: list[Result]
    device: str
    stop: str | None
    """As `Execution.stop`."""

    def dumps(self) -> str:
        rows = [
            (r.verdict.to_json() | {"device": self.device}, r.known, r.incidents, r.untested)
            for r in self.results
        ]
        return json.dumps([rows, self.device, self.stop])

    @classmethod
    def loads(cls, text: str) -> "Results":
        rows, device, stop = json.loads(text)
        return cls(
            [Result(Verdict.from_json(verdict), *map(tuple, texts)) for verdict, *texts in rows], device, stop
        )
