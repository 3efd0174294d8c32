"""Which elements of a run are wrong."""

import numpy as np

from clvet.compute.dtypes import Array
from clvet.fixtures import Run


def wrong_elements(run: Run) -> dict[str, Array]:
    """A mask for each output that has the right shape and type, and some element outside its bound."""
    masks = {}
    for name, bound in run.bounds.items():
        got, expected = run.outputs.get(name), bound.expected
        if isinstance(got, np.ndarray) and (got.shape, got.dtype) == (expected.shape, expected.dtype):
            masks[name] = ~bound.contains(got)
    return {name: mask for name, mask in masks.items() if mask.any()}
