"""Reading the folder of a `file` trigger. `list_folder` and `read_version` are all that touches the file system."""

import hashlib
import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from duly.execution.project_access import ProjectAccess
from duly.model.schedules.triggers import DONE_FILE_PLACEHOLDER
from duly.model.secrets import Secrets

_WILDCARD = re.compile(r"[*?[]")


class Location(NamedTuple):
    """A glob, split before its first wildcard."""

    folder: str
    parts: tuple[str, ...]

    def path(self, name: str) -> str:
        return f"{self.folder.rstrip('/')}/{name}"


class FoundFile(NamedTuple):
    """A file in a listing. They sort oldest first."""

    modified_ns: int
    name: str
    """Its path below the location's folder."""
    size: int
    changed_ns: int
    device: int
    done_ns: int | None = None
    """When its done file was last changed, if there is one."""

    @property
    def stamp(self) -> str:
        """What changes with any write, even one that puts the modification time back."""
        return f"{self.size} {self.modified_ns} {self.changed_ns}"


class Listing(NamedTuple):
    files: list[FoundFile]
    devices: set[int]
    """The file systems of the folders that were read."""
    errors: list[str]


class FileVersion(NamedTuple):
    stamp: str
    digest: str


def locate(glob: str, folder: str | None, cwd: str | None, secrets: Secrets, access: ProjectAccess) -> Location:
    """Resolve a glob on this machine. A relative one begins at the task's working folder."""
    cwd, pattern = (access.expand(secrets.resolve(it, folder)) for it in (cwd or "", glob))
    parts = PurePosixPath(pattern).parts
    fixed = next((n for n, part in enumerate(parts) if _WILDCARD.search(part)), len(parts) - 1)
    return Location(str(Path(access.path(folder), cwd, *parts[:fixed])), parts[fixed:] or ("*",))


def list_folder(location: Location, done_file: str | None, access: ProjectAccess) -> Listing:
    """List the plain files that match. Like a shell it skips hidden names; unlike `glob` it reports errors."""
    files, devices, errors = access.call(_list_folder, *location, done_file)
    return Listing(list(map(FoundFile._make, files)) if access.run_as else files, set(devices), errors)


def read_version(path: str, access: ProjectAccess, known: FileVersion | None = None) -> FileVersion | None:
    """Return a file's stamp and the hash of its contents, or None if it is gone. With the `known` stamp it is not read.

    The stamp is taken last, so a file that changes meanwhile has another stamp than before.
    """
    return (found := access.call(_read_version, path, known)) and FileVersion(*found)


def _list_folder(
    folder: str, parts: Sequence[str], done_file: str | None
) -> tuple[list[FoundFile], list[int], list[str]]:
    location, listing = Location(folder, tuple(parts)), Listing([], set(), [])
    done_names = _done_names(done_file) if done_file else None
    for name, status in dict(_matching(location, listing)).items():
        if done_names and done_names.fullmatch(name.rpartition("/")[2]):
            continue
        found = _found(name, status)
        if done_file:
            with suppress(OSError):
                found = found._replace(done_ns=done_path(done_file, location.path(name)).stat().st_ctime_ns)
        listing.files.append(found)
    return listing.files, list(listing.devices), listing.errors


def _read_version(path: str, known: tuple[str, str] | None) -> tuple[str, str] | None:
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    except (FileNotFoundError, NotADirectoryError):
        return None
    with os.fdopen(descriptor, "rb") as file:
        before = _found("", os.fstat(descriptor))
        if known and known[0] == before.stamp:
            return known
        # An empty file is a flag, and all that it says is its time.
        digest = hashlib.file_digest(file, "sha256").hexdigest() if before.size else f"empty {before.modified_ns}"
        return FileVersion(_found("", os.fstat(descriptor)).stamp, digest)


def done_path(done_file: str, path: str) -> Path:
    values = {"item": path, "stem": str(Path(path).with_suffix(""))}
    return Path(path).parent / DONE_FILE_PLACEHOLDER.sub(lambda found: values[found[1]], done_file)


def _done_names(done_file: str) -> re.Pattern[str]:
    """Match the names of done files, which a wide glob would take for data."""
    texts = DONE_FILE_PLACEHOLDER.split(done_file.rpartition("/")[2])[::2]
    return re.compile(".+".join(map(re.escape, texts)), re.DOTALL)


def _found(name: str, status: os.stat_result) -> FoundFile:
    return FoundFile(status.st_mtime_ns, name, status.st_size, status.st_ctime_ns, status.st_dev)


def _matching(location: Location, listing: Listing) -> Iterator[tuple[str, os.stat_result]]:
    ahead = [(location.folder, "", location.parts)]
    while ahead:
        folder, prefix, (part, *rest) = ahead.pop()
        if part == "**":
            ahead.append((folder, prefix, tuple(rest) or ("*",)))
        try:
            listing.devices.add(Path(folder).stat().st_dev)
            with os.scandir(folder) as entries:
                for entry in entries:
                    if not fnmatchcase(entry.name, part) or (entry.name[0] == "." and part[0] != "."):
                        continue
                    if rest or part == "**":
                        if entry.is_dir(follow_symlinks=False):
                            below = (part, *rest) if part == "**" else tuple(rest)
                            ahead.append((entry.path, f"{prefix}{entry.name}/", below))
                        continue
                    with suppress(FileNotFoundError):  # a job has just moved it
                        if stat.S_ISREG((status := entry.stat(follow_symlinks=False)).st_mode):
                            yield prefix + entry.name, status
        except OSError as error:
            if not (prefix and isinstance(error, FileNotFoundError)):
                listing.errors.append(f"{folder}: {error.strerror}")
