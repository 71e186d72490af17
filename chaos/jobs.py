"""The jobs. Those of the chaos run tell the witness, a plain file, of their start and their end."""

import os
import time
import zlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duly import Context

# The same fields as `_testify` writes. A shell has no monotonic clock.
SHELL_JOB = """
facts="$DULY_TASK $DULY_RUN_ID $DULY_ATTEMPT $DULY_NOMINAL_AT - - 0 $$ $CHAOS_NODE"
say() { echo "$1 $facts" >> "$DULY_PARAM_WITNESS"; }
say start; sleep "$DULY_PARAM_SECONDS"; say ok
"""


def work(ctx: "Context", witness: str, seconds: float = 0, fails: float = 0, edition: int = 0) -> dict[str, int]:
    """`fails` is the share of attempts that do. An apply changes `edition`."""
    _testify(witness, "start", ctx)
    if seconds:
        time.sleep(seconds)
    if zlib.crc32(f"{ctx.task} {ctx.run_id} {ctx.attempt}".encode()) % 1000 < fails * 1000:
        _testify(witness, "failed", ctx)
        raise RuntimeError("as planned")
    _testify(witness, "ok", ctx)
    return {"attempt": ctx.attempt}


def chatter() -> dict[str, int]:
    """For the soak, as is `fail`."""
    print("one line for the log")
    return {"answer": 42}


def fail() -> None:
    raise RuntimeError("as planned")


def _testify(witness: str, what: str, ctx: "Context") -> None:
    window = [instant.isoformat() for instant in ctx.window] if ctx.window else ["-", "-"]
    node = os.environ.get("CHAOS_NODE", "-")
    fields = what, ctx.task, ctx.run_id, ctx.attempt, ctx.nominal_at.isoformat(), *window, time.monotonic(), os.getpid()
    file = os.open(witness, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    try:
        os.write(file, f"{' '.join(map(str, fields))} {node}\n".encode())
    finally:
        os.close(file)
