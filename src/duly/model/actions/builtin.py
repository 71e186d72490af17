"""The built-in actions that move data: sql, copy, http, files and celery."""

import re
from collections.abc import Mapping
from datetime import timedelta
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, StringConstraints, model_validator

from duly.errors import BadValue
from duly.model.validation.fields import (
    ANY_CASE,
    SCALAR_AS_TEXT,
    Definition,
    Duration,
    PositiveDuration,
    Size,
    one_or_many,
)

ROW_FILES = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl"}
ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.xz")

_QUOTED_OR_COMMENT = re.compile(r"'[^']*'|\"[^\"]*\"|--[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_BOUND_WINDOW = re.compile(r"(?<![:\w]):window_(?:start|end)\b")
_PLACED_WINDOW = re.compile(r"\{window_(?:start|end)[:}]")
_QUERY = re.compile(r"\s*(?:select|with|values)\s", re.IGNORECASE)
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


def is_url(connection: str) -> bool:
    """Otherwise it is the name of a connection."""
    return "://" in connection or "${" in connection


def shown_connection(connection: str) -> str:
    """A name as it is; a URL without its user, password and query."""
    scheme, separator, rest = connection.partition("://")
    if not separator:
        return connection
    place, _, query = rest.partition("?")
    if "@" in query and ":" in place:  # perhaps a password that holds a '?'
        return f"{scheme}://…"
    return f"{scheme}://{place.rpartition('@')[2]}"


def _names(*connections: str | None) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for name in connections if name and not is_url(name)))


def _binds_window(sql: str) -> bool:
    return bool(_BOUND_WINDOW.search(_QUOTED_OR_COMMENT.sub(" ", sql)))


def _suffix(path: str) -> str:
    return PurePosixPath(path).suffix.lower()


class _BuiltIn(Definition):
    def connections(self) -> tuple[str, ...]:
        """The names of the connections that it uses."""
        return ()

    @property
    def transaction_connection(self) -> str | None:
        """The connection whose transaction covers all of its writes."""
        return None

    @property
    def undoes_itself(self) -> bool:
        return False


class SqlSpec(_BuiltIn):
    """Statements that run in one transaction."""

    connection: Text
    """A connection's name, or a SQLAlchemy URL."""
    run: Annotated[tuple[Text, ...], one_or_many(str)] = ()
    """One statement or several. `:window_start`, `:window_end`, `:due_at`, `:item` and each of `params` are bound."""
    file: Text | None = None
    """A file of statements, read at each run."""
    autocommit: bool = False
    """Run with no transaction, as VACUUM and CREATE INDEX CONCURRENTLY need."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.run) == bool(self.file):
            raise BadValue("give either 'run', with the statements, or 'file'")
        return self

    def describe(self) -> str:
        # Only the words before the first literal: the rest may be a password.
        words = self.file or " ".join(re.split(r"['$]", re.sub(r"--[^\n]*", "", self.run[0]), maxsplit=1)[0].split())
        is_whole = self.file or (len(self.run) == 1 and len(words) <= 60 and not re.search(r"['$]", self.run[0]))
        return f"{shown_connection(self.connection)}: {words if is_whole else words[:60] + '…'}"

    def connections(self) -> tuple[str, ...]:
        return _names(self.connection)

    @property
    def transaction_connection(self) -> str | None:
        return None if self.autocommit else self.connection

    @property
    def needs_window(self) -> bool:
        return any(map(_binds_window, self.run))


class CopySpec(_BuiltIn):
    """Rows to copy from a table or query to a table or to files."""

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
        """A query may stand as `source`, and a file as `to` or `target`."""
        if not isinstance(data, Mapping):
            return data
        data = dict(data)
        if "query" not in data and _QUERY.match(str(data.get("source"))):
            data["query"] = data.pop("source")
        for key, other in (("to", "target"), ("target", "to")):
            value = str(data.get(key))
            if "file" not in data and other not in data and _suffix(value) in ROW_FILES and "://" not in value:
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
        if self.file and _suffix(self.file) not in ROW_FILES:
            raise BadValue(f"the file {self.file!r} must end in .csv or .jsonl, which decides its format")
        if (self.write == "upsert") != bool(self.key):
            raise BadValue("'write: upsert' and 'key' go together")
        if self.file and self.write == "upsert":
            raise BadValue("a file cannot take an upsert. Use 'write: replace' or 'append'")
        if self.item_column and (self.file or self.write != "replace"):
            raise BadValue("'item_column' is for 'write: replace' into a table")
        if self.source and self.from_ == self.to and self.source == self.table:
            raise BadValue("the source and the target are the same table. Give another 'to' or 'target'")
        if self.to and self.write == "replace" and not self.time_column and _binds_window(self.query or ""):
            raise BadValue("each window would replace the whole table. Give 'time_column', or another 'write'")
        return self

    @property
    def table(self) -> str:
        return self.target or self.source or ""

    def describe(self) -> str:
        target = f"{shown_connection(self.to)}.{self.table}" if self.to else self.file
        return f"{shown_connection(self.from_)}.{self.source or '(query)'} → {target}"

    def connections(self) -> tuple[str, ...]:
        return _names(self.from_, self.to)

    @property
    def transaction_connection(self) -> str | None:
        return self.to

    @property
    def needs_window(self) -> bool:
        return bool(self.time_column or _binds_window(self.query or "") or _PLACED_WINDOW.search(self.file or ""))


def _check_address(url: str) -> str:
    if not url.lower().startswith(("http://", "https://", "${")):
        raise BadValue("the URL must start with http:// or https://")
    return url


def _check_header(name: str) -> str:
    if not _HEADER_NAME.fullmatch(name):
        raise BadValue(f"{name!r} cannot name a header. Use letters, digits and '-'")
    return name


def _check_status(value: Any) -> str:
    if not re.fullmatch(r"[1-5](\d\d|xx)", status := str(value).strip().lower()):
        raise BadValue(f"{value!r} is not a status. Write a number such as 404, or a class such as 2xx")
    return status


Method = Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
Status = Annotated[str, BeforeValidator(_check_status, json_schema_input_type=int | str)]


class HttpSpec(_BuiltIn):
    """A request to send."""

    url: Annotated[Text, AfterValidator(_check_address)]
    """The address. `{window_start}`, `{item}`, a parameter's name and the like are filled in, percent-encoded."""
    method: Annotated[Method, BeforeValidator(lambda value: str(value).strip().upper())] = "GET"
    """The request's method."""
    headers: dict[Annotated[str, AfterValidator(_check_header)], Annotated[str, SCALAR_AS_TEXT]] = Field(
        default_factory=dict
    )
    """Headers to send."""
    params: dict[str, Annotated[str, SCALAR_AS_TEXT]] = Field(default_factory=dict)
    """Values to add to the URL's query. They may hold placeholders."""
    body: str | dict[str, JsonValue] | list[JsonValue] | None = None
    """Text to send as it is. A mapping or a list is sent like `json`."""
    json_: JsonValue = Field(default=None, alias="json")
    """A value to send as JSON. Its texts may hold placeholders."""
    accept: Annotated[tuple[Status, ...], one_or_many(int | str), Field(min_length=1)] = ("2xx",)
    """The statuses that count as success, such as `[2xx, 404]`."""
    timeout: PositiveDuration = timedelta(seconds=30)
    """How long the exchange may take, redirects included."""
    max_size: Size = 16 * 1024 * 1024
    """The largest answer that is read. A larger one fails the run."""

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_url(cls, data: Any) -> Any:
        return {"url": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.body is not None and self.json_ is not None:
            raise BadValue("'body' and 'json' cannot stand together. Keep one")
        return self

    def describe(self) -> str:
        return f"{self.method} {shown_connection(self.url)}"

    @property
    def undoes_itself(self) -> bool:
        return self.method in ("GET", "HEAD")

    @property
    def needs_window(self) -> bool:
        body = None if isinstance(self.body, str) else self.body
        return bool(_PLACED_WINDOW.search(str((self.url, self.params, self.headers, self.json_, body))))


def _check_glob(pattern: str) -> str:
    if pattern.startswith(("/", "~/")) or ".." in pattern.split("/"):
        raise BadValue(f"the pattern {pattern!r} leads out of the folder. Put that part of the path in 'folder'")
    return pattern


class FilesSpec(_BuiltIn):
    """Files in one folder to copy, move, archive or delete."""

    action: Annotated[Literal["copy", "move", "archive", "delete"], ANY_CASE]
    """What to do. `archive` packs the files and then removes them."""
    folder: Text
    """Where the files are. Nothing outside it is taken, and symbolic links are left alone."""
    glob: Annotated[Text, AfterValidator(_check_glob)] | None = None
    """Which files, such as `*.csv` or `**/*.log`. By default the item under `for_each`, else every file."""
    older_than: Duration | None = None
    """Take only files that were last changed longer ago than this."""
    to: Text | None = None
    """The folder to copy or move to, or the .zip or .tar.gz to make. It may hold `{due_at:%Y-%m-%d}` and the like."""
    overwrite: bool = False
    """Replace a file of the same name and other contents, instead of failing."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.action == "delete") == bool(self.to):
            raise BadValue("'delete' takes no 'to'" if self.to else f"give 'to', the place to {self.action} to")
        if self.action == "archive" and self.to and not (self.to.lower().endswith(ARCHIVES) or "${" in self.to):
            raise BadValue(f"the archive {self.to!r} must end in one of {', '.join(ARCHIVES)}")
        return self

    def describe(self) -> str:
        files = PurePosixPath(self.folder, self.glob or "")
        return f"{self.action} {files}" + (f" → {self.to}" if self.to else "")

    @property
    def undoes_itself(self) -> bool:
        return True

    @property
    def needs_window(self) -> bool:
        return bool(_PLACED_WINDOW.search(f"{self.glob} {self.to}"))


class CelerySpec(_BuiltIn):
    """A task to hand to a Celery fleet, and to follow to its result."""

    task: Text
    """The name that the fleet knows it by. It gets `params`, `window_start`, `window_end` and `item` as keywords."""
    broker: Text
    """The fleet's broker: a connection's name, or a URL."""
    backend: Text | None = None
    """The fleet's result backend. By default the broker, if that is Redis."""
    queue: Text = "celery"
    """The queue to send to."""
    args: tuple[JsonValue, ...] = ()
    """Positional arguments."""
    wait: bool = True
    """Follow the task to its result. Otherwise the run succeeds once the task is sent, as with celery beat."""
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    """Further Celery settings that the fleet needs, such as `broker_transport_options`."""

    def describe(self) -> str:
        return f"celery {self.task} → {shown_connection(self.broker)}"

    def connections(self) -> tuple[str, ...]:
        return _names(self.broker, self.backend)

    @property
    def needs_window(self) -> bool:
        return False
