"""Which cases a command takes. Needs neither a device nor a pytest session."""

from clvet.validation.selection.entries import Entry, Expansion, expand
from clvet.validation.selection.select import Selection, select
from clvet.validation.selection.shards import Shard
from clvet.validation.selection.sources import Suite, load_suites, shipped_suites

__all__ = [
    "Entry",
    "Expansion",
    "Selection",
    "Shard",
    "Suite",
    "expand",
    "load_suites",
    "select",
    "shipped_suites",
]
