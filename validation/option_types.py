"""Types of options, for the command line and the pytest plugin alike."""

import math
from argparse import ArgumentTypeError
from contextlib import suppress


def count(text: str) -> int:
    with suppress(ValueError):
        if int(text) >= 1:
            return int(text)
    raise ArgumentTypeError(f"{text!r} is not a whole number from 1")


def seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise ArgumentTypeError(f"{text!r} is not a number of seconds above 0")
