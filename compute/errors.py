"""What `compute` raises, and the answer that `validate()` gives."""

from dataclasses import dataclass


class Refused(ValueError):
    """A configuration breaks the rule with the stable id `rule`."""

    def __init__(self, rule: str, message: str) -> None:
        super().__init__(rule, message)
        self.rule = rule
        self.message = message

    def __str__(self) -> str:
        return f"{self.message} [{self.rule}]"


@dataclass(frozen=True)
class Status:
    """True when a configuration is accepted, and then `kernel` names the kernel that would run it."""

    rule: str | None = None
    message: str = ""
    kernel: str | None = None

    def __bool__(self) -> bool:
        return self.rule is None


class DeviceError(RuntimeError):
    """The OpenCL device cannot do what was asked."""


class NoDevice(DeviceError):
    """No OpenCL device matches, or none can build a kernel."""


class BuildError(DeviceError):
    """A program did not build. The message ends with the compiler's log."""


class TargetMistake(DeviceError):
    """The target is at fault whatever the case, so a run ends with status 2."""


class SourceError(BuildError, TargetMistake):
    """The C, C++ or CUDA source of a target does not give its entries."""


class ArgumentError(TargetMistake):
    """The arguments of a launch do not fit the kernel's signature, so the kernel was not run."""


class Unsupported(DeviceError):
    """A launch needs an image of a kind or a size that the device lacks."""


class TooLarge(DeviceError):
    """A buffer is larger than the device can allocate."""
