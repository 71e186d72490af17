"""Finds what hides files from a glob. `glob` itself takes a folder that it cannot read for an empty one."""

import glob
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePosixPath

from duly.text import abridged

_MAX_ERRORS = 100


def unseen_paths(pattern: str, folder: str, may_be_missing: bool) -> str | None:
    """Say which part of a glob is missing or cannot be read, if any.

    Raises OSError if that is the part before the first wildcard, and it is there: then no file could ever match.
    """
    parts = PurePosixPath(pattern).parts
    fixed = next((n for n, part in enumerate(parts) if glob.has_magic(part)), len(parts))
    base = Path(folder, *parts[:fixed])
    try:
        _open(base) if parts[fixed:] else base.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None if may_be_missing else f"there is no {'folder' if parts[fixed:] else 'file'} {base}"
    errors = dict.fromkeys(islice(_errors_below(base, parts[fixed:]), _MAX_ERRORS))
    return f"cannot read {abridged(sorted(errors), 3)}" if errors else None


def _errors_below(base: Path, parts: tuple[str, ...]) -> Iterator[str]:
    if parts[-1:] == ("**",):
        parts += ("*",)
    for depth, part in enumerate(parts[1:], 1):
        for name in glob.iglob("/".join(parts[:depth]) + "/", root_dir=base, recursive=True):  # noqa: PTH207
            try:
                _open(base / name) if glob.has_magic(part) else (base / name / part).lstat()
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError as error:
                yield f"{base / name} ({error.strerror})"


def _open(folder: Path) -> None:
    os.scandir(f"{folder}/.").close()  # the dot takes the right to enter it, too
