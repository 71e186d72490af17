"""The options of the `copy` action."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from duly.errors import BadValue
from duly.model.actions.base import WINDOW_PLACEHOLDER, DataAction, Text, connection_names, shown_connection
from duly.model.actions.sql import binds_window
from duly.model.validation.fields import ANY_CASE, one_or_many

_ROW_FILES = (".csv", ".jsonl", ".ndjson")
_QUERY = re.compile(r"\s*(?:select|with|values)\s", re.IGNORECASE)


def _suffix(path: str) -> str:
    return PurePosixPath(path).suffix.lower()


class CopySpec(DataAction):
    """Rows to copy from a table or query to a table or to files."""

    module = "duly.execution.actions.copy.run"
    sql_keys = ("query",)

    from_: Text = Field(alias="from")
    """The connection to read: a name, or a SQLAlchemy URL."""
    source: Text | None = None
    """The table or view to read, as `name` or `schema.name`."""
    query: Text | None = None
    """A query to read instead of `source`, with values bound as in the `sql` action."""
    to: Text | None = None
    """The connection to write."""
    target: Text | None = None
    """The table to write; by default named like `source`. It is created if it is missing."""
    file: Text | None = None
    """A .csv or .jsonl file to write instead of a table. Its name may hold `{window_start:%Y-%m-%d}` and the like."""
    time_column: Text | None = None
    """Copy only the rows whose value in this column lies in the run's window."""
    write: Annotated[Literal["replace", "append", "upsert"], ANY_CASE] = "replace"
    """`replace` swaps the window's rows, or all rows if there is no `time_column`. `upsert` needs `key`."""
    key: Annotated[tuple[Text, ...], one_or_many(str)] = ()
    """The columns that identify a row, for `upsert`."""
    item_column: Text | None = None
    """Under `for_each`: replace only the target's rows whose value in this column is the item."""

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
            if "file" not in data and other not in data and _suffix(value) in _ROW_FILES and "://" not in value:
                data["file"] = data.pop(key)
        return data

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.source) == bool(self.query):
            raise BadValue("give either 'source', a table, or 'query'")
        if bool(self.to) == bool(self.file) or (self.file and self.target):
            raise BadValue("give either 'to' and 'target', a connection and its table, or 'file'")
        if self.to and not self.table:
            raise BadValue("give 'target', the table that takes the query's rows")
        if self.file and _suffix(self.file) not in _ROW_FILES:
            raise BadValue(f"the file {self.file!r} must end in .csv or .jsonl, which decides its format")
        if (self.write == "upsert") != bool(self.key):
            raise BadValue("'write: upsert' and 'key' go together")
        if self.file and self.write == "upsert":
            raise BadValue("a file cannot take an upsert. Use 'write: replace' or 'append'")
        if self.item_column and (self.file or self.write != "replace"):
            raise BadValue("'item_column' is for 'write: replace' into a table")
        if self.source and self.from_ == self.to and self.source == self.table:
            raise BadValue("the source and the target are the same table. Give another 'to' or 'target'")
        if self.to and self.write == "replace" and not self.time_column and binds_window(self.query or ""):
            raise BadValue("each window would replace the whole table. Give 'time_column', or another 'write'")
        return self

    @property
    def table(self) -> str:
        return self.target or self.source or ""

    def describe(self) -> str:
        target = f"{shown_connection(self.to)}.{self.table}" if self.to else self.file
        return f"{shown_connection(self.from_)}.{self.source or '(query)'} → {target}"

    def connections(self) -> tuple[str, ...]:
        return connection_names(self.from_, self.to)

    @property
    def transaction_connection(self) -> str | None:
        return self.to

    @property
    def needs_window(self) -> bool:
        return bool(self.time_column or binds_window(self.query or "") or WINDOW_PLACEHOLDER.search(self.file or ""))
