"""NumPy's functions that make arrays. NumPy does not pass calls of these on to bounded arrays."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from clvet.compute.precision import Precision
from clvet.reference.bounded.array import Bounded, bounded

_CONVERTING = ("array", "asarray", "asanyarray", "ascontiguousarray")
_FILLING = {"zeros": np.zeros, "empty": np.zeros, "ones": np.ones, "full": np.full}


class _NumPy:
    """NumPy, whose conversions keep a bound, and whose new float arrays can be given one."""

    def __init__(self, precision: Precision) -> None:
        self._precision = precision

    def __getattr__(self, name: str) -> Any:
        def convert(x: Any, dtype: Any = None, **options: Any) -> Any:
            if isinstance(x, list | tuple) and any(isinstance(part, Bounded) for part in x):
                x = np.stack(x)
            if not isinstance(x, Bounded):
                return getattr(np, name)(x, dtype, **options)
            return x.astype(dtype) if dtype else x.copy() if name == "array" else x

        def fill(*arguments: Any, **options: Any) -> Any:
            x = _FILLING[name](*arguments, **options)  # type: ignore[operator]
            return bounded(x, self._precision) if "float" in x.dtype.name else x

        return convert if name in _CONVERTING else fill if name in _FILLING else getattr(np, name)


@contextmanager
def following_constructors(function: Callable[..., Any], precision: Precision) -> Iterator[None]:
    """Meanwhile, for the code in the file of `function`, `np.asarray` and `np.zeros` give bounded arrays."""
    names = getattr(function, "__globals__", {})
    aliases = [name for name, value in names.items() if value is np]
    names.update(dict.fromkeys(aliases, _NumPy(precision)))
    try:
        yield
    finally:
        names.update(dict.fromkeys(aliases, np))
