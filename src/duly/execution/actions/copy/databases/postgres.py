"""PostgreSQL, which is read and written with COPY through psycopg."""

import select
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import sqlalchemy as sa

from duly.execution.actions.copy import tables
from duly.execution.actions.copy.databases import copy_text, postgres_types
from duly.execution.actions.copy.databases.base import (
    Condition,
    Database,
    ForeignKey,
    Type,
    merge,
    name_too_long,
    rows_not_written,
)
from duly.execution.actions.copy.databases.repeated_keys import Repeats
from duly.execution.actions.copy.tables import column_clause
from duly.execution.actions.copy.values.types import DATES, Batch, Column, ValueType, new_type_name
from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.sql.connections import RawType, driver

_BLOCK = 128 * 1024
_ATTRIBUTES = """
    SELECT attname, attgenerated <> '', attidentity <> '' OR coalesce(pg_get_expr(adbin, adrelid) ~ '^nextval', false),
        attidentity = 'a', pg_get_expr(adbin, adrelid)
    FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum) WHERE attrelid = %s::regclass
"""
# A delete also reaches a table's children, and to the tables that a view or a rule names.
_CASCADES = """
    WITH RECURSIVE reached(id) AS (
        SELECT %(table)s::regclass::oid
        UNION SELECT next FROM reached JOIN (
            SELECT inhparent, inhrelid FROM pg_inherits
            UNION ALL SELECT ev_class, refobjid FROM pg_rewrite r JOIN pg_depend ON objid = r.oid
                AND (classid, refclassid) = ('pg_rewrite'::regclass, 'pg_class'::regclass)
        ) link(id, next) USING (id)
    )
    SELECT n.nspname, c.relname,
        array(SELECT attname::text FROM unnest(conkey) WITH ORDINALITY k(n, place)
              JOIN pg_attribute ON (attrelid, attnum) = (conrelid, n) ORDER BY place),
        pn.nspname, p.relname,
        array(SELECT attname::text FROM unnest(confkey) WITH ORDINALITY k(n, place)
              JOIN pg_attribute ON (attrelid, attnum) = (confrelid, n) ORDER BY place),
        (confrelid = t.oid OR confrelid IN (SELECT relid FROM pg_partition_tree(t.oid)))
            AND has_table_privilege(t.oid, 'SELECT') AND has_table_privilege(c.oid, 'SELECT')
            AND has_schema_privilege(n.oid, 'USAGE') AND NOT row_security_active(c.oid)
    FROM pg_constraint JOIN pg_class t ON t.oid = %(table)s::regclass
        JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = c.relnamespace
        JOIN pg_class p ON p.oid = confrelid JOIN pg_namespace pn ON pn.oid = p.relnamespace
    WHERE contype = 'f' AND confdeltype IN ('c', 'n', 'd') AND confrelid IN (SELECT id FROM reached)
        -- A view's own trigger writes all the tables that the view joins.
        AND NOT (t.relkind = 'v' AND t.relhastriggers AND conrelid IN (SELECT id FROM reached))
"""
# The rows of a table that this transaction has deleted or updated.
_CHANGED_ROWS = """
    SELECT pg_stat_get_xact_tuples_deleted(c.oid) + pg_stat_get_xact_tuples_updated(c.oid)
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE (nspname, relname) = (%s, %s)
"""
# The transactions that are writing to a table which ours has read.
_WRITERS = """
    SELECT DISTINCT theirs.virtualtransaction
    FROM pg_locks ours JOIN pg_locks theirs USING (database, relation) JOIN pg_class c ON c.oid = relation
    WHERE ours.pid = pg_backend_pid() AND theirs.pid IS DISTINCT FROM ours.pid AND theirs.mode = 'RowExclusiveLock'
        AND relation >= 16384 AND relkind IN ('r', 'p')
"""


class Postgres(Database):
    system = "postgresql"

    def _regclass(self, table: sa.TableClause) -> str:
        return self.name_of(table).replace("%%", "%")

    def _rendered(self, query: sa.ClauseElement) -> str:
        """Render a query with its values quoted by the driver, as COPY takes no parameters."""
        from psycopg import ClientCursor

        compiled = query.compile(self.connection)
        return ClientCursor(driver(self.connection)).mogrify(str(compiled), compiled.construct_params())

    def _attributes(self, table: sa.TableClause) -> dict[str, Any]:
        return {name: rest for name, *rest in driver(self.connection).execute(_ATTRIBUTES, [self._regclass(table)])}

    def _described(self, query: str, table: sa.TableClause | None) -> list[Column]:
        found = postgres_types.describe(driver(self.connection), query)
        if table is None:
            return [Column(name, type_) for name, type_ in found]
        about = self._attributes(table)
        return [Column(name, type_, generated=about[name][0], identity=about[name][1]) for name, type_ in found]

    def source_columns(self, rows: Any) -> list[Column]:
        query = self._rendered(sa.select(sa.text("*")).select_from(rows).limit(0))
        return self._described(query, rows if isinstance(rows, sa.TableClause) else None)

    def target_columns(self, table: sa.TableClause) -> list[Column]:
        # By its row type, which needs no right to read it. Unqualified, a table named date would be the built-in type.
        query = "SELECT format_type(reltype, NULL) FROM pg_class WHERE oid = %s::regclass"
        [row_type] = driver(self.connection).execute(query, [self._regclass(table)]).fetchone()
        return self._described(f"SELECT (NULL::{row_type}).* LIMIT 0", table)

    def is_no_time(self, column: Column) -> Condition:
        return ~sa.func.isfinite(column_clause(column)) if column.type.kind in DATES else sa.false()

    def blocks(self, query: sa.Select[Any], columns: Sequence[Column]) -> Generator[bytes]:
        """Yield blocks of whole rows in COPY's text format."""
        driver(self.connection).execute("SET LOCAL bytea_output = hex")
        text = self._rendered(query.with_only_columns(*map(column_clause, columns)))
        with driver(self.connection).cursor().copy(f"COPY ({text}) TO STDOUT") as copy:
            yield from _read_blocks(copy)

    def read(self, query: sa.Select[Any], columns: Sequence[Column]) -> Generator[Batch]:
        with closing(self.blocks(query, columns)) as blocks:
            for block in blocks:
                yield copy_text.decode(block, len(columns))

    def unfinished_writes(self, rows: sa.Select[Any]) -> Callable[[], bool]:
        # A transaction that begins later takes greater numbers, so only these matter.
        waited_for = set(driver(self.connection).execute(_WRITERS))
        return lambda: bool(waited_for and waited_for & set(driver(self.connection).execute(_WRITERS)))

    @contextmanager
    def writing(self, table: str) -> Iterator[None]:
        # Two copies that replaced the same window at once would both insert it.
        self.connection.execute(
            sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(f"duly copy {table.lower()}")))
        )
        yield

    def check_name(self, what: str, name: str) -> None:
        if len(name.encode()) > 63:  # the server would cut it short
            raise name_too_long(what, name, "63 bytes")

    def new_type(self, source: ValueType, *, indexed: int = 0) -> Type:
        is_own = source.system == "postgresql" and self.connection.scalar(sa.select(sa.func.to_regtype(source.name)))
        return RawType(source.name if is_own else new_type_name(source, "postgresql"))

    def cascades(self, table: sa.TableClause) -> list[ForeignKey]:
        found = driver(self.connection).execute(_CASCADES, {"table": self._regclass(table)})
        return [
            ForeignKey(
                tables.table_clause(schema, name, ()), own, tables.table_clause(parent_schema, parent, ()), *rest
            )
            for schema, name, own, parent_schema, parent, *rest in found
        ]

    def followed_by(self, delete: sa.Delete, keys: Sequence[ForeignKey]) -> list[ForeignKey]:
        """The server's own counts also cover the rows that we may not read."""

        def changed(key: ForeignKey) -> int:
            return int(driver(self.connection).execute(_CHANGED_ROWS, [key.table.schema, key.table.name]).fetchone()[0])

        if self.run("SHOW track_counts").scalar() == "off":
            return super().followed_by(delete, keys)
        before = list(map(changed, keys))
        deleted = self.connection.execute(delete).rowcount
        own = [deleted * (self.name_of(key.table) == self.name_of(key.parent)) for key in keys]
        return [key for key, *rows in zip(keys, before, own, strict=True) if changed(key) > sum(rows)]

    def may_keep_rows(self, table: sa.TableClause) -> bool:
        may_keep = "relhastriggers OR relhasrules OR relhassubclass OR row_security_active(oid)"
        return self._is(table, f"({may_keep}) AND has_table_privilege(oid, 'SELECT')")

    def expression(self, table: sa.TableClause, column: Column) -> str | None:
        return str(self._attributes(table)[column.name][3])

    def comparable(self, values: sa.ColumnElement[Any], type_: ValueType) -> sa.ColumnElement[Any]:
        has_equality = type_.kind not in ("other", "array") and type_.name != "json"
        return values if has_equality else sa.cast(values, sa.Text())

    def changed_values(
        self, values: Sequence[str | None], source: ValueType, target: ValueType
    ) -> list[tuple[int, str]]:
        """Ask the server which values a type would change, for types that only it knows. Gives their new text too."""
        name = target.name.replace("%", "%%")
        unlimited = (
            "interval"
            if target.kind == "interval"
            else name.partition("(")[0].replace("bit", "varbit", name.startswith("bit("))
        )
        # Text has no value but the one that the type reads in it, so only the type's limits can change that.
        expected = f"format('%%s', given::{unlimited})" if source.kind == "text" else "given"
        query = f"""
            SELECT place::int - 1, format('%%s', given::{name}) FROM unnest(%s::text[]) WITH ORDINALITY v(given, place)
            WHERE given IS NOT NULL AND format('%%s', given::{name}) <> {expected}
        """
        return list(driver(self.connection).execute(query, [list(values)]))

    def _copy(self, name: str, columns: Sequence[Column], batches: Iterable[Any]) -> int:
        names = ", ".join(self.quote(column.name) for column in columns)
        cursor = driver(self.connection).cursor()
        with cursor.copy(f"COPY {name} ({names}) FROM STDIN".replace("%%", "%")) as copy:
            for batch in batches:
                copy.write(batch if isinstance(batch, bytes) else copy_text.encode(batch))
                _flush(driver(self.connection).pgconn)
        return int(cursor.rowcount)

    @contextmanager
    def _staged(self, table: sa.TableClause, columns: Sequence[Column]) -> Iterator[sa.TableClause]:
        """Yield an empty temporary table with the target's types."""
        names = ", ".join(self.quote(column.name) for column in columns)
        self.run(f"CREATE TEMP TABLE duly_stage AS SELECT {names} FROM {self.name_of(table)} WITH NO DATA")
        yield tables.table_clause("pg_temp", "duly_stage", columns)
        self.run("DROP TABLE pg_temp.duly_stage")

    def _insert_from(self, table: sa.TableClause, columns: Sequence[Column], rows: sa.Select[Any]) -> int:
        names = ", ".join(self.quote(column.name) for column in columns)
        into = f"INSERT INTO {self.name_of(table)} ({names}) OVERRIDING SYSTEM VALUE"
        return self.run(f"{into} {rows.compile(self.connection)}").rowcount

    def _is(self, table: sa.TableClause, condition: str) -> bool:
        query = f"SELECT {condition} FROM pg_class WHERE oid = %s::regclass"
        return bool(driver(self.connection).execute(query, [self._regclass(table)]).fetchone()[0])

    def counts_rows(self, table: sa.TableClause) -> bool:
        # A trigger on a parent table may send rows to its children.
        return self._is(table, "relkind = 'p' OR (relkind = 'r' AND NOT relhassubclass)")

    def insert(self, table: sa.TableClause, columns: Sequence[Column], batches: Iterable[Any]) -> int | None:
        if self._is(table, "row_security_active(oid) OR relkind = 'v'"):  # COPY serves neither
            with self._staged(table, columns) as stage:
                self._copy("pg_temp.duly_stage", columns, batches)
                taken = self._insert_from(table, columns, sa.select(stage))
        else:
            taken = self._copy(self.name_of(table), columns, batches)
        return taken if self.counts_rows(table) else None

    def upsert(
        self, table: sa.TableClause, columns: Sequence[Column], key: list[str], by: str | None, batches: Iterable[Any]
    ) -> Repeats:
        with self._staged(table, columns) as stage:
            self.run(f"ALTER TABLE duly_stage {', '.join(f'ALTER {self.quote(name)} SET NOT NULL' for name in key)}")
            staged = self._copy("pg_temp.duly_stage", columns, batches)
            repeats = self._drop_repeats(key, by)
            staged -= repeats.rows
            self.run("ANALYZE duly_stage")
            about = self._attributes(table)
            fixed = [column.name for column in columns if about[column.name][2] and column.name not in key]
            self._check_identities(table, stage, key, fixed)
            *update, insert = merge(table, key, {each.name: stage.c[each.name] for each in columns}, stage, fixed)
            taken = sum(self.connection.execute(statement).rowcount for statement in update)
            taken += self._insert_from(table, columns, insert.select)
            if update and taken < staged and self.counts_rows(table):
                raise rows_not_written(table.name, taken, staged)
        return repeats

    def _drop_repeats(self, key: list[str], by: str | None) -> Repeats:
        names = ", ".join(map(self.quote, key))
        order = f"{self.quote(by)} DESC, ctid DESC" if by else "ctid DESC"
        ranked = f"SELECT ctid AS place, row_number() OVER (PARTITION BY {names} ORDER BY {order}) FROM duly_stage"
        older = f"SELECT place FROM ({ranked}) ranked WHERE row_number > 1"
        as_text = ", ".join(f"{self.quote(name)}::text" for name in key)
        delete = f"DELETE FROM duly_stage WHERE ctid IN ({older}) RETURNING ARRAY[{as_text}] AS key"
        found = self.run(f"WITH dropped AS ({delete}) SELECT count(*) AS n, min(key) AS key FROM dropped").one()
        return Repeats(found.n, tuple(found.key or ()))

    def _check_identities(self, table: sa.TableClause, stage: sa.TableClause, key: list[str], fixed: list[str]) -> None:
        for name in fixed:
            same_key = [table.c[part] == stage.c[part] for part in key]
            differing = sa.select(stage.c[name], table.c[name]).where(
                *same_key, stage.c[name].is_distinct_from(table.c[name])
            )
            if found := self.connection.execute(differing.limit(1)).first():
                raise ActionFailed(
                    f"column {name!r} cannot hold {found[0]}: it is generated always, and that row has {found[1]}. "
                    "Leave it out with 'query', or make it the 'key'",
                    "sql",
                )


def _read_blocks(copy: Any) -> Iterator[bytes]:
    """Take the rows that have arrived straight from libpq, since psycopg's reading costs more than the row."""
    from psycopg import errors, pq

    connection, block = copy.connection.pgconn, bytearray()
    take, size = connection.get_copy_data, 0
    while size >= 0 and (row := copy.read()):  # it waits, in a way that a signal can end
        while row:
            block += row
            if len(block) >= _BLOCK:
                yield bytes(block)
                block.clear()
            size, row = take(1)
    for result in list(iter(connection.get_result, None)):
        if result.status != pq.ExecStatus.COMMAND_OK:
            raise errors.error_from_result(result)
    if block:
        yield bytes(block)


def _flush(connection: Any) -> None:
    """Wait until the server has taken what was written. libpq would buffer all that a slow server has not."""
    if connection.flush():
        ready = select.poll()
        ready.register(connection.socket, select.POLLIN | select.POLLOUT)
        while connection.flush():
            ready.poll(1000)
            connection.consume_input()
