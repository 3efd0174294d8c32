"""Options that several commands share."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from clvet.fixtures import DEFAULT_SEED, Target, load_target
from clvet.validation.errors import UsageError
from clvet.validation.option_types import count, merged, precision
from clvet.validation.reports.files import Outputs
from clvet.validation.selection import Selection, Shard, select
from clvet.validation.suite import Mode

T = TypeVar("T")


def add_files(parser: argparse.ArgumentParser) -> None:
    """FILE..., --operator, --benchdnn, --batch-size and --dim."""
    add_operator(parser)
    parser.add_argument(
        "files",
        nargs="*",
        metavar="FILE",
        help="suites in Python or TOML, CSV cases, or ONNX models (default: the shipped suites)",
    )
    parser.add_argument(
        "--benchdnn",
        nargs=2,
        action="append",
        default=[],
        metavar=("DRIVER", "BATCH"),
        help="a benchdnn batch file or descriptor, for matmul, conv, deconv, pool or resampling",
    )
    parser.add_argument("--batch-size", type=count, metavar="N", help="the value of a model's symbolic batch")
    parser.add_argument(
        "--dim",
        type=_dimension,
        action="append",
        default=[],
        metavar="NAME=N",
        help="the value of a model's symbolic dimension, by its name or as INPUT:AXIS; repeatable",
    )


def add_operator(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--operator",
        action="append",
        default=[],
        metavar="NAME",
        help="only this operator's cases; repeatable",
    )


def _dimension(text: str) -> tuple[str, int]:
    name, _, extent = text.rpartition("=")
    if not name.strip():
        raise argparse.ArgumentTypeError(f"{text!r:.80} is not NAME=N, such as height=224")
    return name.strip(), count(extent)


def add_target(parser: argparse.ArgumentParser, *, many_devices: bool = False) -> None:
    """--target, --device, --precision and --seed."""
    parser.add_argument("--target", help="what to validate: a peer's name, or a Python file or module")
    parser.add_argument(
        "--device",
        action="append" if many_devices else "store",
        help="cpu, gpu, an index from `clvet devices`, part of a name, or for CUDA memcheck or racecheck"
        + ("; repeat it to share the workers between devices" if many_devices else ""),
    )
    add_precision_and_seed(parser)


def add_precision_and_seed(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--precision",
        type=precision,
        action="append",
        metavar="FIELD=VALUE",
        help="a short cut that the target takes, such as operands=tf32; repeatable",
    )
    parser.add_argument("--seed", type=int, default=DEFAULT_SEED, help="of the data (default: %(default)s)")


def add_filters(parser: argparse.ArgumentParser) -> None:
    """--mode, -k, --case and --shard."""
    parser.add_argument(
        "--mode", choices=[str(mode) for mode in Mode], default="precommit", help="nightly includes precommit"
    )
    parser.add_argument(
        "-k", dest="keyword", default="", metavar="EXPR", help="as pytest's, over ids and suites"
    )
    parser.add_argument(
        "--case", action="append", default=[], metavar="ID", help="only the case with this id"
    )
    parser.add_argument("--shard", type=checked(Shard.parse), metavar="I/N", help="part I of N, from 1")


def add_outputs(parser: argparse.ArgumentParser, strict: str = "skipped and weak cases") -> None:
    """--strict, --json, --junit and --html."""
    parser.add_argument("--strict", action="store_true", help=f"also fail the run on {strict}")
    for name, form in (("json", "JSON"), ("junit", "JUnit XML"), ("html", "a self-contained page")):
        parser.add_argument(f"--{name}", type=Path, metavar="FILE", help=f"write the report as {form}")


def outputs_of(args: argparse.Namespace) -> Outputs:
    return Outputs(args.json, args.junit, args.html)


def target_of(args: argparse.Namespace) -> Target:
    device = args.device[0] if isinstance(args.device, list) else args.device
    return load_target(args.target, device, merged(args.precision))


def selection_of(args: argparse.Namespace, target: Target) -> Selection:
    """For a command that took `add_files`, and `add_filters` or not."""
    return select(
        args.files,
        mode=Mode(getattr(args, "mode", Mode.PRECOMMIT)),
        target=target,
        keyword=getattr(args, "keyword", ""),
        ids=getattr(args, "case", ()),
        shard=getattr(args, "shard", None),
        benchdnn=args.benchdnn,
        batch_size=args.batch_size,
        dims=dict(args.dim),
        operators=args.operator,
    )


def checked(parse: Callable[[str], T]) -> Callable[[str], T]:
    """`parse` as an argparse type that shows its message."""

    def convert(text: str) -> T:
        try:
            return parse(text)
        except UsageError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert
