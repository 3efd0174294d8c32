"""A C function as a target: clvet run --target examples/c_function/target.py"""

from clvet.fixtures import CSource

softmax_rows = CSource("softmax.c").entry("softmax_rows")


def softmax(x, out):
    cols = x.shape[-1]
    softmax_rows(out, x, x.size // cols, cols)
