"""The same suite on a function: clvet run examples/softmax/suite.py --target examples/softmax/in_numpy.py"""

import numpy as np
import softmax_operator  # noqa: F401  (registers the operator)

from clvet.compute.dtypes import Array

SUPPORTS = {"dtype": ["float32", "float16"], "rank": [1, 2]}


def softmax(x: Array, beta: float) -> Array:
    wide = x.astype(np.float32)
    terms = np.exp(beta * (wide - wide.max(-1, keepdims=True)))
    return np.asarray(terms / terms.sum(-1, keepdims=True), x.dtype)
