"""Trends of a task's runs: time ranges, bucket sums, and the hints drawn from its latest successful runs."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import median_low
from typing import Literal, NamedTuple

from duly.text import format_micros
from duly.timing.instants import DAY, HOUR, MINUTE, SECOND, Micros

RangeName = Literal["10m", "1h", "24h", "7d", "30d"]


class Range(NamedTuple):
    """A time range of the trend charts."""

    length: Micros
    step: Micros
    """The width of a point."""
    width: Micros
    """Of the stored buckets that make up a point."""

    def first(self, now: Micros) -> Micros:
        """Return the first point's start. Points lie on a fixed grid, so it may be a little before the range."""
        return floor(now - self.length, self.step)


RANGES: dict[RangeName, Range] = {
    "10m": Range(10 * MINUTE, 10 * SECOND, 10 * SECOND),
    "1h": Range(HOUR, MINUTE, 10 * SECOND),
    "24h": Range(DAY, 15 * MINUTE, 15 * MINUTE),
    "7d": Range(7 * DAY, 2 * HOUR, 2 * HOUR),
    "30d": Range(30 * DAY, 6 * HOUR, 2 * HOUR),
}
# How long the buckets of each width are needed. The later range of a width wins.
KEPT_FOR = {each.width: each.length + each.step for each in RANGES.values()}
MAX_SAMPLE = 2**46  # for one sample, so that a job's absurd count cannot overflow a bucket


class Sums(NamedTuple):
    """Totals over some attempts. A measure that none of them took is None."""

    runs: int = 0
    errors: int = 0
    duration: Micros = 0
    rows_read: int | None = None
    rows_written: int | None = None
    read_time: Micros | None = None
    write_time: Micros | None = None

    def plus(self, other: "Sums") -> "Sums":
        return Sums._make(a if b is None else b if a is None else a + b for a, b in zip(self, other, strict=True))


def of_attempt(failed: bool, errors: int | None, duration: Micros, *measures: int | None) -> Sums:
    """Return the sums of one attempt. Its errors are those that the job counted, and at least one if it failed."""
    values = (1, max(errors or 0, int(failed)), duration, *measures)
    return Sums._make(value and max(-MAX_SAMPLE, min(value, MAX_SAMPLE)) for value in values)


def covering(length: Micros) -> Range:
    """Return the finest range that reaches this far back, cut to that length."""
    found = next((each for each in RANGES.values() if each.length >= length), RANGES["30d"])
    return found._replace(length=min(length, found.length))


def floor(at: Micros, width: Micros) -> Micros:
    return at - at % width


def gathered(sums: Iterable[tuple[Micros, Sums]], width: Micros) -> dict[Micros, Sums]:
    """Add up sums into buckets of this width."""
    totals: dict[Micros, Sums] = {}
    for at, each in sums:
        start = floor(at, width)
        totals[start] = totals[start].plus(each) if start in totals else each
    return totals


def pauses(actions: Iterable[tuple[Micros, str]]) -> list[tuple[Micros, Micros | None]]:
    """Return the spans in which a task was paused, from its audited actions, oldest first. Other actions end one."""
    spans: list[tuple[Micros, Micros | None]] = []
    for at, action in actions:
        is_paused = bool(spans) and spans[-1][1] is None
        if action == "pause" and not is_paused:
            spans.append((at, None))
        elif action != "pause" and is_paused:
            spans[-1] = (spans[-1][0], at)
    return spans


HintKind = Literal["writes_nothing", "finds_nothing", "slow_source", "slow_destination", "growing", "overrunning"]

RUNS_CONSIDERED = 20
_LATEST = 5
_MIN_RUNS = 3
_NOTICEABLE = 2 * SECOND


class Measured(NamedTuple):
    """The measurements of one successful run."""

    duration: Micros
    rows_read: int | None = None
    rows_written: int | None = None
    read_time: Micros | None = None
    write_time: Micros | None = None


def hints(runs: Sequence[Measured], interval: Micros | None) -> list[tuple[HintKind, str]]:
    """Diagnose `runs`, newest first; one odd run is never enough. `interval` is the usual time between occurrences."""
    latest = runs[:_LATEST]
    if len(latest) < _MIN_RUNS:
        return []
    return [*_row_hints(latest), *_speed_hints(latest), *_duration_hints(latest, runs[_LATEST:], interval)]


def _row_hints(latest: Sequence[Measured]) -> Iterator[tuple[HintKind, str]]:
    read, these = sum(run.rows_read or 0 for run in latest), f"The last {len(latest)} successful runs"
    if all(run.rows_read == 0 and not run.rows_written for run in latest):
        yield "finds_nothing", f"{these} found nothing to read. Check the source, its filter and the window."
    elif read and all(run.rows_written == 0 for run in latest):
        yield "writes_nothing", f"{these} read {read:,} rows and wrote none. Check the filter and the destination."


def _speed_hints(latest: Sequence[Measured]) -> Iterator[tuple[HintKind, str]]:
    if any(run.read_time is None or run.write_time is None for run in latest):
        return
    reading = median_low(run.read_time or 0 for run in latest)
    writing = median_low(run.write_time or 0 for run in latest)
    if max(reading, writing) < max(_NOTICEABLE, median_low(run.duration for run in latest) // 2):
        return
    times = f"reading takes {format_micros(reading)} a run and writing {format_micros(writing)}"
    if reading >= 3 * writing:
        yield "slow_source", f"The source is the slow side: {times}. Check its load, its query and its indexes."
    elif writing >= 3 * reading:
        yield "slow_destination", f"The destination is the slow side: {times}. Check its load, locks and indexes."


def _duration_hints(
    latest: Sequence[Measured], earlier: Sequence[Measured], interval: Micros | None
) -> Iterator[tuple[HintKind, str]]:
    usual = median_low(run.duration for run in latest)
    if len(earlier) >= _MIN_RUNS:
        before = median_low(run.duration for run in earlier[-_LATEST:])
        if usual >= max(before * 3 // 2, before + _NOTICEABLE):
            change = (
                f"from {format_micros(before)} to {format_micros(usual)} over the last {len(latest) + len(earlier)}"
            )
            yield "growing", f"Runs are growing longer: {change}. Check whether the data or the load has grown."
    if interval and usual > interval:
        facts = f"Runs take {format_micros(usual)}, and one is due every {format_micros(interval)}"
        yield "overrunning", f"{facts}. Lengthen the interval or speed the job up."
