"""An OpenCL kernel with a bug, as a target: clvet run --target examples/own_kernel/buggy.py"""

from clvet.compute import DST, SRC, Claims, Kernel
from clvet.compute.launch import Argument
from clvet.compute.ops.pooling.problem import PoolingProblem


class AvgPool(Kernel[PoolingProblem]):
    source = "avg_pool.cl"
    entry = "avg_pool"
    claims = Claims(dtype="float32", layout="nhwc", rank=2, kind="avg", dilation=1, exclude_padding=True)

    def arguments(self, problem: PoolingProblem) -> list[Argument]:
        y, x = problem.axes
        sizes = (problem.src.shape[1], y.size, x.size, y.outputs, x.outputs)
        windows = (y.window, x.window, y.stride, x.stride, y.begin, x.begin)
        return [SRC, DST, *sizes, *windows]

    def global_size(self, problem: PoolingProblem) -> tuple[int, ...]:
        batch, channels, height, width = problem.dst.shape
        return (channels + 3) // 4, width, batch * height
