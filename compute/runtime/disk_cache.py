"""Files that save work between processes. A damaged, shared or read-only cache does no harm."""

import contextlib
import hashlib
import os
import uuid
from pathlib import Path

import platformdirs

_MAGIC = b"clvet cache 1\n"


def folder() -> Path:
    return Path(os.environ.get("CLVET_CACHE_DIR") or platformdirs.user_cache_dir("clvet"))


def read(name: str) -> bytes | None:
    """The entry, or None if it is missing or not as it was written."""
    try:
        stored = (folder() / name).read_bytes()
    except OSError:
        return None
    content = stored[len(_header(name, b"")) :]
    return content if stored.startswith(_header(name, content)) else None


def write(name: str, content: bytes) -> None:
    """Store the entry whole, or not at all."""
    path = folder() / name
    partial = path.with_name(f".{uuid.uuid4().hex}")
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(_header(name, content) + content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def _header(name: str, content: bytes) -> bytes:
    return _MAGIC + hashlib.sha256(name.encode() + content).digest()
