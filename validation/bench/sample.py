"""Large random tensors that are cheap to make and to check: a few distinct planes, repeated at random."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from clvet.compute.dtypes import Array
from clvet.fixtures import Case, Interval, Run
from clvet.reference.bounds import Arithmetic
from clvet.validation.judge import judge

DISTINCT_IMAGES = 3
LEAST_CHANNELS = 7
ELEMENTS = 2**20
"""About how many distinct elements a tensor has, where the least counts above allow so few."""


class WrongResult(Exception):
    """The message says where."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Plane (n, c) of each full tensor is plane (images[n], channels[c]) of the sample's.

    Both maps start 0, 1, 2 and so on, so the sample is also the corner of the full tensor.
    """

    case: Case
    inputs: Mapping[str, Array]
    images: Array
    channels: Array

    @classmethod
    def of(cls, full: Case, seed: int) -> "Sample":
        batch, channels, *spatial = full.src.shape
        kept = batch, channels
        # Only then is a plane's result known to depend on nothing but that plane.
        if full.fixture.channelwise:
            plane = max(full.src.size, full.dst.size) // (batch * channels)
            wanted = max(LEAST_CHANNELS, ELEMENTS // (plane * min(batch, DISTINCT_IMAGES)))
            kept = min(batch, DISTINCT_IMAGES), min(channels, wanted)
        case = full.replace(shape=(*kept, *spatial))
        rng = np.random.default_rng(abs(seed))
        maps = _scatter(rng, kept[0], batch), _scatter(rng, kept[1], channels)
        return cls(case, case.fixture.inputs(case, seed), *maps)

    def widened(self, x: Array) -> Array:
        """The distinct images of `x`, with all their channels. What is broadcast stays so."""
        return x if x.shape[1] in (1, len(self.channels)) else x.take(self.channels, axis=1)

    def whole(self, x: Array) -> Array:
        x = self.widened(x)
        return x if x.shape[0] in (1, len(self.images)) else x.take(self.images, axis=0)


def _scatter(rng: np.random.Generator, distinct: int, total: int) -> Array:
    """Indices with no period, in which neighbours differ, so that no regular misplacement goes unseen."""
    steps = rng.integers(1, max(distinct, 2), total)
    steps[:distinct] = 1
    # Chance alone could let a short batch repeat its start.
    steps[distinct : distinct + 1] = max(1, distinct - 1)
    return (np.cumsum(steps) - 1) % distinct


class Checker:
    """Holds every plane of a full output to the derived bound of the plane that it repeats."""

    def __init__(self, sample: Sample, arithmetic: Arithmetic) -> None:
        self._sample = sample
        case = sample.case
        self.piecewise = case.fixture.channelwise
        """Whether `check` takes one image. Otherwise it takes the whole batch."""
        pieces = [sample.inputs]
        if self.piecewise:
            pieces = [
                {name: x[i : i + 1] if len(x) > 1 else x for name, x in sample.inputs.items()}
                for i in range(case.src.shape[0])
            ]
            case = case.replace(shape=(1, *case.src.shape[1:]))
        self._case = case
        self._bounds = [case.fixture.bounds(case, inputs, arithmetic) for inputs in pieces]

    @property
    def expected(self) -> Array:
        """The sample's main output."""
        return np.concatenate([bounds["dst"].expected for bounds in self._bounds])

    def check(self, name: str, image: int, got: Array) -> None:
        """Raises `WrongResult`. A plane with the same bits as one that passed is not judged again."""
        bound = self._bounds[self._sample.images[image]][name]
        if not self.piecewise:
            self._judge(name, bound, got, np.arange(got.shape[1]), image)
            return
        sources = self._sample.channels
        bits = got.reshape(len(sources), -1).view(np.uint8)
        chosen = np.arange(bound.expected.shape[1])
        pending = np.arange(len(sources))
        while pending.size:
            chosen[sources[pending[::-1]]] = pending[::-1]
            self._judge(name, bound, got[:, chosen], chosen, image)
            pending = pending[(bits[pending] != bits[chosen[sources[pending]]]).any(axis=1)]

    def _judge(self, name: str, bound: Interval, got: Array, channels: Array, image: int) -> None:
        if bound.contains(got).all():
            return
        worst = judge(Run(self._case, {}, {name: got}, {"dst": bound, name: bound})).worst[0]
        n, c, *rest = worst.position
        raise WrongResult(
            f"{name}{[image + n, int(channels[c]), *rest]} is {worst.got}, "
            f"outside [{worst.low}, {worst.high}]; expected {worst.expected}"
        )
