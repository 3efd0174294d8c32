"""Pooling and resampling in NumPy, as a target: clvet run --target examples/numpy_target.py"""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Array = NDArray[Any]
Extents = tuple[int, ...]

SUPPORTS = {"kind": ["max", "avg", "nearest"], "dtype": ["float32", "float16"], "rank": [1, 2, 3]}


def pool(x: Array, kind: str, window: Extents, stride: Extents, padding: tuple[Extents, ...]) -> Array:
    spatial = tuple(range(2, x.ndim))
    taps = tuple(range(-len(window), 0))

    def windows(values: Array, fill: float) -> Array:
        padded = np.pad(values, ((0, 0), (0, 0), *padding), constant_values=fill)
        every = sliding_window_view(padded, window, spatial)
        return np.asarray(every[:, :, *(slice(None, None, step) for step in stride)])

    if kind == "max":
        return np.asarray(windows(x, -np.inf).max(taps))
    on_data = windows(np.ones_like(x, np.float32), 0).sum(taps)
    return np.asarray(windows(x.astype(np.float32), 0).sum(taps) / on_data, x.dtype)


def resample(x: Array, kind: str, size: Extents, out: Array) -> None:
    for axis, outputs in enumerate(size, 2):
        # The input under each output's centre, in integers: floats misplace exact ties.
        x = x.take((2 * np.arange(outputs) + 1) * x.shape[axis] // (2 * outputs), axis)
    out[...] = x
