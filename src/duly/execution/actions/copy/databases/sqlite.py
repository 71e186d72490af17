"""SQLite, where any column may hold any value, and a declared type only says how values are coerced."""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from duly.execution.actions.copy import tables
from duly.execution.actions.copy.databases.base import Condition, Database, ForeignKey, Type, between
from duly.execution.actions.copy.tables import column_clause
from duly.execution.actions.copy.timestamps import Bounds, parse_time
from duly.execution.actions.copy.values.types import Batch, Column, Kind, ValueType, new_type_name
from duly.execution.actions.sql.connections import RawType, driver
from duly.execution.actions.sql.tokens import tokenize

# The first that matches decides: https://www.sqlite.org/datatype3.html#determination_of_column_affinity
_AFFINITIES: list[tuple[Kind, tuple[str, ...]]] = [
    ("integer", ("INT",)),
    ("text", ("CHAR", "CLOB", "TEXT")),
    ("any", ("BLOB",)),
    ("float", ("REAL", "FLOA", "DOUB")),
]
# SQLAlchemy misses the ON DELETE of a key that is declared beside its column.
_CASCADES = sa.text("""
    SELECT t.name, k."table", json_group_array(k."from"), json_group_array(
        coalesce(k."to", (SELECT name FROM pragma_table_info(k."table", :schema) WHERE pk = k.seq + 1))
    )
    FROM sqlite_master t, pragma_foreign_key_list(t.name, :schema) k
    WHERE t.type = 'table' AND k.on_delete NOT IN ('NO ACTION', 'RESTRICT') GROUP BY t.name, k.id
""")
_function_numbers = itertools.count()


def affinity(declared: str) -> tuple[Kind, bool]:
    """Return the kind of values that a column is for, and whether it leaves all values as they are."""
    name = declared.upper()
    kind: Kind = next((kind for kind, parts in _AFFINITIES if any(part in name for part in parts)), "any")
    return kind, kind == "any" and (not name or "BLOB" in name)


def _generated_expressions(sql: str) -> Iterator[str]:
    """Yield what is in each `AS (…)` of a CREATE TABLE. SQLite keeps it nowhere else."""
    depth, start, previous = 0, None, ""
    for token in tokenize(sql, 0, "sqlite", None):
        depth += (token.text == "(") - (token.text == ")")
        if (previous, token.text, depth) == ("AS", "(", 2):
            start = token.end
        elif start and depth == 1:
            yield sql[start : token.start]
            start = None
        previous = token.text


class SQLite(Database):
    system = "sqlite"

    def _declared(self, table: sa.TableClause) -> Sequence[Any]:
        query = sa.text("SELECT name, type, pk, hidden FROM pragma_table_xinfo(:table, :schema) WHERE hidden != 1")
        return self.connection.execute(query, {"table": table.name, "schema": table.schema or "main"}).all()

    def source_columns(self, rows: Any) -> list[Column]:
        if not isinstance(rows, sa.TableClause):
            return super().source_columns(rows)
        reflected = {column.name: column.type.kind for column in super().target_columns(rows)}
        # SQLite enforces no length or precision, so none is taken over.
        return [
            replace(each, type=ValueType(reflected[each.name], "sqlite", each.type.name), dynamic=True)
            for each in self.target_columns(rows)
        ]

    def target_columns(self, table: sa.TableClause) -> list[Column]:
        declared = self._declared(table)
        key = [each for each in declared if each.pk]
        rowid = key[0].name if len(key) == 1 and key[0].type.upper() == "INTEGER" else None
        return [
            Column(
                each.name,
                ValueType(affinity(each.type)[0], "sqlite", each.type),
                generated=bool(each.hidden),
                identity=each.name == rowid,
                fills_null=each.name == rowid,
            )
            for each in declared
        ]

    def _function(self, function: Callable[[Any], bool]) -> Any:
        name = f"duly_function_{next(_function_numbers)}"  # SQLite cannot redefine one during a read
        driver(self.connection).create_function(name, 1, function, deterministic=True)
        return getattr(sa.func, name)

    def in_window(self, column: Column, bounds: Bounds) -> Condition:
        values = column_clause(column)
        # Spellings and offsets spoil the order of text, but not by more than this. The function then decides.
        first_day, last_day = bounds.start - timedelta(hours=16), bounds.end + timedelta(hours=40)
        days = between(values, first_day.date().isoformat(), last_day.date().isoformat())
        seconds = between(values, int(bounds.start.timestamp()), int(bounds.end.timestamp()) + 1)
        return sa.and_(sa.or_(days, seconds), self._function(bounds.holds)(values))

    def is_no_time(self, column: Column) -> Condition:
        values = column_clause(column)
        return sa.and_(values.is_not(None), self._function(lambda value: bool(parse_time(value)))(values) == 0)

    def new_type(self, source: ValueType, *, indexed: int = 0) -> Type:
        is_own_time = source.system == "sqlite" and source.kind == "time"
        return RawType("TIME" if is_own_time else new_type_name(source, "sqlite"))

    def cascades(self, table: sa.TableClause) -> list[ForeignKey]:
        if not self.run("PRAGMA foreign_keys").scalar():
            return []
        is_view, found = self.is_view(table), []
        for name, parent, own, referred in self.connection.execute(_CASCADES, {"schema": table.schema or "main"}):
            if is_view or parent.lower() == table.name.lower():
                child, parent = (tables.table_clause(table.schema, each, ()) for each in (name, parent))
                found.append(ForeignKey(child, json.loads(own), parent, json.loads(referred), not is_view))
        return found

    def _definitions(self, table: sa.TableClause, kind: str) -> Sequence[str]:
        catalog = f"{self.quote(table.schema or 'main')}.sqlite_master"
        query = f"SELECT sql FROM {catalog} WHERE type = ? AND tbl_name = ? COLLATE NOCASE"
        return self.connection.exec_driver_sql(query, (kind, table.name)).scalars().all()

    def may_keep_rows(self, table: sa.TableClause) -> bool:
        return bool(self._definitions(table, "trigger"))

    def expression(self, table: sa.TableClause, column: Column) -> str | None:
        names = [each.name for each in self._declared(table) if each.hidden]
        found = [each for sql in self._definitions(table, "table") for each in _generated_expressions(sql)]
        return found[names.index(column.name)] if len(found) == len(names) else None

    def counts_rows(self, table: sa.TableClause) -> bool:
        return not self.is_view(table)

    def rows(self, columns: Sequence[Column], batch: Batch) -> list[tuple[Any, ...]]:
        return list(zip(*batch.columns, strict=True))

    def execute_for_each(self, statement: Any, rows: Sequence[Sequence[Any]]) -> int:
        # A constraint's own ON CONFLICT IGNORE or REPLACE would drop a row in silence.
        return super().execute_for_each(statement.prefix_with("OR ABORT"), rows)

    def insert(self, table: sa.TableClause, columns: Sequence[Column], batches: Iterable[Batch]) -> int | None:
        names = ", ".join(self.quote(column.name) for column in columns)
        sql = f"INSERT OR ABORT INTO {self.name_of(table)} ({names}) VALUES ({', '.join('?' * len(columns))})"
        taken = sum(self.connection.exec_driver_sql(sql, self.rows(columns, batch)).rowcount for batch in batches)
        return taken if self.counts_rows(table) else None
