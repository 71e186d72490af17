"""Overruling how a run ended. Its events, its task's status and its alerts follow."""

from typing import Literal

from duly.model.runs.outcome import Outcome
from duly.model.runs.overrides import MARKED, Ending, Override, describe_ending, latest_marks
from duly.model.runs.state import RunState
from duly.model.tasks.task import Task
from duly.store.runs import blocked, progress, results, runs, task_status
from duly.store.runs import events as stored_events
from duly.store.runs.events import Event
from duly.store.tables.base import to_json
from duly.store.tables.runs import RunRecord, TaskStatusRecord
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions.alerts import alerts, unrepaired
from duly.transitions.runs import events, windows
from duly.transitions.runs.claimed import RunEnd, is_live
from duly.transitions.runs.retry import closing_line, log_row

Marked = Literal["succeeded", "failed"]
_RECENT_SUCCESSES = 100


def next_instant(now: Micros, run: RunRecord) -> Micros:
    """Return the time for an ended run's next override. Its log lines are ordered and identified by their times."""
    return max(now - 1, run.ended_at or 0, *(each["at"] for each in run.options.overrides)) + 1


def mark(tx: Tx, now: Micros, run: RunRecord, state: Marked, by: str, reason: str) -> bool:
    """Give a locked, ended run another state. Returns whether it is the latest, so that its task's state follows.

    The caller has locked the tasks that wait for the run's events.
    """
    assert run.ended_at is not None
    real, at = run.unmarked(), next_instant(now, run)
    was = Ending(state=real.state, reason=real.reason, message=real.message)
    override = Override(action="mark", by=by, at=at, attempt=run.attempt, reason=reason, was=was, state=state)
    said = f"Marked {state} by {by}: {reason.rstrip('.')}."
    line = log_row(run, at, "notice", said)
    progress.add_lines(tx, [line] if run.reason == MARKED else [closing_line(run), line])
    if is_live(run):
        override["withdrawn"] = stored_events.withdraw(tx, run.id, run.state)
        _raise_event(tx, now, run, state)
    message, options = f"{said} {describe_ending(was)}", run.options.with_override(override)
    marked = run._replace(state=RunState(state), reason=MARKED, message=message, options=options)
    results.overrule(tx, marked)
    status = task_status.get(tx, run.task, lock=True) if is_live(run) else None
    is_latest = status is not None and _update_status(tx, now, marked, status)
    if is_latest or (status and unrepaired.is_own_work(run)):
        alerts.on_ended(tx, now, [RunEnd(marked, Outcome(state, MARKED, message), run.ended_at, run.started_at)])
    return is_latest


def _raise_event(tx: Tx, now: Micros, run: RunRecord, state: Marked) -> None:
    """Raise the event of the new state. If the run has had that state before, only for those who never got it."""
    earlier = latest_marks(run.options.overrides, run.ended_at or 0)
    states = [run.unmarked().state, *(each["state"] for each in earlier)]
    left_by = [each for before, each in zip(states, earlier, strict=False) if before == state]
    event = Event(state, run.task, run.id, to_json(run.result), run.window_start, run.window_end, run.business_date)
    events.emit(tx, now, [event], only=left_by[-1].get("withdrawn", ()) if left_by else None)


def _update_status(tx: Tx, now: Micros, run: RunRecord, status: TaskStatusRecord) -> bool:
    is_latest = status.last_run_id in (None, run.id) or (run.ended_at or 0) >= _ended_at(tx, status)
    if is_latest:
        failures = 0 if run.state == RunState.SUCCEEDED else status.failures + 1
        last_run_at = run.started_at or run.ended_at
        status = status._replace(last_run_id=run.id, last_state=run.state, last_run_at=last_run_at, failures=failures)
    if run.state == RunState.FAILED:
        found = runs.search(tx, runs.RunFilter(run.task, [RunState.SUCCEEDED]), _RECENT_SUCCESSES)
        best = max(filter(is_live, found), key=lambda each: each.ended_at or 0, default=None)
        if best is None or (best.ended_at or 0) <= (run.ended_at or 0):
            status = status._replace(last_success_at=best and best.ended_at, last_result=best and best.result)
    elif is_latest:
        real_result = run.unmarked().state == RunState.SUCCEEDED
        status = status._replace(last_success_at=now, last_result=run.result if real_result else status.last_result)
    task_status.overwrite(tx, status)
    return is_latest


def _ended_at(tx: Tx, status: TaskStatusRecord) -> Micros:
    """Return when the task's latest run ended. One that is being retried has yet to."""
    last = runs.get(tx, status.last_run_id or 0)
    return (last.ended_at or 2**62) if last else status.last_run_at or 0


def skip_window(tx: Tx, now: Micros, run: RunRecord, task: Task) -> None:
    """Move the watermark, and the positions that lag behind it, past a window that no run has read."""
    assert run.options.window and run.window_end is not None
    windows.advance(tx, now, run, task, run.options.window)
    if not run.options.backfill_id:
        behind = [name for name, at in task_status.positions_of(tx, run.task).items() if at < run.window_end]
        task_status.set_positions(tx, run.task, dict.fromkeys(behind, run.window_end))


def check_conditions_now(tx: Tx, now: Micros, tasks: list[str]) -> None:
    """Have these tasks' runs that wait for a condition check it now, without waiting for their next poll."""
    if tasks:
        blocked.shorten_condition_waits(tx, now, tasks)
        tx.signal("work")
