"""Selects the files that a `files` action works on."""

import glob
import os
import time
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from duly.execution.actions.atomic_write import PREFIX
from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.templating import fill_name, local_path, name_part
from duly.execution.context import Context
from duly.model.actions.files import FilesSpec


def _matching(folder: Path, parts: Sequence[str]) -> Iterator[Path]:
    """Yield the files that match a pattern. `Path.glob` would follow links to folders and skip unreadable ones."""
    part, rest = parts[0], parts[1:]
    if part == "**":
        yield from _matching(folder, rest or ["*"])
    hidden = PREFIX if part[0] == "." else "."
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if fnmatchcase(entry.name, part) and not entry.name.startswith(hidden)]
    for entry in entries:
        if entry.is_dir(follow_symlinks=False) and (rest or part == "**"):
            yield from _matching(Path(entry), parts if part == "**" else rest)
        elif entry.is_file(follow_symlinks=False) and not rest and part != "**":
            yield Path(entry)


def _item(folder: Path, ctx: Context) -> Path:
    """Return the item's file. The item is a path as a for_each glob gives it, or a name within the folder."""
    if not isinstance(ctx.item, str) or "\0" in ctx.item:
        raise ActionFailed(f"the item {ctx.item!r} is not a path. Give 'glob', such as '{{item}}.csv'", "files")
    given = local_path(ctx.item, ctx)
    for candidate in (given, folder / ctx.item):
        path = candidate.parent.resolve() / candidate.name
        if path.is_relative_to(folder) and path.is_file() and not path.is_symlink():
            return path
    raise ActionFailed(f"the item {ctx.item!r} is not a plain file inside {folder}", "files")


def choose(spec: FilesSpec, folder: Path, destination: Path | None, ctx: Context) -> list[Path]:
    """Return the selected files, sorted and relative to the folder."""
    if not folder.is_dir():
        raise ActionFailed(f"there is no folder {folder}", "files")
    if spec.glob is None and ctx.item is not None:
        paths = {_item(folder, ctx)}
    else:
        pattern = fill_name(spec.glob or "*", ctx, lambda text: glob.escape(name_part(text)))
        paths = set(_matching(folder, PurePosixPath(pattern).parts or ["*"]))
    if destination and destination.is_relative_to(folder):
        paths = {path for path in paths if not path.is_relative_to(destination)}
    if spec.older_than:
        latest = time.time() - spec.older_than.total_seconds()
        paths = {path for path in paths if path.lstat().st_mtime < latest}
    return sorted(path.relative_to(folder) for path in paths)


def inside(folder: Path, name: Path | str) -> Path:
    """Join a name to the folder, and refuse it if a symbolic link would lead elsewhere."""
    path = folder / name
    if path.is_symlink() or not path.resolve().is_relative_to(folder):
        raise ActionFailed(f"{path} is reached through a link, which could lead out of {folder}", "files")
    return path
