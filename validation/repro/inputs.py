"""Smaller and plainer inputs."""

from collections.abc import Callable, Iterator

import numpy as np

from clvet.compute.dtypes import Array
from clvet.fixtures import Case
from clvet.validation.repro.trial import Inputs, Trial

_MOST_CHUNKS = 128
_MOST_REWRITTEN = 64
_PLAIN_STEPS = (1, -1, 2, -2, 3, -3)


def crops(trial: Trial, case: Case, fresh: Inputs) -> Iterator[Inputs]:
    """The trial's inputs cut to the shapes and types of `fresh`: around the worst element, then the ends."""
    old_shape, shape = trial.case.src.shape, case.src.shape
    dropped = next((a for a in range(2, len(old_shape)) if old_shape[:a] + old_shape[a + 1 :] == shape), None)
    worst = trial.verdict.worst[0].position if trial.verdict.worst else ()
    centres = [((0.0,) * len(old_shape), 0), ((1.0,) * len(old_shape), 0)]
    if len(worst) == len(old_shape) == len(trial.case.dst.shape):
        centre = tuple((p + 0.5) / n for p, n in zip(worst, trial.case.dst.shape, strict=True))
        centres = [(centre, 0), *centres, (centre, -1), (centre, 1)]
    seen = set()
    for centre, shift in centres:
        cut = {
            name: _crop(trial.inputs[name], like, dropped, centre, shift) if name in trial.inputs else like
            for name, like in fresh.items()
        }
        if (content := hash(tuple(array.tobytes() for array in cut.values()))) not in seen:
            seen.add(content)
            yield cut


def _crop(old: Array, like: Array, dropped: int | None, centre: tuple[float, ...], shift: int) -> Array:
    shape = like.shape if dropped is None else (*like.shape[:dropped], 1, *like.shape[dropped:])
    if not old.ndim == len(shape) == len(centre):
        return old if (old.shape, old.dtype) == (like.shape, like.dtype) else like
    for axis, (before, after) in enumerate(zip(old.shape, shape, strict=True)):
        if after != before:
            start = max(0, min(round(centre[axis] * before - after / 2) + shift, before - after))
            old = old.take(range(start, start + after), axis, mode="wrap")
    with np.errstate(all="ignore"):
        return old.astype(like.dtype).reshape(like.shape)


def simplify(values: Array, zero: int, keeps_failing: Callable[[Array], bool]) -> None:
    """Offers ever plainer copies of `values`: first with runs of `zero`, then with short numbers."""

    def offer(where: Array, value: float) -> bool:
        nonlocal values
        plainer = values.copy()
        plainer.flat[where] = value
        if failing := keeps_failing(plainer):
            values = plainer
        return failing

    chunks = 1
    while chunks <= _MOST_CHUNKS and (left := np.flatnonzero(values != zero)).size:
        for chunk in np.array_split(left, min(chunks, left.size)):
            offer(chunk, zero)
        if chunks >= left.size:
            break
        chunks *= 2
    if (left := np.flatnonzero(values != zero)).size <= _MOST_REWRITTEN:
        for index in left[:, None]:
            any(offer(index, value) for value in _plainer(values.flat[index[0]], zero))


def _plainer(element: np.generic, zero: int) -> Iterator[float]:
    """Plainest first, and none that is no plainer than `element`."""
    value = float(element.item())
    options: list[float] = [zero + step for step in _PLAIN_STEPS]
    options += [float(f"{value:.{digits}g}") for digits in (1, 2, 3)]
    for option in dict.fromkeys(options):
        with np.errstate(all="ignore"):
            stored = float(np.array(option, np.float64).astype(element.dtype))
        if stored == value or np.isnan(option):
            return
        if stored == option or (element.dtype.kind not in "iu" and np.isfinite(stored)):
            yield stored
