"""A whole operator outside the package: softmax(beta x) along the last axis."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from clvet.compute import DST, SRC, Function, Kernel, Problem, Refused, TensorInfo
from clvet.compute.dtypes import Array
from clvet.compute.launch import Argument
from clvet.fixtures import FILLS, Alternative, Axis, Case, FillSpec, Operator, axes, register
from clvet.reference.bounds import DIVIDE, UNIT, Arithmetic, Bound

EXP = 6
"""OpenCL's exp may be off by 3 ulp, which is 6 roundings."""
SMALLEST_NORMAL = 2.0**-126


@dataclass(frozen=True)
class SoftmaxInfo:
    beta: float = 1.0


class RowKernel(Kernel[Problem]):
    name = "rows"
    operator = "softmax"
    source = "softmax.cl"
    entry = "softmax"

    def arguments(self, problem: Problem) -> list[Argument]:
        return [SRC, DST, np.int32(problem.src.shape[-1]), np.float32(problem.info.beta)]

    def global_size(self, problem: Problem) -> tuple[int]:
        return (problem.src.size // problem.src.shape[-1],)


class Softmax(Function[Problem]):
    kernels = (RowKernel(),)

    @classmethod
    def describe(cls, src: TensorInfo, info: SoftmaxInfo, dst: TensorInfo | None = None) -> Problem:
        if dst is not None and dst.shape != src.shape:
            raise Refused("dst-shape", f"the destination has the shape {dst.shape}; make it {src.shape}")
        return Problem(src, dst or TensorInfo(src.shape, src.dtype, src.layout), info)


def far_from_zero(rng: Generator, spec: FillSpec) -> Array:
    """Rows whose exponentials overflow or vanish unless the maximum is subtracted first."""
    offsets = rng.choice([-500.0, 500.0], (*spec.shape[:-1], 1))
    return spec.store(offsets + rng.uniform(-4, 4, spec.shape))


FINITE_FILLS = {name: FILLS[name] for name in ("random", "negative")} | {"far_from_zero": far_from_zero}


class SoftmaxOperator(Operator):
    name = "softmax"
    options = (Axis("beta", axes.number, 1.0),)
    info_type = SoftmaxInfo
    function = Softmax
    fills = FINITE_FILLS

    def result(self, src: TensorInfo, info: SoftmaxInfo) -> TensorInfo:
        if not src.dtype.is_float:
            raise Refused("softmax-on-integers", f"softmax does not take {src.dtype}; use a float type")
        if not 0 < info.beta < np.inf:
            raise Refused("softmax-beta", f"beta is {info.beta}; make it positive and finite")
        return src

    def bounds(self, case: Case, inputs: Mapping[str, Array], arithmetic: Arithmetic) -> dict[str, Bound]:
        x = inputs["src"].astype(np.float64)
        exponents = case.info.beta * (x - x.max(-1, keepdims=True))
        terms = np.exp(exponents)
        exact = terms / terms.sum(-1, keepdims=True)
        # An exponent is rounded twice, and exp turns its absolute error into a relative one.
        of_term = 2 * np.abs(exponents) + EXP
        of_sum = (of_term * exact).sum(-1, keepdims=True) + x.shape[-1] - 1
        # The sum is at least 1, so a term that underflows moves a result by less than the term itself.
        radius = exact * np.expm1((of_term + of_sum + DIVIDE + 1) * UNIT) + SMALLEST_NORMAL
        return {"dst": Bound.around(exact, radius, case.dst.dtype)}

    def alternatives(self, case: Case) -> Iterator[Alternative]:
        if case.info.beta != 1:
            yield Alternative("beta=1", case.replace(beta=1))
            yield Alternative("beta as a temperature", case.replace(beta=1 / case.info.beta))


SoftmaxFixture = register(SoftmaxOperator())
