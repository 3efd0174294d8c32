"""For each pooling kernel, the product of what it claims."""

from collections.abc import Callable
from typing import Any

from clvet.compute import Kernel, Pooling
from clvet.datasets import Dataset, make, rows, types
from clvet.validation.suites import _common as common
from clvet.validation.suites import _windows as windows
from clvet.validation.suites._common import claimed, forced, one

KERNELS = common.without_tables(Pooling.kernels)
WINDOWED = tuple(kernel for kernel in KERNELS if kernel.name != "planes")

halves_both_ways = types.halves * make("mixed_precision", [True, False])
sources = types.every + rows(types.halves * one(mixed_precision=False))
signed_fills = make("fill", ["random", "negative"])


def usual(kernel: Kernel[Any]) -> Dataset:
    return windows.usual if kernel in WINDOWED else windows.usual_global


def kinds(kernel: Kernel[Any], among: Dataset = windows.kinds) -> Dataset:
    return rows(row for row in among if kernel.claims.takes("kind", row["kind"], otherwise=True))


def spaces(
    dtypes: Dataset,
    rest: Dataset,
    geometry: Callable[[Kernel[Any]], Dataset] = usual,
    kernels: tuple[Kernel[Any], ...] = KERNELS,
) -> list[Dataset]:
    """For each kernel: its layouts, types and kinds, crossed with a geometry and `rest`."""
    return [forced(k) * claimed(k, dtypes) * kinds(k) * geometry(k) * rest for k in kernels]


def windowed(geometry: Dataset) -> list[Dataset]:
    return spaces(sources, common.telling_fills, lambda _: geometry, WINDOWED)
