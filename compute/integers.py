"""Arithmetic on whole numbers."""


def even_part(whole: int, most: int) -> int:
    """The size of the fewest parts of at `most` that make up `whole`, as nearly equal as can be."""
    return ceil_div(whole, ceil_div(whole, most))


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def floor_power_of_two(number: int) -> int:
    return 1 << max(number, 1).bit_length() - 1
