"""Finding what applying a bundle would change, and whether it may. Nothing is written here."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePath
from typing import Any

from duly.errors import BadValue, InvalidDefinition, Problem, Stale
from duly.formats.folders import belongs_to
from duly.model.bundle import Bundle, Entry, Kind
from duly.model.permissions import Actor
from duly.model.schedules.calendar import CalendarSpec
from duly.model.schedules.spec import ScheduleSpec
from duly.model.settings import Settings
from duly.model.tasks.task import Task
from duly.model.tasks.window import WindowSpec
from duly.service.definitions.approval_hints import approval_hints
from duly.service.definitions.cross_checks import CrossChecks
from duly.service.definitions.hidden_tasks import name_is_taken, require_unused_names
from duly.service.definitions.limit_checks import LimitChecks
from duly.store.definitions import revisions, shared_definitions, tasks
from duly.store.definitions.revisions import RevisionBody
from duly.store.definitions.tasks import ScheduleCursor
from duly.store.runs import pending
from duly.store.tables.definitions import TaskRecord
from duly.store.transaction import Tx
from duly.text import abridged, command_line
from duly.timing.instants import Micros, from_micros
from duly.timing.local_zone import UnknownLocalZone, machine_zone
from duly.transitions.definitions import catalog
from duly.transitions.definitions.save import BEGAN_PAUSED, SharedEdit, StoredSchedule, TaskEdit, task_columns
from duly.transitions.schedules.plan import anchor_of, first_cursor, same_timing


@dataclass(frozen=True, slots=True)
class ApplyOptions:
    """How a bundle is applied."""

    draft: bool = False
    prune: bool = False
    overwrite: bool = False
    versions: Mapping[str, int | None] = field(default_factory=dict)
    """Each task's `version` as the caller last saw it; None for one that must not exist yet."""
    numbers: Mapping[str, int] = field(default_factory=dict)
    """The existing revisions that the bundle's tasks were read from."""
    paused: bool = False
    """New schedules begin paused."""
    keep_source: bool = False
    """With `overwrite`, take over only what changes."""


@dataclass(slots=True)
class Review:
    """The changes that applying a bundle would make."""

    shared: list[SharedEdit] = field(default_factory=list)
    tasks: list[TaskEdit] = field(default_factory=list)
    removed_tasks: list[TaskRecord] = field(default_factory=list)
    taken_over: list[Entry] = field(default_factory=list)
    """Unchanged but for who wrote them."""
    unchanged: int = 0
    warnings: list[Problem] = field(default_factory=list)


class _Planner:
    """Computes the cursor of each new or changed schedule, which also finds one that is never due."""

    def __init__(self, now: Micros, calendars: dict[str, CalendarSpec]) -> None:
        self._now = now
        self._calendars = calendars
        self._of_new_tasks: dict[str | None, tuple[ScheduleCursor, list[str]]] = {}

    def plan(self, edit: TaskEdit, schedule: ScheduleSpec | None) -> list[str]:
        """Set `edit.plan` if the timing is new, and return the warnings. `schedule` has its zone filled in."""
        before, rule = edit.before, edit.columns.rule
        if same_timing(before.rule if before else None, rule):
            return schedule.warnings() if schedule and before and before.rule != rule else []
        if schedule is None:
            edit.plan = ScheduleCursor(cursor=before.cursor if before else None)
            return []
        if schedule.calendar and schedule.calendar not in self._calendars:
            return []  # reported as unknown or broken
        if before or schedule.jitter:
            edit.plan, warnings = self._compute(edit, schedule)
        else:
            key = edit.body.schedule and edit.body.schedule + edit.columns.timezone
            if key not in self._of_new_tasks:
                self._of_new_tasks[key] = self._compute(edit, schedule)
            edit.plan, warnings = self._of_new_tasks[key]
        return warnings

    def _compute(self, edit: TaskEdit, schedule: ScheduleSpec) -> tuple[ScheduleCursor, list[str]]:
        calendar = self._calendars[schedule.calendar] if schedule.calendar else None
        anchor = anchor_of(self._now, schedule, edit.before)
        timeline = schedule.timeline(saved_at=from_micros(anchor), calendar=calendar, seed=edit.name)
        paused = edit.begins_paused or (edit.before is not None and edit.before.paused_at is not None)
        plan = first_cursor(self._now, anchor, schedule, timeline, edit.before, paused)
        warnings = schedule.warnings()
        if plan.next_run is None and not edit.columns.untimed:
            if replace(timeline, end=None).next_open(timeline.start - 1) is None:
                raise BadValue(f"this schedule is never due ({schedule.describe()}). Check its days, months and years.")
            if timeline.next_open(plan.cursor or 0) is None:
                warnings.append("this schedule has no time left to run. Check its 'start' and 'end'.")
        return plan, warnings


class Reviewer:
    """Compares a bundle with the store, and checks it."""

    def __init__(
        self, tx: Tx, actor: Actor, bundle: Bundle, options: ApplyOptions, *, lock: bool, settings: Settings
    ) -> None:
        self._settings = settings
        self._tx = tx
        self._actor = actor
        self._bundle = bundle
        self._options = options
        self._lock = lock
        self._sources = {source.key for source in bundle.sources}
        if bundle.folders:
            self._sources |= {key for key in shared_definitions.writers(tx) if belongs_to(bundle.folders, key)}
        self._problems = list(bundle.problems)
        self._shared = {(row.kind, row.name): row for row in shared_definitions.everything(tx)}
        self._review = Review(warnings=list(bundle.warnings))

    def review(self) -> Review:
        """Return the changes, or raise InvalidDefinition with every problem at once."""
        entries = self._bundle.entries
        for entry in entries:
            if entry.kind != "task":
                self._review_shared(entry)
        self._review_tasks([entry for entry in entries if entry.kind == "task"])
        self._keep_unread_sources()
        if self._options.prune and not self._problems:
            self._find_removals()
        elif self._bundle.folders:
            self._warn_of_leftovers()
        checks = CrossChecks(self._tx, self._actor, self._bundle, self._shared, self._review.shared, self._review.tasks)
        checks.run({row.name for row in self._review.removed_tasks}, self._settings)
        limits = LimitChecks(self._tx, self._actor, self._bundle, self._review.shared, self._review.tasks)
        limits.run({row.name for row in self._review.removed_tasks})
        if problems := [*self._problems, *checks.problems, *limits.problems]:
            raise InvalidDefinition(sorted(problems, key=lambda problem: (problem.file or "", problem.line or 0)))
        self._review.warnings += checks.warnings + limits.warnings
        self._review.warnings += approval_hints(self._bundle.entries)
        return self._review

    def _review_shared(self, entry: Entry) -> None:
        before = self._shared.get((entry.kind, entry.name))
        data = entry.spec.to_data()
        if entry.kind == "timetable" and "timezone" not in data:
            data["timezone"] = before.body.get("timezone") if before else self._machine_zone_for(entry)
        if entry.kind == "channel" and "report" in data and "timezone" not in data["report"]:
            kept = before.body.get("report", {}).get("timezone") if before else None
            data["report"]["timezone"] = kept or self._machine_zone_for(entry)
        if before and _same(before.body, data):
            self._note_unchanged(entry, before.written_by)
            return
        self._require_all_projects(entry)
        if before and self._options.draft:
            message = "only tasks have drafts, so this change would be live at once. Apply it without --draft."
            self._problems.append(entry.problem(message))
        elif before is None or self._may_replace(entry, before.written_by):
            spec = type(entry.spec).model_validate(data)
            edit = SharedEdit(entry.kind, entry.name, spec, entry.source.key, before.body if before else None)
            self._review.shared.append(edit)

    def _review_tasks(self, entries: list[Entry]) -> None:
        rows = tasks.named(self._tx, [entry.name for entry in entries], lock=self._lock)
        require_unused_names(self._tx, self._actor, [entry.name for entry in entries if entry.name not in rows])
        deployed = revisions.deployed(self._tx, rows.keys())
        drafts = revisions.drafts(self._tx, [name for name, row in rows.items() if row.draft])
        edited = {edit.name: edit.spec for edit in self._review.shared if isinstance(edit.spec, CalendarSpec)}
        planner = _Planner(self._tx.now, {**catalog.current(self._tx).calendars, **edited})
        rules: dict[tuple[str | None, str], StoredSchedule] = {}
        for entry in entries:
            name, task, before = entry.name, entry.spec, rows.get(entry.name)
            assert isinstance(task, Task)
            self._check_access(name, task, before)
            written_zone = task.timezone or (task.schedule.timezone if task.schedule else None)
            timezone = written_zone or self._implied_zone(entry, task, before)
            data = task.to_data()
            data["timezone"] = data.pop("timezone", timezone)  # in one place, whether it was written or not
            body = RevisionBody.of(data)
            number = self._options.numbers.get(name)
            if before and number is None:
                known = {before.revision: deployed.get(name), before.draft: drafts.get(name)}
                number = next((number for number, old in known.items() if old and _same_body(old, body)), None)
            if before and number and number == ((self._options.draft and before.draft) or before.revision):
                self._note_unchanged(entry, before.written_by)
            elif before is None or name in self._options.numbers or self._may_replace(entry, before.written_by):
                implied = before.zone_implied if before and name in self._options.numbers else written_zone is None
                key = body.schedule, timezone
                if task.schedule and key not in rules:
                    rules[key] = StoredSchedule.of(task.schedule, data["schedule"], timezone)
                rule = rules.get(key, StoredSchedule())
                columns = task_columns(task, rule, timezone)
                edit = TaskEdit(
                    name, task, body, columns, entry.source.key, implied, before, deployed.get(name), number
                )
                edit.paused = self._options.paused
                self._review.tasks.append(edit)
                self._plan(planner, entry, edit, rule)
                self._warn_of_a_new_data_start(entry, edit)
                self._warn_of_an_ignored_pause(entry, edit)
                if before and name in self._options.numbers:
                    self._review.warnings += _lost_by_deploying(before, edit)

    def _implied_zone(self, entry: Entry, task: Task, before: TaskRecord | None) -> str:
        """Return the zone of a task that names none: the one that it has, or else the machine's."""
        has_times = bool(task.window or (task.schedule and task.schedule.is_timed))
        if before and before.zone_implied:
            # UTC may have stood in for an unknown zone, while nothing depended on it.
            had_no_times = before.timezone == "UTC" and not before.windowed and (before.untimed or not before.rule)
            if had_no_times and has_times and not isinstance(self._machine_zone, str):
                return self._machine_zone_for(entry)
            return before.timezone
        return self._machine_zone_for(entry, has_times or bool(task.expect and task.expect.finish_by))

    def _machine_zone_for(self, entry: Entry, is_needed: bool = True) -> str:
        if isinstance(self._machine_zone, str):
            return self._machine_zone
        if is_needed:
            self._problems.append(entry.problem(str(self._machine_zone)))
        return "UTC"

    @cached_property
    def _machine_zone(self) -> str | UnknownLocalZone:
        try:
            return machine_zone()
        except UnknownLocalZone as error:
            return error

    def _warn_of_a_new_data_start(self, entry: Entry, edit: TaskEdit) -> None:
        if not (edit.task.window and edit.old_body):
            return
        old = json.loads(edit.old_body.definition).get("window")
        if old is not None and WindowSpec.model_validate(old).start != edit.task.window.start:
            command = command_line("watermark", edit.name, "--set", edit.task.window.start)
            message = f"a new start does not move the watermark that the task has. To read from there: {command}"
            self._review.warnings.append(entry.problem(message, "window", "start"))

    def _warn_of_an_ignored_pause(self, entry: Entry, edit: TaskEdit) -> None:
        before, schedule = edit.before, edit.task.schedule
        if not (before and before.rule and schedule and edit.old_body and edit.old_body.schedule):
            return
        was_written = bool(json.loads(edit.old_body.schedule).get("paused"))
        if schedule.paused not in (was_written, before.paused_at is not None):
            verb, now = ("pause", "is not paused") if schedule.paused else ("resume", "stays paused")
            message = f"'paused' applies only to a new schedule, so the task {now}. To {verb} it: "
            self._review.warnings.append(entry.problem(message + command_line(verb, edit.name), "schedule", "paused"))

    def _plan(self, planner: _Planner, entry: Entry, edit: TaskEdit, rule: StoredSchedule) -> None:
        try:
            for warning in planner.plan(edit, rule.spec):
                self._review.warnings.append(entry.problem(warning, "schedule"))
        except BadValue as error:
            self._problems.append(entry.problem(str(error), "schedule"))
            return
        anchor = edit.plan.anchor if edit.plan else edit.before and edit.before.anchor
        if rule.spec and anchor and (rule.spec.start or rule.spec.end):
            words = rule.spec.resolved(from_micros(anchor)).describe()
            edit.columns = edit.columns._replace(schedule_description=words)

    def _check_access(self, name: str, task: Task, before: TaskRecord | None) -> None:
        if not (before and before.project == task.project and name in self._actor.tasks):
            self._actor.require_project(task.project)
        if before and not self._actor.sees(before.project, name):
            raise name_is_taken(name)
        if name in self._options.versions and self._options.versions[name] != (before.changed_at if before else None):
            what = "exists already" if self._options.versions[name] is None else "has changed since you opened it"
            raise Stale(f"The task {name!r} {what}. Reload it, and then make your change.")

    def _note_unchanged(self, entry: Entry, written_by: str) -> None:
        self._review.unchanged += 1
        if self._options.keep_source:
            return
        if written_by != entry.source.key and (self._options.overwrite or written_by in self._sources):
            if entry.kind != "task":
                self._require_all_projects(entry)
            self._review.taken_over.append(entry)

    def _require_all_projects(self, entry: Entry) -> None:
        is_mailto = entry.kind == "channel" and entry.source.key == "import" and entry.name.startswith("mail-")
        what = "a channel, which a crontab's MAILTO makes," if is_mailto else f"a {entry.kind}"
        if self._actor.projects is not None:  # finding the line is slow
            self._actor.require_all_projects(str(entry.problem(f"saving {what}")))

    def _may_replace(self, entry: Entry, written_by: str) -> bool:
        if self._options.overwrite or written_by in self._sources or written_by == entry.source.key:
            return True
        message = f"this {entry.kind} was written by {source_words(written_by)}. Pass --overwrite to replace it."
        self._problems.append(entry.problem(message))
        return False

    def _defined(self) -> set[tuple[Kind, str]]:
        return {(entry.kind, entry.name) for entry in self._bundle.entries} | self._bundle.skipped

    def _keep_unread_sources(self) -> None:
        """Keep what came from a file that was not read, although it may be there. With `prune` that is an error."""
        kept, unread = self._defined() | self._bundle.broken, self._bundle.unread
        for source in sorted(self._sources) if unread else ():
            file = PurePath(source.removeprefix("file:"))
            if not (path := next((it for it in map(str, (file, *file.parents)) if it in unread), None)):
                continue
            self._sources.discard(source)
            stored = [("task", name) for name in tasks.names(self._tx, self._actor.visibility, written_by=[source])]
            stored += [key for key, row in self._shared.items() if row.written_by == source]
            if names := [name for kind, name in stored if (kind, name) not in kept]:
                message = f"{unread[path]}, but {abridged(names, 10)} came from it. Fix it, or remove it to prune them"
                (self._problems if self._options.prune else self._review.warnings).append(Problem(message, file=path))

    def _warn_of_leftovers(self) -> None:
        kept = self._defined() | self._bundle.broken
        stored = tasks.names(self._tx, self._actor.visibility, written_by=self._sources)
        if gone := [name for name in stored if ("task", name) not in kept]:
            message = f"These tasks are no longer in any file, and stay as they are: {abridged(gone, 20)}."
            self._review.warnings.append(Problem(f"{message} Pass --prune to remove them."))

    def _find_removals(self) -> None:
        kept = self._defined()
        gone = [name for name in tasks.names(self._tx, written_by=self._sources) if ("task", name) not in kept]
        self._review.removed_tasks = list(tasks.named(self._tx, gone, lock=self._lock).values())
        for task in self._review.removed_tasks:
            self._actor.require_project(task.project)
        self._review.warnings += _lost_by_removing(self._tx, self._review.removed_tasks)
        for key, row in self._shared.items():
            if row.written_by in self._sources and key not in kept:
                self._actor.require_all_projects(f"Removing a {row.kind}")
                self._review.shared.append(SharedEdit(row.kind, row.name, None, row.written_by, row.body))


def _lost_by_removing(tx: Tx, removed: list[TaskRecord]) -> Iterator[Problem]:
    if running := sorted(pending.running(tx, [task.name for task in removed])):
        yield Problem(
            f"These tasks are running: {abridged(running, 20)}. Their runs go on, but end if they fail or have to "
            "wait. To stop one, use `duly cancel` with its run's id."
        )
    paused = sorted(task.name for task in removed if task.paused_at is not None and task.pause_reason != BEGAN_PAUSED)
    if paused:
        message = f"These tasks are paused, and removing a task also removes its pause: {abridged(paused, 20)}."
        yield Problem(f"{message} If you add one again, pause it again.")


def _lost_by_deploying(before: TaskRecord, edit: TaskEdit) -> Iterator[Problem]:
    if before.rule and not edit.columns.rule:
        lost = before.schedule_description
        yield Problem(f"Revision {edit.number} of {edit.name} has no schedule, so this one is removed: {lost}.")
    if before.draft and before.draft != edit.number:
        yield Problem(f"The draft of {edit.name} is discarded. It stays in the history as revision {before.draft}.")


def source_words(written_by: str) -> str:
    """Say in words where a definition came from."""
    words = {"program": "a program", "import": "an import", "clone": "a clone", "web": "the console or the API"}
    return f"the file {written_by[5:]}" if written_by.startswith("file:") else words.get(written_by, written_by)


def _same(one: Any, other: Any) -> bool:
    """Compare as JSON, where 1 is not true, and whatever the order of keys."""
    return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)


def _same_body(one: RevisionBody, other: RevisionBody) -> bool:
    """The order of inputs counts, since it is that of the form."""
    if one == other:
        return True
    first, second = one.data(), other.data()
    return _same(first, second) and list(first.get("inputs", ())) == list(second.get("inputs", ()))
