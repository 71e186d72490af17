"""Undoes a `files` action. The record lies beside the files, so any worker that sees them can finish the job.

removed/    the files that were taken from the folder
replaced/   the files that were overwritten
created     the names that were about to be made, written before they are
"""

import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from duly.execution.actions import atomic_write
from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.files.select import inside
from duly.execution.context import Context


class Trash:
    """Records what one step or item of one run has changed in one folder, and restores it."""

    def __init__(self, folder: Path, ctx: Context) -> None:
        self._folder = folder
        item = json.dumps(ctx.item, sort_keys=True)
        part = atomic_write.digest(ctx.task, ctx.due_at.timestamp(), ctx.step or "", item)
        self._home = folder / f"{atomic_write.PREFIX}trash-{ctx.run_id}-{part}"

    def record_created(self, names: Sequence[Path]) -> None:
        paths = {path for name in names for path in (name, *name.parents) if not (self._folder / path).exists()}
        self._home.mkdir(exist_ok=True)
        with atomic_write.replacing(self._home / "created") as temp:
            temp.write_text(json.dumps(sorted(map(str, paths), reverse=True)))
        atomic_write.sync(self._folder)

    def stash(self, name: Path, subfolder: str) -> None:
        kept = self._home / subfolder / name
        kept.parent.mkdir(parents=True, exist_ok=True)
        (self._folder / name).rename(kept)

    def restore_replaced(self, name: Path) -> None:
        """Put a file back, if it was stashed, because nothing is to replace it after all."""
        with suppress(FileNotFoundError):
            (self._home / "replaced" / name).rename(self._folder / name)

    def _kept(self, subfolder: str) -> Iterator[tuple[Path, Path]]:
        for folder, _, names in os.walk(inside(self._folder, self._home / subfolder)):
            for kept in (Path(folder, name) for name in names):
                yield kept, inside(self._folder, kept.relative_to(self._home / subfolder))

    def restore_removed(self) -> None:
        for kept, path in self._kept("removed"):
            if path.exists():
                raise ActionFailed(f"cannot put {path} back: a new file has its name. The old one is {kept}", "files")
            path.parent.mkdir(parents=True, exist_ok=True)
            kept.rename(path)

    def revert_written(self) -> None:
        record = self._home / "created"
        for name in json.loads(record.read_bytes()) if record.exists() else ():
            path = inside(self._folder, name)
            atomic_write.temp_path(path).unlink(missing_ok=True)
            if path.is_dir():
                with suppress(OSError):  # others have put files there
                    path.rmdir()
            else:
                path.unlink(missing_ok=True)
        record.unlink(missing_ok=True)
        for kept, path in self._kept("replaced"):
            atomic_write.temp_path(path).unlink(missing_ok=True)
            kept.replace(path)

    def empty(self) -> None:
        if self._home.exists():
            shutil.rmtree(self._home)
