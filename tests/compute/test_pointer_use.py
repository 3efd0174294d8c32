"""A pointer's declared type proves a mistake only where the kernel cannot get around it."""

from pathlib import Path

import pytest

from clvet.compute.program import Program
from clvet.compute.runtime.pointer_use import computes_with, only_indexes
from clvet.compute.sources import SourceFile

HEAD = "kernel void run(global const float *x, global float *y)"


@pytest.mark.parametrize(
    ("before", "body", "indexes", "computes"),
    [
        ("", "y[i] = 2 * x[i];", True, True),
        ("", "y[at.x] = x[i] + 1; // (global half *)x", True, True),
        ("", "if (a && b) y[i] = fmax(0, x[i]);", True, True),
        ("#define TWICE(x) (2 * x)", "y[i] = TWICE(x[i] + 1);", True, True),
        ("", "y[i] = x[i];", True, False),
        ("kernel void other(global float *x) { x[0] *= 2; }", "y[i] = x[i];", True, False),
        ("float f(float v) { return as_half2(v).x; }", "y[i] = HALF ? f(x[i]) : 2 * x[i];", True, False),
        ("", "y[i] = 2 * x[i] + ((global half *)x)[i];", False, False),
        ("", "y[i] = 2 * x[i] + *(halves)&(x[i]);", False, False),
        ("", "y[i] = 2 * x[i] + load(x + i);", False, False),
        ("#define AT(i) \\\n vload_half(i, (halves)x)", "y[i] = 2 * x[i] + AT(i);", False, False),
        ("#define BITS(v) *(halves)&v", "y[i] = 2 * x[i] + BITS(x[i]);", False, False),
        ("#include <unseen.h>", "y[i] = 2 * x[i];", False, False),
        ("#define BODY { y[0] = 2 * x[0]; }", None, False, False),
    ],
)
def test_what_the_text_proves(before, body, indexes, computes):
    text = f"{before}\n{HEAD} " + (f"{{ {body} }}" if body else "BODY")
    program = Program((SourceFile(Path("mine.cl"), text),))
    assert (only_indexes(program, "run", "x"), computes_with(program, "run", "x")) == (indexes, computes)
