"""Creates the target table of a `copy`, and adds the columns that its source has gained."""

from collections.abc import Sequence

import sqlalchemy as sa

from duly.execution.actions.copy import tables
from duly.execution.actions.copy.databases.base import Database
from duly.execution.actions.copy.source import RowSource
from duly.execution.actions.copy.tables import quoted
from duly.execution.actions.copy.values.types import Column
from duly.execution.actions.errors import ActionFailed


def create_table(database: Database, name: str, source: RowSource, key: Sequence[str]) -> bool:
    """Create the target table. Returns False if the source has no rows yet and only rows could show its types."""
    types = {column.name: source.new_type(column, database.system) for column in source.columns}
    if database.system != "sqlite" and any(each.kind == "any" for each in types.values()) and not source.count(None):
        return False
    schema, table = tables.split_name(name)
    _check_names(database, list(types))
    key = [tables.find_column(part, source.columns, source.label).name for part in key]
    ordering = source.ordering.name if source.ordering and [source.ordering.name] != key else None
    definitions = [
        sa.Column(
            quoted(column),
            database.new_type(type_, indexed=len(key) if column in key else int(column == ordering)),
            index=column == ordering,
        )
        for column, type_ in types.items()
    ]
    unique = [sa.UniqueConstraint(*key)] if key else []
    database.create(sa.Table(quoted(table), sa.MetaData(), *definitions, *unique, schema=schema))
    return True


def _check_names(database: Database, names: Sequence[str]) -> None:
    seen: dict[str, str] = {}
    for name in names:
        database.check_name("column", name)
        if database.system != "postgresql" and seen.setdefault(name.lower(), name) != name:
            both = f"the columns {seen[name.lower()]!r} and {name!r} have the same name in the target"
            raise ActionFailed(f"{both}. Rename one, as with AS in 'query'", "sql")


def gained_columns(source: RowSource, names: Sequence[str]) -> list[Column]:
    """Return the source's columns that a target with these names lacks."""
    return [column for column in source.columns if tables.pick(column.name, names) is None]


def add_columns(database: Database, table: sa.TableClause, source: RowSource) -> None:
    for column in gained_columns(source, [each.name for each in database.target_columns(table)]):
        type_ = source.new_type(column, database.system)
        if type_.kind == "any" and database.system != "sqlite" and not source.count(None):
            continue
        database.check_name("column", column.name)
        definition = database.new_type(type_).compile(database.connection.dialect)
        database.alter(f"ALTER TABLE {database.name_of(table)} ADD {database.quote(column.name)} {definition}")
        database.ctx.log.info(f"Added the column {column.name!r} to {table.name}")
