"""Finding which limits of `expect` a run has passed."""

import json
from collections.abc import Iterator
from datetime import time, timedelta
from functools import lru_cache
from statistics import median_low
from typing import NamedTuple

from pydantic import ByteSize

from duly.model.alerts.expect import DeadlineRule, Expect, RuntimeRule, runtime_text
from duly.model.runs.outcome import Measures
from duly.store.alerts import monitoring
from duly.store.transaction import Tx
from duly.text import format_micros, plural
from duly.timing.durations import format_duration
from duly.timing.instants import SECOND, Micros, from_micros, span, to_micros
from duly.timing.relative_times import format_time_of_day
from duly.timing.zones import at_local, zone
from duly.transitions.alerts.reactions import Breach
from duly.transitions.runs.claimed import AnyRun, is_live

# Three times a few milliseconds is noise.
_SHORTEST_MULTIPLE = SECOND
ONCE_A_RUN = ("start_within", "finish_by")
"""A retry cannot meet these any more, so it does not breach them again."""


class RunProgress(NamedTuple):
    """How far a run has come at some instant."""

    run_id: int
    task: str
    attempt: int
    due_at: Micros
    """Or when its task was resumed, or when it was asked for by hand, if that is later."""
    started_at: Micros | None
    peak_memory: int | None
    timezone: str


def effective(own: Expect | None, run: AnyRun) -> Expect | None:
    """Return a run's expectations: its task's, with a timetable entry's keys on top. Drafts and backfills have none."""
    if not is_live(run):
        return None
    return _merged(own, json.dumps(run.expect)) if run.expect else own


@lru_cache(1024)
def _merged(own: Expect | None, overrides: str) -> Expect:
    return Expect.model_validate({**(own.to_data() if own else {}), **json.loads(overrides)})


def overruns(tx: Tx, at: Micros, expect: Expect, run: RunProgress) -> Iterator[Breach]:
    """Yield the breaches that can be seen while a run is pending."""
    if (start := expect.start_within) and run.attempt <= (run.started_at is not None):
        waited = (run.started_at or at) - run.due_at
        if waited > span(start.limit):
            message = f"It did not start within {format_duration(start.limit)} of being due."
            yield Breach("start_within", start, "did not start in time", message)
    if (finish := expect.finish_by) and at > next_deadline(run.due_at, finish.limit, run.timezone):
        yield missed_deadline(finish, run.timezone)
    if run.started_at is None:
        return
    if expect.max_runtime and (limit := _passed_runtime(tx, expect.max_runtime, run, at - run.started_at)):
        yield Breach("max_runtime", expect.max_runtime, "ran too long", f"It ran for longer than {limit}.")
    if (memory := expect.max_memory) and (run.peak_memory or 0) > memory.limit:
        message = f"It took {_size(run.peak_memory or 0)} of memory, and its limit is {_size(memory.limit)}."
        yield Breach("max_memory", memory, "took too much memory", message)


def missed_deadline(rule: DeadlineRule, timezone: str, cause: str | None = None) -> Breach:
    message = f"It did not finish by {format_time_of_day(rule.limit)} ({timezone})" + (f": {cause}." if cause else ".")
    return Breach("finish_by", rule, "did not finish in time", message)


def shortfalls(expect: Expect, took: Micros, measures: Measures | None) -> Iterator[Breach]:
    """Yield the breaches that show only once an attempt has succeeded."""
    if (runtime := expect.min_runtime) and took < span(runtime.limit):
        message = f"It ended after {format_micros(took)}, and should take at least {format_duration(runtime.limit)}."
        yield Breach("min_runtime", runtime, "ended too soon", message)
    written = measures.rows_written if measures else None
    if (rows := expect.rows_written) and (written or 0) < rows.limit:
        did = "reported no rows written" if written is None else f"wrote {plural(written, 'row')}"
        yield Breach("rows_written", rows, "wrote too few rows", f"It {did}, and should write at least {rows.limit:,}.")


def _passed_runtime(tx: Tx, rule: RuntimeRule, run: RunProgress, took: Micros) -> str | None:
    if isinstance(rule.limit, timedelta):
        return format_duration(rule.limit) if took > span(rule.limit) else None
    usual = usual_time(tx, run.task, run.run_id) if took > _SHORTEST_MULTIPLE else None
    if usual is None or took <= usual * rule.limit:
        return None
    return f"{runtime_text(rule.limit)} its usual {format_micros(usual)}"


@lru_cache(4096)
def next_deadline(due_at: Micros, clock: time, timezone: str) -> Micros:
    """Return when the local clock next shows a time."""
    local = zone(timezone)
    day = from_micros(due_at).astimezone(local).date()
    same_day = to_micros(at_local(day, clock, local))
    return same_day if same_day > due_at else to_micros(at_local(day + timedelta(days=1), clock, local))


def last_deadline(at: Micros, clock: time, timezone: str) -> Micros:
    """Return when the local clock last showed a time, up to and including `at`."""
    local = zone(timezone)
    today = from_micros(at).astimezone(local).date()
    recent = (to_micros(at_local(today - timedelta(days), clock, local)) for days in range(3))
    return next(each for each in recent if each <= at)


def _size(size: int) -> str:
    return ByteSize(size).human_readable(separator=" ")


_FEWEST, _MOST = 3, 20


def usual_time(tx: Tx, task: str, run_id: int) -> Micros | None:
    """Return the median duration of the latest successes, if there are enough. It is computed once for a run."""
    known: dict[str, tuple[int, Micros | None]] = tx.cache.setdefault("usual times", {})
    if task not in known or known[task][0] < run_id:
        durations = monitoring.recent_durations(tx, task, among_last=200)[:_MOST]
        known[task] = run_id, median_low(durations) if len(durations) >= _FEWEST else None
    return known[task][1]
