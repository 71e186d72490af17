"""The jobs of the chaos and soak runs. Chaos jobs append their start and end to the execution log, a plain file."""

import os
import time
import zlib
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duly import Context

# The same fields as `_record` writes. A shell has no monotonic clock.
SHELL_JOB = """
fields="$DULY_TASK $DULY_RUN_ID $DULY_ATTEMPT $DULY_NOMINAL_AT - - 0 $$ $CHAOS_NODE"
record() { echo "$1 $fields" >> "$DULY_PARAM_LOG_PATH"; }
record start; sleep "$DULY_PARAM_SECONDS"; record ok
"""


def work(ctx: "Context", log_path: str, seconds: float = 0, fails: float = 0, edition: int = 0) -> dict[str, int]:
    """Sleep, then succeed or fail. `fails` is the share of attempts that fail; an apply changes `edition`."""
    _record(log_path, "start", ctx)
    if seconds:
        time.sleep(seconds)
    if zlib.crc32(f"{ctx.task} {ctx.run_id} {ctx.attempt}".encode()) % 1000 < fails * 1000:
        _record(log_path, "failed", ctx)
        raise RuntimeError("as planned")
    _record(log_path, "ok", ctx)
    return {"attempt": ctx.attempt}


def step(ctx: "Context", log_path: str) -> None:
    """Log that a step has started. About one in three then fails."""
    line = f"{ctx.step} {ctx.run_id} {ctx.attempt}\n"
    with Path(log_path).open("a") as log:
        log.write(line)
    if zlib.crc32(line.encode()) % 3 == 0:
        raise RuntimeError("as planned")


def log_line() -> dict[str, int]:
    """A soak job that logs a line and returns a result."""
    print("one line for the log")
    return {"answer": 42}


def fail() -> None:
    raise RuntimeError("as planned")


def _record(log_path: str, what: str, ctx: "Context") -> None:
    window = [instant.isoformat() for instant in ctx.window] if ctx.window else ["-", "-"]
    node = os.environ.get("CHAOS_NODE", "-")
    fields = what, ctx.task, ctx.run_id, ctx.attempt, ctx.nominal_at.isoformat(), *window, time.monotonic(), os.getpid()
    file = os.open(log_path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    try:
        os.write(file, f"{' '.join(map(str, fields))} {node}\n".encode())
    finally:
        os.close(file)
