"""Ending runs. Whatever ends one comes through `end_runs`, which applies all the consequences."""

from collections.abc import Callable, Sequence

from duly.model.runs.blockers import Blocker
from duly.model.runs.state import RunState, check_transition
from duly.store.runs import progress, reservations, results, task_status, wakeups
from duly.store.runs.events import Event
from duly.store.runs.task_status import StatusChange
from duly.store.tables.base import to_json
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions.alerts import alerts
from duly.transitions.definitions import catalog
from duly.transitions.runs import events, skips, windows
from duly.transitions.runs.claimed import RunEnd, is_live

FailureCheck = Callable[[Tx, Micros, RunEnd], bool]


def end_runs(tx: Tx, now: Micros, ends: Sequence[RunEnd], check_failure: FailureCheck | None = None) -> None:
    """End locked, pending runs, wake those behind them, and update trends, task status, watermarks, events and alerts.

    `check_failure` sees each failure once the task's status counts it, and returns whether it has alerted. It is
    passed in because its reaction may pause the task, which can end further runs.
    """
    for from_attempt, state in {(end.claim is not None, end.outcome.state) for end in ends}:
        check_transition(RunState.RUNNING if from_attempt else RunState.QUEUED, RunState(state))
    routine = save_outcomes(tx, ends)
    reservations.remove(tx, [end.run.id for end in ends if end.run.required_locks and not end.claim])
    progress.cancel_waiting_parts(tx, now, [end.run.id for end in ends if end.run.attempt and not end.claim])
    wakeups.for_tasks(tx, (end.run.task for end in ends if end.run.serial and end.run.id not in routine), Blocker.TURN)
    for end in ends:
        skips.merge_with_neighbours(tx, now, end)
    ends = [end for end in ends if _counts(end)]
    if not ends:
        return
    live = [end for end in ends if is_live(end.run)]
    task_status.update(tx, _status_changes(live))
    for end in ends:
        if end.claim and end.run.options.window and end.outcome.state == "succeeded":
            windows.advance(tx, now, end.claim.run, end.claim.task, end.run.options.window)
    if catalog.current(tx).subscribers:
        events.emit(tx, now, map(_event, live))
        events.emit_scheduled(tx, now, (end.run.task for end in live if end.claim))
    failures = [end for end in live if end.outcome.state == "failed"]
    if alerted := {end.run.id for end in failures if check_failure and check_failure(tx, now, end)}:
        ends = [end._replace(alerted=True) if end.run.id in alerted else end for end in ends]
    alerts.on_ended(tx, now, [end for end in ends if end.run.id not in routine or alerts.is_news(end)])


def save_outcomes(tx: Tx, ends: Sequence[RunEnd]) -> set[int]:
    """Write outcomes to their runs and to the trends. An attempt that will be retried needs only this.

    Returns the routine ones, as `close_attempts` does.
    """
    routine = results.close_attempts(tx, [(end.run.id, end.ended_at, end.run_outcome) for end in ends if end.claim])
    results.close_unstarted(tx, [(end.run.id, end.ended_at, end.outcome) for end in ends if not end.claim])
    sampled = (end for end in ends if not end.run.draft and (end.claim or end.outcome.state == "failed"))
    results.add_samples(tx, [(end.run.task, end.ended_at, end.duration, end.outcome) for end in sampled])
    return routine


def _event(end: RunEnd) -> Event:
    window = (end.claim.run.window_start, end.claim.run.window_end) if end.claim else (None, None)
    return Event(
        end.outcome.state, end.run.task, end.run.id, to_json(end.outcome.result), *window, end.run.business_date
    )


def _counts(end: RunEnd) -> bool:
    """A draft has no consequences, and neither has a run that is skipped or cancelled before it starts."""
    has_started = end.claim is not None or end.run.options.approval is not None
    return not end.run.draft and (has_started or end.outcome.state == "failed")


def _status_changes(ends: Sequence[RunEnd]) -> list[StatusChange]:
    changes: dict[str, StatusChange] = {}
    for end in ends:
        task, state = end.run.task, end.outcome.state
        streak: tuple[Micros | None, str | None, int]
        if state == "succeeded":
            streak = (end.ended_at, to_json(end.outcome.result), 0)
        elif before := changes.get(task):
            streak = (before.last_success_at, before.last_result, before.failures + (state == "failed"))
        else:
            streak = (None, None, int(state == "failed"))
        changes[task] = StatusChange(task, end.run.id, state, end.started_at or end.ended_at, *streak)
    return list(changes.values())
