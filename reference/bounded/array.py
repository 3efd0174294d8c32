"""The bounded array, and how NumPy's calls reach the rules."""

import inspect
import weakref
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike, DTypeLike

from clvet.compute.dtypes import Array, DType
from clvet.compute.errors import Refused
from clvet.compute.options import BAD_OPTION
from clvet.compute.precision import Precision
from clvet.reference.bounded.steps import SINGLE, either_zero, rounded
from clvet.reference.bounded.terms import Terms
from clvet.reference.bounds.bound import Bound
from clvet.reference.bounds.finishing import finish
from clvet.reference.bounds.interval import Interval
from clvet.reference.destination import Destination
from clvet.reference.rounding import FLOAT32, FLOAT64, format_named

Rule = TypeVar("Rule", bound=Callable[..., Any])

Move = Callable[[Array], Array]
"""Plain NumPy code that picks or arranges elements."""

RULES: dict[object, Callable[..., Any]] = {}
"""By NumPy function, or by name for ufuncs ("add", "add.reduce") and for methods unlike their function."""

_LARGEST_INTEGER = 2.0**51

_signature = cache(inspect.signature)


@cache
def _is_float(dtype: np.dtype[Any]) -> bool:
    return "float" in dtype.name


class NoRule(TypeError):
    """Bounded arrays cannot follow a step of the definition, so it cannot be judged."""


def rule(*keys: object) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(keys, function))
        return function

    return register


@np.errstate(all="ignore")
def apply(key: object, /, *args: Any, **options: Any) -> Any:
    name = getattr(key, "__name__", key)
    if key not in RULES:
        raise NoRule(f"bounded arrays have no rule for {name}")
    try:
        _signature(RULES[key]).bind(*args, **options)
    except TypeError as error:
        raise NoRule(f"bounded arrays have no rule for {name} with these arguments: {error}") from None
    return RULES[key](*args, **options)


class Bounded(NDArrayOperatorsMixin):
    """A definition's float64 values, each with the interval that a right implementation stays in.

    Integers and booleans are held as floats too. An undecided boolean runs from 0 to 1.
    """

    def __init__(
        self,
        value: ArrayLike,
        interval: Interval,
        dtype: DTypeLike,
        precision: Precision,
        terms: Terms | None = None,
    ) -> None:
        self.value = np.asarray(value, FLOAT64)
        low, high, nan = (
            a if isinstance(a, np.ndarray) and a.shape == self.shape else np.broadcast_to(a, self.shape)
            for a in (interval.low, interval.high, interval.nan)
        )
        self.interval = Interval(low, high, nan, flushes=True)
        self.dtype = np.dtype(dtype)
        """That of an input or a cast. Arithmetic gives float32 or int64."""
        self.precision = precision
        self.terms = terms
        """For a sum, what its terms were, since an implementation may take a factor or a bias into it."""
        self._source: tuple[Bounded, Move] | None = None
        """If NumPy would have made this array a view: of which array, and how."""
        self._views: list[weakref.ref[Bounded]] = []

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    @property
    def ndim(self) -> int:
        return self.value.ndim

    @property
    def size(self) -> int:
        return self.value.size

    @property
    def is_float(self) -> bool:
        return _is_float(self.dtype)

    @np.errstate(all="ignore")
    def bound(self, result: DTypeLike | DType | Destination) -> Bound:
        """The stored values that are right for a result of this type."""
        dst = result if isinstance(result, Destination) else Destination(DType.of(result))
        x = self.as_float() if dst.dtype.is_float or dst.post_ops or dst.quant.scale != 1 else self
        # The interval already has the flushes of float32, and a float16 result may not add its own.
        return finish(
            replace(x.interval, flushes=False), dst.finish(x.value, exact=dst.dtype is DType.FLOAT64), dst
        )

    def as_float(self) -> "Bounded":
        if self.is_float:
            return self
        return Bounded(self.value, self.stored(rounded(self.interval, SINGLE)), FLOAT32, self.precision)

    def stored(self, interval: Interval) -> Interval:
        """A step's result, as the next step may read it."""
        limits = format_named(self.precision.intermediates)
        return interval if limits == SINGLE else rounded(interval, limits)

    def computed(self, value: ArrayLike, interval: Interval, terms: Terms | None = None) -> "Bounded":
        """The result of float arithmetic on this array."""
        return Bounded(value, either_zero(self.stored(interval)), FLOAT32, self.precision, terms)

    def exact(self, value: ArrayLike, interval: Interval, dtype: DTypeLike) -> "Bounded":
        """The result of a step that has no error of its own."""
        return Bounded(value, either_zero(interval), dtype, self.precision)

    def integers(self, value: ArrayLike, interval: Interval) -> "Bounded":
        """The result of integer arithmetic, which does not wrap."""
        check_integers(interval.low, interval.high)
        return self.exact(value, interval, np.int64)

    def add_view(self, view: "Bounded", move: Move) -> None:
        base, first = self._source or (self, np.asarray)
        view._source = base, lambda array: move(first(array))
        base._views = [*(ref for ref in base._views if ref() is not None), weakref.ref(view)]

    def overwrite(self, result: "Bounded") -> "Bounded":
        """Take the elements of `result`. The arrays that would share this one's memory change too."""
        if result.shape != self.shape:
            raise ValueError(f"a result of shape {result.shape} cannot be written to shape {self.shape}")
        base, result = self, result if result.dtype == self.dtype else result.astype(self.dtype)
        if self._source:
            base, move = self._source
            places = move(np.arange(base.size).reshape(base.shape))
            result = apply("setitem", base.flatten(), places, result).reshape(base.shape)
        for x in base, *(ref() for ref in base._views):
            if x is not None:
                new = apply("moved", result, x._source[1]) if x._source else result
                x.value, x.interval, x.terms = new.value, new.interval, new.terms
        return self

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        key = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        out = options.pop("out", None)
        if out and not isinstance(out[0], Bounded):
            raise NoRule(f"{key} would write to a plain array and lose the bound; assign its result instead")
        if method in ("reduce", "accumulate"):
            options.setdefault("axis", 0)
        if method == "__call__" and options.get("dtype") in (np.float32, np.float64):
            del options["dtype"]
            args = tuple(operands(*args, floats=True))
        result = apply(key, *args, **options)
        return out[0].overwrite(result) if out else result

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return apply(function, *args, **options)

    def __getattr__(self, name: str) -> Any:
        """The methods and properties of NumPy's arrays."""
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"a bounded array has no attribute {name!r}")
        if not callable(getattr(np.ndarray, name)):
            return apply(name, self)
        return partial(apply, name if name in RULES else getattr(np, name, name), self)

    def __getitem__(self, index: Any) -> "Bounded":
        result: Bounded = apply("getitem", self, index)
        return result

    def __setitem__(self, index: Any, values: Any) -> None:
        self.overwrite(apply("setitem", self, index, values))

    def __len__(self) -> int:
        return len(self.value)

    def __iter__(self) -> Iterator["Bounded"]:
        return (self[i] for i in range(len(self)))

    def __bool__(self) -> NoReturn:
        raise NoRule("bounded arrays have no rule for control flow that depends on data; use np.where")

    def __array__(self, *args: Any, **options: Any) -> NoReturn:
        raise NoRule(
            "a plain array or number would lose the bound; use astype for np.asarray, np.stack for np.array, "
            "and np.zeros_like(x, shape=...) for an array that is written to"
        )

    __float__ = __int__ = __index__ = __complex__ = __array__

    def __repr__(self) -> str:
        return f"Bounded({self.value}, low={self.interval.low}, high={self.interval.high}, {self.dtype})"


@np.errstate(all="ignore")
def bounded(data: ArrayLike, precision: Precision | Mapping[str, Any] | None = None) -> Bounded:
    """An input of a definition, for an implementation of that precision."""
    array = np.asarray(data)
    if not any(kind in array.dtype.name for kind in ("float", "int", "bool")):
        raise Refused("unsupported-type", f"a bounded array holds real numbers, not {array.dtype}")
    value = array.astype(FLOAT64)
    x = Bounded(value, Interval.point(value, flushes=True), array.dtype, Precision.of(precision))
    if not x.is_float:
        check_integers(value)
        return x
    interval = rounded(x.interval, SINGLE) if array.itemsize > FLOAT32.itemsize else x.interval
    return Bounded(value, x.stored(interval), x.dtype, x.precision)


def either(first: Any, *others: Callable[[], Any]) -> Any:
    """`first`, in a bound that also admits `others`: forms of the same value that round differently."""
    if not isinstance(first, Bounded) or not others:
        return first
    interval = first.interval
    for other in others:
        interval = interval.hull(other().interval)
    return Bounded(first.value, interval, first.dtype, first.precision)


def operands(*values: Any, floats: bool = False) -> list[Bounded]:
    """Bounded arrays for a rule's arguments: all floats if any is one, or if `floats`."""
    precisions = {x.precision for x in values if isinstance(x, Bounded)}
    if len(precisions) > 1:
        raise Refused(BAD_OPTION, f"the operands have different precisions: {sorted(map(repr, precisions))}")
    precision = next(iter(precisions), None)
    arrays = [x if isinstance(x, Bounded) else bounded(x, precision) for x in values]
    return [x.as_float() for x in arrays] if floats or any(x.is_float for x in arrays) else arrays


def common_dtype(*arrays: Bounded) -> np.dtype[Any]:
    """For a result that holds elements of these `operands`."""
    if all(x.dtype == arrays[0].dtype for x in arrays):
        return arrays[0].dtype
    return FLOAT32 if arrays[0].is_float else np.dtype(np.int64)


def check_integers(*arrays: Array) -> None:
    if any(max(array.max(initial=0), -array.min(initial=0)) > _LARGEST_INTEGER for array in arrays):
        raise NoRule("bounded arrays have no rule for integers beyond 2^51")
