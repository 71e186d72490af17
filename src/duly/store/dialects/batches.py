"""A batch is one statement. Most of its columns hold one value for all rows, and those are sent only once."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from duly.store.dialects.base import Columns

encode = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, check_circular=False).encode


class Batch(NamedTuple):
    alike: dict[str, Any]
    varying: dict[str, Sequence[Any]]


def split(columns: Columns, rows: Sequence[Sequence[Any]]) -> Batch:
    if len(rows) == 1:
        return Batch(dict(zip(columns, rows[0], strict=True)), {})
    batch = Batch({}, {})
    for name, values in zip(columns, zip(*rows, strict=True), strict=True):
        # The first column always counts as varying, so that equal rows are still so many rows.
        if batch.varying and values.count(values[0]) == len(values):
            batch.alike[name] = values[0]
        else:
            batch.varying[name] = values
    return batch
