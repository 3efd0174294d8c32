"""Lets the PoCL of the PyPI wheel build on a CPU that is newer than its LLVM, such as AMD's Zen 5.

LLVM calls such a CPU "generic", which Clang refuses. Later releases of PoCL then name the oldest CPU with the
instructions of the library that they link. The wheel has no setting for that, so the name is replaced in the
driver's record of the device.
"""

import ctypes
import os
from contextlib import suppress
from pathlib import Path

import pyopencl as cl

_WHEEL = "3.0-rc2"
_RECORD_WORDS = 256
# The record points to the target's triple, and next to the CPU's name.
_TRIPLE, _UNKNOWN = b"x86_64-unknown-linux-gnu\0", b"generic\0"
# The driver keeps a pointer to one of these. The first are by the flag that the CPU must have, best first.
_NAMES = {"avx512f": b"skylake-avx512", "avx2": b"haswell"}
_ANY = b"x86-64"


def name_cpu(handle: cl.Device) -> None:
    """Changes nothing unless the device is the wheel's, and its record holds both texts."""
    if handle.driver_version != _WHEEL:
        return
    # Unlike a pointer, this file answers a wrong address with an error.
    with suppress(OSError), Path("/proc/self/mem").open("rb", buffering=0) as memory:
        file = memory.fileno()
        record = memoryview(os.pread(file, 8 * _RECORD_WORDS, handle.int_ptr)).cast("P")
        for word in range(1, len(record)):
            if _holds(file, record[word - 1], _TRIPLE) and _holds(file, record[word], _UNKNOWN):
                flags = Path("/proc/cpuinfo").read_text().split()
                name = next((name for flag, name in _NAMES.items() if flag in flags), _ANY)
                ctypes.c_char_p.from_address(handle.int_ptr + 8 * word).value = name
                return


def _holds(memory: int, address: int, text: bytes) -> bool:
    try:
        return os.pread(memory, len(text), address) == text
    except (OSError, OverflowError):
        return False
