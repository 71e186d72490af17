"""Writes the rows of a `copy` to a table."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from duly.execution.actions.copy import tables
from duly.execution.actions.copy.cursor import CursorRange
from duly.execution.actions.copy.databases.base import Condition, Database, time_kind
from duly.execution.actions.copy.databases.postgres import Postgres
from duly.execution.actions.copy.databases.sqlite import affinity
from duly.execution.actions.copy.generated import check_generated
from duly.execution.actions.copy.new_table import gained_columns
from duly.execution.actions.copy.replaced_rows import ReplacedRows
from duly.execution.actions.copy.source import RowSource, Span, within
from duly.execution.actions.copy.tables import column_clause
from duly.execution.actions.copy.values.convert import Converter, convert_batch
from duly.execution.actions.copy.values.types import NUMBERS, Batch, Loss
from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.sql.connections import RawType, translate_errors
from duly.execution.context import Context
from duly.model.actions.base import shown_connection
from duly.model.actions.copy import CopySpec
from duly.text import plural

NEW_COLUMNS_ADVICE = " If the source has gained it, use 'new_columns: add' or 'new_columns: ignore'."


class TableTarget:
    """An existing table in which rows are replaced, appended or upserted."""

    def __init__(
        self, database: Database, table: sa.TableClause, source: RowSource, spec: CopySpec, ctx: Context
    ) -> None:
        self.database, self._source, self._spec, self._ctx = database, source, spec, ctx
        self.label = f"{shown_connection(spec.to or '')}.{table.name}"
        self._all_columns = columns = database.target_columns(table)
        self.gained = gained_columns(source, [each.name for each in columns]) if spec.new_columns != "fail" else []
        pairs = [
            (column, tables.find_column(column.name, columns, self.label, NEW_COLUMNS_ADVICE))
            for column in source.columns
            if column not in self.gained
        ]
        lossy = [name.lower() for name in spec.allow_loss]
        compared = [(src, dst) for src, dst in pairs if dst.generated and src.name.lower() not in lossy]
        pairs = [(src, dst) for src, dst in pairs if not dst.generated]
        self._columns, self._generated = [dst for _, dst in pairs], [dst for _, dst in compared]
        self.source_columns = [src for src, _ in pairs + compared]
        if not pairs or len(set(self._columns)) < len(pairs):
            what = "two columns for one" if pairs else "no column"
            raise ActionFailed(f"{source.label} has {what} of {self.label}. Check their names", "sql")
        self._table = tables.table_clause(table.schema, table.name, self._columns)
        self._key = [tables.find_column(part, self._columns, source.label).name for part in spec.key]
        self._ordering = tables.find_column(source.ordering.name, columns, self.label) if source.ordering else None
        converters = [Converter(src, dst, spec, ctx) for src, dst in pairs + compared]
        self._converters = [each if each.is_needed and not _same_in_sqlite(each) else None for each in converters]
        self._verified = [(index, each) for index, each in enumerate(converters) if _only_server_knows(each)]
        self._rolls_back = database.rolls_back(self._table)

    @property
    def takes_blocks(self) -> bool:
        """Whether PostgreSQL's rows can pass unparsed, since its types guarantee that every value fits."""
        return isinstance(self.database, Postgres) and not any(self._converters) and not self.reads_first

    @property
    def reads_first(self) -> bool:
        """Whether all rows must be checked before the first is written."""
        return bool(self._verified or self._generated) or not self._rolls_back

    @property
    def converts_times(self) -> bool:
        """Whether naive times become instants on the way, or the reverse. SQLite keeps each as it comes."""
        if self._ordering is None or not self._source.time_kind or self.database.system == "sqlite":
            return False
        src, dst = self._source.time_kind, time_kind(self._ordering)
        if self._spec.write == "replace" and dst == "date" and src not in ("date", "mixed"):
            hint = "so 'replace' could not find a window's rows again. Make it a timestamp"
            raise ActionFailed(f"column {self._ordering.name!r} of {self.label} keeps only the day, {hint}", "sql")
        return dst == "mixed" or (src != dst and {src, dst} != {"epoch", "aware"})

    def replaced(self, span: Span | None) -> ReplacedRows:
        return ReplacedRows(self.database, self._table, self.label, self._conditions(span))

    def _conditions(self, span: Span | None) -> list[Condition]:
        conditions, item = [], self._ctx.item
        if span and self._ordering:
            is_number = isinstance(span, CursorRange) and not isinstance(span.last, str)
            if is_number and self._ordering.type.kind not in (*NUMBERS, "any"):
                hint = "so its rows cannot be found by the cursor. Make it a number"
                raise ActionFailed(
                    f"column {self._ordering.name!r} of {self.label} is {self._ordering.type}, {hint}", "sql"
                )
            conditions.append(within(self.database, self._ordering, span))
        if self._spec.item_column:
            if item is None or isinstance(item, dict | list):
                raise ActionFailed("'item_column' needs for_each over single values, such as names or numbers")
            column = tables.find_column(self._spec.item_column, self._all_columns, self.label)
            conditions.append(column_clause(column) == sa.literal(item, RawType()))
        return conditions

    def count(self, span: Span | None) -> int:
        return self.replaced(span).count()

    def is_empty(self) -> bool:
        query: Any = sa.select(sa.literal_column("1")).select_from(self._table).where(*self._conditions(None))
        may_read = self.database.attempt(query.limit(0))
        return may_read and self.database.connection.execute(query.limit(1)).first() is None

    def converted(self, batches: Iterable[Any]) -> Iterator[Any]:
        for batch in batches:
            yield batch if isinstance(batch, bytes) else convert_batch(batch, self._converters)
        for converter in filter(None, self._converters):
            converter.report()

    def verify(self, batches: Callable[[], Iterator[Batch]]) -> None:
        """Have the server check what only it knows: the values of its own types, and of generated columns."""
        for batch in batches() if self._verified else ():
            self._verify_types(batch)
        if self._generated:
            check_generated(self.database, self._table, [*self._columns, *self._generated], batches())

    def _verify_types(self, batch: Batch) -> None:
        for index, converter in self._verified:
            assert isinstance(self.database, Postgres)
            values, target = batch.columns[index], converter.target.type
            source = converter.source.type
            if converter.source.dynamic or (target.kind == "interval" and source.kind != "interval"):
                source = replace(source, kind="text")
            for place, stored in self.database.changed_values(values, source, target):
                converter.lose(Loss(f"{target} would make it {stored!r}", stored), values[place], batch, place)

    def write(self, batches: Iterable[Any], span: Span | None) -> int | None:
        """Write converted rows. Returns how many the table took, if that can be known."""
        if self._generated:
            batches = (Batch(batch.columns[: len(self._columns)]) for batch in batches)
        replaced = self.replaced(span) if self._spec.write == "replace" else None
        with nullcontext() if self._rolls_back else self._without_transaction(replaced):
            if replaced:
                replaced.delete()
            if not self._key:
                return self.database.insert(self._table, self._columns, batches)
            self._upsert(batches)
        return None

    def _upsert(self, batches: Iterable[Any]) -> None:
        by = self._ordering.name if self._ordering and self._ordering in self._columns else None
        repeats = self.database.upsert(self._table, self._columns, self._key, by, batches)
        if repeats.rows:
            key = ", ".join(f"{name} = {str(part)[:60]}" for name, part in zip(self._key, repeats.example, strict=True))
            winner = f"the one with the greatest {by!r}" if by and by not in self._key else "the last one read"
            self._ctx.log.warning(
                f"Left out {plural(repeats.rows, 'row')} of {self._source.label} whose key occurs more than once, such "
                f"as {key}, and kept {winner}. If they are different rows, add the columns that differ to 'key'"
            )

    @contextmanager
    def _without_transaction(self, replaced: ReplacedRows | None) -> Iterator[None]:
        """Put back the old rows of a table that no rollback restores, or else say what a failure leaves in it."""
        lacks = f"{self.label} has no transactions"
        if self._ctx.atomic:
            self._ctx.log.warning(f"{lacks}, so its rows stay even if a later step fails")
        stored = [column for column in self._all_columns if not column.generated]
        outcome = "it may have lost old rows, and hold some of the new" if replaced else "the rows written so far stay"
        try:
            with translate_errors(self.label), replaced.restored_on_failure(stored) if replaced else nullcontext():
                yield
        except ActionFailed as failure:
            note = "The old rows were put back" if replaced and replaced.is_restored else f"{lacks}, so {outcome}"
            raise ActionFailed(f"{failure}. {note}", failure.reason) from None
        except BaseException:
            self._ctx.log.warning(f"{lacks}, so {outcome}")
            raise


def _same_in_sqlite(converter: Converter) -> bool:
    """Return whether both columns are SQLite's and coerce alike, so that the target stores what the source did."""
    source, target = converter.source.type, converter.target.type
    if not source.system == "sqlite" == target.system or converter.target.fills_null:
        return False
    return affinity(target.name) in (affinity(source.name), ("any", True))


def _only_server_knows(converter: Converter) -> bool:
    source, target = converter.source.type, converter.target.type
    if target.system != "postgresql" or target.kind not in ("other", "interval"):
        return False
    is_unlimited = target.name == "interval" and source.kind in ("interval", "time", "text")
    return target.opaque or not (source == target or is_unlimited)
