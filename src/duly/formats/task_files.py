"""Reads task files in YAML, TOML and JSON. Nothing here raises for bad input: the bundle lists every error."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from duly.errors import Problem
from duly.formats import limits
from duly.formats.document import Document, Lines, Unreadable, collector_paused, decode, explain_pasted_text
from duly.formats.json_reader import parse_json
from duly.formats.sections import SECTIONS, SectionReader
from duly.model.bundle import Bundle, Entry, Kind, Source
from duly.model.validation.errors import located

Format = Literal["yaml", "toml", "json"]
FORMATS: dict[str, Format] = {".yaml": "yaml", ".yml": "yaml", ".toml": "toml", ".json": "json"}


def read_files(paths: Sequence[str | Path]) -> Bundle:
    """Read files into one bundle. A file that is named twice is read once."""
    merged = Bundle()
    first: dict[tuple[Kind, str], Entry] = {}
    labels: dict[str, str] = {}
    for path in paths:
        # Links are not resolved: a mounted configuration points at a new folder after each change.
        labels.setdefault(os.path.abspath(path), str(path))  # noqa: PTH100
    for absolute, label in labels.items():
        part = _read_file(Path(absolute), label)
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
            else:
                place = earlier.problem("")
                message = f"this {entry.kind} is also defined at {place.file}:{place.line}"
                merged.problems.append(entry.problem(f"{message}. Keep one, or rename the other"))
    return merged


def read_text(
    text: str | bytes, *, format: Format, source_key: str, label: str | None = None, folder: str | None = None
) -> Bundle:
    """Read the text of one file. `folder` becomes the folder of each task that names none."""
    source = Source(source_key, label)
    with collector_paused():
        try:
            decoded = decode(text)
            digest = hashlib.sha256(text.encode() if isinstance(text, str) else text).hexdigest()
            source = replace(source, digest=digest)
            document = _parse(decoded, format)
            source = replace(source, line_of=Lines(document.find_outline))
            bundle = SectionReader(source, folder, from_text=True).read(document.data)
        except Unreadable as error:
            return unreadable_bundle(source, error)
        for path, line, message in document.errors:
            bundle.problems.append(replace(located([(path, message)], Source(source_key, label))[0], line=line))
            if path[1:] and path[0] in SECTIONS:
                bundle.broken.add((SECTIONS[str(path[0])], str(path[1])))
    if document.errors:
        bundle.entries = [entry for entry in bundle.entries if (entry.kind, entry.name) not in bundle.broken]
    bundle.problems.sort(key=lambda problem: problem.line or 0)
    return bundle


def read_data(data: Mapping[str, Any], source: Source, *, folder: str | None = None) -> Bundle:
    """Read Python values, which may be definitions already."""
    with collector_paused():
        try:
            return SectionReader(source, folder, from_text=False).read(data)
        except Unreadable as error:
            return unreadable_bundle(source, error)


def unreadable_bundle(source: Source, error: Unreadable) -> Bundle:
    problem = located([(error.path, str(error))], source)[0]
    return Bundle(sources=[source], problems=[replace(problem, line=error.line or problem.line)])


def read_bytes(path: Path) -> bytes:
    """Read a file, but at most one byte more than the size limit."""
    with path.open("rb") as file:
        return file.read(limits.MAX_BYTES + 1)


def _read_file(path: Path, label: str) -> Bundle:
    key = f"file:{path}"
    try:
        if any(mark == "\0" or "\ud800" <= mark <= "\udfff" for mark in key):
            label, message = ascii(label), "the file's path is not UTF-8 text. Rename it"
        elif path.is_dir():
            message = "this is a folder. Name the task files in it"
        elif path.suffix.lower() not in FORMATS and path.exists():
            message = "the name of a task file ends in .yaml, .yml, .toml or .json, which tells its format. Rename it"
        else:
            data, format = read_bytes(path), FORMATS[path.suffix.lower()]
            return read_text(data, format=format, source_key=key, label=label, folder=str(path.parent))
    except FileNotFoundError:
        message = "there is no such file"
    except OSError as error:
        message = f"the file cannot be read: {(error.strerror or str(error)).lower()}"
    return Bundle(problems=[Problem(message, file=label)])


def _parse(text: str, format: Format) -> Document:
    try:
        if format == "yaml":
            from duly.formats.yaml_reader import parse_yaml  # PyYAML is slow to import

            return parse_yaml(text)
        if format == "toml":
            from duly.formats.toml_reader import parse_toml

            return parse_toml(text)
        return parse_json(text)
    except Unreadable as error:
        raise explain_pasted_text(error, text) from None
