"""The job that every scheduler runs. It records its due time and its start, in a file that all processes share."""

import math
import os
import struct
import time
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

if TYPE_CHECKING:
    import duly

VARIABLE = "BENCH_STARTS"
SLACK = "BENCH_SLACK"
"""The variable that holds how many seconds more a set-up gets."""
_START = struct.Struct("dd")


class TooSlow(Exception):
    """The set-up has run into the time to be measured, so the trial must be repeated."""


@cache
def _file() -> BinaryIO:
    return Path(os.environ[VARIABLE]).open("ab", buffering=0)


def record_start(due: float) -> None:
    _file().write(_START.pack(due, time.time()))


def job(ctx: "duly.Context") -> None:
    record_start(ctx.due_at.timestamp())


def stateless_job(ctx: "duly.Context") -> None:
    """Unlike `job`, this keeps no file open, so its tasks may share a warm child."""
    started, fd = time.time(), os.open(os.environ[VARIABLE], os.O_WRONLY | os.O_APPEND)
    os.write(fd, _START.pack(ctx.due_at.timestamp(), started))
    os.close(fd)


def nothing() -> None:
    """A job that is only load."""


def starts() -> list[tuple[float, float]]:
    """Return (due, started) for each job that has started."""
    data = Path(os.environ[VARIABLE]).read_bytes()
    return list(_START.iter_unpack(data[: len(data) - len(data) % _START.size]))


def wait_for_starts(count: int, timeout: float = 90) -> list[tuple[float, float]]:
    """Wait until that many jobs have started, and return (due, started) for each."""
    path, deadline = Path(os.environ[VARIABLE]), time.monotonic() + timeout
    while (seen := path.stat().st_size // _START.size) < count:
        if time.monotonic() > deadline:
            raise TimeoutError(f"only {seen} of {count} jobs started")
        time.sleep(0.05)
    return starts()[:count]


def percentile(values: list[float], share: float) -> float:
    return sorted(values)[math.ceil(share * len(values)) - 1]


def p99_lateness(count: int) -> float:
    return percentile([started - due for due, started in wait_for_starts(count)], 0.99)


def rate_since(launched: float, count: int) -> float:
    return count / (max(started for _, started in wait_for_starts(count)) - launched)


def whole_second_in(seconds: float) -> int:
    return math.ceil(time.time() + seconds + float(os.environ.get(SLACK, 0)))


def check_ready_before(due: float) -> None:
    if time.time() > due - 0.2:
        raise TooSlow(f"setting up took until {time.time() - due:+.1f} s from the due time")
