"""Inserting runs, and the records of occurrences that get no run."""

from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import sqlalchemy as sa

from duly.model.runs.blockers import Blocker
from duly.model.runs.business_date import BusinessDate, local_date
from duly.model.runs.state import RunState
from duly.store.admin import audit
from duly.store.admin.audit import AuditEvent
from duly.store.batches import batch_insert, batch_update
from duly.store.definitions.tasks import TEMPLATE_COLUMNS, RunTemplate
from duly.store.sql import NOW, InList, Param, indexed_by, select_fields
from duly.store.tables.definitions import audit as audit_table
from duly.store.tables.definitions import tasks
from duly.store.tables.runs import RunRecord, runs
from duly.store.transaction import Tx
from duly.timing.instants import Micros


class RunTrigger(NamedTuple):
    """Why and for when a run exists. The store refuses a second run with the same source and occurrence."""

    origin: str
    source: str | None
    occurrence: Micros
    due_at: Micros
    nominal_at: Micros
    pausable: bool = True
    business_date: BusinessDate | None = None
    """By default the local date of `nominal_at`."""


class OptionalRunFields(NamedTuple):
    """The optional columns of a new run. `params`, `expect` and `options` are JSON text."""

    state: RunState = RunState.QUEUED
    reason: str | None = None
    message: str | None = None
    occurrences: int = 1
    last_due_at: Micros | None = None
    not_before: Micros | None = None
    blocked_by: str | None = None
    ended_at: Micros | None = None
    params: str | None = None
    force: bool = False
    draft: bool = False
    expect: str | None = None
    options: str | None = None
    key: str | None = None


NewRow = tuple[RunTemplate, RunTrigger, OptionalRunFields]


class LatestSkip(NamedTuple):
    task: str
    id: int
    occurrence: Micros
    origin: str
    reason: str
    message: str


PLAIN_FIELDS = (*TEMPLATE_COLUMNS, *RunTrigger._fields)
_FIELDS = (*PLAIN_FIELDS, *OptionalRunFields._fields)
_ADD_PLAIN = batch_insert(runs, (*PLAIN_FIELDS, "state", "blocked_by"), "DO NOTHING")
_ADD_FULL = batch_insert(runs, _FIELDS, "DO NOTHING")
_ADD_RETURNING = batch_insert(runs, _FIELDS, "DO NOTHING", returning="id, key")
_ADD_OCCURRENCES = batch_insert(runs, _FIELDS, "DO NOTHING", returning="id, task, occurrence, source")
_OVERWRITE = batch_update(runs, ("id", *_FIELDS))
_date_of = lru_cache(256)(local_date)  # the runs of a burst share their time
_EXTEND = batch_update(
    runs, ("id", "occurrences", "last_due_at", "ended_at"), occurrences="occurrences + {occurrences}"
)


def plain_values(template: RunTemplate, trigger: RunTrigger) -> tuple[Any, ...]:
    """Return the values of PLAIN_FIELDS, which every run has."""
    return (*template.columns, *trigger[:-1], business_date(template, trigger))


def business_date(template: RunTemplate, trigger: RunTrigger) -> BusinessDate:
    return trigger.business_date or _date_of(trigger.nominal_at, template.timezone)


def add_plain(tx: Tx, rows: Sequence[tuple[RunTemplate, RunTrigger]], blocked: Collection[str] = ()) -> None:
    """Insert queued runs that have none of the optional fields. Those of the `blocked` tasks wait for their turn."""
    queued, turns = RunState.QUEUED, {task: Blocker.TURN.of(task) for task in blocked}
    tx.write_many(_ADD_PLAIN, [(*plain_values(*row), queued, turns.get(row[0].task)) for row in rows])


def add(tx: Tx, template: RunTemplate, trigger: RunTrigger, optional: OptionalRunFields) -> int | None:
    """Insert one run. Returns its id, or None if the occurrence has a run already."""
    insert = tx.dialect.insert  # a static method, so one statement serves every transaction
    found = tx.prepared(lambda: _insert_one(insert).returning(runs.c.id), **_params(template, trigger, optional))
    return found[0][0] if found else None


def add_audited(tx: Tx, row: NewRow, actor: str, remark: str) -> RunRecord | None:
    """Insert one run and its audit entry, whose detail ends in `remark`. Returns None if a pending run has its key."""
    insert, is_one_statement = tx.dialect.insert, tx.dialect.name == "postgresql"

    def build() -> Any:
        statement = _insert_one(insert).returning(runs)
        if not is_one_statement:
            return statement
        # An application waits for each round trip, and SQLite has none.
        run = statement.cte("run")
        detail = sa.func.concat("run ", run.c.id, sa.cast(Param("remark"), sa.Text))
        entry = sa.select(NOW, Param("actor"), sa.literal("run"), sa.literal("task"), run.c.task, run.c.project, detail)
        return sa.select(run).add_cte(
            sa.insert(audit_table).from_select(("at", "actor", *AuditEvent._fields), entry).cte()
        )

    found = tx.prepared(build, now=tx.now, actor=actor, remark=remark, **_params(*row))
    run = next(map(RunRecord._make, found), None)
    if run and not is_one_statement:
        audit.record(tx, tx.now, actor, [AuditEvent("run", "task", run.task, run.project, f"run {run.id}{remark}")])
    return run


def _insert_one(insert: Callable[[sa.Table], Any]) -> Any:
    return insert(runs).values({name: Param(name) for name in _FIELDS}).on_conflict_do_nothing()


def _params(template: RunTemplate, trigger: RunTrigger, optional: OptionalRunFields) -> dict[str, Any]:
    return dict(zip(_FIELDS, (*plain_values(template, trigger), *optional), strict=True))


def add_many(tx: Tx, rows: Sequence[NewRow]) -> None:
    tx.write_many(_ADD_FULL, [(*plain_values(template, trigger), *optional) for template, trigger, optional in rows])


def add_occurrences(tx: Tx, rows: Sequence[NewRow]) -> list[int | None]:
    """Insert the rows of distinct occurrences. Returns the id of each, or None if it has a run already."""
    values = [(*plain_values(template, trigger), *optional) for template, trigger, optional in rows]
    ids = {tuple(occurrence): run_id for run_id, *occurrence in tx.write_many(_ADD_OCCURRENCES, values)}
    return [ids.get((template.task, trigger.occurrence, trigger.source)) for template, trigger, _ in rows]


def add_many_returning(tx: Tx, rows: Sequence[NewRow]) -> list[tuple[int, str | None]]:
    """Insert the runs whose key no pending run has, and return their ids and keys. Ids rise in the order of `rows`."""
    values = [(*plain_values(template, trigger), *optional) for template, trigger, optional in rows]
    return tx.write_many(_ADD_RETURNING, values)


def overwrite(tx: Tx, template: RunTemplate, rows: Sequence[tuple[int, RunTrigger, OptionalRunFields]]) -> None:
    """Write locked runs again, under their ids."""
    tx.write_many(
        _OVERWRITE, [(run_id, *plain_values(template, trigger), *optional) for run_id, trigger, optional in rows]
    )


def latest_skips(tx: Tx, names: Collection[str]) -> dict[str, LatestSkip]:
    """Return each task's newest row if it is a skip that can be locked, against being pruned or retried meanwhile."""

    def build() -> sa.Executable:
        own = runs.alias("own")
        newest = sa.select(own.c.id).where(own.c.task == tasks.c.name).correlate(tasks)
        newest = newest.order_by(own.c.occurrence.desc(), own.c.source.desc()).limit(1)
        query = select_fields(LatestSkip, runs).join_from(tasks, runs, runs.c.id == newest.scalar_subquery())
        is_skipped = runs.c.state.concat("") == RunState.SKIPPED  # hides the state's index from the planner
        return query.where(InList(tasks.c.name, "names"), is_skipped).with_for_update(of=runs, skip_locked=True)

    skips = map(LatestSkip._make, tx.prepared(build, names=list(names)) if names else ())
    return {skip.task: skip for skip in skips}


def extend_records(tx: Tx, rows: Sequence[tuple[int, int, Micros, Micros]]) -> None:
    """Add occurrences to records of skips. Each row is (id, further occurrences, last_due_at, ended_at)."""
    tx.write_many(_EXTEND, rows)


def missed_at(tx: Tx, now: Micros, names: Collection[str]) -> list[int]:
    """Return the ids of the missed records that this transaction has written for these tasks."""

    def build() -> sa.Executable:
        query = indexed_by(sa.select(runs.c.id), runs, "runs_ended")
        return query.where(runs.c.ended_at == NOW, runs.c.state == RunState.MISSED, InList(runs.c.task, "names"))

    return [run_id for (run_id,) in tx.prepared(build, now=now, names=list(names))] if names else []
