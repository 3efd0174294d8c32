"""Seeded orders over ranges too large to list."""

import random
from collections.abc import Iterator, Sequence


def shuffled(count: int, seed: int = 0) -> Iterator[int]:
    """Each of `range(count)` once: a Fisher-Yates shuffle that stores only what it has moved."""
    generator = random.Random(seed)
    moved: dict[int, int] = {}
    for last in range(count - 1, -1, -1):
        chosen = generator.randrange(last + 1)
        yield moved.get(chosen, chosen)
        moved[chosen] = moved.pop(last, last)


def digits(index: int, sizes: Sequence[int]) -> list[int]:
    """The position on each axis of a product's `index`th row; the last axis varies fastest."""
    positions = []
    for size in reversed(sizes):
        index, position = divmod(index, size)
        positions.append(position)
    return positions[::-1]
