"""Writing reviewed definitions: revisions, routes, plans and links."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from duly.model.base import Definition
from duly.model.bundle import Kind
from duly.model.needs import needs_of
from duly.model.passwords import hide_passwords
from duly.model.references import references
from duly.model.schedule import ScheduleSpec
from duly.model.task import Task
from duly.store import definitions, marks, revisions, runs, standings, tasks
from duly.store.definitions import Link
from duly.store.revisions import Body
from duly.store.tables.base import to_json
from duly.store.tasks import Face, Head, Plan
from duly.store.transaction import Row, Tx
from duly.timing.instants import Micros
from duly.transitions import (
    catalog,
    clock_changes,
    events,
    planning,
    schedules,
    stopping,
    timetables,
    triggers,
    windows,
)


@dataclass(slots=True)
class SharedEdit:
    """A calendar, a connection or the like. With no `spec` it is removed."""

    kind: Kind
    name: str
    spec: Definition | None
    written_by: str
    old_data: dict[str, Any] | None


@dataclass(slots=True)
class TaskEdit:
    name: str
    task: Task
    body: Body
    face: Face
    written_by: str
    zone_implied: bool
    before: Row | None
    old_body: Body | None
    number: int | None = None
    """An existing revision to put in force, in place of a new one."""
    plan: Plan | None = None
    """Given where the timing is new."""

    @property
    def begins_paused(self) -> bool:
        is_new = self.before is None or self.before.rule is None
        return is_new and self.task.schedule is not None and self.task.schedule.paused


class Rule(NamedTuple):
    """A task's schedule as the scheduler reads it: with its zone, and without `paused`."""

    spec: ScheduleSpec | None = None
    kind: str | None = None
    text: str | None = None
    sentence: str | None = None

    @classmethod
    def of(cls, written: ScheduleSpec, data: dict[str, Any], timezone: str) -> "Rule":
        spec = written if written.timezone else written.model_copy(update={"timezone": timezone})
        data = {"timezone": timezone, **data}
        data.pop("paused", None)
        return cls(spec, spec.kind, to_json(data), spec.describe())


def face_of(task: Task, rule: Rule, timezone: str) -> Face:
    return Face(
        task.project,
        task.category,
        task.host,
        task.priority,
        task.registered,
        task.one_at_a_time,
        needs_of(task.locks) if task.locks else None,
        task.window is not None,
        task.expect is not None,
        hide_passwords(task.describe())[:300],
        timezone,
        rule.kind,
        rule.text,
        rule.sentence,
    )


def links_of(kind: Kind, name: str, spec: Definition) -> list[Link]:
    return [Link(kind, name, each.kind, each.name, each.role) for each in references(spec)]


def save(
    tx: Tx,
    now: Micros,
    actor: str,
    shared: Sequence[SharedEdit] = (),
    edits: Sequence[TaskEdit] = (),
    removed_tasks: Collection[str] = (),
) -> None:
    """The caller holds the lock "definitions", and the tasks' rows."""
    retimed = {edit.name for edit in edits if edit.plan and edit.before}
    calendars = [edit.name for edit in shared if edit.kind == "calendar" and edit.spec and edit.old_data is not None]
    followers = {link.owner for link in definitions.links_to(tx, "calendar", calendars) if link.owner_kind == "task"}
    # What was due until now belongs to the old definitions.
    schedules.settle(tx, now, retimed | followers | set(removed_tasks))
    triggers.deliver_to(
        tx, now, [edit.name for edit in edits if edit.plan and edit.before and edit.before.kind == "event"]
    )
    for edit in shared:
        _save_shared(tx, now, edit)
    _remove_tasks(tx, now, removed_tasks)
    _deploy(tx, now, actor, edits)
    catalog.changed(tx)
    planning.replan(tx, now, followers - retimed)
    timetables.on_saved(tx, now, [edit.name for edit in shared if edit.kind == "timetable"])
    events.emit_scheduled(tx, now, (edit.name for edit in edits if edit.plan))
    if marks.read(tx, "zone_rules") is None:
        marks.write(tx, "zone_rules", clock_changes.installed_zone_rules())


def save_drafts(tx: Tx, now: Micros, actor: str, edits: Sequence[TaskEdit]) -> None:
    """A draft that equals the deployed revision is no draft."""
    _add_revisions(tx, now, actor, edits)
    new = [
        (
            Head(edit.name, None, edit.number, edit.written_by, edit.zone_implied, now),
            edit.face._replace(kind=None, rule=None, sentence=None, watched=False),
            Plan(),
        )
        for edit in edits
        if edit.before is None
    ]
    tasks.add(tx, new)
    standings.add(tx, [head.name for head, _, _ in new])
    for edit in edits:
        if edit.before:
            tasks.update(
                tx, [edit.name], draft=None if edit.number == edit.before.revision else edit.number, changed_at=now
            )


def _save_shared(tx: Tx, now: Micros, edit: SharedEdit) -> None:
    if edit.spec is None:
        definitions.delete(tx, edit.kind, edit.name)
    else:
        definitions.save(tx, now, edit.kind, edit.name, edit.spec.to_data(), edit.written_by)
    links = links_of(edit.kind, edit.name, edit.spec) if edit.spec else []
    definitions.replace_links(tx, edit.kind, [edit.name], links)


def _remove_tasks(tx: Tx, now: Micros, names: Collection[str]) -> None:
    """History and the watermark stay, and a run under way finishes."""
    if not names:
        return
    for run in runs.pending_of(tx, names, lock=True):
        if run.state == "queued":
            stopping.stop(tx, now, run, "cancelled", "removed", "The task was removed.")
    tasks.delete(tx, names)
    definitions.replace_links(tx, "task", names, [])


def _add_revisions(tx: Tx, now: Micros, actor: str, edits: Sequence[TaskEdit]) -> None:
    fresh = [edit for edit in edits if edit.number is None]
    highest = revisions.highest_numbers(tx, [edit.name for edit in fresh])
    for edit in fresh:
        edit.number = highest.get(edit.name, 0) + 1
    revisions.add(tx, now, actor, [(edit.name, edit.number or 0, edit.body) for edit in fresh])


def _deploy(tx: Tx, now: Micros, actor: str, edits: Sequence[TaskEdit]) -> None:
    _add_revisions(tx, now, actor, edits)
    new: list[tuple[Head, Face, Plan]] = []
    changed: list[tuple[Head, Face, Plan]] = []
    settled = tasks.named(tx, [edit.name for edit in edits if edit.before])
    for edit in edits:
        head = Head(edit.name, edit.number, None, edit.written_by, edit.zone_implied, now)
        if row := settled.get(edit.name):
            changed.append((head, edit.face, edit.plan or tasks.plan_of(row)))
        else:
            new.append((head, edit.face, edit.plan or Plan()))
    tasks.add(tx, new)
    tasks.change(tx, changed)
    # The plans were made before the old timing was settled, which may just have taken this very instant.
    taken = [
        head.name for head, face, plan in changed if face.kind != "once" and _was_taken(now, plan, settled[head.name])
    ]
    planning.set_cursors(tx, ((row, now, now) for row in tasks.named(tx, taken).values()))
    paused = [edit.name for edit in edits if edit.begins_paused]
    tasks.update(tx, paused, paused_at=now, paused_by=actor, pause_reason="It was saved as paused.")
    standings.add(tx, [head.name for head, _, _ in new])
    windowed = [(edit, edit.task.window) for edit in edits if edit.task.window]
    standings.seed_watermarks(tx, [(edit.name, windows.seed(spec, now, edit.face.timezone)) for edit, spec in windowed])
    links = [link for edit in edits for link in links_of("task", edit.name, edit.task)]
    definitions.replace_links(tx, "task", list(settled), links)


def _was_taken(now: Micros, plan: Plan, settled: Row) -> bool:
    return plan.epoch == now and plan.cursor == now - 1 and settled.cursor == now
