"""A kernel on images: clvet run --target examples/image_kernel/target.py"""

from clvet.compute import DST, SRC, Claims, Image, Kernel, Sampler

CONVENTIONS = {"nan": "ignore"}


class MaxPool(Kernel):
    source, entry = "max_pool.cl", "max_pool"
    claims = Claims(
        dtype=["float32", "float16"], layout="nChw4c", rank=2, kind="max",
        padding=0, dilation=1, rounding="floor", return_indices=False,
    )  # fmt: skip

    def arguments(self, problem):
        y, x = problem.axes
        pairs = (x.size, y.size), (x.window, y.window), (x.stride, y.stride)
        return [Image(SRC, x.size), Image(DST, x.outputs), Sampler(), *pairs, y.outputs]

    def global_size(self, problem):
        batch, channels, height, width = problem.dst.shape
        return width, batch * ((channels + 3) // 4) * height
