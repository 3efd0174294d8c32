"""A pooling problem, and the rules that hold whichever kernel runs it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from clvet.compute.conventions import Overhang
from clvet.compute.destination import MAX_EXTENT, check_definite, check_source, destination
from clvet.compute.dtypes import DType
from clvet.compute.ops.pooling.geometry import WindowAxis, tap_range
from clvet.compute.ops.pooling.info import PoolingInfo, PoolKind
from clvet.compute.options import spell_out, spell_out_padding
from clvet.compute.problem import Problem
from clvet.compute.rules import Rule, enforce
from clvet.compute.tensor_info import TensorInfo

MAX_TAPS = 2**40


@dataclass(frozen=True)
class PoolingProblem(Problem):
    info: PoolingInfo
    axes: tuple[WindowAxis, ...]
    """One per spatial axis, with `size`, `window`, `stride`, `begin`, `end`, `dilation` and `outputs`."""

    @classmethod
    def of(cls, src: TensorInfo, info: PoolingInfo, dst: TensorInfo | None = None) -> "PoolingProblem":
        check_source(src)
        check_definite(info)
        axes = _axes(src, info)
        enforce(RULES, _Request(src, info, axes))
        shape = (*src.shape[:2], *(axis.outputs for axis in axes))
        return cls(src, destination(src, info, shape, dst), info, axes)

    @cached_property
    def outputs(self) -> Mapping[str, TensorInfo]:
        if not self.info.return_indices:
            return {"dst": self.dst}
        return {"dst": self.dst, "indices": TensorInfo(self.dst.shape, DType.INT64, self.dst.layout)}

    @property
    def work(self) -> int:
        return self.dst.size * self.taps_on_data

    def words_for(self, name: str) -> tuple[object, ...]:
        has_none = self.is_global or self.info.size is not None
        return ("global", None) if name == "window" and has_none else ()

    def option(self, name: str) -> object:
        if name == "size":
            return self.info.adaptive_size(self.src.rank)
        if name == "padding":
            return tuple((axis.begin, axis.end) for axis in self.axes)
        if name in ("window", "stride", "dilation"):
            return tuple(getattr(axis, name) for axis in self.axes)
        return super().option(name)

    @property
    def zyx(self) -> tuple[WindowAxis, ...]:
        """The axes as three, with unit axes in front."""
        return (WindowAxis(),) * (3 - len(self.axes)) + self.axes

    @cached_property
    def taps(self) -> int:
        """Taps in a window, padding included."""
        return math.prod(axis.window for axis in self.axes)

    @cached_property
    def taps_on_data(self) -> int:
        """The most taps that any window has on data."""
        return math.prod(tap_range(axis)[1] for axis in self.axes)

    @property
    def shared_rows(self) -> int:
        """The input rows that each window shares with the one below it, where their results can be reused."""
        y = self.zyx[1]
        reuses = y.dilation == 1 and not self.sums_narrow and y.outputs > 1
        return max(y.window - y.stride, 0) if reuses else 0

    @property
    def has_empty_window(self) -> bool:
        return any(tap_range(axis)[0] == 0 for axis in self.axes)

    @property
    def fixed_divisor(self) -> int | None:
        """The divisor, if every window has the same."""
        ranges = [tap_range(axis, not self.info.exclude_padding) for axis in self.axes]
        return math.prod(most for _, most in ranges) if all(a == b for a, b in ranges) else None

    @property
    def is_global(self) -> bool:
        """Whether there is one window, which covers the input and nothing else."""
        return all(a.window == a.span == a.size and a.begin == 0 and a.outputs == 1 for a in self.axes)

    @property
    def sums_narrow(self) -> bool:
        """Whether sums are rounded to a 16-bit source type after each step."""
        sixteen_bit = self.src.dtype in (DType.FLOAT16, DType.BFLOAT16)
        return sixteen_bit and not self.info.mixed_precision and self.info.kind is not PoolKind.MAX


def _axes(src: TensorInfo, info: PoolingInfo) -> tuple[WindowAxis, ...]:
    if sizes := info.adaptive_size(src.rank):
        return tuple(map(WindowAxis.adapted, src.spatial, sizes))
    counts_overhang = info.conventions.overhang is Overhang.COUNTED
    return tuple(
        WindowAxis(size, window, stride, begin, end, dilation, info.rounding, counts_overhang)
        for size, window, stride, (begin, end), dilation in zip(
            src.spatial,
            src.spatial if info.window is None else spell_out(info.window, src.rank, "window"),
            spell_out(info.stride, src.rank, "stride"),
            spell_out_padding(info.padding, src.rank),
            spell_out(info.dilation, src.rank, "dilation"),
            strict=True,
        )
    )


class _Request(NamedTuple):
    src: TensorInfo
    info: PoolingInfo
    axes: tuple[WindowAxis, ...]


def _at_least_one(option: str) -> Rule[_Request]:
    return Rule(
        f"{option}-below-one",
        lambda r: any(getattr(axis, option) < 1 for axis in r.axes),
        lambda r: f"the {option} is {getattr(r.info, option)}; make it at least 1 on every axis",
    )


RULES: tuple[Rule[_Request], ...] = (
    _at_least_one("window"),
    _at_least_one("stride"),
    _at_least_one("dilation"),
    Rule(
        "negative-padding",
        lambda r: any(axis.begin < 0 or axis.end < 0 for axis in r.axes),
        lambda r: f"the padding is {r.info.padding}; make it 0 or more on every side",
    ),
    Rule(
        "l2-on-integers",
        lambda r: r.info.kind is PoolKind.L2 and not r.src.dtype.is_float,
        lambda r: f"l2 pooling does not take {r.src.dtype}; use a float type",
    ),
    Rule(
        "indices-without-max",
        lambda r: r.info.return_indices and r.info.kind is not PoolKind.MAX,
        lambda r: f"{r.info.kind} pooling has no indices; use max, or drop return_indices",
    ),
    Rule(
        "empty-output",
        lambda r: any(axis.outputs < 1 for axis in r.axes),
        lambda r: (
            f"a window that spans {tuple(axis.span for axis in r.axes)} does not fit the input "
            f"{r.src.spatial}; shrink the window or add padding"
        ),
    ),
    Rule(
        "extent-too-large",
        lambda r: (
            any(max(a.size + a.begin + a.end, a.span, a.stride, a.dilation) > MAX_EXTENT for a in r.axes)
            or any(axis.adaptive > MAX_EXTENT for axis in r.axes)
            or math.prod(axis.window for axis in r.axes) > MAX_TAPS
        ),
        "keep each padded extent, span, stride and dilation within 2^30, and a window within 2^40 taps",
    ),
    Rule(
        "zero-divisor",
        lambda r: (
            r.info.kind is not PoolKind.MAX
            and any(tap_range(axis, not r.info.exclude_padding)[0] == 0 for axis in r.axes)
        ),
        lambda r: (
            "a window has no tap on data, so its divisor is 0; use less padding or exclude_padding=False"
            if r.info.exclude_padding
            else "a window lies wholly past the padding, so its divisor is 0; use rounding floor or ceil"
        ),
    ),
)
