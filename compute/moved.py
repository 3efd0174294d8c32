"""Keeps alive the released import paths of modules and names that have moved."""

import sys
from importlib import import_module
from types import ModuleType

_MODULES = {
    "clvet.compute.pooling": "clvet.compute.ops.pooling",
    "clvet.compute.resampling": "clvet.compute.ops.resampling",
    "clvet.reference.pooling": "clvet.reference.ops.pooling",
    "clvet.reference.resampling": "clvet.reference.ops.resampling",
    "clvet.fixtures.pooling": "clvet.fixtures.ops.pooling.operator",
    "clvet.fixtures.resampling": "clvet.fixtures.ops.resampling.operator",
}
_NAMES = {
    "clvet.compute.launch": {
        "SourceFile": "clvet.compute.sources:SourceFile",
        "read_sources": "clvet.compute.sources:read_sources",
        "split_options": "clvet.compute.program:split_options",
        "without_comments": "clvet.compute.sources:without_comments",
    },
    "clvet.fixtures.readings": {
        "pooling_readings": "clvet.fixtures.ops.pooling.alternatives:pooling_alternatives",
        "resampling_readings": "clvet.fixtures.ops.resampling.alternatives:resampling_alternatives",
        "result_readings": "clvet.fixtures.alternatives.result:result_alternatives",
    },
}


def keep_released_paths(package: str) -> None:
    """For a package that has imported its modules."""
    for old, new in _MODULES.items():
        if old.startswith(package):
            moved = [name for name in sys.modules if f"{name}.".startswith(f"{new}.")]
            sys.modules.update({old + name.removeprefix(new): sys.modules[name] for name in moved})
    for old, names in _NAMES.items():
        if old.startswith(package):
            module = sys.modules.setdefault(old, ModuleType(old))
            for name, place in names.items():
                source, _, attribute = place.partition(":")
                setattr(module, name, getattr(import_module(source), attribute))
    for old in (*_MODULES, *_NAMES):
        if old.startswith(package):
            setattr(sys.modules[package], old.rpartition(".")[2], sys.modules[old])
