"""Finds the tasks whose task file has been deleted, for `doctor`."""

from collections.abc import Collection, Iterable
from pathlib import Path

from duly.formats.folders import belongs_to


def missing_files(sources: Iterable[str], applied_folders: Collection[str], *, one_machine: bool) -> list[str]:
    """Return the sources that are files which no longer exist.

    A file may have been applied from another machine. So it counts only if its folder, or the applied one, is here.
    """
    folders_here = [folder for folder in applied_folders if _exists(Path(folder))]
    return [
        source
        for source in sources
        if source.startswith("file:")
        and _exists(path := Path(source.removeprefix("file:"))) is False
        and (one_machine or _exists(path.parent) or belongs_to(folders_here, source))
    ]


def _exists(path: Path) -> bool | None:
    """Return None where this account cannot find out."""
    try:
        return path.exists()
    except OSError:
        return None
