"""Which input positions each pooling window covers."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from clvet.compute.dtypes import Array
from clvet.compute.integers import ceil_div
from clvet.compute.ops.pooling.info import Rounding

_CHUNK = 2**20


class WindowAxis(NamedTuple):
    """One spatial axis. Tap j of output o reads o stride - begin + j dilation."""

    size: int = 1
    window: int = 1
    stride: int = 1
    begin: int = 0
    end: int = 0
    dilation: int = 1
    rounding: Rounding = Rounding.FLOOR
    counts_overhang: bool = False
    adaptive: int = 0
    """If not 0, the number of adaptive windows, of which `window` is the longest. See `taps_of`."""

    @classmethod
    def adapted(cls, size: int, outputs: int) -> "WindowAxis":
        return cls(size, ceil_div(size + outputs - math.gcd(size, outputs), outputs), adaptive=outputs)

    @property
    def span(self) -> int:
        return (self.window - 1) * self.dilation + 1

    @property
    def outputs(self) -> int:
        if self.adaptive:
            return self.adaptive
        room = self.size + self.begin + self.end - self.span
        if self.rounding is Rounding.FLOOR:
            return room // self.stride + 1
        last = ceil_div(room, self.stride)
        dropped = self.rounding is Rounding.CEIL and last * self.stride >= self.size + self.begin
        return last if dropped else last + 1

    def counted(self, padding: bool) -> tuple[int, int]:
        """The positions that a divisor counts, as a half-open range."""
        if not padding:
            return 0, self.size
        reached = (self.outputs - 1) * self.stride + self.span - self.begin if self.counts_overhang else 0
        return -self.begin, max(self.size + self.end, reached)

    def taps_of(self, outputs: Array, padding: bool = False) -> tuple[Array, Array]:
        """Where the first tap that counts lies for each of `outputs`, and how many there are."""
        if self.adaptive:
            first = outputs * self.size // self.adaptive
            return first, -(-(outputs + 1) * self.size // self.adaptive) - first
        start = outputs * self.stride - self.begin
        edges = self.counted(padding)
        first, stop = (np.clip(-((start - edge) // self.dilation), 0, self.window) for edge in edges)
        return start + first * self.dilation, stop - first


@lru_cache(maxsize=4096)
def tap_range(axis: WindowAxis, padding: bool = False) -> tuple[int, int]:
    """The fewest and the most taps that a window has on data, or on data and declared padding."""
    if axis.adaptive:
        return ceil_div(axis.size, axis.adaptive), axis.window
    fewest, most = axis.window, 0
    for outputs in _telling_outputs(axis, *axis.counted(padding)):
        _, counts = axis.taps_of(outputs, padding)
        fewest, most = min(fewest, int(counts.min())), max(most, int(counts.max()))
    return fewest, most


def _telling_outputs(axis: WindowAxis, low: int, high: int) -> Iterator[Array]:
    """The outputs whose windows cross an edge, and one that does not: all of those count the same."""
    head = min(axis.outputs, ceil_div(low + axis.begin, axis.stride) + 1)
    tail = max(head, (high + axis.begin - axis.span) // axis.stride)
    for first, stop in ((0, head), (tail, axis.outputs)):
        for chunk in range(first, stop, _CHUNK):
            yield np.arange(chunk, min(chunk + _CHUNK, stop))
