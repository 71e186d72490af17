"""The `files` action: copy, move, archive or delete."""

import filecmp
import itertools
import os
import re
import shutil
import tarfile
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from duly.execution.actions import atomic_write
from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.files.select import choose, inside
from duly.execution.actions.files.undo import Trash
from duly.execution.actions.templating import PLACEHOLDER, fill_name, local_path
from duly.execution.context import Context
from duly.model.actions.files import ARCHIVES, FilesSpec

MOST_PREVIEWED = 50
_TAR_MODES: dict[str, Any] = {".tar": "w", ".gz": "w:gz", ".tgz": "w:gz", ".xz": "w:xz"}


def _places(spec: FilesSpec, ctx: Context) -> tuple[Path, Path | None]:
    folder = local_path(fill_name(spec.folder, ctx), ctx).resolve()
    to = local_path(fill_name(spec.to, ctx), ctx).resolve() if spec.to else None
    if to == folder:
        raise ActionFailed(f"'folder' and 'to' are both {folder}. Give another 'to'", "files")
    return folder, to


def _choose(spec: FilesSpec, folder: Path, to: Path | None, ctx: Context) -> list[Path]:
    names = choose(spec, folder, to, ctx)
    if spec.action == "archive" and to:  # earlier archives are not packed again
        series = _series(Path(spec.to or "").name)
        return [name for name in names if not ((folder / name).parent == to.parent and series.fullmatch(name.name))]
    return names


def _split_ending(name: str) -> tuple[str, str]:
    length = max((len(ending) for ending in ARCHIVES if name.lower().endswith(ending)), default=0)
    return name[: len(name) - length], name[len(name) - length :]


def _series(template: str) -> re.Pattern[str]:
    """Matches every name that the template can give."""
    stem, ending = _split_ending(template)
    fixed = PLACEHOLDER.sub("/", stem).split("/")
    return re.compile(".*".join(map(re.escape, fixed)) + r"(-\d+)?" + re.escape(ending))


def _version(path: Path) -> tuple[int, int, int]:
    status = path.lstat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def run(spec: FilesSpec, ctx: Context) -> dict[str, Any]:
    folder, to = _places(spec, ctx)
    if ctx.atomic:
        undo(spec, ctx)  # whatever an earlier attempt left
    with atomic_write.explained():
        with ctx.reading():
            names = _choose(spec, folder, to, ctx)
            versions = [_version(folder / name) for name in names]
        ctx.count(read=len(names))
        with ctx.writing():
            if to and names and spec.action == "archive":
                to = _archive(folder, names, to, spec, ctx)
            elif to and names:
                _transfer(folder, names, to, spec, ctx)
            if spec.action != "copy":
                _remove(folder, names, versions, ctx)
    ctx.count(written=len(names))
    result: dict[str, Any] = {"files": len(names), "bytes": sum(size for _, size, _ in versions)}
    ctx.log.info(f"{spec.describe()}: {len(names):,} {'file' if len(names) == 1 else 'files'}")
    return result | ({"to": str(to)} if to and names else {})


def _remove(folder: Path, names: Sequence[Path], versions: Sequence[tuple[int, ...]], ctx: Context) -> None:
    trash = Trash(folder, ctx)
    for name, version in zip(names, versions, strict=True):
        if not (folder / name).exists():
            continue
        if _version(folder / name) != version:
            ctx.log.warning(f"{folder / name} changed during the run, so it stays")
        elif ctx.atomic:
            trash.take(name, "removed")
        else:
            (folder / name).unlink()


def _still_to_transfer(folder: Path, names: Sequence[Path], to: Path, spec: FilesSpec) -> list[Path]:
    """A file that is there with the same contents is done, as after an attempt that was cut short."""
    wanted = []
    for name in names:
        if (path := inside(to, name)).exists():
            if filecmp.cmp(folder / name, path, shallow=False):
                continue
            if path.is_dir() or not spec.overwrite:
                hint = "Move it away" + ("" if path.is_dir() else ", or set 'overwrite: true'")
                raise ActionFailed(f"{path} exists, with other contents. {hint}", "files")
        wanted.append(name)
    filecmp.clear_cache()
    return wanted


def _make_way(to: Path, names: Sequence[Path], ctx: Context) -> None:
    if ctx.atomic:
        trash = Trash(to, ctx)
        trash.will_create(names)
        for name in names:
            if (to / name).exists():
                trash.take(name, "replaced")


def _transfer(folder: Path, names: Sequence[Path], to: Path, spec: FilesSpec, ctx: Context) -> None:
    with atomic_write.locked(to):
        names = _still_to_transfer(folder, names, to, spec)
        _make_way(to, names, ctx)
        for done, name in enumerate(names, 1):
            (to / name).parent.mkdir(parents=True, exist_ok=True)
            with atomic_write.replacing(to / name) as draft:
                if spec.action == "copy" or not _linked(folder / name, draft):
                    shutil.copy2(folder / name, draft)
            ctx.progress(done / len(names))


def _linked(path: Path, link: Path) -> bool:
    try:
        os.link(path, link)
    except OSError:  # another file system, or one without hard links
        return False
    return True


def _unused(path: Path) -> Path:
    """An archive may hold the only copy of its files, so a second one is numbered."""
    stem, ending = _split_ending(path.name)
    numbered = (path.with_name(f"{stem}-{number}{ending}") for number in itertools.count(2))
    return next(choice for choice in itertools.chain([path], numbered) if not os.path.lexists(choice))


def _archive(folder: Path, names: Sequence[Path], path: Path, spec: FilesSpec, ctx: Context) -> Path:
    with atomic_write.locked(path.parent):
        path = path if spec.overwrite else _unused(path)
        _make_way(path.parent, [Path(path.name)], ctx)
        with atomic_write.replacing(path) as draft:
            if mode := _TAR_MODES.get(path.suffix.lower()):
                with draft.open("wb") as output, tarfile.open(path, mode, output) as tar:
                    for name in names:
                        tar.add(folder / name, str(name))
            else:
                with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
                    for name in names:
                        archive.write(folder / name, str(name))
    return path


def _trashes(spec: FilesSpec, ctx: Context) -> list[Trash]:
    """That of the folder, and that of the destination if there is one."""
    folder, to = _places(spec, ctx)
    return [Trash(place, ctx) for place in (folder, to.parent if to and spec.action == "archive" else to) if place]


def undo(spec: FilesSpec, ctx: Context) -> None:
    trashes = _trashes(spec, ctx)
    with atomic_write.explained():
        trashes[0].put_back_removed()  # first: until then the written files may be needed
        trashes[-1].take_back_written()
    commit(spec, ctx)


def commit(spec: FilesSpec, ctx: Context) -> None:
    with atomic_write.explained():
        for trash in _trashes(spec, ctx):
            trash.empty()


def preview(spec: FilesSpec, ctx: Context) -> list[str]:
    folder, to = _places(spec, ctx)
    with atomic_write.explained():
        names = _choose(spec, folder, to, ctx)
    lines = [f"{spec.action} {folder / name}" + (f" → {to}" if to else "") for name in names[:MOST_PREVIEWED]]
    if len(names) > MOST_PREVIEWED:
        lines.append(f"and {len(names) - MOST_PREVIEWED:,} more files")
    return lines or [f"no file in {folder} matches"]
