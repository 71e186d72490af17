"""Reads by a growing column: the rows beyond the task's position, up to the greatest value that there is."""

import time
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal, InvalidOperation
from typing import Any

import sqlalchemy as sa

from duly.execution.actions.copy.databases.base import Condition, Database
from duly.execution.actions.copy.tables import column_clause
from duly.execution.actions.copy.timestamps import Bounds, kind_of, parse_time
from duly.execution.actions.copy.values.types import DATES, NUMBERS, Column
from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.sql.connections import RawType
from duly.execution.context import Context

Value = int | float | Decimal | str
MAX_WAIT = 300
_TICK = timedelta(microseconds=1)
_EARLIEST, _LATEST = datetime(1, 1, 3), datetime(9999, 12, 29)


@dataclass(frozen=True, slots=True)
class CursorRange:
    """The values beyond `after` and up to `last`. None is no limit."""

    after: Value | None
    last: Value | None
    ctx: Context
    includes_first: bool = False
    """Whether `after` itself is in it too."""

    @property
    def is_text(self) -> bool:
        """Whether its values are neither numbers nor times, so that only the source knows their order."""
        return any(isinstance(edge, str) and kind_of(edge) in (None, "epoch") for edge in (self.after, self.last))

    def _bounds(self) -> Bounds | None:
        if self.is_text or not any(isinstance(edge, str) for edge in (self.after, self.last)):
            return None
        start = (parse_time(self.after) or _EARLIEST) + (timedelta() if self.includes_first else _TICK)
        zone, edges = self.ctx.timezone, (start, (parse_time(self.last) or _LATEST) + _TICK)
        first, second = (edge.astimezone(zone) if edge.tzinfo else edge.replace(tzinfo=zone) for edge in edges)
        return Bounds(first, second, first.replace(tzinfo=None), second.replace(tzinfo=None))

    def condition(self, database: Database, column: Column) -> Condition:
        if bounds := self._bounds():
            return database.in_window(column, bounds)
        values = column_clause(column)
        conditions: list[Condition] = [values.is_not(None)]
        after, last = (
            sa.literal(float(edge) if isinstance(edge, Decimal) and database.system == "sqlite" else edge, RawType())
            for edge in (self.after, self.last)
        )
        if self.after is not None:
            conditions.append(values >= after if self.includes_first else values > after)
        if self.last is not None:
            conditions.append(values <= last)
        return sa.and_(*conditions)

    def holds(self, value: Any) -> bool:
        if bounds := self._bounds():
            return bounds.holds(value)
        try:
            number = Decimal(str(value))
            is_beyond = self.after is None or number > Decimal(str(self.after))
            return is_beyond and number <= Decimal(str(self.last))
        except InvalidOperation:
            return False

    def ties(self) -> "CursorRange":
        """The range of the rows that have the position's own value."""
        return replace(self, last=self.after, includes_first=True)


def _value(given: Any, column: Column) -> Value:
    """Return a position, or a value that was read, as the kind of value that the column holds."""
    kind = column.type.kind
    if isinstance(given, int | float | str) and column.dynamic:
        return given
    try:
        if kind in NUMBERS or isinstance(given, Decimal):
            if (number := Decimal(str(given))).is_finite():
                return int(number) if number == int(number) else float(number) if kind == "float" else number
        elif kind in ("text", "uuid") or kind_of(given) not in (None, "epoch"):
            return str(given)
    except InvalidOperation:
        pass
    fix = "Correct that row, or move the position with 'duly watermark'"
    raise ActionFailed(f"the cursor {column.name!r} ({column.type}) cannot be set to {given!r}. {fix}", "sql")


def next_range(database: Database, rows: sa.Select[Any], column: Column, stored: Any, ctx: Context) -> CursorRange:
    """Return what a run is to read. Its `last` is None if there is no row at all."""
    if column.type.kind not in (*NUMBERS, *DATES, "text", "uuid", "any"):
        raise ActionFailed(f"the cursor {column.name!r} holds {column.type}. Choose a number or a time", "sql")
    after = None if stored is None else _value(stored, column)
    values = column_clause(column)
    beyond = rows.where(CursorRange(after, None, ctx).condition(database, column))
    order: Any = values
    if column.type.kind == "timestamptz" and database.system == "mysql":
        order = sa.func.unix_timestamp(values)
    found = [batch.columns[0][0] for batch in database.read(beyond.order_by(order.desc()).limit(1), [column])]
    if not found:
        return CursorRange(after, after, ctx)
    span = CursorRange(after, _value(found[0], column), ctx)
    _wait_for_writers(database, rows.where(span.condition(database, column)), ctx)
    return span


def _wait_for_writers(database: Database, rows: sa.Select[Any], ctx: Context) -> None:
    """Numbers are given out in order but committed in any, and the position must not pass one that is still to come."""
    is_unfinished, began, announced = database.unfinished_writes(rows), time.monotonic(), False
    while is_unfinished():
        waited = time.monotonic() - began
        if waited > MAX_WAIT or ctx.sleep(0.1):
            reason = "an open transaction is writing to the source, and the cursor could skip its rows"
            raise ActionFailed(f"{reason}. End that transaction, or retry", "sql")
        if waited > 1 and not announced:
            ctx.log.notice("Waiting for open transactions that are writing to the source")
            announced = True
