"""Drivers that OpenCL's loader does not find, such as Intel's CPU runtime from PyPI."""

import ctypes
from importlib import metadata
from pathlib import Path

import pyopencl as cl

from clvet.compute.errors import NoDevice

_INTEL_PACKAGES = ("intel-opencl-rt", "intel-cmplr-lib-rt")
_GET_PLATFORMS = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_uint, ctypes.c_void_p, ctypes.c_void_p)


def platform_of(library: Path, name: str) -> cl.Platform:
    """Asks the driver as the loader would. That needs no variable, and hides no other driver."""
    try:
        look_up = ctypes.CDLL(str(library)).clGetExtensionFunctionAddress
    except OSError as error:
        raise NoDevice(f"{name} is installed but does not load: {error}") from None
    look_up.restype, platform = ctypes.c_void_p, ctypes.c_void_p()
    _GET_PLATFORMS(look_up(b"clIcdGetPlatformIDsKHR"))(1, ctypes.byref(platform), None)
    if not platform.value:
        raise NoDevice(f"{name} is installed but offers no platform on this machine")
    return cl.Platform.from_int_ptr(platform.value)


def intel_platform() -> cl.Platform:
    """Raises `NoDevice`, saying what to install. The package's own .icd file names a missing folder."""
    try:
        runtime, _ = map(metadata.distribution, _INTEL_PACKAGES)
        (library,) = (file for file in runtime.files or () if file.name == "libintelocl.so")
    except (metadata.PackageNotFoundError, ValueError):
        raise NoDevice(
            f"on Linux x86-64, install clvet's intel extra: pip install {' '.join(_INTEL_PACKAGES)}"
        ) from None
    return platform_of(Path(library.locate()).resolve(), "Intel's CPU runtime")
