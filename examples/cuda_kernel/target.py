"""A CUDA kernel as a target: clvet run --target examples/cuda_kernel/target.py"""

from clvet.fixtures import CudaSource

SUPPORTS = {"dtype": ["float32", "float16"]}

source = CudaSource("rms_norm.cu")
kernels = {"float32": source.entry("rms_norm<float>"), "float16": source.entry("rms_norm<__half>")}


def rms_norm(x, weight, eps, out):
    cols = x.shape[-1]
    kernels[x.dtype.name](out, x, weight, cols, eps, grid=x.size // cols, block=128, shared=128 * 4)
