"""No cache may change a result. Those of pyopencl and PoCL are opened once in a process."""

import os
import subprocess
import sys

import pyopencl as cl

from clvet.compute import Device
from clvet.compute.launch import Program, read_sources
from clvet.compute.runtime import disk_cache, programs

SCRIPT = """
import numpy as np
from clvet.compute import pool
print(pool(np.float32([[[1, 4, 2]]]), "max", kernel="plain").item())
"""


def test_an_unwritable_cache_folder_does_no_harm(tmp_path):
    (tmp_path / "file").touch()
    ours = ("POCL_CACHE_DIR", "PYOPENCL_NO_CACHE")
    environment = {name: value for name, value in os.environ.items() if name not in ours}
    environment["XDG_CACHE_HOME"] = str(tmp_path / "file" / "cache")
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=environment, cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.stdout, done.returncode) == ("4.0\n", 0), done.stderr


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
