"""Reading what people import, whatever its format. Faults are gathered in the bundle."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from duly.errors import BadValue, Problem
from duly.formats.crontab import read_crontab
from duly.formats.spreadsheet import read_tasks_csv
from duly.formats.task_files import FORMATS, read_bytes, read_text
from duly.model.bundle import Bundle, Entry, Kind
from duly.service.desk import one_of

IMPORT_FORMATS = ("yaml", "json", "toml", "csv", "crontab", "system-crontab")
_BY_SUFFIX = {**FORMATS, ".csv": "csv", ".tsv": "csv", ".cron": "crontab", ".crontab": "crontab"}


def format_of(name: str, format: str | None) -> str:
    if format:
        return one_of(format.replace("_", "-"), IMPORT_FORMATS, "format to import")
    if found := _BY_SUFFIX.get(Path(name).suffix.lower()):
        return found
    raise BadValue(
        f"The name {name!r} does not tell its format. Pass --format with one of: {', '.join(IMPORT_FORMATS)}."
    )


def read(data: bytes | str, format: str, label: str, folder: str | None = None) -> Bundle:
    """`folder` serves a task file. Where a table or a crontab lies says nothing of where its jobs run."""
    raw = data.encode(errors="surrogatepass") if isinstance(data, str) else data
    label = label.encode(errors="replace").decode()
    if task_file := FORMATS.get(f".{format}"):
        return read_text(raw, format=task_file, source_key="import", label=label, folder=folder)
    if format == "csv":
        return read_tasks_csv(raw, label=label)
    return read_crontab(raw, label=label, system=format == "system-crontab")


def read_file(path: str | Path, format: str) -> Bundle:
    try:
        data = read_bytes(Path(path))
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        return Bundle(problems=[Problem(f"the file cannot be read: {cause.lower()}", file=str(path))])
    return read(data, format, str(path), str(Path(path).absolute().parent))


def merged(parts: Iterable[Bundle]) -> Bundle:
    """Each export carries what its tasks depend on, so a definition may come twice if it is the same."""
    whole = Bundle()
    first: dict[tuple[Kind, str], Entry] = {}
    for part in parts:
        whole.sources += part.sources
        whole.problems += part.problems
        whole.warnings += part.warnings
        whole.broken |= part.broken
        for entry in part.entries:
            earlier = first.setdefault((entry.kind, entry.name), entry)
            if earlier is not entry and earlier.spec.to_data() != entry.spec.to_data():
                place = str(replace(earlier.problem(""), path=""))
                whole.problems.append(entry.problem(f"{place} defines it differently. Keep one, or rename the other"))
    whole.entries = list(first.values())
    return whole
