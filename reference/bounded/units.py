"""What the units share. A unit is a function with several right formulas, bounded as a whole."""

from functools import wraps
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from clvet.reference.bounded.array import Bounded, Rule
from clvet.reference.bounded.steps import step_unit, within
from clvet.reference.bounds.interval import UNIT


def finished(x: Any) -> Any:
    """A bounded array as floats, and no longer as a sum that later steps may join."""
    if not isinstance(x, Bounded):
        return x
    x = x.as_float()
    return Bounded(x.value, x.interval, x.dtype, x.precision)


def unit(function: Rule) -> Rule:
    """Gives `function` its bounded arguments as floats, with their sums finished."""

    @wraps(function)
    @np.errstate(all="ignore")
    def call(*args: Any, **options: Any) -> Any:
        return function(*map(finished, args), **{name: finished(x) for name, x in options.items()})

    return cast(Rule, call)


def loosened(x: Any, relative: ArrayLike = 0, absolute: ArrayLike = 0) -> Any:
    """With room for more roundings: `relative` of its own size, and one of the size `absolute`."""
    if not isinstance(x, Bounded):
        return x
    step = step_unit(x.precision)
    error = np.multiply(absolute, step)
    return x.exact(x.value, within(x.interval.grown(error), np.multiply(relative, step / UNIT)), x.dtype)
