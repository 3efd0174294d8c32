"""Keeps the cases of the shipped suites on disk, since finding them takes longer than a warm run of them."""

import hashlib
import json
import sys
import zlib
from collections import Counter
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from pathlib import Path

import numpy as np

from clvet.compute.runtime import disk_cache
from clvet.fixtures import OpenCLTarget, Target
from clvet.validation.selection.entries import Entry, Expansion, expand
from clvet.validation.selection.sources import Suite

VERSION = 1

_PACKAGES = ("compute", "reference", "datasets", "fixtures", "validation.suites", "validation.selection")


def expand_all(suites: Sequence[Suite], target: Target) -> list[Expansion]:
    """Users' suites and targets may depend on anything, so only shipped ones are remembered."""
    shipped = type(target) is OpenCLTarget and target.kernels is None and all(s.module for s in suites)
    if not shipped:
        return [expand(suite, target) for suite in suites]
    # The name leaves the sources out, so that an edit replaces the entry and the cache does not grow.
    which = [(suite.name, suite.mode, suite.dataset.upper_bound) for suite in suites]
    name = f"cases-v{VERSION}-{hashlib.sha256(repr((__file__, which)).encode()).hexdigest()[:16]}"
    stored, sources = disk_cache.read(name), _sources()
    if stored is not None and stored.startswith(sources):
        return _decode(suites, stored.removeprefix(sources))
    expansions = [expand(suite, target) for suite in suites]
    disk_cache.write(name, sources + _encode(expansions))
    return expansions


@cache
def _sources() -> bytes:
    digest = hashlib.sha256(f"{sys.version} {np.__version__}".encode())
    for package in _PACKAGES:
        for path in sorted(Path(import_module(f"clvet.{package}").__path__[0]).rglob("*")):
            if path.suffix in (".py", ".cl", ".h", ".toml"):
                digest.update(path.name.encode() + path.read_bytes())
    return digest.digest()


def _encode(expansions: Sequence[Expansion]) -> bytes:
    parts = [([(e.id, e.programs, e.size) for e in part.entries], part.removed) for part in expansions]
    return zlib.compress(json.dumps(parts).encode(), 1)


def _decode(suites: Sequence[Suite], data: bytes) -> list[Expansion]:
    return [
        Expansion(
            suite, [Entry(suite, id, tuple(keys), size) for id, keys, size in entries], Counter(removed)
        )
        for suite, (entries, removed) in zip(suites, json.loads(zlib.decompress(data)), strict=True)
    ]
