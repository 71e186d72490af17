"""Finds the task files in a tree of folders."""

import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path, PurePath


def files_below(
    folder: Path, suffixes: Collection[str], on_error: Callable[[OSError], None], on_unread: Callable[[Path, str], None]
) -> Iterator[Path]:
    """Yield the files with these suffixes, in the order of their names. Links are followed, to each folder once.

    `on_unread` gets each path below which there may be task files that are not read, with the reason.
    """
    seen: set[str] = set()
    for parent, folders, files in os.walk(folder, onerror=on_error, followlinks=True):
        real = os.path.realpath(parent)
        if is_environment := bool(seen) and "pyvenv.cfg" in files:
            on_unread(Path(parent), "this folder is ignored as a virtual environment")
        if real in seen or is_environment:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not _is_left_out(name))
        for name in sorted(files):
            if _is_left_out(name):
                continue
            if (path := Path(parent, name)).suffix.lower() in suffixes:
                yield path
            elif not os.path.exists(path):  # noqa: PTH110 - pathlib's raises without permission
                on_unread(path, "this link's target is missing or cannot be read")


def belongs_to(folders: Collection[str], source_key: str) -> bool:
    """Return whether applying one of these folders would read the source's file, if that were there."""
    if not source_key.startswith("file:"):
        return False
    path = PurePath(source_key.removeprefix("file:"))
    below = (path.relative_to(folder) for folder in folders if path.is_relative_to(folder))
    return any(not any(map(_is_left_out, each.parts)) for each in below)


def _is_left_out(name: str) -> bool:
    return name.startswith(".") or name == "node_modules"
