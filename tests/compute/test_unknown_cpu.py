import ctypes
import platform
from types import SimpleNamespace

import pytest

from clvet.compute.runtime import probe
from clvet.compute.runtime.discovery import list_devices
from clvet.compute.runtime.unknown_cpu import name_cpu

pytestmark = pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64"), reason="the wheel is for Linux on x86-64"
)

TRIPLE = b"x86_64-unknown-linux-gnu"


def after_naming(texts, driver="3.0-rc2"):
    """The texts of a record that also holds small numbers and wild pointers."""
    record = (ctypes.c_char_p * 256)(1, 2**63, 2**64 - 1, 4096, *texts)
    name_cpu(SimpleNamespace(driver_version=driver, int_ptr=ctypes.addressof(record)))
    return record[4 : 4 + len(texts)]


def test_an_unknown_cpu_gets_a_name_that_clang_takes():
    other, triple, name = after_naming([b"generic", TRIPLE, b"generic"])
    assert (other, triple) == (b"generic", TRIPLE)
    assert name in (b"skylake-avx512", b"haswell", b"x86-64")


@pytest.mark.parametrize(
    ("texts", "driver"),
    [
        ([TRIPLE, b"znver3"], "3.0-rc2"),
        ([TRIPLE, b"generic-64"], "3.0-rc2"),
        ([b"aarch64-unknown-linux-gnu", b"generic"], "3.0-rc2"),
        ([TRIPLE, b"generic"], "7.1"),
    ],
)
def test_any_other_record_is_left_alone(texts, driver):
    assert after_naming(texts, driver) == texts


def test_the_wheels_device_builds_on_this_cpu():
    [device] = {device.name: device for device in list_devices() if device.driver == "3.0-rc2"}.values()
    assert probe.fault(device) is None
