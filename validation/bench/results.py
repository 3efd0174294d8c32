"""What a benchmark run found, and its JSON file. Tables and charts are made only from this."""

import json
import math
from dataclasses import asdict, dataclass, field, fields
from enum import StrEnum
from pathlib import Path
from typing import Any, get_args, get_origin

from clvet.validation.errors import UsageError

VERSION = 1
MAX_BYTES = 2**26


class Group(StrEnum):
    MAIN = "main"
    GENERALITY = "generality"
    USER = "user"
    MATMUL_16 = "matmul16"
    MATMUL_32 = "matmul32"
    MATMUL_8 = "matmul8"
    FEW_ROWS = "few_rows"
    CONV = "conv"
    DEPTHWISE = "depthwise"
    ATTENTION = "attention"
    MEMORY = "memory"


class Status(StrEnum):
    TIMED = "timed"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Timing:
    """One row. It has times only if its result was right."""

    label: str
    id: str
    group: Group
    status: Status
    ms: float | None = None
    floor_ms: float | None = None
    peers: dict[str, float] = field(default_factory=dict)
    stand_ins: dict[str, str] = field(default_factory=dict)
    """By peer, the type or layout that it ran in place of the row's."""
    gaps: dict[str, str] = field(default_factory=dict)
    """By peer, why it has no time."""
    reason: str = ""
    kernel: str = ""
    nearest: str = ""
    bytes: int = 0
    buffer_sets: int = 0
    clocks: dict[str, float] = field(default_factory=dict)
    """The median by each clock. `ms` is the lowest."""
    operations: int = 0


@dataclass(frozen=True)
class Results:
    device: str
    driver: str
    kind: str
    target: str
    command: str
    seed: int
    threads: int
    copy_rates: dict[str, float]
    """GB/s by method, bytes read plus bytes written."""
    versions: dict[str, str]
    enqueue_us: dict[str, float]
    """Host time of `run` and of a `bare` enqueue. Empty if the target takes no small case."""
    empty_kernel_us: dict[str, float]
    """What each GPU clock reads for a kernel that does nothing."""
    rows: list[Timing]
    complete: bool = True
    compute_rates: dict[str, float] = field(default_factory=dict)
    """GFLOP/s by the type of the operands, for the types of the rows that have `operations`."""

    @property
    def copy_rate(self) -> float:
        return max(self.copy_rates.values())

    @property
    def peers(self) -> list[str]:
        """Those with a time in some row."""
        return list(dict.fromkeys(name for row in self.rows for name in row.peers))

    def to_json(self) -> str:
        return json.dumps({"version": VERSION, "copy_rate": self.copy_rate, **asdict(self)}, indent=1) + "\n"

    @classmethod
    def read(cls, path: Path) -> "Results":
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path}: a results file holds at most {MAX_BYTES >> 20} MiB")
        try:
            data = json.loads(path.read_bytes())
            if not isinstance(data, dict) or "rows" not in data:
                raise ValueError("it has no rows")
            if data.get("version") != VERSION:
                raise ValueError(
                    f"its version is {data.get('version')!r:.20}, and this clvet reads {VERSION}"
                )
            results: Results = _typed(cls, data, "the file")
            if not results.copy_rates:
                raise ValueError("it has no copy rate")
            for row in results.rows:
                if row.status is Status.TIMED and not (row.ms and row.floor_ms and row.bytes > 0):
                    raise ValueError(f"the row {row.label} lacks ms, floor_ms or bytes")
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            raise UsageError(f"{path} is not from clvet bench --json: {error}") from None
        return results


def _typed(kind: Any, value: Any, name: str) -> Any:
    """`value` as the annotation `kind`. Every float in the format is a time or a rate, so positive."""
    origin = get_origin(kind)
    if kind in (Results, Timing) and isinstance(value, dict):
        return kind(
            **{f.name: _typed(f.type, value[f.name], f.name) for f in fields(kind) if f.name in value}
        )
    if origin is list and isinstance(value, list):
        return [_typed(get_args(kind)[0], item, name) for item in value]
    if origin is dict and isinstance(value, dict):
        return {key: _typed(get_args(kind)[1], item, name) for key, item in value.items()}
    if kind in (Group, Status):
        return kind(value)
    if kind == float | None and value is None:
        return None
    if kind in (float, float | None):
        if type(value) in (int, float) and 0 < value < math.inf:
            return float(value)
    elif type(value) is kind:
        return value
    raise ValueError(f"{name} cannot be {value!r:.40}")
