"""Writes files so that a crash cannot leave them half changed."""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from duly.execution.actions.errors import ActionFailed

PREFIX = ".duly-"
"""How the names of our own files start. No pattern matches them."""


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="surrogateescape")).hexdigest()[:20]


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def temp_path(path: Path) -> Path:
    """Return the temporary file for `path`. Its name is fixed, so that a retry clears up after a killed attempt."""
    return path.with_name(f"{PREFIX}part-{digest(path.name)}")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write. If the block succeeds, that file replaces `path` atomically."""
    temp = temp_path(path)
    temp.unlink(missing_ok=True)
    try:
        yield temp
        sync(temp)
        temp.replace(path)
        sync(path.parent)
    finally:
        temp.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Create the folder, and keep other runs from writing in it."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def translate_errors() -> Iterator[None]:
    """Turn an OSError into a one-line ActionFailed."""
    try:
        yield
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        raise ActionFailed(f"{place}{error.strerror or error}", "files") from None
