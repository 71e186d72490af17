"""Inserting or updating many rows with one plain SQL statement, as enqueueing and finishing runs must."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

encode = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, check_circular=False).encode


@dataclass(frozen=True, eq=False)
class BatchStatement:
    """SQL in which `{column}` stands for each row's value, and `{0}` for the FROM clause that yields the rows."""

    template: str
    columns: dict[str, sa.types.TypeEngine[Any]]

    def split(self, rows: Sequence[Sequence[Any]]) -> tuple[dict[str, Any], dict[str, Sequence[Any]]]:
        """Return the columns that hold one value for all rows, which are sent only once, and those that vary."""
        if len(rows) == 1:
            return dict(zip(self.columns, rows[0], strict=True)), {}
        constant: dict[str, Any] = {}
        varying: dict[str, Sequence[Any]] = {}
        for name, values in zip(self.columns, zip(*rows, strict=True), strict=True):
            # The first column always counts as varying, so that equal rows are still so many rows.
            if varying and values.count(values[0]) == len(values):
                constant[name] = values[0]
            else:
                varying[name] = values
        return constant, varying


def batch_insert(
    table: sa.Table, names: Sequence[str], on_conflict: str = "", where: str = "true", returning: str = ""
) -> BatchStatement:
    """Build an INSERT of the tuples for which `where` holds, in the order of `names`. JSON is passed as text."""
    values = ", ".join(f"{{{name}}}" for name in names)
    # Without a WHERE, SQLite would take the ON of ON CONFLICT for that of a join.
    tail = f"WHERE {where}" + (f" ON CONFLICT {on_conflict}" if on_conflict else "")
    tail += f" RETURNING {returning}" if returning else ""
    template = f"INSERT INTO {table.name} ({', '.join(names)}) SELECT {values} {{0}} {tail}"
    return BatchStatement(template, {name: table.c[name].type for name in names})


def batch_update(table: sa.Table, names: Sequence[str], returning: str = "", **formulas: str) -> BatchStatement:
    """Build an UPDATE from tuples in the order of `names`, the first of which is the key of the row.

    A formula replaces a plain assignment. In it the stored value is called by its name, and the new one `{name}`.
    """
    key, *others = names
    changes = {name: f"{{{name}}}" for name in others} | formulas
    assignments = ", ".join(f"{name} = {value}" for name, value in changes.items())
    template = f"UPDATE {table.name} SET {assignments} {{0}} WHERE {key} = {{{key}}}"
    template += f" RETURNING {returning}" if returning else ""
    return BatchStatement(template, {name: table.c[name].type for name in names})
