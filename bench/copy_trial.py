"""One timed copy in a process of its own, by Duly or by dlt. It prints its seconds and its peak memory as JSON.

The clock starts after the imports, as it does in a warm child.
"""

import json
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

DIALECTS = "sqlalchemy.dialects.postgresql", "sqlalchemy.dialects.mysql"


def with_duly(options: dict[str, Any], window: list[str] | None) -> Callable[[], object]:
    act = import_module("tests.support.actions").Runner(Path.cwd())
    for name in ("duly.execution.actions.copy.run", "psycopg", "pymysql", *DIALECTS):
        import_module(name)
    if "from_file" in options or "file" in options:
        import_module("duly.execution.actions.copy.files.parquet")
        import_module("duly.execution.actions.copy.files.csv_reader")
    return lambda: act("copy", options, window=window)


def _read_floats(table: Any) -> Any:
    """SQLAlchemy reads MariaDB's DOUBLE as Decimal, for which dlt guesses another precision in each chunk."""
    table.c.value.type = import_module("sqlalchemy").Double()
    return table


def with_dlt(source: str, target: str, backend: str, file_format: str, state: str) -> Callable[[], object]:
    os.environ |= {"RUNTIME__DLTHUB_TELEMETRY": "false", "RUNTIME__LOG_LEVEL": "ERROR", "DLT_DATA_DIR": state}
    dlt, sql_table = import_module("dlt"), import_module("dlt.sources.sql_database").sql_table
    for name in ("connectorx", "pyarrow.parquet", "psycopg2", "adbc_driver_postgresql", "pymysql", *DIALECTS):
        import_module(name)
    is_database = target.startswith("postgresql")
    destination = (dlt.destinations.postgres if is_database else dlt.destinations.filesystem)(target)

    def copy() -> object:
        plain_url = {"conn": source.replace("+pymysql", "")} if backend == "connectorx" else None
        url = source.replace("postgresql:", "postgresql+psycopg2:")
        options = {"backend_kwargs": plain_url, "chunk_size": 100_000, "table_adapter_callback": _read_floats}
        rows = sql_table(url, table="readings", backend=backend, **options)
        pipeline = dlt.pipeline("bench", destination=destination, dataset_name="by_dlt")
        return pipeline.run(rows, loader_file_format=file_format, write_disposition="append")

    return copy


def peak_bytes() -> int:
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux, ru_maxrss starts at the size of the parent.
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def main(tool: str, arguments: str) -> None:
    with tempfile.TemporaryDirectory() as state:
        given = json.loads(arguments)
        copy = with_duly(**given) if tool == "duly" else with_dlt(**given, state=state)
        began = time.perf_counter()
        copy()
        print(json.dumps({"seconds": time.perf_counter() - began, "megabytes": peak_bytes() / 1e6}))


if __name__ == "__main__":
    main(*sys.argv[1:])
