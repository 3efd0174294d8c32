"""The `clvet` command. Each subcommand is a module with `add_arguments(parser)` and `main(args) -> int`."""

import argparse
import io
import os
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from typing import NoReturn

from clvet.validation.cli.guard import guarded
from clvet.validation.errors import UsageError

__all__ = ["main"]

COMMANDS = {
    "run": "run suites and case files, and report each case's verdict",
    "check": "check a kernel against the PyTorch code that it replaces",
    "init": "write a first target file for a kernel, from its signature",
    "list": "print the cases that a run would take",
    "repro": "shrink one failing case, explain it, and write a regression test",
    "devices": "show each OpenCL device and whether it builds and runs a kernel",
    "coverage": "count the cases of each kernel, type pair and layout, and name the holes",
    "report": "merge, compare and convert the JSON files of runs",
    "bench": "time checked kernels beside peers and the copy floor",
    "mutate": "plant faults in the kernels, and count how many the cases catch",
}
"""The name of each command, which is also that of its module here, and its help."""


def program() -> int:
    """`main` as a program, whose exit status no code of a user's can set."""
    return guarded(main)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. 0: all is well; 1: something failed; 2: bad usage or input, or no device."""
    # Not list(): once imported, the module of that command takes the name here.
    words = [*(sys.argv[1:] if argv is None else argv)]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = argparse.ArgumentParser(prog="clvet", description="Validate compute kernels.")
    parser.add_argument("--version", action="version", version=f"clvet {version('clvet')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, text in COMMANDS.items():
        commands.add_parser(name, help=text)
    if not words or words[0] not in COMMANDS:
        parser.parse_args(words)
        parser.error("the command comes first")
    return _dispatch(words[0], words[1:])


def _dispatch(name: str, words: Sequence[str]) -> int:
    from clvet.compute.errors import DeviceError

    try:
        status = _execute(name, words)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes again at exit, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt:
        print("clvet: interrupted", file=sys.stderr)
        return 1
    except (ValueError, DeviceError, OSError) as error:
        # Anybody else's ValueError is a bug, and its traceback is wanted.
        if isinstance(error, ValueError) and not type(error).__module__.startswith("clvet."):
            raise
        print(f"clvet: {error}", file=sys.stderr)
        return 2
    return status


def _execute(name: str, words: Sequence[str]) -> int:
    command = import_module(f"{__name__}.{name}")
    parser = _Parser(prog=f"clvet {name}", description=f"{COMMANDS[name][0].upper()}{COMMANDS[name][1:]}.")
    command.add_arguments(parser)
    arguments = parser.parse_intermixed_args(words)
    try:
        status: int = command.main(arguments)
    except SystemExit as leaving:
        place = traceback.extract_tb(leaving.__traceback__)[-1]
        raise UsageError(f"{place.filename}:{place.lineno} called exit({leaving.code!r})") from None
    return status


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")
