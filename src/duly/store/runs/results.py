"""Writing how attempts and runs ended. Callers first compare the fencing tokens from `lock_running`."""

from collections.abc import Collection, Sequence
from dataclasses import astuple, fields
from typing import Any, NamedTuple

import sqlalchemy as sa

from duly.model.runs.blockers import Blocker
from duly.model.runs.options import StopRequest
from duly.model.runs.outcome import Measures, Outcome
from duly.model.runs.state import RunState
from duly.store import meta
from duly.store.batches import batch_insert, batch_update
from duly.store.sql import InList, select_fields
from duly.store.tables.base import to_json
from duly.store.tables.runs import AttemptRecord, RunRecord, attempts, runs, samples
from duly.store.transaction import Tx
from duly.timing.instants import Micros

_MEASURES = tuple(field.name for field in fields(Measures))
_SAMPLED = tuple(name for name in _MEASURES if name in samples.c)
_END = ("id", "ended_at", "state", "reason", "message")
_HAS_FOLLOWERS = (
    f"EXISTS (SELECT 1 FROM duly_runs AS behind WHERE behind.blocked_by = '{Blocker.TURN.of('')}' || duly_runs.task)"
)
_MAY_BE_FAILING = (
    "concurrent OR NOT serial"  # then another of the task's runs may be failing just now
    " OR EXISTS (SELECT 1 FROM duly_alert_state WHERE kind = 'failing' AND subject = duly_runs.task)"
)
_CLOSE_ATTEMPT = batch_update(runs, (*_END, "exit_code", "result"), f"id, {_HAS_FOLLOWERS} OR {_MAY_BE_FAILING}")
_CLOSE_UNSTARTED = batch_update(runs, _END, not_before="NULL", blocked_by="NULL")
_MEASURE = batch_update(runs, ("id", *_MEASURES))
_SAMPLE = batch_insert(samples, ("task", "at", "duration", "failed", *_SAMPLED))


class RunningRun(NamedTuple):
    id: int
    fencing_token: int
    started_at: Micros
    stop: StopRequest | None


def lock_running(tx: Tx, ids: Collection[int]) -> dict[int, RunningRun]:
    """Lock the runs, and return those that are running."""

    def build() -> sa.Executable:
        # The state is selected and not filtered on, or the planner might use its index.
        query = select_fields(RunningRun, runs).add_columns(runs.c.state == RunState.RUNNING, meta.GENERATION)
        return query.where(InList(runs.c.id, "ids")).order_by(runs.c.id).with_for_update()

    rows = tx.prepared(build, ids=list(ids))
    if rows:
        meta.note_generation(tx, rows[0][-1])
    return {row[0]: RunningRun._make(row[:4]) for row in rows if row[4]}


def locked_by_others(tx: Tx, ids: Collection[int]) -> set[int]:
    """Return the runs whose rows another transaction has locked, without waiting for it."""
    query = sa.select(runs.c.id).where(tx.among(runs.c.id, ids))
    return set(tx.values(query)) - set(tx.values(query.with_for_update(skip_locked=True)))


def close_attempts(tx: Tx, rows: Sequence[tuple[int, Micros, Outcome]]) -> set[int]:
    """Write the outcomes of locked, running runs. Each row is (id, ended_at, outcome).

    Returns the ids of the routine ones: no run waits behind them, and their task is not known to be failing.
    """
    closed = [(run, at, it.state, it.reason, it.message, it.exit_code, to_json(it.result)) for run, at, it in rows]
    returned = tx.write_many(_CLOSE_ATTEMPT, closed)
    save_measures(tx, [(run, outcome.measures) for run, _, outcome in rows if outcome.measures])
    return {run_id for run_id, needs_more in returned if not needs_more}


def close_unstarted(tx: Tx, rows: Sequence[tuple[int, Micros, Outcome]]) -> None:
    """Write the outcomes of runs that end without an attempt."""
    tx.write_many(_CLOSE_UNSTARTED, [(run, at, it.state, it.reason, it.message) for run, at, it in rows])


def save_measures(tx: Tx, rows: Sequence[tuple[int, Measures]]) -> None:
    tx.write_many(_MEASURE, [(run_id, *astuple(measures)) for run_id, measures in rows])


def add_samples(tx: Tx, rows: Sequence[tuple[str, Micros, Micros, Outcome]]) -> None:
    """Count attempts in the trends. Each row is (task, ended_at, duration, outcome)."""
    unmeasured = [None] * len(_SAMPLED)

    def measured(measures: Measures | None) -> list[Any]:
        return [getattr(measures, name) for name in _SAMPLED] if measures else unmeasured

    tx.write_many(
        _SAMPLE, [(task, at, took, it.state == "failed", *measured(it.measures)) for task, at, took, it in rows]
    )


def overrule(tx: Tx, run: RunRecord) -> None:
    """Write another outcome for an ended run."""
    changed = {"state": run.state, "reason": run.reason, "message": run.message, "options": run.options}
    tx.execute(sa.update(runs).where(runs.c.id == run.id).values(changed))


def reopen(tx: Tx, run: RunRecord) -> None:
    """Write an ended run back as queued, and move its attempt, if it had one, to the table of earlier ones."""
    if run.started_at is not None:
        attempt = select_fields(AttemptRecord, runs, run_id=runs.c.id).where(runs.c.id == run.id)
        tx.execute(sa.insert(attempts).from_select(AttemptRecord._fields, attempt))
    cleared = dict.fromkeys(("worker", "stop", "started_at", "ended_at", "result", *_MEASURES))
    values = {name: value for name, value in run._asdict().items() if name != "id"}
    tx.execute(sa.update(runs).where(runs.c.id == run.id).values({**values, **cleared, "state": RunState.QUEUED}))
