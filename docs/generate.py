"""Writes the manual's reference tables from the code: `python docs/generate.py`."""

import argparse
import inspect
import textwrap
from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path

from clvet import compute, fixtures
from clvet.fixtures.operator import Operator
from clvet.fixtures.registry import is_shipped, operators
from clvet.validation.cli import COMMANDS

NOTICE = "`python docs/generate.py` writes this page from the code, and a test keeps it current."
COMMON_AXES = ("dtype", "fill", "kernel", "build", "tuning")
SIGNATURES = """\
# Signatures, operands and axes

{notice}
[operators.md](operators.md) says what each operator computes.

## Functions

These are in `clvet.compute`, where they also take `kernel=` and `device=`, and in `clvet.reference`.

```text
{functions}
```

## Operands

Each operand is shown with [its dimensions](new-operator.md#operands), and outputs come last.
The classes are the function object, its options, and the fixture for a suite.

{operands}

## Axes

A dataset, a case file or [an id](judging.md#ids-and-axes) can set these.
Every operator has {common}, and `NAME_storage` for each operand.

{axes}
"""


def parser_of(command: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"clvet {command}", add_help=False)
    import_module(f"clvet.validation.cli.{command}").add_arguments(parser)
    return parser


def command_line() -> str:
    options = {command: [*map(_option, parser_of(command)._actions)] for command in COMMANDS}
    lines = ["# The command line", "", NOTICE]
    for command, purpose in COMMANDS.items():
        shared = [row for row in options[command] if command != "run" and row in options["run"]]
        own = [row for row in options[command] if row not in shared]
        lines += ["", f"## clvet {command}", "", f"{purpose[0].upper()}{purpose[1:]}."]
        if shared:
            lines += [f"As for `clvet run`: {_codes(name.strip('`').split()[0] for name, _ in shared)}."]
        lines += ["", _table(("Argument", "Meaning"), own)]
    return "\n".join(lines) + "\n"


def _option(action: argparse.Action) -> tuple[str, str]:
    value = action.metavar or "\\|".join(action.choices or ()) or action.dest.upper()
    values = [] if action.nargs == 0 else [value] if isinstance(value, str) else value
    words = [", ".join(action.option_strings), *values]
    return f"`{' '.join(words).strip()}`", (action.help or "") % vars(action)


def signatures() -> str:
    shipped = sorted(filter(is_shipped, operators()), key=lambda operator: operator.name)
    return SIGNATURES.format(
        notice=NOTICE,
        functions="\n".join(_signature(operator.name) for operator in shipped),
        operands=_table(("Operator", "Operands", "Classes"), map(_operands, shipped)),
        common=_codes(COMMON_AXES),
        axes=_table(("Operator", "Further axes", "Fills"), map(_axes, shipped)),
    )


def _signature(name: str) -> str:
    given = inspect.signature(getattr(compute, name)).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in given if p.name not in ("kernel", "device")]
    text = f"{name}{inspect.Signature(bare)}".replace(repr(compute.Conventions()), "Conventions()")
    return textwrap.fill(text, 110, subsequent_indent="    ")


def _operands(operator: Operator) -> tuple[str, ...]:
    operands = (
        f"{'optional ' * bool(operand.optional)}`{operand.name}({operand.dims})`"
        for operand in (*operator.reads, *operator.writes)
    )
    fixture = next(name for name, value in vars(fixtures).items() if value is operator)
    classes = operator.function.__name__, operator.info_type.__name__, fixture
    return operator.name, ", ".join(operands), _codes(classes)


def _axes(operator: Operator) -> tuple[str, ...]:
    own = (axis for axis in operator.table if axis not in COMMON_AXES and not axis.endswith("_storage"))
    return operator.name, _codes(own), _codes(operator.fills)


def _codes(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))


PAGES = {"command-line": command_line, "signatures": signatures}

if __name__ == "__main__":
    for name, write in PAGES.items():
        Path(__file__).with_name(f"{name}.md").write_text(write())
