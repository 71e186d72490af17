"""What the measures of a task's latest successful runs suggest. One odd run is never enough."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from statistics import median_low
from typing import Literal, NamedTuple

from duly.timing.durations import format_duration
from duly.timing.instants import SECOND, Micros

HintKind = Literal["writes_nothing", "finds_nothing", "slow_source", "slow_destination", "growing", "overrunning"]

RUNS_CONSIDERED = 20
_LATEST = 5
_FEWEST = 3
_NOTICEABLE = 2 * SECOND


class Measured(NamedTuple):
    duration: Micros
    rows_read: int | None = None
    rows_written: int | None = None
    read_time: Micros | None = None
    write_time: Micros | None = None


def hints(runs: Sequence[Measured], interval: Micros | None) -> list[tuple[HintKind, str]]:
    """`runs` are newest first. `interval` is the usual time between the schedule's occurrences."""
    latest = runs[:_LATEST]
    if len(latest) < _FEWEST:
        return []
    return [*_of_rows(latest), *_of_sides(latest), *_of_duration(latest, runs[_LATEST:], interval)]


def _of_rows(latest: Sequence[Measured]) -> Iterator[tuple[HintKind, str]]:
    read, these = sum(run.rows_read or 0 for run in latest), f"The last {len(latest)} successful runs"
    if all(run.rows_read == 0 and not run.rows_written for run in latest):
        yield "finds_nothing", f"{these} found nothing to read. Check the source, its filter and the window."
    elif read and all(run.rows_written == 0 for run in latest):
        yield "writes_nothing", f"{these} read {read:,} rows and wrote none. Check the filter and the destination."


def _of_sides(latest: Sequence[Measured]) -> Iterator[tuple[HintKind, str]]:
    if any(run.read_time is None or run.write_time is None for run in latest):
        return
    reading, writing = (
        median_low(run.read_time or 0 for run in latest),
        median_low(run.write_time or 0 for run in latest),
    )
    if max(reading, writing) < max(_NOTICEABLE, median_low(run.duration for run in latest) // 2):
        return
    times = f"reading takes {_words(reading)} a run and writing {_words(writing)}"
    if reading >= 3 * writing:
        yield "slow_source", f"The source is the slow side: {times}. Check its load, its query and its indexes."
    elif writing >= 3 * reading:
        yield "slow_destination", f"The destination is the slow side: {times}. Check its load, locks and indexes."


def _of_duration(
    latest: Sequence[Measured], earlier: Sequence[Measured], interval: Micros | None
) -> Iterator[tuple[HintKind, str]]:
    usual = median_low(run.duration for run in latest)
    if len(earlier) >= _FEWEST:
        before = median_low(run.duration for run in earlier[-_LATEST:])
        if usual >= max(before * 3 // 2, before + _NOTICEABLE):
            change = f"from {_words(before)} to {_words(usual)} over the last {len(latest) + len(earlier)}"
            yield "growing", f"Runs are growing longer: {change}. Check whether the data or the load has grown."
    if interval and usual > interval:
        facts = f"Runs take {_words(usual)}, and one is due every {_words(interval)}"
        yield "overrunning", f"{facts}. Lengthen the interval or speed the job up."


def _words(length: Micros) -> str:
    return format_duration(timedelta(microseconds=round(length, -6 if length >= 10 * SECOND else -3)))
