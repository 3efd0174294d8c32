"""`einsum`, and the other ways that NumPy spells a sum of products."""

import string
from functools import partial
from typing import Any

import numpy as np

from clvet.reference.bounded.array import Bounded, NoRule, operands, rule
from clvet.reference.bounded.matmul import matmul, sum_of_products
from clvet.reference.bounded.moving import moved


def _bilinear(function: Any, a: Any, b: Any, *args: Any, **options: Any) -> Any:
    if options.get("out") is not None:
        raise NoRule(f"bounded arrays have no rule for {function.__name__} with out")
    return sum_of_products(lambda x, y: np.asarray(function(x, y, *args, **options)), a, b)


for _function in np.tensordot, np.inner, np.vdot, np.convolve, np.correlate:
    rule(_function)(partial(_bilinear, _function))
rule("vecdot", np.linalg.vecdot)(partial(_bilinear, np.vecdot))
rule(np.outer)(lambda a, b: np.ravel(a)[:, None] * np.ravel(b))


@rule(np.dot)
def _dot(a: Any, b: Any) -> Any:
    x, y = operands(a, b)
    return matmul(x, y) if x.ndim and y.ndim in (1, 2) else _bilinear(np.dot, x, y)


@rule(np.einsum)
def _einsum(subscripts: Any, *values: Any, optimize: Any = False) -> Any:
    """Several operands are contracted from left to right."""
    if not isinstance(subscripts, str):
        raise NoRule("bounded arrays have a rule for einsum only with its subscripts in a string")
    arrays = operands(*values)
    inputs, output = _labels(subscripts, arrays)
    x, labels = arrays[0], inputs[0]
    for done, y in enumerate(arrays[1:], 2):
        pair, later = labels + "," + inputs[done - 1], output + "".join(inputs[done:])
        labels = "".join(label for label in dict.fromkeys(later) if label in pair)
        x = _bilinear(partial(np.einsum, f"{pair}->{labels}", optimize=True), x, y)
    summed = "".join(label for label in dict.fromkeys(labels) if label not in output)
    x = moved(x, lambda array: np.asarray(np.einsum(f"{labels}->{summed}{output}", array)))
    return x.sum(tuple(range(len(summed)))) if summed else x


def _labels(subscripts: str, arrays: list[Bounded]) -> tuple[list[str], str]:
    """Those of each operand and of the result, with letters in place of an ellipsis."""
    given, arrow, output = subscripts.replace(" ", "").partition("->")
    spare = "".join(letter for letter in string.ascii_letters if letter not in subscripts)
    ranks = [x.ndim + 3 - len(part) for part, x in zip(given.split(","), arrays, strict=True)]
    most = max((rank for rank, part in zip(ranks, given.split(","), strict=True) if "..." in part), default=0)
    inputs = [
        part.replace("...", spare[most - rank : most])
        for part, rank in zip(given.split(","), ranks, strict=True)
    ]
    if not arrow:
        output = "..." + "".join(
            sorted(label for label in given if label.isalpha() and given.count(label) == 1)
        )
    return inputs, output.replace("...", spare[:most])
