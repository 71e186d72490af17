"""PostgreSQL through a driver other than psycopg 3, such as psycopg2."""

from collections.abc import Generator, Sequence
from typing import Any

import sqlalchemy as sa

from duly.execution.actions.copy.databases import postgres_types
from duly.execution.actions.copy.databases.base import Database
from duly.execution.actions.copy.tables import column_clause
from duly.execution.actions.copy.values.types import DATES, Batch, Column

# Drivers round JSON's numbers, take a month for 30 days, 'infinity' for the year 9999 and 24:00 for midnight.
_READ_AS_TEXT = ("json", "interval", "time", *DATES)
_TYPE_NAME = sa.text("SELECT format_type(CAST(:oid AS oid), NULL)")


class PortablePostgres(Database):
    def source_columns(self, rows: Any) -> list[Column]:
        with self.connection.execute(sa.select(sa.text("*")).select_from(rows).limit(0)) as result:
            oids = [each[1] for each in result.cursor.description]
        names = {oid: self.connection.scalar(_TYPE_NAME, {"oid": oid}) for oid in set(oids)}
        types = [postgres_types.parse(names[oid], names[oid], opaque=False) for oid in oids]
        return [
            Column(column.name, type_) if (type_.element or type_).kind in _READ_AS_TEXT else column
            for column, type_ in zip(super().source_columns(rows), types, strict=True)
        ]

    def read(self, query: sa.Select[Any], columns: Sequence[Column]) -> Generator[Batch]:
        chosen = (
            column_clause(each) if each.dynamic else sa.cast(column_clause(each), sa.Text()).label(None)
            for each in columns
        )
        for rows in self.fetch(query.with_only_columns(*chosen)):
            yield Batch(list(zip(*rows, strict=True)))
