"""The OpenCL devices of this machine, their capabilities and their quirks."""

import atexit
import hashlib
import os
import shutil
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pyopencl as cl

from clvet.compute.errors import NoDevice
from clvet.compute.runtime.unknown_cpu import name_cpu
from clvet.compute.tuning import Capabilities

_POCL = "Portable Computing Language"

INSTALL_HINT = (
    "install your GPU's OpenCL driver, or PoCL (Debian and Ubuntu: apt install pocl-opencl-icd; "
    "Linux x86-64: pip install pocl-binary-distribution, which needs ld from binutils)"
)


@dataclass(frozen=True)
class DeviceInfo:
    index: int
    """The position in `list_devices()`, or -1 for a device that is not listed, such as a sub-device."""
    name: str
    platform: str
    driver: str
    kind: str
    """gpu, cpu, simulator or other."""
    version: str
    compute_units: int
    memory: int
    max_alloc: int
    cache_size: int
    capabilities: Capabilities
    flushes_subnormals: bool
    identity: str
    """A digest that changes when binaries built for this device may no longer load."""

    def __str__(self) -> str:
        return f"{self.name} ({self.platform}, driver {self.driver})"


@cache
def handles() -> tuple[cl.Device, ...]:
    _give_pocl_a_folder()
    try:
        platforms = cl.get_platforms()
    except cl.Error:
        return ()
    found: list[cl.Device] = []
    for platform in platforms:
        try:
            found += platform.get_devices()
        except cl.Error:
            continue
    for handle in found:
        name_cpu(handle)
    # A driver that is registered twice lists the same devices twice.
    return tuple(dict.fromkeys(found))


def list_devices() -> list[DeviceInfo]:
    return [describe(handle) for handle in handles()]


@cache
def describe(handle: cl.Device) -> DeviceInfo:
    extensions = frozenset(handle.extensions.split())
    kind = _kind(handle)
    build = (handle.platform.version, handle.name, handle.version, handle.driver_version, handle.extensions)
    return DeviceInfo(
        index=handles().index(handle) if handle in handles() else -1,
        name=handle.name.strip(),
        platform=handle.platform.name.strip(),
        driver=handle.driver_version.strip(),
        kind=kind,
        version=handle.opencl_c_version.strip(),
        compute_units=handle.max_compute_units,
        memory=handle.global_mem_size,
        max_alloc=handle.max_mem_alloc_size,
        cache_size=handle.global_mem_cache_size,
        capabilities=Capabilities(
            kind == "gpu", handle.max_work_group_size, extensions, _ptx(handle), handle.global_mem_cache_size
        ),
        flushes_subnormals=not handle.single_fp_config & cl.device_fp_config.DENORM,
        identity=hashlib.sha256(repr(build).encode()).hexdigest()[:16],
    )


def matching(spec: str | None) -> list[DeviceInfo]:
    """The devices that `spec` names, best first: an index, a kind, or part of a name."""
    devices = list_devices()
    if not devices:
        raise NoDevice(f"no OpenCL device was found; {INSTALL_HINT}")
    wanted = (spec or "").strip().lower()
    if not wanted:
        found = [device for device in devices if device.kind != "simulator"]
    elif wanted.isdecimal():
        found = [device for device in devices if device.index == int(wanted)]
    elif wanted in ("cpu", "gpu"):
        found = [device for device in devices if device.kind == wanted]
    else:
        found = [device for device in devices if wanted in f"{device} {_alias(device)}".lower()]
    if not found:
        listed = "; ".join(f"{device.index}: {device}" for device in devices)
        if not wanted:
            raise NoDevice(f"the only OpenCL device is a simulator ({listed}); name it, or {INSTALL_HINT}")
        raise NoDevice(f"no OpenCL device matches {spec!r}; the devices are {listed}")
    return sorted(found, key=lambda device: device.kind != "gpu")


def keeps_binaries(handle: cl.Device) -> bool:
    """Whether a stored binary saves time. Other drivers have a sound cache of their own.

    PoCL compiles a binary again for each work-group size, unless told not to.
    """
    return handle.platform.name == _POCL and os.environ.get("POCL_WORK_GROUP_SPECIALIZATION") == "0"


def driver_cache(handle: cl.Device) -> Path | None:
    """The folder of a cache whose entries the driver uses unchecked."""
    return _pocl_cache() if handle.platform.name == _POCL else None


def _pocl_cache() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "pocl", "kcache")
    return Path(os.environ.get("POCL_CACHE_DIR", usual))


def _give_pocl_a_folder() -> None:
    """PoCL lists no device when it cannot write its cache."""
    if "POCL_CACHE_DIR" in os.environ:
        return
    try:
        usual = _pocl_cache().expanduser()
        usual.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=usual).close()
    except (OSError, RuntimeError):
        os.environ["POCL_CACHE_DIR"] = scratch = tempfile.mkdtemp(prefix="clvet-")
        atexit.register(shutil.rmtree, scratch, ignore_errors=True)


def _alias(device: DeviceInfo) -> str:
    return "pocl" if device.platform == _POCL else ""


def _kind(handle: cl.Device) -> str:
    # Oclgrind reports every device type at once.
    if "oclgrind" in handle.platform.name.lower():
        return "simulator"
    return (
        "gpu" if handle.type & cl.device_type.GPU else "cpu" if handle.type & cl.device_type.CPU else "other"
    )


def _is_nvidia(handle: cl.Device) -> bool:
    return handle.platform.name.startswith("NVIDIA")


def _ptx(handle: cl.Device) -> int:
    if not _is_nvidia(handle):
        return 0
    return int(10 * handle.compute_capability_major_nv + handle.compute_capability_minor_nv)
