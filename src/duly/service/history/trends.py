"""A task's measures over time, and the hints that follow from them."""

from itertools import islice, pairwise
from statistics import median_high

from duly.model.history.trends import (
    RANGES,
    RUNS_CONSIDERED,
    HintKind,
    Measured,
    Range,
    RangeName,
    Sums,
    gathered,
    hints,
    pauses,
)
from duly.model.runs.overrides import MARKED
from duly.service.context import TopicService, one_of
from duly.service.views import Instant, Seconds, View
from duly.store.admin import audit
from duly.store.history import trends
from duly.store.runs import runs
from duly.store.runs.runs import RunFilter
from duly.store.tables.definitions import TaskRecord
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions.definitions import catalog, parsed


class TrendPoint(View):
    """The attempts that ended from `start` for `width`. What nobody measured is None."""

    start: Instant
    width: Seconds
    runs: int | None = None
    """Attempts, so a retry counts. None in a gap: while the task was paused, or before it existed."""
    errors: int | None = None
    """Those that jobs counted, and at least one for each failed attempt."""
    read: int | None = None
    written: int | None = None
    read_time: Seconds | None = None
    """The mean for an attempt, as `write_time` and `duration` are."""
    write_time: Seconds | None = None
    duration: Seconds | None = None


class PauseSpan(View):
    """A time during which the task was paused."""

    start: Instant
    end: Instant | None
    """None while it lasts."""


class Trend(View):
    """A task's measures over one range of time."""

    task: str
    range: RangeName
    start: Instant
    end: Instant
    points: list[TrendPoint]
    """Oldest first. The last one is still filling."""
    pauses: list[PauseSpan]
    errors: int


class Hint(View):
    """A suggestion that follows from a task's measures."""

    kind: HintKind
    text: str


class TrendService(TopicService):
    def trends(self, task: str, range: str = "24h") -> Trend:
        """Return rows, times, errors and duration over 10m, 1h, 24h, 7d or 30d. They outlive pruned runs."""
        word = one_of(range, RANGES, "range of the trends")
        chosen = RANGES[word]
        with self.ctx.read() as tx:
            row, now = self.ctx.task(tx, task), tx.now
            first = chosen.first(now)
            totals = gathered(trends.sums_of(tx, now, row.name, chosen), chosen.step)
            spans = [span for span in pauses(audit.pauses_of(tx, row.name, first)) if (span[1] or now) > first]
        points = _points(now, chosen, totals, [(first, row.created_at), *spans])
        return Trend.of(
            task=row.name,
            range=word,
            start=first,
            end=now,
            points=points,
            pauses=[PauseSpan.of(start=max(start, first), end=end) for start, end in spans],
            errors=sum(point.errors or 0 for point in points),
        )

    def hints(self, task: str) -> list[Hint]:
        """Return what the measures of the latest successful runs suggest. Usually nothing."""
        with self.ctx.read() as tx:
            row = self.ctx.task(tx, task)
            latest = runs.search(tx, RunFilter(row.name, ["succeeded"], self.ctx.actor.visibility), 2 * RUNS_CONSIDERED)
            interval = _interval(tx, row)
        measured = [
            Measured(run.duration, run.rows_read, run.rows_written, run.read_time, run.write_time)
            for run in latest
            if run.reason != MARKED
            # Their windows have another size, so they say nothing of the usual run.
            if run.duration is not None and run.origin not in ("backfill", "catch_up") and not run.draft
        ]
        return [Hint(kind=kind, text=text) for kind, text in hints(measured[:RUNS_CONSIDERED], interval)]


def _points(
    now: Micros, chosen: Range, totals: dict[Micros, Sums], gaps: list[tuple[Micros, Micros | None]]
) -> list[TrendPoint]:
    points = []
    for start in range(chosen.first(now), now + 1, chosen.step):
        fields: dict[str, int | None] = {}
        if sums := totals.get(start):
            times = {"read_time": sums.read_time, "write_time": sums.write_time, "duration": sums.duration}
            fields = {"runs": sums.runs, "errors": sums.errors, "read": sums.rows_read, "written": sums.rows_written}
            fields |= {name: total and total // sums.runs for name, total in times.items()}
        elif not any(begin < start + chosen.step and (end is None or end > start) for begin, end in gaps):
            fields = {"runs": 0, "errors": 0}
        points.append(TrendPoint.of(start=start, width=chosen.step, **fields))
    return points


def _interval(tx: Tx, row: TaskRecord) -> Micros | None:
    """Return the usual time between the task's next occurrences."""
    if row.rule is None:
        return None
    try:
        timeline = parsed.timeline_of(row, catalog.current(tx).calendars)
    except (ValueError, LookupError):  # a broken rule has no interval, and `why` reports it
        return None
    gaps = [later.at - earlier.at for earlier, later in pairwise(islice(timeline.open_slots(tx.now), 8))]
    return median_high(gaps) if gaps else None
