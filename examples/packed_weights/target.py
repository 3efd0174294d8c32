"""A product with 4-bit weights, whose codes and scales lie together in blocks.

clvet run --target examples/packed_weights/target.py
"""

import numpy as np

from clvet.compute import DST, Buffer, Claims, Kernel, Stored

BLOCK = [("scale", "float16"), ("codes", "uint8", 16)]


class PackedMatMul(Kernel):
    operator, source, entry = "matmul", "matmul.cl", "matmul"
    claims = Claims(batch=[()], alpha=1, b_dtype="uint4", b_quant="block32+zp")
    stored = {"b": Stored("k n -> n k/32 k%16 k/16%2", block=BLOCK, zero_point=8)}  # noqa: RUF012

    def arguments(self, problem):
        return [Buffer("a"), Buffer("b"), DST, *(np.int32(problem.extents[name]) for name in "kn")]

    def global_size(self, problem):
        return problem.extents["n"], problem.extents["m"]
