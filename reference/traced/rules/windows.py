"""Pooling and padding, and their gradients. In each, an output reads a few taps along each axis."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from clvet.compute.dtypes import Array
from clvet.reference.bounded import Bounded, bounded
from clvet.reference.bounded.reductions import is_first_maximum, picked_by, summed_by
from clvet.reference.bounded.units import finished, loosened
from clvet.reference.bounds.sums import Reduce
from clvet.reference.ops.conv import positions
from clvet.reference.rounding import is_power_of_two
from clvet.reference.traced.rules.table import accumulated, rule

Sizes = Sequence[int]


class _Windows(NamedTuple):
    extents: Sizes
    """Of the input's spatial axes."""
    places: Array
    """(*outputs, tap), in the flattened input. A tap outside has the place after the last."""

    @classmethod
    def of(cls, extents: Sizes, taps: Sequence[Array]) -> "_Windows":
        """From the position that each (output, tap) reads along each axis."""
        size = math.prod(extents)
        steps = (math.prod(extents[i + 1 :]) for i in range(len(extents)))
        parts = [
            np.where((t >= 0) & (t < n), t * s, size) for t, n, s in zip(taps, extents, steps, strict=True)
        ]
        whole = reduce(np.add.outer, parts).transpose(
            *range(0, 2 * len(taps), 2), *range(1, 2 * len(taps), 2)
        )
        return cls(extents, np.minimum(whole, size).reshape(*whole.shape[: len(taps)], -1))

    def gathered(self, x: Any, outside: float = 0) -> Any:
        flat = finished(x).reshape(*x.shape[: -len(self.extents)], math.prod(self.extents))
        return np.pad(flat, [(0, 0)] * (flat.ndim - 1) + [(0, 1)], constant_values=outside)[..., self.places]

    def scattered(self, terms: Any, dtype: Any) -> Any:
        """The gradient of `gathered`."""
        planes = terms.shape[: -self.places.ndim]
        zeros = bounded(np.zeros((*planes, math.prod(self.extents) + 1), dtype), terms.precision)
        return accumulated(zeros, (..., self.places), terms)[..., :-1].reshape(*planes, *self.extents)


def _sliding(extents: Sizes, size: Sizes, stride: Sizes, padding: Sizes, dilation: Sizes, ceil: bool) -> Any:
    taps, options = [], (np.broadcast_to(x, len(extents)) for x in (size, stride or size, padding, dilation))
    for n, window, step, pad, gap in zip(extents, *options, strict=True):
        outputs = (n + 2 * pad - gap * (window - 1) - 1 + (step - 1) * ceil) // step + 1
        # A last window may not start in the padding.
        outputs -= ceil and (outputs - 1) * step >= n + pad
        taps.append(positions(outputs, window, step, pad, gap, False).T)
    return taps


def _adaptive(extents: Sizes, output_size: Sizes) -> list[Array]:
    taps = []
    for n, outputs in zip(extents, output_size, strict=True):
        i = np.arange(outputs)[:, None]
        start, end = i * n // outputs, -(-(i + 1) * n // outputs)
        at = start + np.arange((end - start).max())
        taps.append(np.where(at < end, at, -1))
    return taps


def _by_axis(taps: Sequence[Array]) -> Reduce:
    """Combines each window one axis at a time, without holding all of its taps."""

    def combined(combine: np.ufunc, values: Array, empty: float) -> Array:
        for axis, at in enumerate(taps, -len(taps)):
            inside = ((at >= 0) & (at < values.shape[axis])).reshape(*at.shape, *(1,) * (-1 - axis))
            parts = (
                np.where(inside[:, j], values.take(at[:, j], axis, mode="clip"), empty)
                for j in range(at.shape[1])
            )
            values = reduce(combine, parts)
        return values

    return combined


def _maximum(x: Bounded, extents: Sizes, taps: Sequence[Array], grad: Any) -> Any:
    def winners() -> tuple[_Windows, Any]:
        # With the taps outside last, one of them never wins a tie.
        windows = _Windows(extents, np.sort(_Windows.of(extents, taps).places))
        return windows, is_first_maximum(windows.gathered(x, -np.inf))

    def index() -> Any:
        windows, wins = winners()
        first = np.where(wins.interval.high > 0, windows.places, math.prod(extents)).min(-1)
        return np.maximum(np.where(wins, windows.places, -1).max(-1), first)

    if grad is None:
        return picked_by(x, np.maximum, _by_axis(taps), -np.inf), index
    windows, wins = winners()
    return windows.scattered(np.where(wins, finished(grad)[..., None], 0), x.dtype)


def _average(x: Bounded, extents: Sizes, taps: Sequence[Array], divisor: Any, grad: Any) -> Any:
    divisor = _by_axis(taps)(np.add, np.ones(extents), 0) if divisor is None else divisor
    total = (summed_by(finished(x), _by_axis(taps)) if grad is None else finished(grad)) / divisor
    # A division may follow each axis.
    total = loosened(total, 6 * (len(extents) - 1) * ~is_power_of_two(divisor))
    return total if grad is None else _Windows.of(extents, taps).scattered(total[..., None], x.dtype)


def _pooling(rank: int) -> None:
    @rule(f"max_pool{rank}d_with_indices max_pool{rank}d_with_indices_backward")
    def maximum(
        self: Bounded,
        kernel_size: Sizes,
        stride: Sizes,
        padding: Sizes,
        dilation: Sizes,
        ceil_mode: bool,
        grad_output: Any = None,
        indices: Any = None,
    ) -> Any:
        extents = self.shape[-rank:]
        taps = _sliding(extents, kernel_size, stride, padding, dilation, ceil_mode)
        return _maximum(self, extents, taps, grad_output)

    @rule(f"avg_pool{rank}d avg_pool{rank}d_backward")
    def average(
        self: Bounded,
        kernel_size: Sizes,
        stride: Sizes,
        padding: Sizes,
        ceil_mode: bool,
        count_include_pad: bool,
        divisor_override: Any,
        grad_output: Any = None,
    ) -> Any:
        extents, divisor = self.shape[-rank:], divisor_override
        taps = _sliding(extents, kernel_size, stride, padding, [1], ceil_mode)
        if divisor is None and count_include_pad:
            counts = ((t < end).sum(1) for t, end in zip(taps, np.add(extents, padding), strict=True))
            divisor = reduce(np.multiply.outer, counts)
        return _average(self, extents, taps, divisor, grad_output)

    @rule(f"adaptive_max_pool{rank}d adaptive_max_pool{rank}d_backward")
    def adaptive_maximum(
        self: Bounded, output_size: Any = None, grad_output: Any = None, indices: Any = None
    ) -> Any:
        extents = self.shape[-rank:]
        return _maximum(
            self, extents, _adaptive(extents, output_size or grad_output.shape[-rank:]), grad_output
        )

    @rule(f"_adaptive_avg_pool{rank}d _adaptive_avg_pool{rank}d_backward")
    def adaptive_average(self: Bounded, output_size: Any = None, grad_output: Any = None) -> Any:
        extents = self.shape[-rank:]
        taps = _adaptive(extents, output_size or grad_output.shape[-rank:])
        return _average(self, extents, taps, None, grad_output)


def _padding(mode: Any) -> Callable[..., Any]:
    def pad(self: Bounded, padding: Sizes, grad_output: Any = None) -> Any:
        extents, taps = self.shape[-len(padding) // 2 :], []
        for n, before, after in zip(extents, padding[-2::-2], padding[::-2], strict=True):
            at = np.arange(-before, n + after)[:, None]
            taps.append(np.clip(at, 0, n - 1) if mode == "replication" else n - 1 - abs(n - 1 - abs(at)))
        windows = _Windows.of(extents, taps)
        return (
            windows.gathered(self)[..., 0]
            if grad_output is None
            else windows.scattered(grad_output[..., None], self.dtype)
        )

    return pad


for _rank in 2, 3:
    _pooling(_rank)
for _mode in "reflection", "replication":
    rule(" ".join(f"{_mode}_pad{n}d {_mode}_pad{n}d_backward" for n in (1, 2, 3)))(_padding(_mode))
