"""Checks that a target's generated columns will hold the values that the source has for them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from duly.execution.actions.copy.databases.base import Database
from duly.execution.actions.copy.values.types import Batch, Column
from duly.execution.actions.errors import ActionFailed


def check_generated(
    database: Database, table: sa.TableClause, columns: Sequence[Column], batches: Iterable[Batch]
) -> None:
    """Have the server compute each expression in a temporary table, and refuse a value that differs.

    The generated columns come last.
    """
    generated = [column for column in columns if column.generated]
    results = [replace(column, name=f"duly_result_{place}") for place, column in enumerate(generated)]
    with database.scratch_table(table, [*columns, *generated], [*columns, *results]) as scratch:
        if scratch is not None:
            # The results start as the given values, since their columns may refuse NULL.
            doubled = (Batch([*batch.columns, *batch.columns[-len(generated) :]]) for batch in batches)
            database.insert(scratch, [*columns, *results], doubled)
        for column, result in zip(generated, results, strict=True):
            if scratch is None or not _work_out(database, scratch, result, database.expression(table, column)):
                database.ctx.log.warning(
                    f"The target generates {column.name!r}, and the source's values could not be compared with it. "
                    f"To accept that, give allow_loss: [{column.name}]"
                )
                continue
            given, made = (database.comparable(scratch.c[each.name], each.type) for each in (column, result))
            query: Any = sa.select(scratch.c[column.name], scratch.c[result.name]).where(given.is_distinct_from(made))
            if found := database.connection.execute(query.limit(1)).first():
                value, other = ("NULL" if each is None else repr(str(each)[:60]) for each in found)
                raise ActionFailed(
                    f"column {column.name!r} cannot hold {value}: the target generates it, and would make it {other}. "
                    f"Leave it out with 'query', or accept the loss with allow_loss: [{column.name}]",
                    "sql",
                )


def _work_out(database: Database, scratch: sa.TableClause, result: Column, expression: str | None) -> bool:
    """Return False if the expression is unknown, or needs a column that the source lacks."""
    if not expression:
        return False
    return database.attempt(sa.update(scratch).values({result.name: sa.literal_column(f"({expression})")}))
