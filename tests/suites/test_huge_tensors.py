"""One case per operator on more than 2^N 8-bit elements, where 32-bit offsets would wrap.

Opt in with CLVET_HUGE=31 or 32. The device needs room for the tensors; the host holds one batch entry at a
time. Without the variable the same code runs small.
"""

import os

import numpy as np
import pyopencl as cl
import pytest

from clvet.compute import Device, Tensor, TensorInfo
from clvet.compute.storage import pack, unpack
from clvet.fixtures import Case
from clvet.fixtures.targets.guards import output_poison
from clvet.reference.bounds import Arithmetic

EXPONENT = int(os.environ.get("CLVET_HUGE", 18))
# Odd extents, so that a wrapped offset lands on other data.
ENTRY, SIZE = ("1x19x251x257", "173x181") if EXPONENT > 24 else ("1x19x31x33", "23x19")
VARIANTS = 7

CASES = {
    "pool": f"pool/kind:max/window:3/stride:2/padding:1/shape:{ENTRY}/dtype:uint8/layout:nhwc",
    "resample": f"resample/kind:nearest/size:{SIZE}/shape:{ENTRY}/dtype:uint8",
}


def entry_of(index):
    """Every batch entry differs: one of a few random arrays, in 7 bits, plus a number of its own.

    Selecting commutes with adding, so the reference runs on the few.
    """
    return index % VARIANTS, np.uint8(index // VARIANTS % 127)


@pytest.mark.parametrize("build", ["generic", "fixed"] if "CLVET_HUGE" in os.environ else ["generic"])
@pytest.mark.parametrize("name", CASES)
def test_every_element(name, build):
    case, device = Case.parse(CASES[name]), Device.open()
    batch = 2**EXPONENT // case.size + 2
    sources = [case.fixture.inputs(case, seed)["src"] >> 1 for seed in range(VARIANTS)]
    bounds = [case.fixture.bounds(case, {"src": x}, Arithmetic())["dst"] for x in sources]
    assert all(np.array_equal(bound.low, bound.high) for bound in bounds)
    stored = [pack(x, case.src) for x in sources]

    src, dst = (
        Tensor.empty(TensorInfo((batch, *info.shape[1:]), info.dtype, info.layout), device)
        for info in (case.src, case.dst)
    )
    assert src.info.size - case.size > 2**EXPONENT
    cl.enqueue_fill_buffer(device.queue, dst.buffer, output_poison(dst.info.dtype), 0, dst.info.nbytes)
    for index in range(batch):
        variant, shift = entry_of(index)
        cl.enqueue_copy(device.queue, src.buffer, stored[variant] + shift, dst_offset=index * case.src.nbytes)

    function = case.fixture.function()
    function.configure(src, case.info, dst, build=build)
    function.run().wait()

    got = np.empty(case.dst.storage_size, np.uint8)
    for index in range(batch):
        variant, shift = entry_of(index)
        cl.enqueue_copy(device.queue, got, dst.buffer, src_offset=index * case.dst.nbytes)
        assert np.array_equal(unpack(got, case.dst), bounds[variant].expected + shift), f"batch entry {index}"
    print(f"{function.kernel.name}, {build}: {src.info.size:,} elements in, {dst.info.size:,} checked")
