"""The table of types in docs/actions.md."""

import re

from duly.execution.actions.copy.values.types import BECOMES
from tools.reference.markdown import code, table

_HEADINGS = ("Source", "PostgreSQL", "MariaDB, MySQL", "SQLite", "Parquet", "CSV", "JSON Lines")
_TABLE = re.compile(r"(?<=<!-- The table is written by `make reference`\. -->\n\n)(?:\|.*\n)+")


def with_table(page: str) -> str:
    """Return the page with its table of types as the code has it."""
    rows = ([kind, *map(code, becomes[:4]), becomes.csv, becomes.jsonl] for kind, becomes in BECOMES.items())
    before, after = _TABLE.split(page)
    return f"{before}{table(_HEADINGS, rows)}\n{after}"
