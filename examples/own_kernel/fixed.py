"""The mended kernel: clvet run --target examples/own_kernel/fixed.py"""

from buggy import AvgPool


class FixedAvgPool(AvgPool):
    source = "avg_pool_fixed.cl"
