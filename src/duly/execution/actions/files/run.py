"""The `files` action: copy, move, archive or delete."""

import filecmp
import itertools
import os
import re
import shutil
import tarfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from duly.execution.actions import atomic_write
from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.files.batch import Batch
from duly.execution.actions.files.select import choose, inside
from duly.execution.actions.files.undo import Trash
from duly.execution.actions.templating import PLACEHOLDER, fill_name, local_path
from duly.execution.context import Context
from duly.model.actions.files import ARCHIVES, FilesSpec
from duly.text import plural

MAX_PREVIEWED = 50
_TAR_MODES: dict[str, Any] = {".tar": "w", ".gz": "w:gz", ".tgz": "w:gz", ".xz": "w:xz"}


def _resolve_paths(spec: FilesSpec, ctx: Context) -> tuple[Path, Path | None]:
    folder = local_path(fill_name(spec.folder, ctx), ctx).resolve()
    to = local_path(fill_name(spec.to, ctx), ctx).resolve() if spec.to else None
    if to == folder:
        raise ActionFailed(f"'folder' and 'to' are both {folder}. Give another 'to'", "files")
    return folder, to


def _choose(spec: FilesSpec, folder: Path, to: Path | None, ctx: Context) -> list[Path]:
    names = choose(spec, folder, to, ctx)
    if spec.action == "archive" and to:  # earlier archives are not packed again
        pattern = _name_pattern(Path(spec.to or "").name)
        return [name for name in names if not ((folder / name).parent == to.parent and pattern.fullmatch(name.name))]
    return names


def _split_suffix(name: str) -> tuple[str, str]:
    length = max((len(suffix) for suffix in ARCHIVES if name.lower().endswith(suffix)), default=0)
    return name[: len(name) - length], name[len(name) - length :]


def _name_pattern(template: str) -> re.Pattern[str]:
    """Return a pattern for every archive name that the template can give."""
    stem, suffix = _split_suffix(template)
    fixed = PLACEHOLDER.sub("/", stem).split("/")
    return re.compile(".*".join(map(re.escape, fixed)) + r"(-\d+)?" + re.escape(suffix))


class _Changed(Exception):
    """Abandons a copy or an archive that may hold half a file."""


def run(spec: FilesSpec, ctx: Context) -> dict[str, Any]:
    folder, to = _resolve_paths(spec, ctx)
    if ctx.atomic:
        undo(spec, ctx)  # whatever an earlier attempt left
    with atomic_write.translate_errors():
        with ctx.reading():
            chosen = _choose(spec, folder, to, ctx)
            batch = Batch(folder, chosen)
        ctx.count(read=len(chosen))
        with ctx.writing():
            if to and spec.action == "archive":
                to = _archive(batch, to, spec, ctx)
            elif to and batch.names:
                _transfer(batch, to, spec, ctx)
            for name in batch.names if spec.action in ("archive", "delete") else ():
                if batch.check(name):
                    _remove(folder, name, ctx)
    done = len(batch.names)
    ctx.count(written=done)
    result: dict[str, Any] = {"files": done, "bytes": batch.size}
    result |= {"to": str(to)} if to and done else {}
    for line in _left_out(batch):
        ctx.log.warning(line)
    ctx.log.info(f"{spec.action} {plural(done, 'file')} in {folder}" + (f" → {to}" if to and done else ""))
    return result | ({"left_out": len(batch.left_out)} if batch.left_out else {})


def _left_out(batch: Batch) -> list[str]:
    return [f"{batch.folder / name} {why}, so it is left out" for name, why in sorted(batch.left_out.items())]


def _remove(folder: Path, name: Path, ctx: Context) -> None:
    if ctx.atomic:
        Trash(folder, ctx).stash(name, "removed")
    else:
        (folder / name).unlink(missing_ok=True)


@contextmanager
def _unless_changed(is_unchanged: Callable[[], bool]) -> Iterator[None]:
    """Raise _Changed if the files have changed during the block. Reading one that shrinks or goes may have failed."""
    try:
        yield
    except OSError:
        if is_unchanged():
            raise
        raise _Changed from None
    if not is_unchanged():
        raise _Changed


def _still_to_transfer(folder: Path, names: Sequence[Path], to: Path, spec: FilesSpec) -> list[Path]:
    """Leave out the files that are there with the same contents, as after an attempt that was cut short."""
    wanted = []
    for name in names:
        if (path := inside(to, name)).exists():
            if filecmp.cmp(folder / name, path, shallow=False):
                continue
            if path.is_dir() or not spec.overwrite:
                hint = "Move it elsewhere" + ("" if path.is_dir() else ", or set 'overwrite: true'")
                raise ActionFailed(f"{path} exists, with other contents. {hint}", "files")
        wanted.append(name)
    filecmp.clear_cache()
    return wanted


def _stash_replaced(to: Path, names: Sequence[Path], ctx: Context) -> None:
    if ctx.atomic:
        trash = Trash(to, ctx)
        trash.record_created(names)
        for name in names:
            if (to / name).exists():
                trash.stash(name, "replaced")


def _transfer(batch: Batch, to: Path, spec: FilesSpec, ctx: Context) -> None:
    names, write = batch.names, shutil.copy2 if spec.action == "copy" else _link_or_copy
    with atomic_write.locked(to):
        wanted = dict.fromkeys(_still_to_transfer(batch.folder, names, to, spec))
        _stash_replaced(to, list(wanted), ctx)
        for done, name in enumerate(names, 1):
            try:
                if name in wanted:
                    (to / name).parent.mkdir(parents=True, exist_ok=True)
                    with atomic_write.replacing(to / name) as temp, _unless_changed(partial(batch.check, name)):
                        write(batch.folder / name, temp)
            except _Changed:
                Trash(to, ctx).restore_replaced(name)
            else:
                if spec.action == "move" and batch.check(name):
                    _remove(batch.folder, name, ctx)
            ctx.progress(done / len(names))


def _link_or_copy(path: Path, link: Path) -> None:
    try:
        os.link(path, link)
    except OSError:  # another file system, or one without hard links
        shutil.copy2(path, link)


def _unused_name(path: Path) -> Path:
    """Number the path if it exists: an archive may hold the only copy of its files."""
    stem, suffix = _split_suffix(path.name)
    numbered = (path.with_name(f"{stem}-{number}{suffix}") for number in itertools.count(2))
    return next(choice for choice in itertools.chain([path], numbered) if not os.path.lexists(choice))


def _archive(batch: Batch, path: Path, spec: FilesSpec, ctx: Context) -> Path:
    """Pack the files. If one changes meanwhile, pack the others again without it."""
    if not batch.names:
        return path
    with atomic_write.locked(path.parent):
        path = path if spec.overwrite else _unused_name(path)
        _stash_replaced(path.parent, [Path(path.name)], ctx)
        while batch.names:
            with suppress(_Changed):
                with atomic_write.replacing(path) as temp, _unless_changed(batch.check_all):
                    _pack(batch, path, temp)
                return path
        Trash(path.parent, ctx).restore_replaced(Path(path.name))
    return path


def _pack(batch: Batch, path: Path, temp: Path) -> None:
    if mode := _TAR_MODES.get(path.suffix.lower()):
        with temp.open("wb") as output, tarfile.open(path, mode, output) as tar:
            for name in batch.names:
                tar.add(batch.folder / name, str(name))
    else:
        with zipfile.ZipFile(temp, "w") as archive:
            for name in batch.names:
                entry = _ZipEntry.from_file(batch.folder / name, name, strict_timestamps=False)
                entry.compress_type = zipfile.ZIP_DEFLATED
                with (batch.folder / name).open("rb") as source, archive.open(entry, "w") as packed:
                    shutil.copyfileobj(source, packed)


class _ZipEntry(zipfile.ZipInfo):
    """Stores a name that is not UTF-8 as its bytes, as the `zip` program does. Python's own class refuses it."""

    def _encodeFilenameFlags(self) -> tuple[bytes, int]:
        try:
            return super()._encodeFilenameFlags()  # type: ignore[misc, no-any-return]
        except UnicodeEncodeError:
            return os.fsencode(self.filename), self.flag_bits


def _trashes(spec: FilesSpec, ctx: Context) -> list[Trash]:
    """Return the trash of the folder, and that of the destination if there is one."""
    folder, to = _resolve_paths(spec, ctx)
    return [Trash(place, ctx) for place in (folder, to.parent if to and spec.action == "archive" else to) if place]


def undo(spec: FilesSpec, ctx: Context) -> None:
    trashes = _trashes(spec, ctx)
    with atomic_write.translate_errors():
        trashes[0].restore_removed()  # first: until then the written files may be needed
        trashes[-1].revert_written()
    commit(spec, ctx)


def commit(spec: FilesSpec, ctx: Context) -> None:
    with atomic_write.translate_errors():
        for trash in _trashes(spec, ctx):
            trash.empty()


def preview(spec: FilesSpec, ctx: Context) -> list[str]:
    folder, to = _resolve_paths(spec, ctx)
    with atomic_write.translate_errors():
        batch = Batch(folder, _choose(spec, folder, to, ctx))
    names = batch.names
    lines = [f"{spec.action} {folder / name}" + (f" → {to}" if to else "") for name in names[:MAX_PREVIEWED]]
    if len(names) > MAX_PREVIEWED:
        lines.append(f"and {plural(len(names) - MAX_PREVIEWED, 'more file')}")
    return lines + _left_out(batch)[:MAX_PREVIEWED] or [f"no file in {folder} matches"]
