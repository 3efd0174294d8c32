"""Arrays that carry their allowed error, so that a definition in plain NumPy yields its own bound."""

# Importing these modules fills the table of rules.
from clvet.reference.bounded import (  # noqa: F401
    arithmetic,
    casts,
    contractions,
    derived,
    indexing,
    logic,
    matmul,
    moving,
    periodic,
    reductions,
    sorting,
)
from clvet.reference.bounded.activations import (
    elu,
    gelu,
    gelu_tanh,
    hardswish,
    mish,
    rsqrt,
    sigmoid,
    silu,
    softplus,
)
from clvet.reference.bounded.array import Bounded, NoRule, bounded, either
from clvet.reference.bounded.convolution import convolved
from clvet.reference.bounded.exponentials import log_softmax, logsumexp, softmax, softmax_matmul
from clvet.reference.bounded.functions import erf
from clvet.reference.bounded.matmul import sum_of_products
from clvet.reference.bounded.moments import normalize, standardize, variance

__all__ = [
    "Bounded",
    "NoRule",
    "bounded",
    "convolved",
    "either",
    "elu",
    "erf",
    "gelu",
    "gelu_tanh",
    "hardswish",
    "log_softmax",
    "logsumexp",
    "mish",
    "normalize",
    "rsqrt",
    "sigmoid",
    "silu",
    "softmax",
    "softmax_matmul",
    "softplus",
    "standardize",
    "sum_of_products",
    "variance",
]
