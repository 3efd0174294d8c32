"""A program that a kernel's plan launches in place of its own source, as under one tuning."""

from pathlib import Path

from clvet.compute.kernel import Kernel
from clvet.compute.problem import Problem


class Variant(Kernel[Problem]):
    """`source` is relative to the folder of the file `module`."""

    def __init__(self, module: str, source: str, entry: str) -> None:
        self.source, self.entry = Path(module).parent / source, entry
