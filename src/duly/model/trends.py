"""The ranges of the trends, and the sums that they are drawn from."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from duly.timing.instants import DAY, HOUR, MINUTE, SECOND, Micros

RangeName = Literal["10m", "1h", "24h", "7d", "30d"]


class Range(NamedTuple):
    length: Micros
    step: Micros
    """The width of a point."""
    width: Micros
    """Of the stored buckets that make up a point."""

    def first(self, now: Micros) -> Micros:
        """Points lie on a fixed grid, so the first may begin a little before the range does."""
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
_LARGEST = 2**46  # for one sample, so that a job's absurd count cannot overflow a bucket


class Sums(NamedTuple):
    """Over some attempts. A measure that none of them took is None."""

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
    """Its errors are those that the job counted, and at least one if it failed."""
    values = (1, max(errors or 0, int(failed)), duration, *measures)
    return Sums._make(value and max(-_LARGEST, min(value, _LARGEST)) for value in values)


def covering(length: Micros) -> Range:
    """The finest range that reaches this far back, cut to that length."""
    found = next((each for each in RANGES.values() if each.length >= length), RANGES["30d"])
    return found._replace(length=min(length, found.length))


def floor(at: Micros, width: Micros) -> Micros:
    return at - at % width


def gathered(sums: Iterable[tuple[Micros, Sums]], width: Micros) -> dict[Micros, Sums]:
    totals: dict[Micros, Sums] = {}
    for at, each in sums:
        start = floor(at, width)
        totals[start] = totals[start].plus(each) if start in totals else each
    return totals


def pauses(deeds: Iterable[tuple[Micros, str]]) -> list[tuple[Micros, Micros | None]]:
    """From a task's audited actions, oldest first. Anything but `pause` ends one."""
    spans: list[tuple[Micros, Micros | None]] = []
    for at, action in deeds:
        is_paused = bool(spans) and spans[-1][1] is None
        if action == "pause" and not is_paused:
            spans.append((at, None))
        elif action != "pause" and is_paused:
            spans[-1] = (spans[-1][0], at)
    return spans
