"""Changes to files that a crash cannot leave half made."""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from duly.execution.actions.errors import ActionFailed

OURS = ".duly-"
"""How the names of our own files start. No pattern matches them."""


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="surrogateescape")).hexdigest()[:20]


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def draft_of(path: Path) -> Path:
    """Always the same name, so that a retry clears up after an attempt that was killed."""
    return path.with_name(f"{OURS}part-{digest(path.name)}")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write. If the block ends well, that file takes the place of `path` at one stroke."""
    draft = draft_of(path)
    draft.unlink(missing_ok=True)
    try:
        yield draft
        sync(draft)
        draft.replace(path)
        sync(path.parent)
    finally:
        draft.unlink(missing_ok=True)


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
def explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        raise ActionFailed(f"{place}{error.strerror or error}", "files") from None
