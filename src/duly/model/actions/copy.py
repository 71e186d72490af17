"""The options of the `copy` action."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from duly.errors import BadValue
from duly.model.actions.base import WINDOW_PLACEHOLDER, DataAction, Text, connection_names, shown_connection
from duly.model.actions.sql import binds_window
from duly.model.validation.fields import ANY_CASE, Definition, one_or_many

FileFormat = Literal["csv", "jsonl", "parquet"]
_WRITTEN: dict[str, FileFormat] = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}
_READ: dict[str, FileFormat] = _WRITTEN | {".tsv": "csv", ".txt": "csv"}
_URL = re.compile(r"([A-Za-z][\w+.-]*)://")
_REMOTE = ("s3", "sftp")
_QUERY = re.compile(r"\s*(?:select|with|values)\s", re.IGNORECASE)


def _suffix(path: str) -> str:
    return PurePosixPath(path).suffix.lower()


def file_format(path: str) -> FileFormat | None:
    """Return the format that a file's name shows. Text that is read may be compressed with gzip."""
    is_compressed = _suffix(path) == ".gz"
    found = _READ.get(_suffix(path[:-3] if is_compressed else path))
    return None if is_compressed and found == "parquet" else found


def url_scheme(path: str) -> str | None:
    """Return `s3` or `sftp` for a remote file, and None for a local one."""
    if not (found := _URL.match(path)):
        return None
    if found[1].lower() not in _REMOTE:
        raise BadValue(f"a file is a path, or a URL that starts with s3:// or sftp://, not with {found[0]}")
    return found[1].lower()


def shown_file(path: str) -> str:
    """Return a file's path or URL without its password."""
    return re.sub(r"^(sftp://[^:/]*):.*@", r"\1@", path, flags=re.IGNORECASE)


class CsvOptions(Definition):
    """The format of the CSV files of a `copy`."""

    delimiter: str | None = None
    """The character between cells, or `tab`. By default it is detected on reading, and a comma on writing."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. On reading, the other mark is then the thousands separator."""
    encoding: Text = "utf-8"
    """Such as `cp1252`, `utf-16`, or `utf-8-sig` to write a byte order mark for Excel."""
    date_format: Text | None = None
    """The format of dates to read, if they are not ISO 8601, such as `%d/%m/%Y`. A time may follow."""
    skip_rows: Annotated[int, Field(ge=0, le=1000)] | None = None
    """How many lines to skip above the header on reading. By default an obvious title is skipped."""
    escape_formulas: bool = True
    """Write a `'` before text that a spreadsheet would run as a formula. Turn it off for files that programs read."""

    @field_validator("delimiter")
    @classmethod
    def _check_delimiter(cls, value: str | None) -> str | None:
        value = "\t" if value and value.lower() in ("tab", "\\t") else value
        if value is not None and (len(value) != 1 or not value.isascii() or value.isalnum() or value in '"\r\n\0'):
            raise BadValue(f"{value!r} cannot separate cells. Give one character, such as ';', or 'tab'")
        return value

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, value: str) -> str:
        try:
            "a".encode(value)
        except (LookupError, ValueError):
            raise BadValue(f"there is no encoding {value!r}. Common ones are utf-8, cp1252 and utf-16") from None
        return value

    @field_validator("date_format")
    @classmethod
    def _check_date_format(cls, value: str | None) -> str | None:
        if value is not None:
            day = datetime(2027, 11, 25, tzinfo=UTC)
            with suppress(ValueError, re.error):
                if datetime.strptime(day.strftime(value), value).date() == day.date():
                    return value
            raise BadValue(f"{value!r} does not give a day, a month and a year. Write it like '%d/%m/%Y'")
        return value


class CopySpec(DataAction):
    """Rows to copy from a table, a query or files to a table or to files."""

    module = "duly.execution.actions.copy.run"
    sql_keys = ("query",)

    from_: Text | None = Field(default=None, alias="from")
    """The connection to read: a name, or a SQLAlchemy URL."""
    from_file: Text | None = None
    """A .csv, .jsonl or .parquet file to read instead: a path, a glob, `{item}`, or an s3:// or sftp:// URL."""
    source: Text | None = None
    """The table or view to read, as `name` or `schema.name`."""
    query: Text | None = None
    """A query to read instead of `source`, with values bound as in the `sql` action."""
    to: Text | None = None
    """The connection to write."""
    target: Text | None = None
    """The table to write; by default named like `source`. It is created if it is missing."""
    file: Text | None = None
    """A .csv, .jsonl or .parquet file to write instead: a path or a URL, which may contain `{window_start:%F}`."""
    time_column: Text | None = None
    """Copy only the rows whose value in this column lies in the run's window."""
    cursor: Text | None = None
    """A column whose values increase. Copy only the rows above the last copied value."""
    write: Annotated[Literal["replace", "append", "upsert"], ANY_CASE] = "replace"
    """`replace` replaces the rows that `time_column` or `cursor` selects, or else all rows. `upsert` needs `key`."""
    key: Annotated[tuple[Text, ...], one_or_many(str)] = ()
    """The columns that identify a row, for `upsert`."""
    item_column: Text | None = None
    """Under `for_each`: replace only the target's rows whose value in this column is the item."""
    new_columns: Annotated[Literal["fail", "add", "ignore"], ANY_CASE] = "fail"
    """What to do with a column that the source has and the target lacks."""
    allow_loss: Annotated[tuple[Text, ...], one_or_many(str)] = ()
    """The columns whose values may be rounded or truncated to fit the target."""
    csv: CsvOptions = Field(default_factory=CsvOptions)
    """How CSV files are read and written."""

    @model_validator(mode="before")
    @classmethod
    def _accept_other_spellings(cls, data: Any) -> Any:
        """Accept a query as `source`, and a file as `to` or `target`."""
        if not isinstance(data, Mapping):
            return data
        data = dict(data)
        if "query" not in data and _QUERY.match(str(data.get("source"))):
            data["query"] = data.pop("source")
        for key, other in (("to", "target"), ("target", "to")):
            value = str(data.get(key))
            is_file = "://" not in value or value.lower().startswith(("s3://", "sftp://"))
            if "file" not in data and other not in data and _suffix(value) in _WRITTEN and is_file:
                data["file"] = data.pop(key)
        return data

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._check_source()
        if bool(self.to) == bool(self.file) or (self.file and self.target):
            raise BadValue("give either 'to' and 'target', a connection and its table, or 'file'")
        if self.to and not self.table:
            raise BadValue(f"give 'target', the table that takes the {'query' if self.query else 'file'}'s rows")
        if self.file and _suffix(self.file) not in _WRITTEN:
            ending = "must end in .csv, .jsonl or .parquet, which decides its format"
            raise BadValue(f"the file {shown_file(self.file)!r} {ending}")
        for path in filter(None, (self.file, self.from_file)):
            url_scheme(path)
        exact = {name.lower() for name in (*self.key, self.cursor or "")}
        for name in self.allow_loss:
            if name.lower() in exact:
                raise BadValue(f"{name!r} identifies rows, so it cannot be in 'allow_loss'")
        if (self.write == "upsert") != bool(self.key):
            raise BadValue("'write: upsert' and 'key' go together")
        if self.file and self.write == "upsert":
            raise BadValue("a file cannot take an upsert. Use 'write: replace' or 'append'")
        if self.item_column and (self.file or self.write != "replace"):
            raise BadValue("'item_column' is for 'write: replace' into a table")
        if self.source and self.from_ == self.to and self.source == self.table:
            raise BadValue("the source and the target are the same table. Give another 'to' or 'target'")
        if (
            self.to
            and self.write == "replace"
            and not (self.time_column or self.cursor)
            and binds_window(self.query or "")
        ):
            raise BadValue("each window would replace the whole table. Give 'time_column', or another 'write'")
        return self

    def _check_source(self) -> None:
        if bool(self.from_) == bool(self.from_file):
            raise BadValue("give either 'from', a connection, or 'from_file'")
        if self.from_ and bool(self.source) == bool(self.query):
            raise BadValue("give either 'source', a table, or 'query'")
        if self.cursor and self.time_column:
            raise BadValue("give either 'time_column', to read by window, or 'cursor'")
        if self.from_file:
            if self.source or self.query or self.cursor:
                raise BadValue("'source', 'query' and 'cursor' are for a database, and do not go with 'from_file'")
            if not (file_format(self.from_file) or self.from_file.endswith(("}", "*", "]"))):
                ending = "must end in .csv, .jsonl or .parquet, which decides its format"
                raise BadValue(f"the file {shown_file(self.from_file)!r} {ending}")

    @property
    def table(self) -> str:
        return self.target or self.source or ""

    def describe(self) -> str:
        target = f"{shown_connection(self.to)}.{self.table}" if self.to else shown_file(self.file or "")
        if self.from_:
            return f"{shown_connection(self.from_)}.{self.source or '(query)'} → {target}"
        return f"{shown_file(self.from_file or '')} → {target}"

    def connections(self) -> tuple[str, ...]:
        return connection_names(self.from_, self.to)

    @property
    def transaction_connection(self) -> str | None:
        return self.to

    @property
    def keeps_position(self) -> bool:
        return bool(self.cursor)

    @property
    def needs_window(self) -> bool:
        names = f"{self.file} {self.from_file}"
        return bool(self.time_column or binds_window(self.query or "") or WINDOW_PLACEHOLDER.search(names))
