"""Reads and writes tasks as CSV: a row for each, a column for each key, and the rest as JSON in `more`."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from duly.errors import BadValue, Problem
from duly.formats import limits
from duly.formats.csv_table import HIDDEN_FORMULA, Row, cell_text, read_table, write_rows_csv
from duly.formats.document import Unreadable, decode, outline_key
from duly.formats.export import Definitions, as_written
from duly.formats.json_reader import parse_json
from duly.formats.sections import SectionReader
from duly.formats.task_files import unreadable_bundle
from duly.model.actions.plugins import installed_actions
from duly.model.bundle import MODELS, Bundle, Source
from duly.model.schedules.keys import long_form
from duly.model.schedules.spec import ScheduleSpec
from duly.model.tasks.task import Task
from duly.model.validation.errors import INTERNAL_KEYS
from duly.model.validation.fields import fields_by_key
from duly.timing.text import did_you_mean, listed, shown

_FIRST_COLUMNS = ("name", "kind", "description", "command", "schedule")
_COLUMN_ALIASES = {"task": "name", "task_name": "name", "time_zone": "timezone"}
_ALWAYS_TEXT = frozenset({"name", "description", "stdin", "cwd", "folder", "user", "host", "project", "category"})
_NUMBERS = frozenset({"priority", "retries", "parallel", "timeout", "max_queued", "catchup_limit", "every", "jitter"})
_MAX_COLUMNS = 16_384  # as many as a spreadsheet has
_GROUPED_NUMBER = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")


def write_tasks_csv(definitions: Definitions) -> str:
    """Write the tasks first, and then what they depend on in rows of another `kind`."""
    rows = []
    for kind in sorted(MODELS, key=lambda kind: kind != "task"):
        for name, data in sorted(definitions.get(kind, {}).items()):
            written = as_written(kind, data)
            more = written if isinstance(written, dict) else dict(data)
            own = {key: more.pop(key) for key in list(more) if kind == "task" and _fits_a_cell(key, more[key])}
            if HIDDEN_FORMULA.search(name):
                more["name"] = name
            rows.append({"name": name, "kind": kind, **own, "more": more or None})
    used = {key for row in rows for key in row}
    columns = dict.fromkeys([*_FIRST_COLUMNS, *(key for key in fields_by_key(Task) if key in used), "more"])
    return write_rows_csv(list(columns), rows)


def _fits_a_cell(key: str, value: Any) -> bool:
    if key not in fields_by_key(Task):
        return False
    if not isinstance(value, str):
        return True
    if not value.strip() or value != value.strip(" \t\xa0") or "\r" in value or HIDDEN_FORMULA.search(value):
        return False
    try:
        return bool(_value(key, value) == value)
    except BadValue:
        return False


def read_tasks_csv(data: bytes, *, label: str, folder: str | None = None) -> Bundle:
    """Read an export or a hand-made table into a bundle, errors included."""
    lines: dict[tuple[str | int, ...], int] = {}
    source = Source(
        "import", label, line_of=lambda path: lines.get((*path[:1], *map(outline_key, map(str, path[1:2]))))
    )
    sections: dict[str, dict[str, Any]] = {}
    problems: list[Problem] = []
    warnings: list[Problem] = []
    try:
        rows = read_table(decode(data), _header_score)
        if rows is None:
            raise Unreadable("no row is a header. It needs the column 'name', and others such as 'command'")
        header_line, header = next(rows)
        if len(header) > _MAX_COLUMNS:
            raise Unreadable(f"the header has more than the limit of {_MAX_COLUMNS:,} columns", header_line)
        columns = [_column(cell) for cell in header]
        for is_error, message in _check_header(header, columns):
            (problems if is_error else warnings).append(Problem(message, "", label, header_line))
        for line, cells in _below_header(rows, columns):
            try:
                section, name, body = _definition(columns, cells)
                if (earlier := lines.setdefault((section, outline_key(name)), line)) != line:
                    raise BadValue(f"{name!r} is also defined on line {earlier}. Keep one, or rename the other")
                sections.setdefault(section, {})[name] = body
            except BadValue as error:
                problems.append(Problem(str(error), "", label, line))
        bundle = SectionReader(source, folder, from_text=True).read(sections)
    except Unreadable as error:
        return unreadable_bundle(source, error)
    bundle.problems = sorted(problems + bundle.problems, key=lambda problem: problem.line or 0)
    bundle.warnings += warnings
    return bundle


@cache
def _known_columns() -> frozenset[str]:
    return frozenset({"name", "kind", "more", *fields_by_key(Task), *fields_by_key(ScheduleSpec), *installed_actions()})


def _column(title: str) -> str:
    if title.strip() in installed_actions():
        return title.strip()
    key = "_".join(title.lower().replace("-", " ").split())
    return _COLUMN_ALIASES.get(key, key)


def _header_score(cells: list[str]) -> int:
    columns = set(map(_column, cells[:_MAX_COLUMNS])) - {""}
    return len(columns & _known_columns()) if "name" in columns and len(columns) > 1 else 0


def _check_header(header: list[str], columns: list[str]) -> Iterator[tuple[bool, str]]:
    """Yield (is_error, message) for bad columns. People keep notes in extra ones, but a near miss is a typo."""
    seen = set()
    for title, column in zip(header, columns, strict=True):
        if column in seen:
            yield True, f"the column {column!r} is given twice. Keep one"
        elif column in _known_columns():
            seen.add(column)
        elif nearest := column and did_you_mean(column, sorted(_known_columns() - INTERNAL_KEYS)):
            yield True, f"unknown column {shown(title.strip())}.{nearest}"
        elif column:
            yield False, f"the column {shown(title.strip())} is not a key of tasks, and is left out"


def _below_header(rows: Iterator[Row], columns: list[str]) -> Iterator[Row]:
    for count, (line, cells) in enumerate(rows):
        if count >= limits.MAX_DEFINITIONS:
            raise Unreadable(limits.TOO_MANY_DEFINITIONS, line)
        if len(cells) != len(columns) or any(_column(cell) != key for cell, key in zip(cells, columns, strict=True)):
            yield line, cells


def _definition(columns: list[str], cells: list[str]) -> tuple[str, str, dict[str, Any]]:
    body = {}
    for index, cell in enumerate(cells):
        if not cell.strip():
            continue
        column = columns[index] if index < len(columns) else ""
        if not column:
            raise BadValue(
                f"the cell {shown(cell)} is in no named column. If a cell before it holds the separator, quote that one"
            )
        if column in _known_columns():
            body[column] = _value(column, cell_text(cell))
    more = body.pop("more", {})
    if not isinstance(more, dict):
        raise BadValue('the column \'more\' takes further keys as JSON, such as {"timeout": "1h"}')
    if both := sorted(body.keys() & more.keys() - {"name"}):
        raise BadValue(f"{both[0]!r} is given both in its column and in 'more'. Keep one")
    name, kind = more.pop("name", body.pop("name", "")), str(body.pop("kind", "task")).lower()
    if kind not in MODELS:
        raise BadValue(f"unknown kind {shown(kind)}. The kinds are {listed(list(MODELS))}")
    if not name:
        raise BadValue("this row has no name. Give it one, or remove the row")
    return f"{kind}s", str(name), (_with_schedule(body) if kind == "task" else body) | more


def _with_schedule(body: dict[str, Any]) -> dict[str, Any]:
    """Move the columns that are schedule keys, such as `paused`, under `schedule`."""
    columns = [key for key in body if key in fields_by_key(ScheduleSpec) and key not in fields_by_key(Task)]
    keys = {key: value for key in columns if (value := body.pop(key)) is not False}
    if keys and ("schedule" in body or keys.keys() != {"paused"}):
        body["schedule"] = long_form(body.get("schedule", {})) | keys
    return body


def _value(column: str, text: str) -> Any:
    if column in _ALWAYS_TEXT:
        return text
    if text.startswith(("[", "{")):
        try:
            document = parse_json(text)
        except Unreadable as error:
            if column == "command" and not text.startswith('["'):
                return text  # the shell's own brackets
            raise BadValue(f"the cell in the column {column!r} is read as JSON, and {error}") from None
        for _, _, message in document.errors:
            raise BadValue(f"in the column {column!r}, {message}")
        return document.data
    if text.lower() in ("true", "false") and column not in ("notify", "locks", "command"):
        return text.lower() == "true"
    if column == "command" and text in ("TRUE", "FALSE"):
        return text.lower()  # a spreadsheet took the program for a flag
    if column in _NUMBERS and _GROUPED_NUMBER.fullmatch(text):
        raise BadValue(f"{text!r} in the column {column!r} may be a fraction or thousands. Write it with digits alone")
    return text.split(",") if column in ("notify", "locks") and "," in text else text
