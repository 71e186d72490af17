"""Compiles Core queries so that SQLite's planner takes the indexes and the join order that they are written for."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite.base import SQLiteCompiler


class PlannedCompiler(SQLiteCompiler):
    def get_from_hint_text(self, table: sa.FromClause, text: str | None) -> str | None:
        return text

    def visit_join(self, join: sa.Join, asfrom: bool = False, from_linter: Any = None, **options: Any) -> Any:
        if join.isouter:
            return super().visit_join(join, asfrom, from_linter, **options)  # type: ignore[no-untyped-call]
        assert join.onclause is not None
        left, right = (self.process(side, asfrom=True, **options) for side in (join.left, join.right))
        return f"{left} CROSS JOIN {right} ON {self.process(join.onclause, **options)}"  # SQLite never reorders these

    # A partial index on `flag` does not match the usual `flag = 1`.
    def visit_is_true_unary_operator(self, element: Any, operator: Any, **options: Any) -> str:
        return self.process(element.element, **options)

    def visit_is_false_unary_operator(self, element: Any, operator: Any, **options: Any) -> str:
        return f"NOT {self.process(element.element, **options)}"
