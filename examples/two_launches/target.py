"""Two launches that share a workspace: clvet run --target examples/two_launches/target.py"""

from clvet.compute import DST, SRC, Claims, Kernel, Workspace


class RowSum(Kernel):
    operator, source = "reduce", "sum.cl"
    build_options = "-DPARTS=8 -cl-mad-enable"
    claims = Claims(kind="sum", axis=-1)

    def plan(self, problem, setting):
        rows, length = problem.dst.size, problem.src.shape[-1]
        parts = Workspace("parts", rows * 8, "float32")
        yield self.call("sum_parts", [SRC, parts, length], (8, rows))
        yield self.call("add_parts", [parts, DST], (rows,))
