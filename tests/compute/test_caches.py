"""The caches of pyopencl and PoCL lie under XDG_CACHE_HOME, and are opened once in a process."""

import os
import subprocess
import sys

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
