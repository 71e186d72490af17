"""Copying a live SQLite store to a new file."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from duly.errors import Refused
from duly.store.database import Store


def write_backup(store: Store, target: Path) -> None:
    """Back the store up while writers continue. The copy gets its name only once it is checked and on the disk."""
    try:
        # SQLite would play an old write-ahead log of that name into the copy.
        for taken in (target, Path(f"{target}-wal")):
            if os.path.lexists(taken):
                raise Refused(f"{taken} exists already, and a backup replaces nothing. Name a new file.")
        with tempfile.TemporaryDirectory(prefix=".duly-backup-", dir=target.parent) as folder:
            partial = Path(folder, "copy")
            partial.touch(0o600)
            _copy(store, partial)
            target.touch(0o600, exist_ok=False)
            partial.replace(target)
        _sync(target.parent)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise Refused(f"The backup {target} cannot be written: {cause.lower()}. Check its folder.") from None


def _copy(store: Store, partial: Path) -> None:
    with store.read() as tx:
        assert isinstance(tx.raw, sqlite3.Connection)
        try:
            with closing(sqlite3.connect(partial)) as copy:
                tx.raw.backup(copy)
                (result,) = copy.execute("PRAGMA quick_check(1)").fetchone()
        except sqlite3.Error as error:  # or it would be taken for the store's own
            raise Refused(f"No backup was written: {error}. Check the free space of its disk, and the store.") from None
    if result != "ok":
        raise Refused(f"No backup was written, since the store is damaged: {result}. Restore an earlier backup.")
    _sync(partial)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
