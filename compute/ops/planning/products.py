"""What the plans of matrix products and of convolutions share."""

from collections.abc import Callable
from typing import Any, NamedTuple

from clvet.compute.dtypes import UNQUANTIZED
from clvet.compute.problem import Problem
from clvet.compute.tuning import Setting, Tuning


class Tile(NamedTuple):
    """The build options of a tiled.cl."""

    lanes: int
    rows: int
    vectors: int
    group_m: int
    group_n: int
    step: int

    @property
    def m(self) -> int:
        return self.group_m * self.rows

    @property
    def n(self) -> int:
        return self.group_n * self.vectors * self.lanes

    @property
    def group(self) -> int:
        return self.group_m * self.group_n

    @property
    def local_bytes(self) -> int:
        return 4 * self.step * (self.m + self.n + 2 * self.lanes)

    @property
    def defines(self) -> dict[str, Any]:
        names = ("group_m", "group_n", "rows", "vectors", "step")
        return {name.upper(): getattr(self, name) for name in names}


_PORTABLE = Tile(lanes=4, rows=4, vectors=1, group_m=8, group_n=8, step=16)
_GPU = Tile(lanes=4, rows=8, vectors=2, group_m=16, group_n=16, step=16)


def fitted_tile(setting: Setting, local_bytes: Callable[[Tile], int] = lambda tile: tile.local_bytes) -> Tile:
    """That of the tuning, made smaller until the device takes it."""
    tile, device = _GPU if setting.tuning is Tuning.GPU else _PORTABLE, setting.device
    while tile.group > 1 and (tile.group > device.max_group_size or local_bytes(tile) > device.local_bytes):
        if tile.group <= device.max_group_size and tile.step > tile.lanes:
            tile = tile._replace(step=tile.step // 2)
        elif tile.group_m >= tile.group_n:
            tile = tile._replace(group_m=tile.group_m // 2)
        else:
            tile = tile._replace(group_n=tile.group_n // 2)
    return tile


def is_exact(problem: Problem, weights: str) -> bool:
    """Whether the result is a sum of integers alone, which a float could not hold beyond 2^24."""
    tensors = problem.src, problem.inputs[weights], problem.dst
    unscaled = (t.dtype.is_integer and not t.scheme and (t.quant or UNQUANTIZED).scale == 1 for t in tensors)
    return all(unscaled) and not (problem.info.post_ops or "bias" in problem.inputs)
