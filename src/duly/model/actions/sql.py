"""The options of the `sql` action."""

import re
from typing import Annotated, Literal, Self

from pydantic import model_validator

from duly.errors import BadValue
from duly.model.actions.base import DataAction, Text, connection_names, shown_connection
from duly.model.validation.fields import ANY_CASE, one_or_many

_QUOTED_OR_COMMENT = re.compile(
    r"'[^']*'|\"[^\"]*\"|(?:--|(?<!\S)# |^#)[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL | re.MULTILINE
)
_BOUND_WINDOW = re.compile(r"(?<![:\w]):window_(?:start|end)\b")


def binds_window(sql: str) -> bool:
    """Return whether the SQL uses `:window_start` or `:window_end` outside quotes and comments."""
    return bool(_BOUND_WINDOW.search(_QUOTED_OR_COMMENT.sub(" ", sql)))


class SqlSpec(DataAction):
    """Statements that run in one transaction."""

    module = "duly.execution.actions.sql.run"
    sql_keys = ("run",)

    connection: Text
    """A connection's name, or a SQLAlchemy URL."""
    run: Annotated[tuple[Text, ...], one_or_many(str)] = ()
    """One statement or several. `:window_start`, `:window_end`, `:due_at`, `:item` and each of `params` are bound."""
    file: Text | None = None
    """A file of statements, read at each run."""
    autocommit: bool = False
    """Run with no transaction, as VACUUM and CREATE INDEX CONCURRENTLY need."""
    expect: Annotated[Literal["no_rows", "rows"], ANY_CASE] | None = None
    """Make it a check: each query must return `no_rows`, or some `rows`. Otherwise the action fails and rolls back."""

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
        return connection_names(self.connection)

    @property
    def transaction_connection(self) -> str | None:
        return None if self.autocommit else self.connection

    @property
    def needs_window(self) -> bool:
        return any(map(binds_window, self.run))
