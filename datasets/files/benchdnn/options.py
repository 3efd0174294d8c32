"""One value of each benchdnn option, as the axes of a row."""

import re
from collections.abc import Mapping
from functools import lru_cache

from clvet.compute.errors import Refused
from clvet.compute.layouts import Layout
from clvet.compute.post_ops import Add, Broadcast, Clip, Linear, Max, Min, Mul, PostOp, Relu, Sub, Sum
from clvet.datasets.combinators.dataset import Row
from clvet.datasets.files.case_set import Inexpressible, advice

DEFAULTS = {
    "pool": {"mb": "0", "dir": "FWD_D", "dt": "f32", "tag": "abx", "alg": "max", "attr-post-ops": ""},
    "resampling": {
        "mb": "0",
        "dir": "FWD_D",
        "sdt": "f32",
        "ddt": "f32",
        "tag": "abx",
        "alg": "nearest",
        "attr-post-ops": "",
    },
}

_EXCLUDING, _INCLUDING = {"kind": "avg"}, {"kind": "avg", "exclude_padding": False}
_ALGORITHMS: dict[str, dict[str, Row]] = {
    "pool": {
        "max": {"kind": "max"},
        "avg_np": _EXCLUDING,
        "avg_p": _INCLUDING,
        "avg_exclude_padding": _EXCLUDING,
        "avg_include_padding": _INCLUDING,
    },
    "resampling": {"nearest": {"kind": "nearest"}, "linear": {"kind": "linear"}},
}
_DIRECTIONS = ("FWD_D", "FWD_I", "FWD_B", "BWD_D", "BWD_W", "BWD_WB", "BWD_DW")
_TYPES = {"f32": "float32", "f16": "float16", "bf16": "bfloat16", "s8": "int8", "u8": "uint8", "s32": "int32"}
_BINARY = {"add": Add, "sub": Sub, "mul": Mul, "min": Min, "max": Max}
_MASKS = {
    **dict.fromkeys(("common", "0"), Broadcast.SCALAR),
    **dict.fromkeys(("per_oc", "per_dim_1", "2"), Broadcast.CHANNEL),
    "per_tensor": Broadcast.FULL,
}


def checked(driver: str, option: str, value: str) -> str:
    """The value in its usual letter case. Raises `ValueError` for one that benchdnn would not read either."""
    if not value:
        return DEFAULTS[driver].get(option, "")
    if option == "tag":
        return value
    if option == "dir":
        if value.upper() not in _DIRECTIONS:
            raise ValueError(advice(value.upper(), _DIRECTIONS))
        return value.upper()
    value = value.lower()
    if option == "alg":
        value = value.removeprefix("pooling_").removeprefix("resampling_")
        if value not in _ALGORITHMS[driver]:
            raise ValueError(advice(value, _ALGORITHMS[driver]))
    if option == "mb" and not re.fullmatch(r"[0-9]{1,18}", value):
        raise ValueError("use a whole number")
    if option == "dt" and value.count(":") > 1:
        raise ValueError("use one type, or SRC:DST")
    if option == "attr-post-ops":
        for name, *arguments in _steps(value):
            if name in ("relu", "linear", "clip"):
                _floats(arguments)
            elif name == "sum":
                _floats(arguments[:2])
    return value


def axes_of(driver: str, options: Mapping[str, str], rank: int) -> Row:
    """Raises `Inexpressible` for a case that clvet cannot run. `rank` counts N and C."""
    if options["dir"].startswith("BWD"):
        raise Inexpressible("backward passes are not supported")
    if others := [option for option, value in options.items() if value and option not in DEFAULTS[driver]]:
        raise Inexpressible(f"the attribute --{others[0]} is not supported")
    types = options["dt"].split(":") if driver == "pool" else [options["sdt"], options["ddt"]]
    return {
        **_ALGORITHMS[driver][options["alg"]],
        "dtype": _dtype(types[0]),
        "dst_dtype": _dtype(types[-1]),
        "layout": _layout(options["tag"], rank),
        "post_ops": _post_ops(options["attr-post-ops"], rank),
    }


def has_narrow_operand(chain: str) -> bool:
    return any(name in _BINARY and arguments[:1] != ["f32"] for name, *arguments in _steps(chain))


def _dtype(name: str) -> str:
    if name not in _TYPES:
        raise Inexpressible(f"the type {name} is not supported")
    return _TYPES[name]


@lru_cache
def _layout(tag: str, rank: int) -> str:
    try:
        layout = Layout.of(tag)
    except Refused:
        raise Inexpressible(f"the tag {tag} is not supported") from None
    letters = re.fullmatch(r"([a-e]+|[ncdhw]+)(\d+[bc])?", tag.lower())
    if letters and len(letters[1]) != rank:
        raise Inexpressible(f"the tag {tag} is for {len(letters[1])} dimensions, and the problem has {rank}")
    return layout.value


def _steps(chain: str) -> list[list[str]]:
    steps = re.split(r"\+(?=[a-z])", chain) if chain else []
    return [step.removeprefix("eltwise_").removeprefix("binary_").split(":") for step in steps]


def _floats(texts: list[str]) -> list[float]:
    try:
        return [float(text) for text in texts]
    except ValueError:
        raise ValueError(f"{':'.join(texts)!r:.80} should be numbers") from None


@lru_cache
def _post_ops(chain: str, rank: int) -> tuple[PostOp, ...]:
    return tuple(_post_op(name, arguments, rank) for name, *arguments in _steps(chain))


def _post_op(name: str, arguments: list[str], rank: int) -> PostOp:
    if name in ("relu", "linear", "clip") and _floats(arguments[2:]) in ([], [1]):
        alpha, beta, *_ = [*_floats(arguments), 0.0, 0.0]
        return (
            Relu(alpha) if name == "relu" else Linear(alpha, beta) if name == "linear" else Clip(alpha, beta)
        )
    if name == "sum" and len(arguments) <= 2 and not any(_floats(arguments[1:])):
        return Sum(*_floats(arguments[:1]))
    if name in _BINARY and 1 <= len(arguments) <= 3 and arguments[0] in _TYPES:
        mask = arguments[1] if len(arguments) > 1 else "common"
        if broadcast := Broadcast.FULL if mask == str(2**rank - 1) else _MASKS.get(mask):
            return _BINARY[name](broadcast)
    raise Inexpressible(f"the post-op {':'.join((name, *arguments))} is not supported")
