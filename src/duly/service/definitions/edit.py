"""Saving one task from a form, and showing beforehand what that would do."""

from collections.abc import Mapping
from typing import Any

from duly.errors import InvalidDefinition, Problem, Refused, Stale
from duly.model.bundle import Bundle, Source
from duly.model.tasks.task import Task
from duly.service.context import When, instant, local_text, storable
from duly.service.definitions.apply import Applying
from duly.service.definitions.diff import Applied, Change
from duly.service.definitions.validate import ApplyOptions, Reviewer
from duly.service.tasks.watermarks import Watermarks, WatermarkView
from duly.service.views import Instant, View
from duly.store.admin.audit import AuditEvent
from duly.store.definitions import tasks
from duly.store.definitions.tasks import ScheduleCursor
from duly.store.runs import task_status
from duly.store.transaction import Row, Tx
from duly.timing.instants import Micros, from_micros, to_micros
from duly.timing.zones import zone
from duly.transitions.definitions import catalog, parsed
from duly.transitions.schedules.pause import pause_tasks, resume_tasks

_SOURCE = "web"
_TIMES_SHOWN = 5


class SavedTask(View):
    task: str
    change: Change | None
    """None if the definition is the same as before."""
    warnings: list[str]
    watermark: WatermarkView | None = None
    """Given if it was moved."""
    paused: bool
    summary: str
    """What happened, in a line."""


class ScheduleReview(View):
    schedule: str | None
    """In words."""
    timezone: str
    times: list[Instant]
    """In the schedule's zone, and as if it were not paused."""
    starts_now: bool
    warnings: list[str]
    data_start: str | None
    """What moving the watermark would do, in words."""
    skips_data: bool


class Editing(Applying, Watermarks):
    def save_task(
        self,
        name: str,
        definition: Mapping[str, Any] | str,
        *,
        version: int | None,
        draft: bool = False,
        overwrite: bool = False,
        dry_run: bool = False,
        reason: str | None = None,
    ) -> SavedTask:
        """Add or replace one task, given as values or as YAML. `version` is the one last seen; None adds a new task."""
        self._actor.require("editor")
        bundle = _bundle(storable(name.strip(), "The task's name"), definition)
        name = bundle.entries[0].name if bundle.entries else name
        terms = ApplyOptions(draft=draft, overwrite=overwrite, versions={name: version})
        with self._reading("editor") if dry_run else self._changing("editor") as tx:
            applied = self._apply(tx, bundle, terms, dry_run=dry_run, reason=reason)
            return _saved(name, applied, tasks.get(tx, name), [])

    def review_schedule(
        self, task: str, schedule: Mapping[str, Any] | str | None, *, data_start: When | None = None
    ) -> ScheduleReview:
        """What `save_schedule` would make of these: the sentence, the next times and the warnings."""
        with self._reading("editor") as tx:
            row = self._task(tx, task)
            bundle = self._rescheduled(tx, row, schedule)
            review = Reviewer(tx, self._actor, bundle, ApplyOptions(overwrite=True), lock=False).review()
            edit = review.tasks[0] if review.tasks else None
            rule = edit.face.rule if edit else row.rule
            spec = parsed.schedule(rule) if rule else None
            times = _times(tx, row.name, rule, edit.plan if edit and edit.plan else tasks.schedule_cursor(row))
            warnings = [*(spec.warnings() if spec else ()), *(each.message for each in review.warnings)]
            if edit and row.draft:
                warnings.append(f"This sets the draft aside. It stays in the history as revision {row.draft}.")
            moved, skips = _move_in_words(tx, row, data_start) if data_start else (None, False)
        timezone = (spec and spec.timezone) or row.timezone
        return ScheduleReview(
            schedule=spec.describe() if spec else None,
            timezone=timezone,
            times=[from_micros(at).astimezone(zone(timezone)) for at in times if at > tx.now],
            starts_now=bool(edit and edit.plan and times and times[0] <= tx.now),
            warnings=list(dict.fromkeys(warnings)),
            data_start=moved,
            skips_data=skips,
        )

    def save_schedule(
        self,
        task: str,
        schedule: Mapping[str, Any] | str | None,
        *,
        version: int,
        data_start: When | None = None,
        skip_data: bool = False,
        paused: bool | None = None,
        overwrite: bool = False,
        reason: str | None = None,
    ) -> SavedTask:
        """Deploy a schedule, move the watermark to `data_start`, and pause or resume: all of it, or nothing."""
        with self._changing("editor") as tx:
            tx.lock("definitions")
            row = self._task(tx, task, lock=True)
            if version != row.changed_at:
                raise Stale(f"{row.name} has changed since you opened it. Look at it again, and then make your change.")
            bundle = self._rescheduled(tx, row, schedule)
            # Before saving: a resume makes nothing up, and would pass over a run that is due on being saved.
            deeds = self._hold(tx, row, paused, reason)
            applied = Applied(changes=[], unchanged=1, warnings=[])
            # A rewind alone neither takes the task from its file nor sets a draft aside.
            if bundle.problems or bundle.entries[0].spec.to_data() != self._deployed(tx, row).to_data():
                applied = self._apply(tx, bundle, ApplyOptions(overwrite=overwrite), reason=reason)
            moved = None
            if data_start:
                moved = self._move_watermark(tx, row.name, data_start, skip_data=skip_data, reason=reason)
                deeds.append(f"Its data now starts at {local_text(to_micros(moved.watermark), row.timezone)}.")
            return _saved(row.name, applied, tasks.get(tx, row.name), deeds, moved)

    def _hold(self, tx: Tx, row: Row, paused: bool | None, reason: str | None) -> list[str]:
        if paused is None or paused == (row.paused_at is not None):
            return []
        if paused:
            pause_tasks(tx, tx.now, [row.name], self._actor.name, reason and storable(reason, "The reason"))
        else:
            resume_tasks(tx, tx.now, [row.name])
        self._audit(tx, [AuditEvent("pause" if paused else "resume", "task", row.name, row.project)], reason)
        return [] if paused else ["It is resumed."]

    def _deployed(self, tx: Tx, row: Row) -> Task:
        if row.revision is None:
            raise Refused(f"{row.name} is only a draft. Deploy it first, or give the draft its schedule.")
        return self._definition(tx, row.name, row.revision)

    def _rescheduled(self, tx: Tx, row: Row, schedule: Mapping[str, Any] | str | None) -> Bundle:
        return _bundle(row.name, {**self._deployed(tx, row).to_data(), "schedule": schedule})


def _bundle(name: str, definition: Mapping[str, Any] | str) -> Bundle:
    from duly.formats.document import Lines, Unreadable, decode
    from duly.formats.sections import SectionReader
    from duly.formats.task_files import read_data
    from duly.formats.yaml_reader import parse_yaml

    if not isinstance(definition, str):
        return read_data({"tasks": {name: definition}}, Source(_SOURCE))
    try:
        document = parse_yaml(decode(definition))
        lines = Lines(document.find_outline)
        source = Source(_SOURCE, line_of=lambda path: lines(path[2:]))
        bundle = SectionReader(source, None, from_text=True).read({"tasks": {name: document.data}})
    except Unreadable as fault:
        raise InvalidDefinition([Problem(str(fault), line=fault.line)]) from None
    bundle.problems += [Problem(message, line=line) for _, line, message in document.faults]
    return bundle


def _times(tx: Tx, name: str, rule: str | None, plan: ScheduleCursor) -> list[Micros]:
    """An overdue occurrence, if there is one, and then those ahead."""
    if rule is None or plan.anchor is None:
        return []
    timeline = parsed.timeline(name, rule, plan.anchor, catalog.current(tx).calendars)
    first = timeline.next_open(plan.cursor or 0)
    overdue = [first.due] if first and first.due <= tx.now else []
    ahead: list[Micros] = []
    after = max(plan.cursor or 0, tx.now)
    while len(ahead) < _TIMES_SHOWN and (slot := timeline.next_open(after)):
        ahead.append(slot.due)
        after = slot.at
    return overdue + ahead


def _move_in_words(tx: Tx, row: Row, to: When) -> tuple[str, bool]:
    standing = task_status.get(tx, row.name)
    if not row.windowed or standing is None:
        raise Refused(f"{row.name} has no window, and so no data start. Add 'window' to its definition.")
    target = instant(to, tx.now, row.timezone)
    there = local_text(target, row.timezone)
    if target > tx.now:
        raise Refused(f"{there} is in the future. Data starts at now or before.")
    unread_from = min([standing.watermark, *task_status.positions_of(tx, row.name).values()])
    if target > unread_from:
        return f"The data from {local_text(unread_from, row.timezone)} to {there} is skipped for good.", True
    return f"The data from {there} on is read again. Nothing is deleted.", False


def _saved(
    name: str, applied: Applied, row: Row | None, deeds: list[str], moved: WatermarkView | None = None
) -> SavedTask:
    change = next((each for each in applied.changes if each.name == name), None)
    paused = row is not None and row.paused_at is not None
    if change is None:
        said = f"The definition of {name} is unchanged."
    elif applied.dry_run:
        said = f"This would {change.action} {name}."
    elif applied.draft:
        said = f"Saved a draft of {name}. It runs by schedule only once it is deployed."
    else:
        said = f"Saved {name}: {change.schedule}." if change.schedule else f"Saved {name}, with no schedule."
    summary = " ".join([said, *deeds, *(["It stays paused."] if paused and not applied.dry_run else [])])
    return SavedTask(
        task=name, change=change, warnings=applied.warnings, watermark=moved, paused=paused, summary=summary
    )
