"""Holds the elements of a full output to the derived bounds of those that they repeat."""

import numpy as np

from clvet.compute.dtypes import Array
from clvet.fixtures import Run
from clvet.reference.bounds import Arithmetic
from clvet.validation.bench.sample import Sample, repeated
from clvet.validation.judge import judge


class WrongResult(Exception):
    """The message says where."""


class Checker:
    def __init__(self, sample: Sample, arithmetic: Arithmetic) -> None:
        self._sample, operator = sample, sample.case.fixture
        self._case, inputs, self._chosen = operator.excerpt(sample.case, sample.inputs)
        self._bounds = operator.bounds(self._case, inputs, arithmetic)
        name, info = next(iter(sample.case.outputs.items()))
        self.expected = self._bounds[name].expected
        self.places = [self._chosen.get(axis, np.arange(n)) for axis, n in enumerate(info.shape)]
        """For each axis of the main output, the indices that `expected` is of."""

    def check(self, name: str, got: Array, first: int = 0) -> None:
        """`got` is the output, or a part from `first` on along axis 0. Raises `WrongResult`.

        A repeat with the same bits as one that passed is not judged again.
        """
        places = [np.arange(extent) + first * (axis == 0) for axis, extent in enumerate(got.shape)]
        repeats = self._sample.repeats[name]
        sources = [repeats[axis][at] if axis in repeats else at for axis, at in enumerate(places)]
        for axis, chosen in self._chosen.items():
            (kept,) = np.isin(sources[axis], chosen).nonzero()
            got, places[axis] = got.take(kept, axis), places[axis][kept]
            sources[axis] = np.searchsorted(chosen, sources[axis][kept])

        trial = np.array(self._bounds[name].expected, got.dtype)

        def judge_at(tried: tuple[Array, ...]) -> Array:
            """Where elements repeat the same one, only one is judged. This tells which need no more."""
            at = tuple(source[index] for source, index in zip(sources, tried, strict=True))
            trial[at] = got[tried]
            if not self._bounds[name].contains(trial).all():
                raise self._failure(name, trial, got, places, sources)
            return np.asarray(_bits(got[tried]) == _bits(trial[at]))

        judge_at(np.ix_(*(np.unique(source, return_index=True)[1] for source in sources)))
        differs = _bits(got) != _bits(repeated(trial, dict(enumerate(sources))))
        pending = np.argwhere(differs) if differs.any() else np.empty(0, int)
        while len(pending):
            pending = pending[~judge_at(tuple(pending.T))]

    def _failure(
        self, name: str, trial: Array, got: Array, places: list[Array], sources: list[Array]
    ) -> WrongResult:
        bound = self._bounds[name]
        main = next(iter(self._case.outputs))
        worst = judge(Run(self._case, {}, {name: trial}, {main: bound, name: bound})).worst[0]
        repeats = [(at == index).nonzero()[0] for at, index in zip(sources, worst.position, strict=True)]
        found = np.argwhere(_bits(got[np.ix_(*repeats)]) == _bits(trial[tuple(worst.position)]))[0]
        place = [int(at[own[index]]) for at, own, index in zip(places, repeats, found, strict=True)]
        return WrongResult(
            f"{name}{place} is {worst.got}, outside [{worst.low}, {worst.high}]; expected {worst.expected}"
        )


def _bits(x: Array) -> Array:
    return np.asarray(x).view(f"u{x.itemsize}")
