"""How a kernel is fitted to a device. Nothing here changes what it computes."""

from dataclasses import dataclass

from clvet.compute.options import Choice


class Build(Choice):
    GENERIC = "generic"
    """Geometry, strides, conventions and post-ops are arguments, so one program serves many problems."""
    FIXED = "fixed"
    """The same source with those arguments as constants: one program per problem, and faster."""


class Tuning(Choice):
    """A family of vector widths, tiles and work-group sizes. Each runs on any device."""

    PORTABLE = "portable"
    CPU = "cpu"
    GPU = "gpu"


@dataclass(frozen=True)
class Capabilities:
    """What planning needs to know of a device."""

    is_gpu: bool = False
    max_group_size: int = 256
    """Of a one-dimensional work-group. If a built kernel takes fewer, it is planned again for those."""
    extensions: frozenset[str] = frozenset()
    ptx: int = 0
    """NVIDIA's compute capability times ten, where kernels may use inline PTX; otherwise 0."""
    cache_bytes: int = 2**25
    """The size of the last cache."""
    local_bytes: int = 2**15
    """The local memory of a work-group. A plan that turns out to need more is made again for less."""
    compute_units: int = 1
    is_hopper: bool = False
    """Whether kernels may use hopper.h and wgmma.h."""


@dataclass(frozen=True)
class Setting:
    """The device and the choices that a plan is made for."""

    device: Capabilities = Capabilities()
    build: Build = Build.GENERIC
    tuning: Tuning = Tuning.PORTABLE

    @classmethod
    def of(cls, device: Capabilities, build: str = "generic", tuning: str | None = None) -> "Setting":
        """With no `tuning`, a generic build is portable and a fixed one is tuned for the device."""
        chosen = Build.parse(build, "build")
        own = Tuning.GPU if device.is_gpu else Tuning.CPU
        default = own if chosen is Build.FIXED else Tuning.PORTABLE
        return cls(device, chosen, default if tuning is None else Tuning.parse(tuning, "tuning"))
