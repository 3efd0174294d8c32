"""Starts a worker's sandbox before the worker's own imports, so that the two run side by side.

Importing `Sandbox` to do so would be most of those imports.
"""

import socket
import subprocess
import sys

_START = "from clvet.fixtures.targets.isolation.supervisor import main; main()"


def start_supervisor() -> tuple[socket.socket, "subprocess.Popen[bytes]"]:
    """For `Sandbox.adopt`. The process ends when the socket closes."""
    ours, theirs = socket.socketpair()
    with theirs:
        command = [sys.executable, "-P", "-c", _START, str(theirs.fileno())]
        return ours, subprocess.Popen(
            command, pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL, start_new_session=True
        )
