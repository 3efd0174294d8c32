"""The stock rows. Pooling and resampling have nine problems in six forms, and ten generality rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from clvet.datasets import make
from clvet.fixtures import Case, Operator, PoolingFixture, ResampleFixture
from clvet.validation.bench.networks import network_rows
from clvet.validation.bench.results import Group
from clvet.validation.errors import UsageError
from clvet.validation.selection import Entry, Suite
from clvet.validation.selection.select import keyword_matcher, operator_names
from clvet.validation.suite import Mode

GPU_BATCH, CPU_BATCH = 128, 8
TYPES = ("float32", "float16", "qasymm8")
LAYOUTS = ("nchw", "nhwc")


@dataclass(frozen=True)
class Row:
    """A case to time."""

    label: str
    case: Case
    group: Group = Group.USER
    nearest: str = ""
    """The label of the main row that a generality row is held against."""


def _pool(
    kind: str, window: int | None, stride: int = 1, padding: int = 0
) -> tuple[Operator, dict[str, Any]]:
    return PoolingFixture, {"kind": kind, "window": window, "stride": stride, "padding": padding}


def _resample(kind: str, size: int, antialias: bool = False) -> tuple[Operator, dict[str, Any]]:
    return ResampleFixture, {"kind": kind, "size": size, "antialias": antialias}


# The batch as a multiple of N, the rest of the shape, and the operator with its options.
_PROBLEMS = {
    "max3x3s2": (1, (64, 112, 112), _pool("max", 3, 2, 1)),
    "max2x2s2": (1, (128, 112, 112), _pool("max", 2, 2)),
    "avg3x3s1": (1, (288, 35, 35), _pool("avg", 3, 1, 1)),
    "max5x5s1": (1, (512, 20, 20), _pool("max", 5, 1, 2)),
    "global_avg": (4, (2048, 7, 7), _pool("avg", None)),
    "max2x2x2s2": (1 / 8, (64, 16, 112, 112), _pool("max", 2, 2)),
    "nearest_x2": (1 / 4, (256, 64, 64), _resample("nearest", 128)),
    "linear_x2": (1 / 4, (256, 64, 64), _resample("linear", 128)),
    "antialias": (1 / 8, (3, 1080, 1920), _resample("linear", 224, antialias=True)),
}

# The nearest row, a name for the change, and the change. A shape here has no batch.
_GENERALITY: tuple[tuple[str, str, dict[str, Any]], ...] = (
    ("max3x3s2/float16/nhwc", "67_channels", {"shape": (67, 112, 112)}),
    ("avg3x3s1/qasymm8/nhwc", "291_channels", {"shape": (291, 35, 35)}),
    ("max2x2s2/float16/nchw", "113x111", {"shape": (128, 113, 111)}),
    ("global_avg/float32/nchw", "1001x9x11", {"shape": (1001, 9, 11)}),
    ("linear_x2/float32/nchw", "61x67_to_127x131", {"shape": (256, 61, 67), "size": (127, 131)}),
    ("max3x3s2/float32/nhwc", "b_fs_yx_fsv16", {"layout": "b_fs_yx_fsv16"}),
    ("max5x5s1/qasymm8/nhwc", "fs_b_yx_fsv32", {"layout": "fs_b_yx_fsv32"}),
    ("avg3x3s1/float16/nhwc", "bfloat16", {"dtype": "bfloat16"}),
    ("max3x3s2/float16/nchw", "scale+relu", {"post_ops": "scale_channel_channel+relu"}),
    (
        "linear_x2/qasymm8/nhwc",
        "add+relu+requantize",
        {"post_ops": "add_channel+relu", "dst_quant": (0.2, 0)},
    ),
)


def stock_rows(batch: int) -> list[Row]:
    main = {row.label: row for row in _main_rows(batch)}
    rows = list(main.values())
    for nearest, name, change in _GENERALITY:
        case = main[nearest].case
        shape = (case.src.shape[0], *change.get("shape", case.src.shape[1:]))
        changed = case.replace(**{**change, "shape": shape})
        rows.append(Row(f"{nearest}/{name}", changed, Group.GENERALITY, nearest))
    return rows + [Row(label, case, group) for label, group, case in network_rows(batch)]


def of_operators(rows: Sequence[Row], names: Sequence[str]) -> Sequence[Row]:
    """All of them if there are no `names`."""
    wanted, offered = operator_names(names), dict.fromkeys(row.case.operator for row in rows)
    if lacking := wanted.difference(offered):
        raise UsageError(f"bench has no stock rows for {min(lacking)}, only for {', '.join(offered)}")
    return [row for row in rows if not wanted or row.case.operator in wanted]


def narrowed(rows: Sequence[Row], keyword: str) -> list[Row]:
    """The rows whose label or group matches a -k expression, and those that they are held against."""
    matches = keyword_matcher(keyword)
    chosen = [row for row in rows if matches(_entry(row))]
    if not chosen:
        raise UsageError(
            f"none of the {len(rows)} rows matches -k {keyword!r}; they read like {rows[0].label}"
        )
    labels = {label for row in chosen for label in (row.label, row.nearest)}
    return [row for row in rows if row.label in labels]


def _entry(row: Row) -> Entry:
    suite = Suite(row.group, row.case.fixture, Mode.PRECOMMIT, make("shape", [row.case.src.shape]))
    return Entry(suite, row.label)


def _main_rows(batch: int) -> Iterator[Row]:
    for (name, (share, image, (operator, options))), dtype, layout in product(
        _PROBLEMS.items(), TYPES, LAYOUTS
    ):
        shape = (max(1, int(batch * share)), *image)
        case = operator.case({**options, "shape": shape, "dtype": dtype, "layout": layout})
        # Linear resampling of integers would give float32.
        case = case.replace(dst_dtype=case.src.dtype, dst_quant=case.src.quant)
        yield Row(f"{name}/{dtype}/{layout}", case, Group.MAIN)


def small_case() -> Case:
    """One whose kernel takes less time than its enqueue."""
    return PoolingFixture.case({"kind": "max", "window": 2, "stride": 2, "shape": (1, 8, 8, 8)})
