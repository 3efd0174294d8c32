"""Divisors past 24 and 32 bits. No suite holds these: a right target may pad its input in full."""

import pytest

from clvet.fixtures import Case, OpenCLTarget, run_case
from clvet.validation.judge import validate


@pytest.mark.parametrize("dtype", ["int32", "float32"])
@pytest.mark.parametrize("kernel", ["plain", "reduce"])
@pytest.mark.parametrize(("height", "width"), [(3000, 2100), (40_000, 33_000)])
def test_padding_that_counts(height, width, kernel, dtype):
    case = Case.parse(
        f"pool/kind:avg/window:{2 * height + 1}x{2 * width + 1}/stride:2/padding:{height}x{width}"
        f"/exclude_padding:false/shape:1x5x6x5/dtype:{dtype}/fill:large/kernel:{kernel}"
    )
    validate(run_case(case, OpenCLTarget()))
