"""Stock post-op chains, on the axis `post_ops`. An operand names its broadcast, and the fixture fills it."""

from clvet.compute.post_ops import (
    Add,
    Broadcast,
    Clip,
    Linear,
    Max,
    Min,
    Mul,
    Quantize,
    Relu,
    Scale,
    Sub,
    Sum,
)
from clvet.datasets.combinators.sources import make

_SCALAR, _CHANNEL, _FULL = Broadcast.SCALAR, Broadcast.CHANNEL, Broadcast.FULL

activations = make("post_ops", [(Relu(),), (Relu(0.125),), (Clip(-0.5, 6),), (Linear(-1.5, 0.25),)])
binary = make("post_ops", [(step(over),) for step in (Add, Sub, Mul, Min, Max) for over in Broadcast])
scales = make("post_ops", [(Scale(_SCALAR, _SCALAR),), (Scale(_CHANNEL, _CHANNEL),)])
sums = make("post_ops", [(Sum(),), (Sum(-0.5),)])
quantizes = make(
    "post_ops",
    [
        (Quantize(-2, 2, 0, 255, 256, "uint8"),),
        (Quantize(-1, 3, -128, 127, 256, "int8"),),
        (Quantize(-1.5, 1, -3, 5, 17),),
        (Quantize(_CHANNEL, _CHANNEL, _CHANNEL, _CHANNEL, 255),),
    ],
)
single = activations + binary + scales + sums + quantizes
"""Every step alone, with every broadcast."""

chains = make(
    "post_ops",
    [
        (Add(_CHANNEL), Relu()),
        (Relu(0.25), Sub(_FULL), Mul(_CHANNEL)),
        (Linear(0.5, -1), Sum(2), Clip(-4, 6)),
        (Mul(_FULL), Max(_CHANNEL), Add(_FULL), Min(_SCALAR)),
        (Scale(_CHANNEL, _CHANNEL), Relu(0.1), Quantize(-4, 4, -128, 127, 256, "int8")),
    ],
)
"""Steps whose order matters, with several operands."""

none = make("post_ops", [()])
every = none + single + chains
