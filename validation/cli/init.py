"""`clvet init`."""

import argparse
import shlex
from pathlib import Path

from clvet.fixtures.registry import operator_named
from clvet.fixtures.targets.modules import FILL_IN, unfilled
from clvet.validation.errors import UsageError
from clvet.validation.init.reading import read_routine
from clvet.validation.init.writing import target_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "file",
        type=Path,
        metavar="KERNEL_FILE",
        help="in OpenCL C, C, C++ or CUDA, or a .py file with Triton",
    )
    add("--operator", required=True, metavar="NAME", help="what the kernel computes, such as softmax")
    add("--entry", metavar="NAME", help="the kernel, if the file has several")
    add("-o", "--output", type=Path, metavar="FILE", help="default: NAME_target.py, after the kernel, here")


def main(args: argparse.Namespace) -> int:
    operator = operator_named(args.operator)
    routine = read_routine(args.file, args.entry)
    output = args.output or Path(f"{routine.short_name}_target.py")
    if output.suffix != ".py":
        raise UsageError(f"a target is a Python file, so {output} must end in .py")
    text = target_text(routine, operator, output)
    try:
        with output.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise UsageError(f"{output} exists, and is left as it is; choose another name with -o") from None
    print(f"Wrote {output}. Check what it guesses.")
    if gaps := unfilled(text):
        print(f"It runs once each {FILL_IN}(...) is replaced by what it asks for:", *gaps, sep="\n")
    print(f"Then: clvet run {shlex.quote(f'--target={output}')}")
    return 0
