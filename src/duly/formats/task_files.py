"""Task files in YAML, TOML and JSON. Nothing here raises for bad input: the bundle lists every fault."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from duly.errors import Problem
from duly.formats import limits
from duly.formats.document import Document, Lines, Unreadable, collector_paused, decode, with_hidden_cause
from duly.formats.sections import SECTIONS, SectionReader
from duly.model.bundle import Bundle, Entry, Kind, Source
from duly.model.validation.errors import located

Format = Literal["yaml", "toml", "json"]
FORMATS: dict[str, Format] = {".yaml": "yaml", ".yml": "yaml", ".toml": "toml", ".json": "json"}


def read_files(paths: Sequence[str | Path]) -> Bundle:
    """The definitions of all files together. A file that is named twice is read once."""
    whole = Bundle()
    first: dict[tuple[Kind, str], Entry] = {}
    labels: dict[str, str] = {}
    for path in paths:
        # Links are not resolved: a mounted configuration points at a new folder after each change.
        labels.setdefault(os.path.abspath(path), str(path))  # noqa: PTH100
    for absolute, label in labels.items():
        part = _read_file(Path(absolute), label)
        whole.sources += part.sources
        whole.problems += part.problems
        whole.warnings += part.warnings
        whole.broken |= part.broken
        if len(labels) == 1:
            whole.entries = part.entries
            break
        for entry in part.entries:
            if (earlier := first.setdefault((entry.kind, entry.name), entry)) is entry:
                whole.entries.append(entry)
            else:
                place = earlier.problem("")
                message = (
                    f"this {entry.kind} is also defined at {place.file}:{place.line}. Keep one, or rename the other"
                )
                whole.problems.append(entry.problem(message))
    return whole


def read_text(
    text: str | bytes, *, format: Format, source_key: str, label: str | None = None, folder: str | None = None
) -> Bundle:
    """`folder` becomes the folder of each task that names none."""
    source = Source(source_key, label)
    with collector_paused():
        try:
            decoded = decode(text)
            digest = hashlib.sha256(text.encode() if isinstance(text, str) else text).hexdigest()
            source = replace(source, digest=digest)
            document = _parse(decoded, format)
            source = replace(source, line_of=Lines(document.find_outline))
            bundle = SectionReader(source, folder, from_text=True).read(document.data)
        except Unreadable as fault:
            return refused(source, fault)
        for path, line, message in document.faults:
            bundle.problems.append(replace(located([(path, message)], Source(source_key, label))[0], line=line))
        _set_aside(
            bundle, {(SECTIONS[str(p[0])], str(p[1])) for p, _, _ in document.faults if p[1:] and p[0] in SECTIONS}
        )
    bundle.problems.sort(key=lambda problem: problem.line or 0)
    return bundle


def read_data(data: Mapping[str, Any], source: Source, *, folder: str | None = None) -> Bundle:
    """The same from Python values, which may be definitions already."""
    with collector_paused():
        try:
            return SectionReader(source, folder, from_text=False).read(data)
        except Unreadable as fault:
            return refused(source, fault)


def refused(source: Source, fault: Unreadable) -> Bundle:
    problem = located([(fault.path, str(fault))], source)[0]
    return Bundle(sources=[source], problems=[replace(problem, line=fault.line or problem.line)])


def read_bytes(path: Path) -> bytes:
    """Enough of a file to tell that it is past the limit, and no more."""
    with path.open("rb") as file:
        return file.read(limits.MOST_BYTES + 1)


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
            data = read_bytes(path)
            return read_text(
                data, format=FORMATS[path.suffix.lower()], source_key=key, label=label, folder=str(path.parent)
            )
    except FileNotFoundError:
        message = "there is no such file"
    except OSError as error:
        message = f"the file cannot be read: {(error.strerror or str(error)).lower()}"
    return Bundle(problems=[Problem(message, file=label)])


def _parse(text: str, format: Format) -> Document:
    try:
        return _parse_as(text, format)
    except Unreadable as fault:
        raise with_hidden_cause(fault, text) from None


def _parse_as(text: str, format: Format) -> Document:
    if format == "yaml":
        from duly.formats.yaml_reader import parse_yaml

        return parse_yaml(text)
    if format == "toml":
        from duly.formats.toml_reader import parse_toml

        return parse_toml(text)
    from duly.formats.json_reader import parse_json

    return parse_json(text)


def _set_aside(bundle: Bundle, broken: set[tuple[Kind, str]]) -> None:
    if broken:
        bundle.broken |= broken
        bundle.entries = [entry for entry in bundle.entries if (entry.kind, entry.name) not in broken]
