import numpy as np

from clvet.compute import DST, SRC, Claims, Kernel


class Small(Kernel):
    source = "pool.cl"
    entry = "pool"
    claims = Claims(["float32"], rank=[1], kind=["max", "avg"], padding=[0], dilation=[1], rounding=["floor"])

    def arguments(self, problem):
        (axis,) = problem.axes
        numbers = (problem.info.kind == "max", axis.window, axis.stride, axis.size, axis.outputs)
        return (SRC, DST, *map(np.int32, (*numbers, problem.dst.size)), np.int64(2**55))

    def global_size(self, problem):
        return (problem.dst.size + 3,)
