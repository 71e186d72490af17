"""Joining the reports of a job that runs elsewhere to its task's runs."""

import secrets
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from duly.model.permissions import Visibility
from duly.model.runs.outcome import LogLine, Outcome
from duly.model.runs.state import RunState
from duly.store.definitions import tasks
from duly.store.runs import progress, runs
from duly.store.runs.new_runs import RunTrigger
from duly.store.runs.progress import LogRow
from duly.store.tables.definitions import TaskRecord
from duly.store.tables.runs import RunRecord
from duly.store.transaction import Tx
from duly.store.triggers import external_runs
from duly.timing.instants import MINUTE, Micros
from duly.transitions.runs import external
from duly.transitions.runs.enqueue import SkippedOccurrence, enqueue, record_skipped
from duly.transitions.schedules.clock_changes import CORRECTION
from duly.transitions.schedules.fire import fire_among, flush_due
from duly.transitions.schedules.pause_history import pause_now

_CLOCK_SKEW = MINUTE
"""While an occurrence waits for its report, only a ping this close to the next one is taken for that."""
_REPEAT = MINUTE
"""A second start within this time, with no id and no occurrence to join, is the client sending the first again."""


class Ping(NamedTuple):
    kind: Literal["start", "end", "log"]
    outcome: Outcome
    """How the job ended, for `end`."""
    lines: Sequence[LogLine]
    has_id: bool = False
    """The client names each execution of its job, so an end belongs to no other start."""
    run_id: int | None = None
    """The run that an earlier ping with this id joined."""
    is_resent: bool = False
    """It equals the last report with this id."""


def receive(
    tx: Tx, now: Micros, task: TaskRecord, ping: Ping, log_limit: int, check_rate: Callable[[Tx, str, str], None]
) -> int | None:
    """Record a ping of a locked task. Returns the id of the run that it joined or made.

    `check_rate` may refuse a run of its own, but never the report of a run that waits for one.
    """
    flush_due(tx, now, [task.name])
    pending = external_runs.lock_pending(tx, task.name)
    started = [run for run in pending if run.state == RunState.RUNNING]
    run = runs.get(tx, ping.run_id, lock=True) if ping.run_id else None
    if ping.kind == "log":
        run = run or _latest(started) or _last_reported(tx, task)
        return run and _add_lines(tx, now, run.id, ping.lines, log_limit)
    if run and _is_repeat(now, ping, run):
        return run.id
    if ping.kind == "end" and (run := _started_by(ping, started)):
        _add_lines(tx, now, run.id, ping.lines, log_limit)
        external.finish(tx, now, run.id, ping.outcome)
        return run.id

    run_id = _nearest_occurrence(tx, now, task, [run for run in pending if run.state == RunState.QUEUED])
    if run_id is None and not ping.has_id and (run := _latest(started)) and now - (run.started_at or 0) < _REPEAT:
        return run.id
    if run_id is None:
        check_rate(tx, task.name, "ping")
        if (run_id := _own_run(tx, now, task, ping)) is None:
            return None
    external.start(tx, now, run_id)
    _add_lines(tx, now, run_id, ping.lines, log_limit)
    if ping.kind == "end":
        external.finish(tx, now, run_id, ping.outcome)
    return run_id


def _latest(started: Sequence[RunRecord]) -> RunRecord | None:
    return max(started, key=lambda run: (run.started_at, run.id), default=None)


def _started_by(ping: Ping, started: Sequence[RunRecord]) -> RunRecord | None:
    return next((run for run in started if run.id == ping.run_id), None) if ping.has_id else _latest(started)


def _is_repeat(now: Micros, ping: Ping, run: RunRecord) -> bool:
    """Distinguish a repeated report from that of a job that runs again under the same id."""
    if ping.kind == "start":
        return run.ended_at is None or now - run.ended_at < _REPEAT
    return ping.is_resent and _has_reported_end(run)


def _has_reported_end(run: RunRecord) -> bool:
    return run.ended_at is not None and run.state != RunState.CANCELLED and run.reason != "timeout"


def _last_reported(tx: Tx, task: TaskRecord) -> RunRecord | None:
    recent = runs.search(tx, runs.RunFilter(task.name, visible=Visibility(within=task.project)), 100)
    last = _latest([run for run in recent if run.started_at is not None])
    return last and runs.get(tx, last.id, lock=True)  # or it might be pruned before its lines are written


def _nearest_occurrence(tx: Tx, now: Micros, task: TaskRecord, queued: Sequence[RunRecord]) -> int | None:
    """Return the run of the nearest occurrence that has no report and is in time. One that is ahead is fired early."""
    in_time = [run for run in queued if now <= (run.not_before or 0)]
    nearest = min(in_time, key=lambda run: abs(now - run.due_at), default=None)
    task, within = tasks.named(tx, [task.name])[task.name], task.report_within or 0
    if task.next_run is None or (task.cursor or 0) > now:
        return nearest and nearest.id
    # A cursor that stood further ahead than CORRECTION would be taken for a wrong clock.
    ahead, last = task.next_run - now, external_runs.latest_expected(tx, task.name, now - within, now)
    if ahead > min(within, _CLOCK_SKEW if nearest else CORRECTION // 2) or (last is not None and now - last <= ahead):
        return nearest and nearest.id
    fire_among(tx, task.next_run, [task.name])
    nearest = next((run for run in external_runs.lock_pending(tx, task.name) if run.due_at == task.next_run), nearest)
    return nearest and nearest.id


def _own_run(tx: Tx, now: Micros, task: TaskRecord, ping: Ping) -> int | None:
    template, trigger = tasks.run_template(task), RunTrigger("ping", f"p{secrets.token_hex(8)}", now, now, now)
    if not pause_now(tx, task, now):
        return enqueue(tx, now, template, trigger)
    if ping.kind == "end":
        message = "The job reported while the task was paused."
        record_skipped(tx, now, [SkippedOccurrence(template, trigger, RunState.SKIPPED, "paused", message)])
    return None


def _add_lines(tx: Tx, now: Micros, run_id: int, lines: Sequence[LogLine], limit: int) -> int:
    run = runs.get(tx, run_id) if lines else None
    if run and (space := limit - external_runs.log_size(tx, run_id)) > 0:
        if sum(len(line.text) + 1 for line in lines) >= space:
            lines = [*lines, LogLine("notice", "… the log is full, and later output is dropped …")]
        # An alert quotes only numbered lines.
        numbered = enumerate(lines, external_runs.last_line_number(tx, run_id) + 1)
        shared = (run.attempt, run.task, run.project, now)
        progress.add_lines(tx, [LogRow(run.id, run.fencing_token, n, *shared, it.level, it.text) for n, it in numbered])
    return run_id
