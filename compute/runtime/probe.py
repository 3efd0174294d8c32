"""Finds out whether a listed device can build and run a kernel.

PoCL aborts the process when it cannot link, so the trial runs in a child.
"""

import os
import subprocess
import sys
import tempfile

import numpy as np
import pyopencl as cl

from clvet.compute.runtime import disk_cache
from clvet.compute.runtime.discovery import DeviceInfo, handles

_SOURCE = "kernel void probe(global int *x) { x[get_global_id(0)] = 3 * (int)get_global_id(0); }"
_DEADLINE = 300


def fault(device: DeviceInfo, *, remembered: bool = False) -> str | None:
    """Why the device is unusable, or None. With `remembered`, an earlier success is enough."""
    entry = f"{device.identity}/works"
    if remembered and disk_cache.read(entry) is not None:
        return None
    command = [sys.executable, "-P", "-m", __name__, str(device.index)]
    with tempfile.TemporaryDirectory(prefix="clvet-") as scratch:
        environment = {**os.environ, "POCL_CACHE_DIR": scratch, "PYOPENCL_NO_CACHE": "1"}
        try:
            trial = subprocess.run(
                command, capture_output=True, text=True, errors="replace", timeout=_DEADLINE, env=environment
            )
        except subprocess.TimeoutExpired:
            return f"a test kernel did not finish in {_DEADLINE} s"
    if trial.returncode:
        last_words = " ".join(trial.stderr.split())[-400:] or f"exit status {trial.returncode}"
        return f"a test kernel did not build and run: {last_words}"
    disk_cache.write(entry, b"")
    return None


def _trial(index: int) -> str | None:
    try:
        context = cl.Context([handles()[index]])
        queue = cl.CommandQueue(context)
        got = np.zeros(8, np.int32)
        buffer = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, got.nbytes)
        kernel = cl.Kernel(cl.Program(context, _SOURCE).build(), "probe")
        kernel.set_arg(0, buffer)
        cl.enqueue_nd_range_kernel(queue, kernel, got.shape, None)
        cl.enqueue_copy(queue, got, buffer)
    except cl.Error as error:
        return str(error)
    return None if (got == 3 * np.arange(8)).all() else f"it gave {got.tolist()}"


if __name__ == "__main__":
    sys.exit(_trial(int(sys.argv[1])))
