"""Deletes the rows that `write: replace` writes again, and no others."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from duly.execution.actions.copy import tables
from duly.execution.actions.copy.databases.base import Condition, Database, ForeignKey
from duly.execution.actions.copy.tables import quoted
from duly.execution.actions.copy.values.types import Column
from duly.execution.actions.errors import ActionFailed
from duly.text import plural


class ReplacedRows:
    """The rows of a target that meet the conditions."""

    is_restored = False

    def __init__(self, database: Database, table: sa.TableClause, label: str, conditions: list[Condition]) -> None:
        self._database, self._table, self._label, self._conditions = database, table, label, conditions
        self._connection, self._delete = database.connection, sa.delete(table).where(*conditions)

    def count(self) -> int:
        query = sa.select(sa.func.count()).select_from(self._table).where(*self._conditions)
        return int(self._connection.scalar(query) or 0)

    def check_cascades(self) -> list[ForeignKey]:
        """Refuse a delete that would reach into other rows. Returns the keys that can only be checked by trying."""
        keys = self._database.cascades(self._table)
        for key in keys:
            if key.is_direct and self._is_referred_to(key):
                raise self._refusal(key)
        return [key for key in keys if not key.is_direct]

    def _is_referred_to(self, key: ForeignKey) -> bool:
        table, conditions = self._table, self._conditions
        doomed: Any = sa.select(*tables.named(key.referred)).select_from(table)
        refers = sa.tuple_(*tables.named(key.columns)).in_(doomed.where(*conditions))
        query: Any = sa.select(sa.literal_column("1")).select_from(key.table).where(refers)
        default = sa.inspect(self._connection).default_schema_name
        if (key.table.name, key.table.schema or default) == (table.name, table.schema or default):
            query = query.where(sa.case((sa.and_(sa.true(), *conditions), 1), else_=0) == 0)
        return self._connection.execute(query.limit(1)).first() is not None

    def _refusal(self, key: ForeignKey) -> ActionFailed:
        return ActionFailed(
            f"'write: replace' deletes rows of {self._label}, and its foreign key would then delete or change "
            f"rows of {key.table.name}. Use 'write: upsert' with 'key: [{', '.join(key.referred)}]'",
            "sql",
        )

    def delete(self) -> None:
        if uncertain := self.check_cascades():
            with self._connection.begin_nested() as trial:
                reached = self._database.followed_by(self._delete, uncertain)
                trial.rollback()
            if reached:
                raise self._refusal(reached[0])
        self._connection.execute(self._delete)
        if self._database.may_keep_rows(self._table) and (kept := self.count()):
            self._database.ctx.log.warning(
                f"A trigger or a policy kept {plural(kept, 'old row')} of {self._label} from being deleted, so the "
                "table holds both the old and the new. To update rows in place, use 'write: upsert'"
            )

    @contextmanager
    def restored_on_failure(self, columns: Sequence[Column]) -> Iterator[None]:
        """Keep a copy of the rows, for a table without transactions."""
        if self._database.is_view(self._table):  # it may not show all that the rows hold
            yield
            return
        whole = tables.table_clause(self._table.schema, self._table.name, columns)
        names = [quoted(column.name) for column in columns]
        with self._database.scratch_table(whole, columns, columns) as old:
            if old is not None:
                self._connection.execute(sa.insert(old).from_select(names, sa.select(whole).where(*self._conditions)))
            try:
                yield
            except Exception:
                if old is not None and self._database.attempt(self._delete):
                    self.is_restored = self._database.attempt(sa.insert(whole).from_select(names, sa.select(old)))
                raise
