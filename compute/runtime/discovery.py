"""The OpenCL devices of this machine, their capabilities and their quirks."""

import hashlib
import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pyopencl as cl

from clvet.compute.errors import NoDevice
from clvet.compute.needs import HALF, IMAGES, SUB_GROUPS
from clvet.compute.runtime import drivers, folders
from clvet.compute.runtime.unknown_cpu import name_cpu
from clvet.compute.tuning import Capabilities

_POCL = "Portable Computing Language"

_SUB_GROUP_EXTENSIONS = {"cl_khr_subgroups", "cl_intel_subgroups"}
_ON_INTEL_CPU = (HALF, SUB_GROUPS, IMAGES, "cl_khr_subgroup", "cl_intel_subgroup", "cl_intel_required_sub")

_INSTALL_HINT = (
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
    shortfalls: tuple[str, ...] = ()
    """How the device may fall short of OpenCL's full profile, which the kernels and the bounds assume."""
    defects: tuple[str, ...] = ()
    """Known faults of the driver that make right kernels give wrong results."""
    features: frozenset[str] = frozenset()
    """What it offers a kernel beside its extensions."""

    def lacking(self, needs: Collection[str]) -> list[str]:
        return sorted(set(needs) - self.features - self.capabilities.extensions)

    def __str__(self) -> str:
        return f"{self.name} ({self.platform}, driver {self.driver})"


@cache
def handles() -> tuple[cl.Device, ...]:
    # Other drivers need no folder. If PoCL's device is then missed, `remedy` names the cause.
    with suppress(NoDevice):
        folders.give_pocl_a_folder()
    platforms: list[cl.Platform] = []
    with suppress(cl.Error):
        platforms += cl.get_platforms()
    # Last, so that installing it changes neither the default device nor an index.
    with suppress(NoDevice):
        platforms.append(drivers.intel_platform())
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
            is_gpu=kind == "gpu",
            max_group_size=min(handle.max_work_group_size, handle.max_work_item_sizes[0]),
            extensions=extensions,
            ptx=_ptx(handle),
            cache_bytes=handle.global_mem_cache_size,
            local_bytes=handle.local_mem_size,
            compute_units=handle.max_compute_units,
            # Drivers before CUDA 12.5 take the strides of a tensor map in another unit.
            is_hopper=_ptx(handle) == 90 and int(handle.driver_version.partition(".")[0]) >= 555,
        ),
        flushes_subnormals=not handle.single_fp_config & cl.device_fp_config.DENORM,
        identity=hashlib.sha256(repr(build).encode()).hexdigest()[:16],
        shortfalls=_shortfalls(handle, extensions),
        defects=_defects(handle),
        features=_features(handle, extensions),
    )


def matching(spec: str | None, needs: Collection[str] = ()) -> list[DeviceInfo]:
    """The devices that `spec` names: an index, a kind, or part of a name. The best for `needs` is first."""
    devices = list_devices()
    if not devices:
        raise NoDevice(f"no OpenCL device was found; {remedy()}")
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
            raise NoDevice(f"the only OpenCL device is a simulator ({listed}); name it, or {remedy()}")
        missed = f". PoCL needs a cache folder, and {fault}" if (fault := _folder_fault()) else ""
        raise NoDevice(f"no OpenCL device matches {spec!r}; the devices are {listed}{missed}")
    # PoCL names its device after the processor, whose maker may have a platform too.
    found.sort(key=lambda device: wanted not in device.platform.lower())
    return sorted(found, key=lambda device: (len(device.lacking(needs)), device.kind != "gpu"))


def where_to_find(needs: Collection[str]) -> str:
    """What to do for a kernel whose `needs` the device in use does not meet."""
    if fit := [d for d in list_devices() if d.kind != "simulator" and not d.lacking(needs)]:
        return f"use --device {fit[0].index}, which is {fit[0]}"
    try:
        if all(need.startswith(_ON_INTEL_CPU) for need in needs):
            drivers.intel_platform()
    except NoDevice as missing:
        return f"Intel's CPU runtime has that; {missing}"
    return "no device of this machine has that"


def remedy() -> str:
    """What to do when no device is listed, or none works."""
    if fault := _folder_fault():
        return f"set POCL_CACHE_DIR to a folder that PoCL can use: {fault}"
    return _INSTALL_HINT


def is_pocl(device: DeviceInfo) -> bool:
    return device.platform == _POCL


def states_kernel_limits(handle: cl.Device) -> bool:
    """NVIDIA's driver runs larger work-groups, and larger local arrays, than it says that it can."""
    return not _is_nvidia(handle)


def keeps_binaries(handle: cl.Device) -> bool:
    """Whether a stored binary saves time. Other drivers have a sound cache of their own.

    PoCL compiles a binary again for each work-group size, unless told not to.
    """
    return handle.platform.name == _POCL and os.environ.get("POCL_WORK_GROUP_SPECIALIZATION") == "0"


def driver_cache(handle: cl.Device) -> Path | None:
    """The folder of a cache whose entries the driver uses unchecked."""
    return folders.pocl_cache() if handle.platform.name == _POCL else None


def _folder_fault() -> str | None:
    return folders.fault(folders.pocl_cache())


def _shortfalls(handle: cl.Device, extensions: frozenset[str]) -> tuple[str, ...]:
    embedded, floats = handle.profile.strip() == "EMBEDDED_PROFILE", handle.single_fp_config
    holds = {
        "has no compiler": not handle.compiler_available,
        "has no 64-bit integers": embedded and "cles_khr_int64" not in extensions,
        "rounds toward zero": not floats & cl.device_fp_config.ROUND_TO_NEAREST,
        "has no infinities or NaN": not floats & cl.device_fp_config.INF_NAN,
        "has the embedded profile, which allows coarser division and roots, and flushed halves": embedded,
    }
    return tuple(text for text, applies in holds.items() if applies)


def _features(handle: cl.Device, extensions: frozenset[str]) -> frozenset[str]:
    # From OpenCL 2.1 on, a device may have sub-groups without listing an extension.
    has_sub_groups = bool(extensions & _SUB_GROUP_EXTENSIONS)
    with suppress(cl.Error, AttributeError):
        has_sub_groups |= handle.max_num_sub_groups > 0
    has = {IMAGES: handle.image_support, SUB_GROUPS: has_sub_groups, "cl_khr_subgroups": has_sub_groups}
    return frozenset(name for name, present in has.items() if present)


def _defects(handle: cl.Device) -> tuple[str, ...]:
    if handle.name.startswith("llvmpipe"):
        return ("llvmpipe may end a work item's loops, without an error, after 65,535 iterations in all",)
    return ()


def _alias(device: DeviceInfo) -> str:
    return "pocl" if is_pocl(device) else ""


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
