"""No cache may change a result. Those of pyopencl and PoCL are opened once in a process."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pyopencl as cl
import pytest

from clvet.compute import Device, DeviceError, NoDevice
from clvet.compute.program import Program
from clvet.compute.runtime import discovery, disk_cache, folders, probe, programs
from clvet.compute.sources import read_sources

SCRIPT = """
import numpy as np
from clvet.compute import pool
print(pool(np.float32([[[1, 4, 2]]]), "max", kernel="plain").item())
"""


@pytest.mark.parametrize(
    "unusable",
    [
        {"XDG_CACHE_HOME": "file/cache"},
        # Not even root can write in /proc.
        {"POCL_CACHE_DIR": "/proc", "TMPDIR": "file"},
        {"POCL_CACHE_DIR": "file", "CLVET_CACHE_DIR": "file"},
    ],
    ids=" ".join,
)
def test_an_unusable_cache_folder_does_no_harm(tmp_path, unusable):
    (tmp_path / "file").touch()
    ours = ("POCL_CACHE_DIR", "PYOPENCL_NO_CACHE")
    environment = {name: value for name, value in os.environ.items() if name not in ours}
    environment |= {name: str(tmp_path / path) for name, path in unusable.items()} | {"CLVET_DEVICE": "pocl"}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=environment, cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.stdout, done.returncode) == ("4.0\n", 0), done.stderr


@pytest.fixture(params=["has under 16 MiB free", "is mounted noexec"])
def no_folder(request, monkeypatch, tmp_path):
    """Makes every folder unusable, and gives the words for the first one's fault."""
    Device.open("pocl")
    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path))
    free, flag = (0, 0) if "free" in request.param else (2**30, os.ST_NOEXEC)
    space = SimpleNamespace(f_blocks=2**30, f_bfree=free, f_bavail=free, f_frsize=1, f_flag=flag)
    monkeypatch.setattr(os, "statvfs", lambda path: space)
    return f"{tmp_path} {request.param}"


def test_without_any_folder_the_error_names_the_folder(no_folder, monkeypatch):
    (pocl, *_) = discovery.matching("pocl")
    assert no_folder in probe.fault(pocl)
    with pytest.raises(NoDevice, match=f"no device called so.*{no_folder}"):
        discovery.matching("no device called so")
    monkeypatch.setattr(cl, "get_platforms", list)
    monkeypatch.setattr(discovery, "handles", discovery.handles.__wrapped__)
    with pytest.raises(NoDevice, match=no_folder) as raised:
        discovery.matching(None)
    assert "install" not in str(raised.value)


def test_a_build_that_fails_in_an_unusable_folder_names_it(no_folder, tmp_path):
    (tmp_path / "mine.cl").write_text("does not build")
    with pytest.raises(DeviceError, match=f"cannot build in its cache: {no_folder}"):
        Device.open("pocl").programs.kernel(Program(read_sources(tmp_path / "mine.cl")), "mine")


def test_the_next_usable_folder_is_taken(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(folders, "_parents", lambda: [tmp_path / "file", tmp_path / "folder"])
    with folders.scratch() as scratch:
        assert scratch.startswith(str(tmp_path / "folder"))


def test_a_damaged_program_in_pocls_cache_is_named(tmp_path):
    environment = {**os.environ, "POCL_CACHE_DIR": str(tmp_path), "CLVET_DEVICE": "pocl"}
    environment.pop("POCL_WORK_GROUP_SPECIALIZATION", None)
    command = [sys.executable, "-c", SCRIPT]
    subprocess.run(command, env=environment, cwd=tmp_path, check=True)
    for program in tmp_path.rglob("program.bc"):
        program.write_bytes(b"")
    done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert f"the driver's cache is damaged: delete {tmp_path}" in done.stderr


def test_a_run_without_isolation_leaves_pocls_shared_cache_alone(tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("POCL_")}
    environment |= {"XDG_CACHE_HOME": str(tmp_path), "CLVET_CACHE_DIR": str(disk_cache.folder())}
    command = [sys.executable, "-m", "clvet.validation.cli", "run", "--no-isolation"]
    subprocess.run([*command, "--case=pool/kind:max/shape:1x1x3"], env=environment, cwd=tmp_path, check=True)
    assert not (tmp_path / "pocl").exists()


def test_a_header_that_only_the_compiler_finds_is_read_anew(tmp_path, monkeypatch):
    device = Device.open()
    monkeypatch.setenv("CLVET_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(programs, "keeps_binaries", lambda handle: True)
    source, header = tmp_path / "mine.cl", tmp_path / "mine.h"
    source.write_text(f"#include <{header}>\nkernel void mine(PARAMETERS) {{}}\n")
    counts = []
    for parameters in ("int a", "int a, int b"):
        header.write_text(f"#define PARAMETERS {parameters}\n")
        fresh = programs.ProgramCache(device.context, device.queue.device)
        counts.append(fresh.kernel(Program(read_sources(source)), "mine").get_info(cl.kernel_info.NUM_ARGS))
    assert counts == [1, 2]
