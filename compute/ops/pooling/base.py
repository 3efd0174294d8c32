"""What every pooling kernel's launch has."""

from collections.abc import Mapping, Sequence

from clvet.compute.kernel import Kernel, Numerics
from clvet.compute.launch import DST, INDICES, SRC, Launch, Workspace
from clvet.compute.ops.planning.launching import launch
from clvet.compute.ops.planning.shape import Shape
from clvet.compute.ops.pooling import rules
from clvet.compute.ops.pooling.params import common_defines, plan_params, reach
from clvet.compute.ops.pooling.problem import PoolingProblem
from clvet.compute.tuning import Setting


class PoolingKernel(Kernel[PoolingProblem]):
    operator = "pool"
    rules = rules.SHIPPED

    def numerics(self, problem: PoolingProblem) -> Numerics:
        return Numerics(divides_last=True)

    def _launch(
        self,
        problem: PoolingProblem,
        setting: Setting,
        shape: Shape,
        defines: Mapping[str, object],
        *workspace: Workspace | None,
        **fields: int,
    ) -> Sequence[Launch]:
        params, chain = plan_params(problem, shape)
        params = params._replace(**fields)  # type: ignore[arg-type]
        return (
            launch(
                self,
                problem,
                setting,
                shape=shape,
                defines={**common_defines(problem), **defines},
                buffers=(*workspace, SRC, DST, INDICES),
                params=params,
                chain=chain,
                reach=reach(problem),
            ),
        )
