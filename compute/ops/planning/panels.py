"""A matrix product's tiles on a CPU: the host's side of panels.h."""

from typing import Any, NamedTuple

from clvet.compute.integers import ceil_div
from clvet.compute.tuning import Setting, Tuning

LANES = 16
_COLUMN_UNIT = 32


class _Size(NamedTuple):
    m: int
    n: int
    step: int

    def local_bytes(self, integers: bool) -> int:
        packed = self.m * (self.step + LANES) + self.step * _COLUMN_UNIT
        return 4 * packed + (8 if integers else 4) * self.m * self.n


# PoCL's local memory is as large as the second cache. These suit 512, 256 and 32 KB.
_SIZES = (_Size(288, 256, 128), _Size(144, 128, 128), _Size(48, 32, 32))
_WIDE = _Size(48, 1024, 32)
"""With few rows, reading the right factor is the work. If it runs along n, this reads it a page at a time."""


class Tiling(NamedTuple):
    down: int
    across: int
    tiles: int
    defines: dict[str, Any]


def tiling(
    setting: Setting, matrices: int, m: int, n: int, integers: bool, along_n: bool = False
) -> Tiling | None:
    """For so many results of `m` by `n`. None under another tuning, or with too little local memory.

    `along_n` says that the right factor is read in vectors of columns.
    """
    sizes = (_WIDE, *_SIZES) if along_n and m <= _WIDE.m and n >= _WIDE.n else _SIZES
    size = next((size for size in sizes if size.local_bytes(integers) <= setting.device.local_bytes), None)
    if setting.tuning is not Tuning.CPU or size is None:
        return None
    down, across, units = ceil_div(m, size.m), ceil_div(n, size.n), setting.device.compute_units
    # Smaller tiles pack more, so they are cut only while the cores would idle for over a tenth of the time.
    while (tiles := matrices * down * across) < 0.9 * ceil_div(tiles, units) * units:
        if max(m // down, n // across) < 2 * _COLUMN_UNIT:
            break
        if m // down > n // across:
            down += 1
        else:
            across += 1
    defines = {"TILE_M": size.m, "TILE_N": size.n, "STEP": size.step, "INTEGERS": integers}
    return Tiling(down, across, tiles, defines)
