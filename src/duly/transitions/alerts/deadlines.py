"""`finish_by` as a daily deadline: it holds for the work that was due, whether or not that has a run."""

from collections.abc import Collection, Iterator
from datetime import datetime
from typing import NamedTuple

from duly.model.alerts.expect import DeadlineRule
from duly.store.alerts import alert_state, monitoring
from duly.store.definitions import tasks
from duly.store.tables.definitions import TaskRecord
from duly.store.transaction import Tx
from duly.timing.instants import MINUTE, Micros, from_micros
from duly.timing.relative_times import format_time_of_day
from duly.timing.zones import zone
from duly.transitions.alerts import alerts, limits, reactions
from duly.transitions.alerts.audience import seen_with
from duly.transitions.alerts.due_work import DueWork, Status, Undone
from duly.transitions.alerts.reactions import BreachTarget
from duly.transitions.definitions import catalog, parsed


class Deadline(NamedTuple):
    """A task's `finish_by`, for its own schedule or for one entry of a timetable."""

    task: str
    rule: DeadlineRule
    timezone: str
    entry: tuple[str, str] | None = None
    """The timetable, and the entry's name."""

    @property
    def key(self) -> str:
        return "/".join((self.task, *(self.entry or ()), self.clock, self.timezone))

    @property
    def clock(self) -> str:
        return format_time_of_day(self.rule.limit)

    def describe(self, at: Micros) -> str:
        """Name one day's deadline: `its 06:00 CET deadline on 2027-01-05`."""
        local = self._local(at)
        return f"its {_clock_with_zone(local, bool(self.rule.limit.second))} deadline on {local.date()}"

    def describe_end(self, end: Micros, at: Micros) -> str:
        """Write when work ends, as `06:40 CET`. It adds the seconds or the date if needed to compare that with `at`."""
        local = self._local(end)
        clock = _clock_with_zone(local, bool(self.rule.limit.second) or 0 <= end - at < MINUTE)
        return clock if local.date() == self._local(at).date() else f"{clock} on {local.date()}"

    def _local(self, at: Micros) -> datetime:
        return from_micros(at).astimezone(zone(self.timezone))

    def after(self, at: Micros) -> Micros:
        return limits.next_deadline(at, self.rule.limit, self.timezone)

    def last_until(self, at: Micros) -> Micros:
        return limits.last_deadline(at, self.rule.limit, self.timezone)

    def status(self, work: DueWork, task: TaskRecord) -> Status:
        return work.of_entry(task, *self.entry) if self.entry else work.of_own_schedule(task)


def _clock_with_zone(local: datetime, with_seconds: bool) -> str:
    return local.strftime("%H:%M:%S %Z" if with_seconds else "%H:%M %Z")


def everything(tx: Tx, names: Collection[str] | None = None) -> Iterator[Deadline]:
    """Yield the deadlines of these tasks, or of all, with those of their entries in timetables."""
    own = {}
    for name, timezone, definition in monitoring.tasks_with_deadlines(tx, names):
        try:
            expect = parsed.definition(definition).expect
        except ValueError:  # its runs fail with this
            continue
        if expect and expect.finish_by:
            own[name] = expect.finish_by
            yield Deadline(name, expect.finish_by, timezone)
    for name, stored in catalog.current(tx).stored_timetables.items():
        if (timetable := stored.with_expectations(own)) is None:
            continue
        for entry in timetable.entries:
            rule = (entry.expect and entry.expect.finish_by) or own.get(entry.task)
            if rule and (names is None or entry.task in names):
                yield Deadline(entry.task, rule, timetable.timezone or "UTC", (name, entry.key))


def undone_at(tx: Tx, deadline: Deadline, at: Micros, known: dict[tuple[Micros, Micros], DueWork]) -> Undone | None:
    """Return why the work was not done at a deadline, unless the task's own run reports that as it runs late."""
    task = tasks.get(tx, deadline.task)
    if task is None or task.revision is None or task.changed_at >= at:
        return None
    span = deadline.last_until(at - 1), at
    work = known.setdefault(span, DueWork(tx, *span))
    if not isinstance(status := deadline.status(work, task), Undone):
        return None
    own = [run for run in work.records(task.name) if run.occurrence >= status.due_at or run == status.run]
    reported = {run_id for run_id, name in alert_state.breaches_of(tx, [run.id for run in own]) if name == "finish_by"}
    return None if reported or any(run.ended_at is None for run in own) else status


def check(tx: Tx, now: Micros, deadline: Deadline, at: Micros, undone: Undone | None) -> None:
    """Note that a deadline has passed, and react if work was undone. Of several nodes only one does."""
    if not alert_state.start_cooldown(tx, now, "deadline", deadline.key, deadline.after(at)) or undone is None:
        return
    if task := monitoring.task_health(tx, [deadline.task]).get(deadline.task):
        is_visible = seen_with(tx, task.project, task.task)(undone.task.project, undone.task.name)
        breach = limits.missed_deadline(deadline.rule, deadline.timezone, undone.describe(with_detail=is_visible))
        run_id = undone.run.id if undone.run and is_visible else None
        target = BreachTarget(task.task, task.project, alerts.notify_of(task.definition), run_id, undone.business_date)
        reactions.react(tx, now, target, [breach], f"{deadline.key}/{at}")
