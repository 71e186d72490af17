"""Reads task files in YAML, TOML and JSON. Nothing here raises for bad input: the bundle lists every error."""

import hashlib
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from duly.errors import Problem
from duly.formats.document import Lines, Unreadable
from duly.formats.folders import files_below
from duly.formats.parsers import FORMATS as FORMATS
from duly.formats.parsers import Format as Format
from duly.formats.parsers import parse, read_file
from duly.formats.parsers import read_bytes as read_bytes
from duly.formats.sections import SECTIONS, SectionReader, is_another_kind_of_file
from duly.formats.variables import GivenVariables
from duly.model.bundle import Bundle, Entry, Kind, Source
from duly.model.validation.errors import located
from duly.text import abridged


def read_files(
    paths: Sequence[str | Path], given: GivenVariables | None = None, *, without: Collection[str | Path] = ()
) -> Bundle:
    """Read files and whole folders into one bundle, each file once. A folder is read `without` some files."""
    merged = Bundle()
    first: dict[tuple[Kind, str], Entry] = {}
    named = {_absolute(path) for path in paths}
    labels = _find_files(paths, {_absolute(path) for path in without}, merged)
    ignored = []
    for absolute, label in labels.items():
        part = _read_file(Path(absolute), label, given, may_be_other=absolute not in named)
        if not (part.sources or part.problems):
            ignored.append(label)
            merged.unread[absolute] = "this file has no section such as 'tasks'"
        merged.sources += part.sources
        merged.problems += part.problems
        merged.warnings += part.warnings
        merged.broken |= part.broken
        if len(labels) == 1:
            merged.entries = part.entries
            break
        for entry in part.entries:
            if (earlier := first.setdefault((entry.kind, entry.name), entry)) is entry:
                merged.entries.append(entry)
            elif entry.kind in ("task", "timetable") or entry.spec.to_data() != earlier.spec.to_data():
                place = earlier.problem("")
                message = f"this {entry.kind} is also defined at {place.file}:{place.line}"
                merged.problems.append(entry.problem(f"{message}. Keep one, or rename the other"))
    if ignored:
        merged.warnings.append(Problem(f"Ignored, with no section such as 'tasks': {abridged(ignored, 5)}."))
    if not merged.problems:
        _refuse_empty_folders(merged)
    return merged


def read_text(
    text: str | bytes,
    *,
    format: Format,
    source_key: str,
    label: str | None = None,
    folder: str | None = None,
    given: GivenVariables | None = None,
    may_be_other: bool = False,
) -> Bundle:
    """Read the text of one file. `folder` becomes the folder of each task that names none.

    With `may_be_other`, what is plainly no task file gives an empty bundle, with no source.
    """
    source = Source(source_key, label)
    try:
        document = parse(text, format)
        if may_be_other and is_another_kind_of_file(document.data):
            return Bundle()
        source = replace(source, line_of=Lines(document.find_outline))
        reader = SectionReader(source, folder, from_text=True, given=given or GivenVariables(), size=len(text))
        bundle = reader.read(document.data)
    except Unreadable as error:
        return unreadable_bundle(replace(source, digest=_digest(text, {})), error)
    bundle.sources = [replace(source, digest=_digest(text, reader.taken_variables))]
    for path, line, message in document.errors:
        bundle.problems.append(replace(located([(path, message)], Source(source_key, label))[0], line=line))
        if path[1:] and path[0] in SECTIONS:
            bundle.broken.add((SECTIONS[str(path[0])], str(path[1])))
    if document.errors:
        bundle.entries = [entry for entry in bundle.entries if (entry.kind, entry.name) not in bundle.broken]
    bundle.problems.sort(key=lambda problem: problem.line or 0)
    return bundle


def read_data(
    data: Mapping[str, Any], source: Source, *, folder: str | None = None, given: GivenVariables | None = None
) -> Bundle:
    """Read Python values, which may be definitions already. Only with `given` are variables filled in."""
    try:
        return SectionReader(source, folder, from_text=False, given=given).read(data)
    except Unreadable as error:
        return unreadable_bundle(source, error)


def unreadable_bundle(source: Source, error: Unreadable) -> Bundle:
    problem = located([(error.path, str(error))], source)[0]
    return Bundle(sources=[source], problems=[replace(problem, line=error.line or problem.line)])


def took_given_variables(digest: str) -> bool:
    """Return whether a file with this digest was read with a variable from outside it."""
    return "+" in digest


def _digest(text: str | bytes, taken: Mapping[str, Any]) -> str:
    parts = [text, repr(sorted(taken.items()))] if taken else [text]
    encoded = (part.encode(errors="surrogatepass") if isinstance(part, str) else part for part in parts)
    return "+".join(hashlib.sha256(part).hexdigest() for part in encoded)


def _absolute(path: str | Path) -> str:
    # Links are not resolved: a mounted configuration points at a new folder after each change.
    return os.path.abspath(path)  # noqa: PTH100


def _find_files(paths: Sequence[str | Path], without: Collection[str], bundle: Bundle) -> dict[str, str]:
    """Return each file's label by its absolute path. The bundle gets the folders, and their errors."""

    def report(error: OSError) -> None:
        message = f"the folder cannot be read: {(error.strerror or str(error)).lower()}"
        bundle.problems.append(Problem(message, file=str(error.filename)))

    def note_unread(path: Path, why: str) -> None:
        bundle.unread[_absolute(path)] = why

    labels: dict[str, str] = {}
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112 - pathlib's raises without permission
            labels.setdefault(_absolute(path), str(path))
            continue
        bundle.folders.append(_absolute(path))
        for file in files_below(Path(path), FORMATS, report, note_unread):
            if _absolute(file) not in without:
                labels.setdefault(_absolute(file), str(file))
    return labels


def _refuse_empty_folders(bundle: Bundle) -> None:
    """Refuse a folder with no task file. It may be a volume that is not mounted, and --prune would empty the store."""
    files = [Path(source.key.removeprefix("file:")) for source in bundle.sources]
    for folder in bundle.folders:
        if not any(file.is_relative_to(folder) for file in files):
            message = "this folder holds no task file. To remove all that came from it, leave an empty one there"
            bundle.problems.append(Problem(message, file=folder))


def _read_file(path: Path, label: str, given: GivenVariables | None, *, may_be_other: bool) -> Bundle:
    key = f"file:{path}"
    if any(mark == "\0" or "\ud800" <= mark <= "\udfff" for mark in key):
        return Bundle(problems=[Problem("the file's path is not UTF-8 text. Rename it", file=ascii(label))])
    try:
        data, format = read_file(path, "a task file")
    except Unreadable as error:
        return Bundle(problems=[Problem(str(error), file=label)])
    folder = str(path.parent)
    return read_text(
        data, format=format, source_key=key, label=label, folder=folder, given=given, may_be_other=may_be_other
    )
