"""Saving validated definitions: their revisions, tasks' rows, schedule cursors and links."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from duly.model.bundle import Kind
from duly.model.runs.blockers import Blocker
from duly.model.schedules.kinds import KINDS
from duly.model.schedules.spec import ScheduleSpec
from duly.model.secrets import hide_passwords
from duly.model.tasks.references import references
from duly.model.tasks.resources import project_lock, required_locks_of, task_lock
from duly.model.tasks.task import Task
from duly.model.validation.fields import Definition
from duly.store import meta
from duly.store.alerts import alert_state
from duly.store.definitions import revisions, shared_definitions, tasks, timed_pauses
from duly.store.definitions.revisions import RevisionBody
from duly.store.definitions.tasks import RevisionPointers, ScheduleCursor, TaskColumns, TaskRow
from duly.store.runs import backfills, events, positions, task_status, wakeups
from duly.store.tables.base import to_json
from duly.store.tables.definitions import Link, TaskRecord
from duly.store.timetables import timetables
from duly.store.transaction import Tx
from duly.store.triggers import status as trigger_status
from duly.timing.instants import Micros, span
from duly.transitions.definitions import catalog
from duly.transitions.definitions.remove import remove_tasks
from duly.transitions.runs import windows
from duly.transitions.runs.events import emit_scheduled
from duly.transitions.schedules import clock_changes
from duly.transitions.schedules.fire import flush_due
from duly.transitions.schedules.plan import replan, set_cursors
from duly.transitions.schedules.timed_pauses import bring_up_to_date
from duly.transitions.timetables.advance import finish_opening, on_timetables_saved, stop_removed
from duly.transitions.triggers.event import deliver_all

BEGAN_PAUSED = "It was saved as paused."
"""The reason of a pause that nobody made by hand."""


@dataclass(slots=True)
class SharedEdit:
    """A change to a calendar, a connection or the like. With no `spec` it is removed."""

    kind: Kind
    name: str
    spec: Definition | None
    written_by: str
    old_data: dict[str, Any] | None


@dataclass(slots=True)
class TaskEdit:
    """A new or changed task."""

    name: str
    task: Task
    body: RevisionBody
    columns: TaskColumns
    written_by: str
    zone_implied: bool
    before: TaskRecord | None
    old_body: RevisionBody | None
    number: int | None = None
    """An existing revision to deploy, in place of a new one."""
    plan: ScheduleCursor | None = None
    """Given where the timing is new."""
    paused: bool = False
    """A new schedule begins paused, although its definition does not say so."""

    @property
    def begins_paused(self) -> bool:
        is_new = self.before is None or self.before.rule is None
        return is_new and self.task.schedule is not None and (self.paused or self.task.schedule.paused)


class StoredSchedule(NamedTuple):
    """A task's schedule as the scheduler reads it: with its zone, and without `paused`."""

    spec: ScheduleSpec | None = None
    kind: str | None = None
    text: str | None = None
    description: str | None = None

    @classmethod
    def of(cls, written: ScheduleSpec, data: dict[str, Any], timezone: str) -> "StoredSchedule":
        spec = written if written.timezone else written.model_copy(update={"timezone": timezone})
        data = {"timezone": timezone, **data}
        data.pop("paused", None)
        return cls(spec, spec.kind, to_json(data), spec.describe())


def task_columns(task: Task, rule: StoredSchedule, timezone: str) -> TaskColumns:
    return TaskColumns(
        task.project,
        task.category,
        task.host,
        task.priority,
        task.registered,
        task.one_at_a_time,
        required_locks_of(task.locks) if task.locks else None,
        task.window is not None,
        task.notify is not None and "to" in task.notify.to_data(),
        hide_passwords(task.describe())[:300],
        timezone,
        task.expect is not None,
        task.expect is not None and task.expect.success_every is not None,
        rule.kind,
        rule.kind is not None and not KINDS[rule.kind].is_timed,
        rule.text,
        rule.description,
        span(task.external.within) if task.external else None,
        task.concurrency,
        task.keep_runs,
        span(task.keep_runs_for) if task.keep_runs_for else None,
    )


def links_of(kind: Kind, name: str, spec: Definition) -> list[Link]:
    return [Link(kind, name, each.kind, each.name, each.role) for each in references(spec)]


def save_definitions(
    tx: Tx,
    now: Micros,
    actor: str,
    shared: Sequence[SharedEdit] = (),
    edits: Sequence[TaskEdit] = (),
    removed_tasks: Collection[str] = (),
) -> None:
    """Deploy changes. The caller holds the lock "definitions", and the tasks' rows."""
    retimed = {edit.name for edit in edits if edit.plan and edit.before}
    calendars = [edit.name for edit in shared if edit.kind == "calendar" and edit.spec and edit.old_data is not None]
    followers = shared_definitions.tasks_using(tx, "calendar", calendars)
    edited_timetables = sorted(edit.name for edit in shared if edit.kind == "timetable")
    tasks.named(tx, followers, lock=True)
    timetables.lock_existing(tx, edited_timetables)
    # What was due until now belongs to the old definitions.
    with_pauses = timed_pauses.by_task(tx, {*retimed, *followers, *removed_tasks}).keys()
    bring_up_to_date(tx, now, with_pauses)
    flush_due(tx, now, retimed | followers | set(removed_tasks))
    deliver_all(tx, now, [edit.name for edit in edits if edit.plan and edit.before and edit.before.untimed])
    finish_opening(tx, edited_timetables)
    stop_removed(tx, now, [edit.name for edit in shared if edit.kind == "timetable" and edit.spec is None])
    for edit in shared:
        _save_shared(tx, now, edit)
    remove_tasks(tx, now, removed_tasks, actor)
    _deploy(tx, now, actor, edits)
    catalog.changed(tx)
    replan(tx, now, followers - retimed)
    set_cursors(tx, (row for row in tasks.named(tx, with_pauses & retimed).values() if row.rule))
    on_timetables_saved(tx, now, edited_timetables)
    emit_scheduled(tx, now, (edit.name for edit in edits if edit.plan))
    if meta.read(tx, "zone_rules") is None:
        meta.write(tx, "zone_rules", clock_changes.installed_zone_rules())


def save_drafts(tx: Tx, now: Micros, actor: str, edits: Sequence[TaskEdit]) -> None:
    """Save changes as drafts. A draft that equals the deployed revision is not a draft."""
    _add_revisions(tx, now, actor, edits)
    new: list[TaskRow] = []
    for edit in edits:
        if edit.before:
            draft = None if edit.number == edit.before.revision else edit.number
            tasks.update(tx, [edit.name], draft=draft, changed_at=now)
        else:
            pointers = RevisionPointers(edit.name, None, edit.number, edit.written_by, edit.zone_implied, now)
            columns = task_columns(edit.task, StoredSchedule(), edit.columns.timezone)
            columns = columns._replace(watched=False, concurrency=None, keep_runs=None, keep_runs_for=None)
            new.append((pointers, columns, ScheduleCursor()))
    tasks.add(tx, new)
    task_status.add(tx, [pointers.name for pointers, _, _ in new])


def _save_shared(tx: Tx, now: Micros, edit: SharedEdit) -> None:
    if edit.spec is None:
        shared_definitions.delete(tx, edit.kind, edit.name)
    else:
        shared_definitions.save(tx, now, edit.kind, edit.name, edit.spec.to_data(), edit.written_by)
    if edit.kind in ("lock", "project"):  # it may have more capacity now
        wakeups.for_locks(tx, [edit.name if edit.kind == "lock" else project_lock(edit.name)])
    links = links_of(edit.kind, edit.name, edit.spec) if edit.spec else []
    shared_definitions.replace_links(tx, edit.kind, [edit.name], links)


def _add_revisions(tx: Tx, now: Micros, actor: str, edits: Sequence[TaskEdit]) -> None:
    fresh = [edit for edit in edits if edit.number is None]
    highest = revisions.highest_numbers(tx, [edit.name for edit in fresh])
    for edit in fresh:
        edit.number = highest.get(edit.name, 0) + 1
    revisions.add(tx, now, actor, [(edit.name, edit.number or 0, edit.body) for edit in fresh])


def _deploy(tx: Tx, now: Micros, actor: str, edits: Sequence[TaskEdit]) -> None:
    _add_revisions(tx, now, actor, edits)
    new: list[TaskRow] = []
    changed: list[TaskRow] = []
    flushed = tasks.named(tx, [edit.name for edit in edits if edit.before])
    for edit in edits:
        pointers = RevisionPointers(edit.name, edit.number, None, edit.written_by, edit.zone_implied, now)
        if row := flushed.get(edit.name):
            changed.append((pointers, edit.columns, edit.plan or tasks.schedule_cursor(row)))
        else:
            new.append((pointers, edit.columns, edit.plan or ScheduleCursor()))
    tasks.add(tx, new)
    tasks.change(tx, changed)
    # A change of `concurrency` applies to the runs that are queued already.
    resized = [it.name for it, columns, _ in changed if columns.concurrency != flushed[it.name].concurrency]
    wakeups.add(tx, map(Blocker.TURN.of, resized))
    wakeups.for_locks(tx, [task_lock(name) for name in resized])
    # The plans were made before the old timing was flushed, which may just have taken this very instant.
    taken = [
        pointers.name
        for pointers, columns, plan in changed
        if columns.kind != "once" and _was_taken(now, plan, flushed[pointers.name])
    ]
    set_cursors(tx, (row._replace(epoch=now, cursor=now) for row in tasks.named(tx, taken).values()))
    paused = [edit.name for edit in edits if edit.begins_paused]
    tasks.update(tx, paused, paused_at=now, paused_until=None, paused_by=actor, pause_reason=BEGAN_PAUSED)
    task_status.add(tx, [pointers.name for pointers, _, _ in new])
    windowed = {edit.name: (edit.task.window, edit.columns.timezone) for edit in edits if edit.task.window}
    windows.seed_watermarks(tx, now, windowed)
    links = [link for edit in edits for link in links_of("task", edit.name, edit.task)]
    shared_definitions.replace_links(tx, "task", list(flushed), links)


def _was_taken(now: Micros, plan: ScheduleCursor, flushed: TaskRecord) -> bool:
    return plan.epoch == now and plan.cursor == now - 1 and flushed.cursor == now


def forget_progress(tx: Tx, tasks: Collection[str]) -> None:
    """Forget how far tasks have come, so that a later task of the same name starts from scratch."""
    task_status.forget(tx, tasks)
    positions.forget(tx, tasks)
    backfills.forget(tx, tasks)
    events.forget(tx, tasks)
    trigger_status.forget(tx, tasks)
    alert_state.resolve(tx, "failing", tasks)  # or the newcomer's first failure would count as reported
    alert_state.forget_unrepaired(tx, tasks)
