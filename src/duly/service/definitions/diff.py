"""Describing what an apply changes: a diff for each definition, and what happens to its next times."""

import difflib
from itertools import islice
from typing import Any, Literal

from duly.model.schedules.calendar import CalendarSpec
from duly.model.schedules.triggers import hide_webhook_secret
from duly.model.secrets import hide_passwords
from duly.service.definitions.validate import Review
from duly.service.views import Instant, View
from duly.store.definitions import shared_definitions, tasks
from duly.store.definitions.tasks import ScheduleCursor
from duly.store.transaction import Tx
from duly.timing.instants import Micros, span
from duly.transitions.definitions import catalog, parsed
from duly.transitions.definitions.save import TaskEdit

_TIMES_SHOWN = 3
Calendars = dict[str, CalendarSpec]


class Change(View):
    """What an apply does to one definition."""

    kind: str
    name: str
    action: Literal["add", "change", "remove", "replan"]
    """`replan` is for a task whose times move because its calendar changes."""
    diff: str | None = None
    schedule: str | None = None
    timezone: str | None = None
    next_run: Instant | None = None
    starts_now: bool = False
    paused: bool = False
    times_before: list[Instant] | None = None
    """With `times_after`, where an existing schedule's times move."""
    times_after: list[Instant] | None = None
    pipeline: str | None = None
    """What a task does, in a line."""


class Applied(View):
    """The result of applying definitions."""

    changes: list[Change]
    unchanged: int
    warnings: list[str]
    dry_run: bool = False
    draft: bool = False


def diff(old: dict[str, Any] | None, new: dict[str, Any] | None) -> str:
    """Compare two definitions as YAML, with passwords hidden."""
    from duly.formats.export import dump_yaml

    texts = (dump_yaml(hide_webhook_secret(data)) if data else "" for data in (old, new))
    before, after = (hide_passwords(text).splitlines() for text in texts)
    lines = list(difflib.unified_diff(before, after, n=2, lineterm=""))[2:]
    return "\n".join("  …" if line.startswith("@@") else f"{line[0]} {line[1:]}" for line in lines[1:])


def describe(tx: Tx, review: Review, *, draft: bool) -> list[Change]:
    """List a review's changes, and the tasks whose times move because their calendar changes."""
    old_calendars = catalog.current(tx).calendars
    edited = {edit.name: edit.spec for edit in review.shared if isinstance(edit.spec, CalendarSpec)}
    calendars = old_calendars, {**old_calendars, **edited}
    changes = [
        Change.of(
            kind=edit.kind,
            name=edit.name,
            action="remove" if edit.spec is None else "add" if edit.old_data is None else "change",
            diff=diff(edit.old_data, edit.spec.to_data()) if edit.spec and edit.old_data is not None else None,
        )
        for edit in review.shared
    ]
    changes += [_task_change(tx.now, edit, calendars, draft) for edit in review.tasks]
    changes += [Change.of(kind="task", name=row.name, action="remove") for row in review.removed_tasks]
    followers = shared_definitions.tasks_using(tx, "calendar", edited)
    for row in tasks.named(tx, followers - {change.name for change in changes if change.kind == "task"}).values():
        before, after = (_times(tx.now, row.name, row.rule, tasks.schedule_cursor(row), each) for each in calendars)
        if before != after:
            fields = {
                "schedule": row.schedule_description,
                "timezone": row.timezone,
                "next_run": min(after, default=None),
            }
            changes.append(
                Change.of(kind="task", name=row.name, action="replan", times_before=before, times_after=after, **fields)
            )
    return changes


def _task_change(now: Micros, edit: TaskEdit, calendars: tuple[Calendars, Calendars], draft: bool) -> Change:
    before = edit.before
    fields: dict[str, Any] = {"schedule": edit.columns.schedule_description, "timezone": edit.columns.timezone}
    fields["pipeline"] = edit.columns.pipeline
    if before:
        fields["diff"] = diff(edit.old_body.data() if edit.old_body else None, edit.body.data())
    if not draft:
        next_run = edit.plan.next_run if edit.plan else before.next_run if before else None
        spec = edit.task.schedule
        if edit.plan and spec and spec.misfire == "skip" and next_run is not None and next_run <= now:
            in_time = _times(now - span(spec.grace), edit.name, edit.columns.rule, edit.plan, calendars[1])
            next_run = min(in_time, default=None)  # what is later than its grace is recorded as missed
        fields["next_run"] = next_run
        fields["starts_now"] = edit.plan is not None and next_run is not None and next_run <= now
        fields["paused"] = edit.begins_paused or (before is not None and before.paused_at is not None)
    if before and before.rule and edit.plan:
        fields["times_before"] = _times(now, edit.name, before.rule, tasks.schedule_cursor(before), calendars[0])
        fields["times_after"] = _times(now, edit.name, edit.columns.rule, edit.plan, calendars[1])
    return Change.of(kind="task", name=edit.name, action="change" if before else "add", **fields)


def _times(now: Micros, name: str, rule: str | None, plan: ScheduleCursor, calendars: Calendars) -> list[Micros]:
    if rule is None or plan.anchor is None:
        return []
    try:
        timeline = parsed.timeline(name, rule, plan.anchor, calendars)
    except (ValueError, LookupError):  # a broken rule that this change fixes
        return []
    return [slot.due for slot in islice(timeline.open_slots(max(plan.cursor or 0, now - 1)), _TIMES_SHOWN)]
