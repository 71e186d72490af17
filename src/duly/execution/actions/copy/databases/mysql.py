"""MySQL and MariaDB, which round, cut and fill in values unless they are kept from it."""

import re
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from decimal import Decimal
from typing import Any, ClassVar

import sqlalchemy as sa

from duly.execution.actions.copy import tables
from duly.execution.actions.copy.databases import mysql_rows, mysql_types
from duly.execution.actions.copy.databases.base import (
    TO_PYTHON,
    Condition,
    Database,
    ForeignKey,
    Type,
    between,
    name_too_long,
)
from duly.execution.actions.copy.databases.repeated_keys import Repeats
from duly.execution.actions.copy.tables import column_clause
from duly.execution.actions.copy.timestamps import Bounds
from duly.execution.actions.copy.values.numbers import shortest_single
from duly.execution.actions.copy.values.types import DATES, NUMBERS, Batch, Column, Kind, ValueType, new_type_name
from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.sql import mysql, mysql_zone
from duly.execution.actions.sql.connections import RawType, driver
from duly.execution.actions.sql.split import Statement
from duly.timing.instants import to_micros

_OF_TABLE = "table_schema = coalesce(:schema, database()) AND table_name = :table"
_COLUMNS = sa.text(f"""
    SELECT column_name, column_type, character_maximum_length, character_octet_length, character_set_name, extra,
        is_nullable = 'NO'
    FROM information_schema.columns WHERE {_OF_TABLE} ORDER BY ordinal_position
""")
_LACKS_TRANSACTIONS = sa.text(f"""
    SELECT count(*) FROM information_schema.tables JOIN information_schema.engines USING (engine)
    WHERE {_OF_TABLE} AND transactions = 'NO'
""")
_CASCADES = sa.text("""
    SELECT k.table_schema, k.table_name, k.constraint_name, k.referenced_table_schema, k.referenced_table_name,
        k.column_name, k.referenced_column_name
    FROM information_schema.referential_constraints r JOIN information_schema.key_column_usage k
        USING (constraint_schema, table_name, constraint_name)
    WHERE r.delete_rule IN ('CASCADE', 'SET NULL', 'SET DEFAULT') AND (
        :table IS NULL OR k.referenced_table_schema = coalesce(:schema, database()) AND k.referenced_table_name = :table
    )
""")
_VIEW = sa.text(f"SELECT view_definition FROM information_schema.views WHERE {_OF_TABLE}")
_EXPRESSIONS = sa.text(f"SELECT column_name, generation_expression FROM information_schema.columns WHERE {_OF_TABLE}")
_TABLE_IN_VIEW = re.compile(r"(?<![.`])`((?:[^`]|``)+)`\.`((?:[^`]|``)+)`")  # the server spells every name in full
_IS_UTC = "SELECT IF(@@time_zone = 'SYSTEM', @@system_time_zone, @@time_zone) IN ('UTC', '+00:00')"
_CUT_RESULT = (1260, 1301, 1931)  # by GROUP_CONCAT, by the size of a packet, by a limit on rows
_INDEX_CHARACTERS = 760
_PACKED = (*NUMBERS, *DATES, "time")


class MySQL(Database):
    system = "mysql"
    to_python: ClassVar[dict[Kind, Callable[[str], Any]]] = TO_PYTHON

    def _about(self, query: sa.TextClause, table: sa.TableClause) -> Sequence[Any]:
        return self.connection.execute(query, {"schema": table.schema, "table": table.name}).all()

    def target_columns(self, table: sa.TableClause) -> list[Column]:
        version = self.connection.dialect.server_version_info or ()
        seconds = range(1, 2**32 if version >= (11, 5) else 2**31)  # only MariaDB's numbers go that high
        return [
            Column(
                name,
                mysql_types.from_definition(definition, characters, size, charset or "", seconds),
                generated=bool(re.search("(VIRTUAL|STORED) GENERATED", extra)),
                identity="auto_increment" in extra,
                fills_null="auto_increment" in extra or bool(not_null and definition.startswith("timestamp")),
            )
            for name, definition, characters, size, charset, extra, not_null in self._about(_COLUMNS, table)
        ]

    def source_columns(self, rows: Any) -> list[Column]:
        self.run("SET net_write_timeout = 3600")  # the server gives up on a reader that waits for a slow target
        if isinstance(rows, sa.TableClause):
            return self.target_columns(rows)
        with self.connection.execute(sa.select(sa.text("*")).select_from(rows).limit(0)) as result:
            description = result.cursor.description
        # A description does not distinguish text from bytes. An aggregate of no rows still has its character set.
        sets = [sa.func.charset(sa.func.max(sa.column(tables.quoted(each[0])))) for each in description]
        found = self.connection.execute(sa.select(*sets).select_from(rows).where(sa.false())).one()
        return [
            Column(each[0], mysql_types.from_description(each, is_binary=charset == "binary"))
            for each, charset in zip(description, found, strict=True)
        ]

    @contextmanager
    def binding(self, statement: Statement) -> Iterator[Statement]:
        with mysql_zone.in_task_zone(self.connection, [statement], self.ctx) as [adapted]:
            yield adapted

    def in_window(self, column: Column, bounds: Bounds) -> Condition:
        values = column_clause(column)
        if column.type.kind == "text":
            as_time: Any = sa.literal_column(f"CAST({self._written(column)} AS DATETIME(6))")
            return between(as_time, bounds.local_start, bounds.local_end)
        if column.type.kind != "timestamptz":
            return super().in_window(column, bounds)
        # A TIMESTAMP is compared in the session's zone, whatever that is. So that only narrows the search.
        margin = timedelta(hours=16)
        near = between(values, (bounds.start - margin).replace(tzinfo=None), (bounds.end + margin).replace(tzinfo=None))
        seconds = (Decimal(to_micros(edge)).scaleb(-6) for edge in (bounds.start, bounds.end))
        return sa.and_(near, between(sa.func.unix_timestamp(values), *seconds))

    def _written(self, column: Column) -> str:
        """Return a column's name for `literal_column`, which doubles each % by itself."""
        return "`" + column.name.replace("`", "``") + "`"

    def is_no_time(self, column: Column) -> Condition:
        values = column_clause(column)
        if column.type.kind in NUMBERS:
            return sa.false()
        return sa.and_(values.is_not(None), sa.func.coalesce(sa.func.month(values) * sa.func.day(values), 0) == 0)

    def _as_text(self, column: Column, *, is_utc: bool) -> str:
        name, kind = self._written(column), column.type.kind
        if kind == "timestamptz" and is_utc:
            return f"IFNULL(CONCAT({name}, '+00'), '')"
        if kind == "timestamptz":
            utc = f"TIMESTAMP '1970-01-01 00:00:00' + INTERVAL UNIX_TIMESTAMP({name}) SECOND"
            return (
                f"IF({name} IS NULL, '', CONCAT(IF(UNIX_TIMESTAMP({name}) > 0, CONCAT({utc}), CONCAT({name})), '+00'))"
            )
        # The server prints only six digits of a FLOAT, and prints a BIT as bytes.
        value = f"{name} + 0e0" if kind == "float" else f"{name} + 0" if kind in NUMBERS else name
        return f"IFNULL(CONCAT({value}), '')"

    def read(self, query: sa.Select[Any], columns: Sequence[Column]) -> Generator[Batch]:
        """The server joins a row's numbers and times into one text, since the driver is slow for each field."""
        packed = [column for column in columns if column.type.kind in _PACKED]
        others = [column for column in columns if column.type.kind not in _PACKED]
        is_utc = bool(self.run(_IS_UTC).scalar())
        parts = "".join(f"{self._as_text(column, is_utc=is_utc)}, " for column in packed)
        joined: Any = sa.literal_column(f"CAST(CONVERT(CONCAT_WS(',', {parts}'') USING latin1) AS BINARY)")
        is_binary = [True, *(column.type.kind == "binary" for column in others)]
        for first, *rest in self._columns(query.with_only_columns(joined, *map(column_clause, others)), is_binary):
            cells = b"".join(first).decode().split(",")[:-1]
            found = dict(zip(others, rest, strict=True)) | {
                column: cells[index :: len(packed)] for index, column in enumerate(packed)
            }
            yield Batch([_spelled(column.type, found[column]) for column in columns])
        for warning in self.run("SHOW WARNINGS"):
            if warning.Code in _CUT_RESULT:
                raise ActionFailed(f"the server truncated a value of the source: {warning.Message}", "sql")

    def _columns(self, query: sa.Select[Any], is_binary: Sequence[bool]) -> Generator[Sequence[Sequence[Any]]]:
        if not mysql_rows.can_read(driver(self.connection)):
            yield from (list(zip(*rows, strict=True)) for rows in self.fetch(query))
            return
        with self.connection.execute(query, execution_options={"stream_results": True, "max_row_buffer": 1}) as result:
            yield from mysql_rows.read(result, driver(self.connection), is_binary)

    def unfinished_writes(self, rows: sa.Select[Any]) -> Callable[[], bool]:
        counting = rows.with_only_columns(sa.func.count())

        def has_uncommitted() -> bool:
            with self.connection.engine.connect() as other:
                other.execute(sa.text("SET time_zone = :zone"), {"zone": self.run("SELECT @@time_zone").scalar()})
                other.rollback()
                written = other.execution_options(isolation_level="READ UNCOMMITTED").scalar(counting) or 0
            if not self.ctx.atomic:
                self.connection.rollback()  # or it would keep seeing the rows as they were
            return bool(written > (self.connection.scalar(counting) or 0))

        return has_uncommitted

    @contextmanager
    def writing(self, table: str) -> Iterator[None]:
        lock = sa.func.md5(sa.func.concat("duly copy ", sa.func.database(), ".", table.lower()))
        mode = self.run("SELECT @@sql_mode").scalar_one()
        # Without the mode's other flags: some turn '' into NULL, or refuse the zero dates that the source has.
        kept = [flag for flag in mode.split(",") if flag in ("ANSI_QUOTES", "NO_BACKSLASH_ESCAPES")]
        with self._setting("sql_mode", ",".join([*kept, "NO_AUTO_VALUE_ON_ZERO"])), mysql.session(self.connection):
            while self.connection.scalar(sa.select(sa.func.get_lock(lock, 60))) == 0:  # held until we disconnect
                self.ctx.log.info(f"Waiting for another copy into {table}")
            yield

    @contextmanager
    def _setting(self, name: str, value: str | int) -> Iterator[None]:
        before, change = self.run(f"SELECT @@{name}").scalar_one(), sa.text(f"SET {name} = :value")
        self.connection.execute(change, {"value": value})
        try:
            yield
        finally:
            with suppress(sa.exc.SQLAlchemyError):  # an atomic run continues with this connection, unless it is lost
                self.connection.execute(change, {"value": before})

    def check_name(self, what: str, name: str) -> None:
        if len(name) > 64:
            raise name_too_long(what, name, "64 characters")

    def new_type(self, source: ValueType, *, indexed: int = 0) -> Type:
        is_own = source.system == "mysql" and source.name and source.kind not in ("text", "binary")
        name = source.name if is_own else new_type_name(source, "mysql")
        if indexed and name in ("longtext", "longblob"):
            name = f"{'varchar' if name == 'longtext' else 'varbinary'}({_INDEX_CHARACTERS // indexed})"
        if "char" in name or "text" in name:
            # The usual collations take 'a', 'A' and 'a ' for one key.
            collation = "nopad_bin" if getattr(self.connection.dialect, "is_mariadb", False) else "0900_bin"
            name += f" CHARACTER SET utf8mb4 COLLATE utf8mb4_{collation}" if indexed else " CHARACTER SET utf8mb4"
        return RawType(f"{name} NULL")  # an older server makes a TIMESTAMP NOT NULL, with the time as its default

    @contextmanager
    def _for_ddl(self) -> Iterator[sa.Connection]:
        """Yield a connection on which DDL, which commits, cannot commit the earlier steps of an atomic run."""
        if not self.ctx.atomic:
            yield self.connection
            return
        with self.connection.engine.connect() as other:
            other.exec_driver_sql("SET lock_wait_timeout = 10")  # the run's own transaction may hold the table
            yield other

    def create(self, table: sa.Table) -> None:
        with self._for_ddl() as connection:
            table.create(connection)

    def alter(self, sql: str) -> None:
        with self._for_ddl() as connection:
            connection.exec_driver_sql(sql, ())

    def rolls_back(self, table: sa.TableClause) -> bool:
        beneath = self._beneath(table.schema, table.name)
        return not any(self.connection.scalar(_LACKS_TRANSACTIONS, each) for each in beneath)

    def _beneath(self, schema: str | None, name: str) -> list[dict[str, str | None]]:
        """List the table itself, or those that a view reads. A view that we may not look into gives no name."""
        named: dict[str, str | None] = {"schema": schema, "table": name}
        if (definition := self.connection.scalar(_VIEW, named)) is None:
            return [named]
        found = {tuple(part.replace("``", "`") for part in each) for each in _TABLE_IN_VIEW.findall(definition)}
        return [table for each in found for table in self._beneath(*each)] or [{"schema": None, "table": None}]

    def cascades(self, table: sa.TableClause) -> list[ForeignKey]:
        found: dict[Any, dict[str, str]] = {}
        for each in self._beneath(table.schema, table.name):
            for *names, column, referred in self.connection.execute(_CASCADES, each):
                found.setdefault(tuple(names), {})[column] = referred
        is_direct = not self.is_view(table)
        return [
            ForeignKey(
                tables.table_clause(schema, name, ()),
                list(columns),
                tables.table_clause(parent_schema, parent, ()),
                list(columns.values()),
                is_direct,
            )
            for (schema, name, _, parent_schema, parent), columns in found.items()
        ]

    def followed_by(self, delete: sa.Delete, keys: Sequence[ForeignKey]) -> list[ForeignKey]:
        def orphans(key: ForeignKey) -> sa.Select[Any]:
            own, referred = tables.named(key.columns), tables.named(key.referred)
            parents: Any = sa.select(*referred).select_from(key.parent).where(*(each.is_not(None) for each in referred))
            return key.referring_rows().where(sa.tuple_(*own).not_in(parents))

        with self._setting("foreign_key_checks", 0):  # the rows that a cascade would take then stay behind
            return self._changed_by(delete, keys, orphans)

    def expression(self, table: sa.TableClause, column: Column) -> str | None:
        return next((sql for name, sql in self._about(_EXPRESSIONS, table) if name == column.name), None)

    def comparable(self, values: sa.ColumnElement[Any], type_: ValueType) -> sa.ColumnElement[Any]:
        return sa.func.hex(values) if type_.kind == "text" else values

    @contextmanager
    def _loading(self, columns: Sequence[Column], batches: Iterable[Batch]) -> Iterator[Iterator[Batch]]:
        limit = self.run("SELECT @@max_allowed_packet").scalar_one()
        checked = (_within_packet(batch, columns, limit) for batch in batches)
        if any(column.type.kind == "timestamptz" for column in columns):
            with self._setting("time_zone", "+00:00"):
                yield checked
        else:
            yield checked

    def insert(self, table: sa.TableClause, columns: Sequence[Column], batches: Iterable[Any]) -> int | None:
        with self._loading(columns, batches) as checked:
            return super().insert(table, columns, checked)

    def upsert(
        self, table: sa.TableClause, columns: Sequence[Column], key: list[str], by: str | None, batches: Iterable[Any]
    ) -> Repeats:
        with self._loading(columns, batches) as checked:
            return super().upsert(table, columns, key, by, checked)


def _spelled(type_: ValueType, values: Sequence[Any]) -> Sequence[str | None]:
    if type_.kind == "binary":
        return [None if value is None else "\\x" + value.hex() for value in values]
    if type_.kind == "float" and type_.bits == 32:
        return [shortest_single(float(value)) if value else None for value in values]
    return [value or None for value in values] if type_.kind in _PACKED and "" in values else values


def _within_packet(batch: Batch, columns: Sequence[Column], limit: int) -> Batch:
    """Refuse a row that the server would answer by closing the connection."""
    wide = [
        (each, values) for each, values in zip(columns, batch.columns, strict=True) if each.type.kind not in _PACKED
    ]
    if 4 * sum(max(map(len, filter(None, values)), default=0) for _, values in wide) >= limit:
        for row in zip(*(values for _, values in wide), strict=True):
            sizes = [len((value or "").encode()) for value in row]
            if sum(sizes) + 1024 >= limit:
                raise ActionFailed(
                    f"column {wide[sizes.index(max(sizes))][0].name!r} makes a row of {sum(sizes):,} bytes, and the "
                    f"server takes {limit:,} at most. Raise its max_allowed_packet",
                    "sql",
                )
    return batch
