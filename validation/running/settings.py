"""How cases are run. The same record reaches every worker."""

import json
from dataclasses import asdict, dataclass

from clvet.fixtures import DEFAULT_SEED
from clvet.fixtures.targets.isolation import DEFAULT_TIMEOUT


@dataclass(frozen=True)
class Settings:
    target: str | None = None
    devices: tuple[str, ...] = ()
    seed: int = DEFAULT_SEED
    timeout: float = DEFAULT_TIMEOUT
    repeat: int = 1
    isolate: bool = True
    known_file: str = ""
    known_text: str = ""
    """The file's content, since a remote worker may not have the file."""
    rerun: tuple[str, ...] = ()
    """The words that select the suites again, where an id alone would not."""
    precision: tuple[tuple[str, str], ...] = ()
    """The fields that --precision gave."""
    oclgrind: bool = True
    """Whether a sample of the cases of a user's OpenCL kernels also runs under Oclgrind."""

    def device_for(self, worker: int) -> str | None:
        return self.devices[worker % len(self.devices)] if self.devices else None

    def command(self, device: str | None) -> tuple[str, ...]:
        """The command that runs one case again, less its `--case`."""
        options = {
            "target": self.target,
            "device": device,
            "seed": None if self.seed == DEFAULT_SEED else self.seed,
            "timeout": None if self.timeout == DEFAULT_TIMEOUT else f"{self.timeout:g}",
            "repeat": None if self.repeat == 1 else self.repeat,
        }
        words = (f"--{name}={value}" for name, value in options.items() if value is not None)
        precision = (f"--precision={name}={value}" for name, value in self.precision)
        return ("clvet", "run", *self.rerun, *words, *precision, *["--no-oclgrind"] * (not self.oclgrind))

    def dumps(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def loads(cls, text: str) -> "Settings":
        data = json.loads(text)
        precision = tuple(map(tuple, data.get("precision", ())))
        return cls(
            **data
            | {"devices": tuple(data["devices"]), "rerun": tuple(data["rerun"]), "precision": precision}
        )
