"""The function object: one argument checker behind both `validate` and `configure`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar, cast

from clvet.compute.describing import describe_operands
from clvet.compute.destination import check_definite
from clvet.compute.errors import Refused, Status
from clvet.compute.kernel import Kernel
from clvet.compute.operands import Extents, Operand
from clvet.compute.problem import Problem
from clvet.compute.rules import Rule
from clvet.compute.tensor_info import TensorInfo
from clvet.compute.tuning import Build, Setting

if TYPE_CHECKING:
    import pyopencl as cl

    from clvet.compute.runtime.binding import Allocator
    from clvet.compute.runtime.command import Command
    from clvet.compute.runtime.tensor import Tensor

P = TypeVar("P", bound=Problem)
T = TypeVar("T")

FIXED_BUILD_WORK = 2**17
"""Element reads from which `configure` spends a build on one problem."""


class Function(Generic[P]):
    """An operator on the device. A subclass lists its `kernels`, and declares `reads` and `writes`.

    One with a single source and destination may implement `describe` instead of declaring them.
    """

    kernels: ClassVar[Sequence[Kernel[Any]]] = ()
    reads: ClassVar[Sequence[Operand]] = ()
    writes: ClassVar[Sequence[Operand]] = ()
    rules: ClassVar[Sequence[Rule[Any]]] = ()
    """What the operator asks of a problem beyond its declared operands, whichever kernel runs it."""

    kernel: Kernel[P]
    """The kernel that `configure` chose."""
    outputs: "dict[str, Tensor]"
    """The tensors that `run` writes, by name."""
    _command: "Command | None" = None

    @classmethod
    def describe(cls, src: TensorInfo, info: Any, dst: TensorInfo | None = None) -> P:
        """The problem, with `dst` worked out if None. Raises `Refused` by the rules of the operator."""
        if not cls.reads:
            raise NotImplementedError(f"{cls.__name__} declares no operands, and does not implement describe")
        return cls.problem(cls._named(src, dst, {}), info)

    @classmethod
    def problem(cls, tensors: Mapping[str, TensorInfo], info: Any) -> P:
        """Like `describe`, for the inputs and any of the outputs by name."""
        if not cls.reads:
            return cls.describe(tensors["src"], info, tensors.get("dst"))
        check_definite(info)
        return cast(
            P, describe_operands(cls.reads, cls.writes, cls.rules, tensors, info, cls.derived_extents)
        )

    @classmethod
    def derived_extents(cls, extents: Extents, info: Any) -> Extents:
        """The dimensions of the outputs that no input has. Raises `Refused`."""
        return {}

    @classmethod
    def select(cls, problem: P, kernel: str | Kernel[P] | None = None) -> Kernel[P]:
        """The best kernel that accepts `problem`, or the one given, whose rules still apply."""
        if isinstance(kernel, Kernel):
            candidates = [kernel]
        else:
            candidates = [k for k in cls.kernels if kernel in (None, k.name)]
            candidates.sort(key=lambda k: -k.priority)
        if not candidates:
            names = ", ".join(k.name for k in cls.kernels)
            raise Refused("unknown-kernel", f"there is no kernel {kernel!r}; use one of {names}")
        refusals, accepting = [], []
        for candidate in candidates:
            try:
                candidate.check(problem)
            except Refused as refusal:
                refusals.append(Refused(refusal.rule, f"kernel {candidate.name}: {refusal.message}"))
                continue
            if candidate.suits(problem):
                return candidate
            accepting.append(candidate)
        if accepting:
            return accepting[0]
        if len(refusals) == 1:
            raise refusals[0]
        # The last kernel is the most general, so its rule is the one to mend.
        raise Refused(refusals[-1].rule, "no kernel accepts this:" + "".join(f"\n  {r}" for r in refusals))

    @classmethod
    def validate(
        cls,
        src: TensorInfo,
        info: Any,
        dst: TensorInfo | None = None,
        kernel: str | Kernel[P] | None = None,
        **others: TensorInfo | None,
    ) -> Status:
        """Whether `configure` would accept these. Builds nothing and needs no device."""
        try:
            return Status(kernel=cls.select(cls.problem(cls._named(src, dst, others), info), kernel).name)
        except Refused as refusal:
            return Status(refusal.rule, refusal.message)

    def configure(
        self,
        src: "Tensor",
        info: Any,
        dst: "Tensor | None" = None,
        kernel: str | Kernel[P] | None = None,
        *,
        build: str | None = None,
        tuning: str | None = None,
        **outputs: "Tensor | None",
    ) -> "Tensor":
        """Choose a kernel, build it, and return the destination, which is allocated if None.

        `build` is "generic" or "fixed"; by default large problems are fixed. Further inputs are given by
        name, and so are further outputs, such as `indices`, unless they are to be allocated.
        """
        tensors = self._named(src, dst, outputs)
        problem = self.problem({name: tensor.info for name, tensor in tensors.items()}, info)
        return self.bind(problem, tensors, self.select(problem, kernel), build, tuning)

    def bind(
        self,
        problem: P,
        tensors: "Mapping[str, Tensor]",
        kernel: Kernel[P],
        build: str | None,
        tuning: str | None,
        allocator: "Allocator | None" = None,
    ) -> "Tensor":
        """The second half of `configure`, for a kernel that accepts the problem."""
        from clvet.compute.runtime.command import Command, bind_outputs

        if (kernel.stored and not problem.stored) or (kernel.in_place and allocator is None):
            raise Refused(
                "stored-operands",
                f"kernel {kernel.name} states `stored` or `in_place`, so it runs only as a target",
            )
        inputs = {name: tensors[name] for name in problem.inputs if name in problem.buffers}
        outputs = bind_outputs(problem, inputs, {n: t for n, t in tensors.items() if n not in inputs})
        src, dst = next(iter(inputs.values())), next(iter(outputs.values()))
        chosen = build or (Build.FIXED if problem.work >= FIXED_BUILD_WORK else Build.GENERIC)
        src.device.require(kernel.extensions, f"kernel {kernel.name}")
        self._command = Command(
            src.device,
            lambda device: kernel.launches(problem, Setting.of(device, chosen, tuning)),
            {"src": src, "dst": dst, **inputs, **outputs},
            {"dst", *outputs},
            allocator,
            problem.operands,
        )
        self.kernel, self.outputs = kernel, outputs
        return dst

    @classmethod
    def _named(cls, src: T, dst: T | None, others: Mapping[str, T | None]) -> dict[str, T]:
        names = (cls.reads[0].name, cls.writes[0].name) if cls.reads else ("src", "dst")
        tensors = {names[0]: src, names[1]: dst, **others}
        return {name: tensor for name, tensor in tensors.items() if tensor is not None}

    @property
    def command(self) -> "Command":
        """The built launches, for tools that time them. Not part of the public interface."""
        if self._command is None:
            raise RuntimeError("call configure() first")
        return self._command

    def run(self, wait_for: "Sequence[cl.Event] | None" = None) -> "cl.Event":
        """Enqueue the work on the source's queue, without waiting for it."""
        if self._command is None:
            raise RuntimeError("call configure() before run()")
        return self._command.enqueue(wait_for)
