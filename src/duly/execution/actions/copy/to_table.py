"""Writes the rows of a `copy` to a table."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from duly.execution.actions.copy import postgres, tables
from duly.execution.actions.copy.convert import converted, converter
from duly.execution.actions.copy.source import Rows, Source
from duly.execution.actions.copy.tables import Column, quoted
from duly.execution.actions.copy.timestamps import Bounds
from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.sql.connections import RawType
from duly.execution.context import Context
from duly.model.actions.base import shown_connection
from duly.model.actions.copy import CopySpec


def create_table(connection: sa.Connection, name: str, source: Source, key: Sequence[str]) -> bool:
    """Create the target table. Returns False if the source has no rows yet and only rows could show its types."""
    dialect = connection.dialect.name
    columns = [replace(column, type=source.type_in(dialect, column)) for column in source.columns]
    if dialect != "sqlite" and any(column.type is None for column in columns) and not source.count(None):
        return False

    def type_of(column: Column) -> tables.Type:
        if dialect == "postgresql" and column.native and postgres.knows_type(connection, column.native):
            return RawType(column.native)
        return column.type or (RawType() if dialect == "sqlite" else sa.Text())

    schema, table = tables.split_name(name)
    definitions = [
        sa.Column(quoted(column.name), type_of(column), index=bool(source.time and column.name == source.time.name))
        for column in columns
    ]
    key = [tables.find_column(part, columns, source.label).name for part in key]
    unique = [sa.UniqueConstraint(*key)] if key else []
    sa.Table(quoted(table), sa.MetaData(), *definitions, *unique, schema=schema).create(connection)
    return True


class TableTarget:
    """An existing table in which rows are replaced, appended or upserted."""

    def __init__(
        self, connection: sa.Connection, table: sa.TableClause, columns: list[Column], source: Source, spec: CopySpec
    ) -> None:
        self.connection = connection
        self.label = f"{shown_connection(spec.to or '')}.{table.name}"
        self._source, self._spec, self._full_table = source, spec, table
        self._all_columns = columns
        pairs = [(column, tables.find_column(column.name, columns, self.label)) for column in source.columns]
        self._pairs = [(src, dst) for src, dst in pairs if not dst.generated]
        self.source_names = [src.name for src, _ in self._pairs]
        targets = [dst for _, dst in self._pairs]
        self._table = tables.table_clause(table.schema, table.name, [column.name for column in targets])
        self._params: dict[str, Any] = {dst.name: sa.bindparam(f"duly_{index}") for index, dst in enumerate(targets)}
        self._key = [tables.find_column(part, targets, source.label).name for part in spec.key]
        self._time = tables.find_column(source.time.name, columns, self.label) if source.time else None

    @property
    def converts_times(self) -> bool:
        """Whether naive times become instants on the way, or the reverse. SQLite keeps each as it comes."""
        if self._time is None or self.connection.dialect.name == "sqlite":
            return False
        src, dst = self._source.time_kind, self._time.time_kind
        if self._spec.write == "replace" and dst == "date" and src not in ("date", "mixed"):
            hint = "so 'replace' could not find a window's rows again. Make it a timestamp"
            raise ActionFailed(f"column {self._time.name!r} of {self.label} keeps only the day, {hint}", "sql")
        return dst == "mixed" or (src != dst and {src, dst} != {"epoch", "aware"})

    def _replaced(self, bounds: Bounds | None, ctx: Context) -> list[sa.ColumnElement[bool]]:
        conditions, columns = [], self._full_table.c
        if bounds and self._time:
            conditions.append(tables.in_window(self.connection, columns[self._time.name], self._time, bounds))
        if self._spec.item_column:
            if ctx.item is None or isinstance(ctx.item, dict | list):
                raise ActionFailed("'item_column' needs for_each over single values, such as names or numbers")
            column = tables.find_column(self._spec.item_column, self._all_columns, self.label)
            conditions.append(columns[column.name] == sa.literal(ctx.item, RawType()))
        return conditions

    def count_replaced(self, bounds: Bounds | None, ctx: Context) -> int:
        query = sa.select(sa.func.count()).select_from(self._full_table).where(*self._replaced(bounds, ctx))
        return int(self.connection.scalar(query) or 0)

    def write(self, batches: Iterable[Any], bounds: Bounds | None, ctx: Context) -> None:
        if self._spec.write == "replace":
            self.connection.execute(sa.delete(self._full_table).where(*self._replaced(bounds, ctx)))
        batches = self._converted(batches, ctx)
        if not postgres.has_copy(self.connection):
            for batch in batches:
                if self._key:
                    self._upsert_rows(batch)
                else:
                    self._execute_for_each(sa.insert(self._table).values(self._params), batch)
        elif self._key:
            self._upsert_through_stage(batches)
        else:
            postgres.write(self.connection, self._table, batches)

    def _converted(self, batches: Iterable[Any], ctx: Context) -> Iterator[Any]:
        converters = [
            (index, dst.name, convert)
            for index, (src, dst) in enumerate(self._pairs)
            if (convert := converter(src, self._source.dialect, dst, self.connection.dialect.name, ctx.timezone))
        ]
        return (batch if isinstance(batch, bytes) else converted(batch, converters) for batch in batches)

    def _execute_for_each(self, statement: Any, rows: Iterable[Sequence[Any]]) -> None:
        names = [param.key for param in self._params.values()]
        self.connection.execute(statement, [dict(zip(names, row, strict=True)) for row in rows])

    def _merge(self, new: dict[str, Any], origin: Any = None) -> list[Any]:
        """Build an upsert as an UPDATE and an INSERT, which every database has and which need no unique index."""
        same_key = [self._table.c[name] == new[name] for name in self._key]
        is_new = ~sa.exists().where(*same_key).correlate(origin)
        insert = sa.insert(self._table).from_select(list(new), sa.select(*new.values()).where(is_new))
        changes = {name: value for name, value in new.items() if name not in self._key}
        return [sa.update(self._table).where(*same_key).values(changes), insert] if changes else [insert]

    def _upsert_rows(self, rows: Rows) -> None:
        indexes = [list(self._params).index(name) for name in self._key]
        latest = {tuple(row[index] for index in indexes): row for row in rows}
        for key in latest:
            if None in key:
                raise ActionFailed(f"the key column {self._key[key.index(None)]!r} holds a NULL", "sql")
        for statement in self._merge(self._params):
            self._execute_for_each(statement, latest.values())

    def _upsert_through_stage(self, batches: Iterable[Any]) -> None:
        names = [column.name for column in self._table.columns]
        stage = tables.table_clause("pg_temp", "duly_stage", names)
        quote, run = self.connection.dialect.identifier_preparer.quote_identifier, self.connection.exec_driver_sql
        run(f"CREATE TEMP TABLE duly_stage AS {sa.select(self._table).compile(self.connection)} WITH NO DATA", {})
        run(f"ALTER TABLE duly_stage {', '.join(f'ALTER {quote(name)} SET NOT NULL' for name in self._key)}", {})
        postgres.write(self.connection, stage, batches)
        key = ", ".join(map(quote, self._key))
        ranked = f"SELECT ctid AS place, row_number() OVER (PARTITION BY {key} ORDER BY ctid DESC) FROM duly_stage"
        run(f"DELETE FROM duly_stage WHERE ctid IN (SELECT place FROM ({ranked}) ranked WHERE row_number > 1)", {})
        run("ANALYZE duly_stage")
        for statement in self._merge({name: stage.c[name] for name in names}, stage):
            self.connection.execute(statement)
        run("DROP TABLE duly_stage")
