"""Saving one task from a form, and showing beforehand what that would do."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from duly.errors import InvalidDefinition, Problem, Refused, Stale
from duly.formats.document import Lines, Unreadable, decode
from duly.formats.sections import SectionReader
from duly.formats.task_files import read_data
from duly.formats.yaml_reader import parse_yaml
from duly.model.bundle import Bundle, Kind, Source
from duly.model.tasks.task import Task
from duly.service.context import ServiceContext, TopicService, When, instant, storable
from duly.service.definitions.apply import apply_bundle, task_revision
from duly.service.definitions.diff import Applied, Change
from duly.service.definitions.validate import ApplyOptions, Reviewer
from duly.service.tasks.pause_scope import EDITING
from duly.service.tasks.watermarks import WatermarkView, move_watermark
from duly.service.transactions import retried
from duly.service.views import Instant, View
from duly.store.definitions import tasks
from duly.store.definitions.tasks import ScheduleCursor
from duly.store.runs import task_status
from duly.store.tables.definitions import TaskRecord
from duly.store.transaction import Tx
from duly.text import abridged, format_instant
from duly.timing.instants import Micros, from_micros, span
from duly.timing.timeline import Timeline
from duly.timing.zones import zone
from duly.transitions.definitions import catalog, parsed
from duly.transitions.schedules.pause import pause_tasks, resume_tasks

_SOURCE = "web"
_TIMES_SHOWN = 5


class SavedTask(View):
    """The result of saving a task or its schedule."""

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
    """What saving a schedule would do."""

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
    counts_from: Instant | None = None
    """Where a cycle such as every 2 weeks begins, in the schedule's zone."""


class EditService(TopicService):
    @retried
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
        self.ctx.actor.require("editor")
        bundle = read_one("task", storable(name.strip(), "The task's name"), definition)
        name = bundle.entries[0].name if bundle.entries else name
        options = ApplyOptions(draft=draft, overwrite=overwrite, keep_source=True, versions={name: version})
        with self.ctx.write("editor", dry_run=dry_run) as tx:
            applied = apply_bundle(self.ctx, tx, bundle, options, dry_run=dry_run, reason=reason)
            return _saved(name, applied, tasks.get(tx, name), [])

    def review_schedule(
        self, task: str, schedule: Mapping[str, Any] | str | None, *, data_start: When | None = None
    ) -> ScheduleReview:
        """Show what `save_schedule` would make of these: the sentence, the next times and the warnings."""
        with self.ctx.read("editor") as tx:
            row = self.ctx.task(tx, task)
            bundle = _rescheduled(self.ctx, tx, row, schedule)
            review = Reviewer(
                tx, self.ctx.actor, bundle, ApplyOptions(overwrite=True), lock=False, settings=self.ctx.settings
            ).review()
            edit = review.tasks[0] if review.tasks else None
            rule = edit.columns.rule if edit else row.rule
            spec = parsed.schedule(rule) if rule else None
            plan = edit.plan if edit and edit.plan else tasks.schedule_cursor(row)
            timeline = _timeline(tx, row.name, rule, plan)
            cursor = plan.cursor or 0
            if spec and spec.misfire == "skip":  # what is later than its grace is recorded as missed
                cursor = max(cursor, tx.now - span(spec.grace) - 1)
            times = _times(tx.now, timeline, cursor) if timeline else []
            timezone = (spec and spec.timezone) or row.timezone
            warnings = [*(spec.warnings() if spec else ()), *(each.message for each in review.warnings)]
            if edit and row.draft:
                warnings.append(f"This discards the draft. It stays in the history as revision {row.draft}.")
            moved, skips = _describe_move(tx, row, data_start, timezone) if data_start else (None, False)
        start = from_micros(timeline.start).astimezone(timeline.zone) if timeline and spec and spec.cycle else None
        return ScheduleReview(
            schedule=edit.columns.schedule_description if edit else row.schedule_description,
            timezone=timezone,
            times=[from_micros(at).astimezone(zone(timezone)) for at in times if at > tx.now],
            starts_now=bool(edit and edit.plan and times and times[0] <= tx.now),
            warnings=list(dict.fromkeys(warnings)),
            data_start=moved,
            skips_data=skips,
            counts_from=start,
        )

    @retried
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
        with self.ctx.write("editor") as tx:
            tx.lock("definitions")
            row = self.ctx.task(tx, task, lock=True)
            if version != row.changed_at:
                raise Stale(f"{row.name} has changed since you opened it. Reload it, and then make your change.")
            bundle = _rescheduled(self.ctx, tx, row, schedule)
            # A rewind alone neither takes the task from its file nor discards a draft.
            is_changed = bool(bundle.problems) or not _is_deployed(tx, row, bundle)
            # Before saving: a resume does not catch up, and would skip a run that is due on being saved.
            remarks = self._set_paused(tx, row, paused, reason, before_edit=is_changed)
            applied = Applied(changes=[], unchanged=1, warnings=[])
            if is_changed:
                applied = apply_bundle(self.ctx, tx, bundle, ApplyOptions(overwrite=overwrite), reason=reason)
            moved = None
            if data_start:
                timezone = tasks.run_template(self.ctx.task(tx, task)).timezone
                target = from_micros(instant(data_start, tx.now, timezone))
                moved = move_watermark(self.ctx, tx, row.name, target, skip_data=skip_data, reason=reason)
                remarks.append(f"Its data now starts at {format_instant(moved.watermark, timezone)}.")
                if moved.followers:
                    remarks.append(f"Rewound with it: {abridged([each.task for each in moved.followers], 10)}.")
            return _saved(row.name, applied, tasks.get(tx, row.name), remarks, moved)

    def _set_paused(
        self, tx: Tx, row: TaskRecord, paused: bool | None, reason: str | None, *, before_edit: bool
    ) -> list[str]:
        """Pause or resume the task if that is a change. Returns the sentences for the summary."""
        if paused and row.pause_reason == EDITING:  # it outlasts the editing
            tasks.update(tx, [row.name], pause_reason=reason and storable(reason, "The reason"))
        if paused is None or paused == (row.paused_at is not None):
            return []
        if paused:
            pause_tasks(tx, tx.now, [row.name], self.ctx.actor.name, reason and storable(reason, "The reason"))
        else:
            resume_tasks(tx, tx.now, [row.name], before_edit=before_edit)
        self.ctx.audit(tx, "pause" if paused else "resume", "task", row.name, row.project, reason=reason)
        return [] if paused else ["It is resumed."]


def _deployed(tx: Tx, row: TaskRecord) -> Task:
    if row.revision is None:
        raise Refused(f"{row.name} is only a draft. Deploy it first, or give the draft its schedule.")
    return task_revision(tx, row.name, row.revision)


def _rescheduled(ctx: ServiceContext, tx: Tx, row: TaskRecord, schedule: Mapping[str, Any] | str | None) -> Bundle:
    """Return the deployed task with another schedule. Relative times in one that changes are resolved."""
    deployed = _deployed(tx, row)
    data = {**deployed.to_data(), "schedule": schedule}
    bundle = read_one("task", row.name, data)
    task = bundle.entries[0].spec if bundle.entries else None
    if not isinstance(task, Task) or task.schedule is None or task.schedule == deployed.schedule:
        return bundle
    new, old = task.schedule, deployed.schedule
    # As in a task file, a task that has no zone of its own takes its schedule's.
    if new.timezone and (row.zone_implied or (old and old.timezone == deployed.timezone)):
        data["timezone"] = new.timezone
    data["schedule"] = written = new.to_data()
    zoned = new.model_copy(update={"timezone": new.timezone or row.timezone})
    for key in written.keys() & {"start", "end"}:
        is_as_before = old is not None and getattr(old, key) == getattr(new, key)
        if not (is_as_before and new.once):  # another start, however it is spelled, would arm it again
            written[key] = getattr(zoned.resolved(from_micros((is_as_before and row.anchor) or tx.now)), key)
    return read_one("task", row.name, data)


def _is_deployed(tx: Tx, row: TaskRecord, bundle: Bundle) -> bool:
    return bundle.entries[0].spec.to_data() == _deployed(tx, row).to_data()


def read_one(kind: Kind, name: str, definition: Mapping[str, Any] | str) -> Bundle:
    """Read one definition from a form, given as values or as the YAML that is under its name."""
    if not isinstance(definition, str):
        return read_data({f"{kind}s": {name: definition}}, Source(_SOURCE))
    try:
        document = parse_yaml(decode(definition))
        lines = Lines(document.find_outline)
        source = Source(_SOURCE, line_of=lambda path: lines(path[2:]))
        bundle = SectionReader(source, None, from_text=True).read({f"{kind}s": {name: document.data}})
    except Unreadable as error:
        raise InvalidDefinition([Problem(str(error), line=error.line)]) from None
    bundle.problems += [Problem(message, line=line) for _, line, message in document.errors]
    return bundle


def _timeline(tx: Tx, name: str, rule: str | None, plan: ScheduleCursor) -> Timeline | None:
    if rule is None or plan.anchor is None:
        return None
    return parsed.timeline(name, rule, plan.anchor, catalog.current(tx).calendars)


def _times(now: Micros, timeline: Timeline, cursor: Micros) -> list[Micros]:
    """Return an overdue occurrence, if there is one, and then those ahead."""
    first = timeline.next_open(cursor)
    overdue = [first.due] if first and first.due <= now else []
    ahead = islice(timeline.open_slots(max(cursor, now)), _TIMES_SHOWN)
    return overdue + [slot.due for slot in ahead]


def _describe_move(tx: Tx, row: TaskRecord, to: When, timezone: str) -> tuple[str, bool]:
    """Describe moving the watermark there, and say whether that skips data."""
    status = task_status.get(tx, row.name)
    if not row.windowed or status is None:
        raise Refused(f"{row.name} has no window, and so no data start. Add 'window' to its definition.")
    target = instant(to, tx.now, timezone)
    there = format_instant(target, timezone)
    if target > tx.now:
        raise Refused(f"{there} is in the future. Data starts at now or before.")
    unread_from = task_status.unread_from(tx, status)
    if target > unread_from:
        return f"The data from {format_instant(unread_from, timezone)} to {there} is skipped permanently.", True
    return f"The data from {there} on is read again. Nothing is deleted.", False


def _saved(
    name: str, applied: Applied, row: TaskRecord | None, remarks: list[str], moved: WatermarkView | None = None
) -> SavedTask:
    change = next((each for each in applied.changes if each.name == name), None)
    paused = row is not None and row.paused_at is not None
    if change is None:
        headline = f"The definition of {name} is unchanged."
    elif applied.dry_run:
        headline = f"This would {change.action} {name}."
    elif applied.draft:
        headline = f"Saved a draft of {name}. It runs by schedule only once it is deployed."
    else:
        headline = f"Saved {name}: {change.schedule}." if change.schedule else f"Saved {name}, with no schedule."
    summary = " ".join([headline, *remarks, *(["It stays paused."] if paused and not applied.dry_run else [])])
    return SavedTask(
        task=name, change=change, warnings=applied.warnings, watermark=moved, paused=paused, summary=summary
    )
