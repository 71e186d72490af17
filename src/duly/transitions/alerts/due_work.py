"""Whether the work that was due within a span of time has been done, whether or not it ever got a run.

A task that waits for an event is due when the task behind that event is, so the answer names the cause upstream.
"""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from duly.model.runs.blockers import Blocker
from duly.model.runs.business_date import BusinessDate, local_date
from duly.model.runs.state import RunState
from duly.model.schedules.kinds import EventSpec
from duly.store.definitions import revisions, tasks
from duly.store.runs import events, lines, runs
from duly.store.tables.definitions import TaskRecord
from duly.store.tables.runs import RunRecord
from duly.store.timetables import entries, timetables
from duly.store.transaction import Tx
from duly.text import format_instant
from duly.timing.instants import Micros
from duly.transitions.alerts.audience import seen_with
from duly.transitions.definitions import catalog, parsed
from duly.transitions.runs.blocking import held_by
from duly.transitions.runs.claimed import is_live
from duly.transitions.runs.waits import WaitExplainer
from duly.transitions.schedules.pause_history import is_paused_within, pause_at, pause_now

ON_PURPOSE = frozenset(
    ("calendar", "paused", "suspended", "set_to_skip", "exit_code", "empty_window", "cancelled", "rejected")
)
"""The reasons for which a skipped or cancelled run was not meant to do its work."""
GAVE_WAY = frozenset(("overlap", "max_queued", "replaced"))
"""The reasons for which an occurrence left its work to another run of the task."""
_MAX_RECORDS = 200
_MAX_DEPTH = 100


class Settled(Enum):
    """The answers that leave nothing undone."""

    DONE = auto()
    EXCUSED = auto()
    NOT_DUE = auto()


class Undone(NamedTuple):
    """The first task of a chain whose work was due and is not done."""

    task: TaskRecord
    run: RunRecord | None
    due_at: Micros
    business_date: BusinessDate
    what: str
    """Follows the task's name: `failed`, `is still running`."""
    detail: str | None = None

    def describe(self, *, with_detail: bool = True) -> str:
        run = f" (run {self.run.id})" if self.run and with_detail else ""
        detail = f": {self.detail.rstrip('.')}" if self.detail and with_detail else ""
        return f"{self.task.name} {self.what}{run}{detail}"


Status = Settled | Undone


class DueWork:
    """Answers for the work that came due from `since` up to, and not including, `until`."""

    def __init__(self, tx: Tx, since: Micros, until: Micros) -> None:
        self._tx, self._since, self._until = tx, since, until
        self._known: dict[str, Status] = {}
        self._records: dict[str, list[RunRecord]] = {}
        self._depth = 0

    def of(self, name: str) -> Status:
        """Return the status of a task's work, whatever starts it."""
        if name not in self._known:
            self._known[name] = Settled.NOT_DUE  # what a cycle of events finds when it comes back
            if self._depth < _MAX_DEPTH and (task := tasks.get(self._tx, name)):
                self._depth += 1
                self._known[name] = self._unstarted_entry(task, None) or self._of_task(task, lambda run: True)
                self._depth -= 1
        return self._known[name]

    def of_own_schedule(self, task: TaskRecord) -> Status:
        """Return the status of a task's work, leaving out what timetables start."""
        return self._of_task(task, lambda run: run.options.timetable is None)

    def of_entry(self, task: TaskRecord, timetable: str, entry: str) -> Status:
        def is_own(run: RunRecord) -> bool:
            return (origin := run.options.timetable) is not None and (origin.name, origin.entry) == (timetable, entry)

        if unstarted := self._unstarted_entry(task, (timetable, entry)):
            return unstarted
        if not any(map(is_own, self.records(task.name))):
            return Settled.NOT_DUE
        return self._of_record(task, self._latest(task, lambda run: is_own(run) or run.origin == "hand"))

    def records(self, name: str) -> list[RunRecord]:
        """Return a task's latest runs and records of skips within the span, newest first."""
        if name not in self._records:
            found = runs.search(self._tx, runs.RunFilter(name, until=self._until - 1), _MAX_RECORDS)
            self._records[name] = [run for run in found if is_live(run) and _last_due(run) >= self._since]
        return self._records[name]

    def _of_task(self, task: TaskRecord, counts: Callable[[RunRecord], bool]) -> Status:
        if task.next_run is not None and task.next_run < self._until and not pause_at(self._tx, task, task.next_run):
            day = local_date(task.next_run, tasks.run_template(task).timezone)
            return Undone(task, None, task.next_run, day, "has not been started, as no scheduler has processed it")
        latest = self._latest(task, counts)
        event = _awaited_event(task)
        upstream = self._of_event(task, event) if event else Settled.NOT_DUE
        if latest is None or (isinstance(upstream, Undone) and not _makes_up_for(task, latest, upstream)):
            return upstream
        return self._of_record(task, latest)

    def _latest(self, task: TaskRecord, counts: Callable[[RunRecord], bool]) -> RunRecord | None:
        """Return the record that stands for the task's work: the last one of the latest business date."""
        found = list(filter(counts, self.records(task.name)))
        found = [run for run in found if run.origin != "hand" or run.state == RunState.SUCCEEDED] or found
        found = [run for run in found if run.reason not in GAVE_WAY] or found
        return max(found, key=lambda run: (_date_of(task, run), _last_due(run), run.id), default=None)

    def _of_record(self, task: TaskRecord, run: RunRecord | None) -> Status:
        if run is None:
            return Settled.NOT_DUE

        def undone(what: str, detail: str | None = None) -> Undone:
            return Undone(task, run, _last_due(run), _date_of(task, run), what, detail)

        if run.state == RunState.SUCCEEDED:
            ended = format_instant(run.ended_at, task.timezone, short=True)
            return undone(f"ended only at {ended}") if (run.ended_at or 0) > self._until else Settled.DONE
        if run.state == RunState.RUNNING:
            return undone("is still running")
        if run.state == RunState.QUEUED and self._is_paused(task) and (run.pausable or self._holds(run)):
            return Settled.EXCUSED
        if run.state in (RunState.SKIPPED, RunState.CANCELLED) and run.reason in ON_PURPOSE:
            return Settled.EXCUSED
        if run.reason == "condition" and (cause := self.of_condition(run)):
            return cause
        if run.state == RunState.QUEUED:
            wait = WaitExplainer(self._tx, self._tx.now, seen_with(self._tx, task.project, task.name)).of(run)
            return undone("has not started") if wait.cause == "starting" else undone("is waiting", f"for {wait.text}")
        return undone("failed" if run.state == RunState.FAILED else f"was {run.state}", run.message)

    def of_condition(self, run: RunRecord) -> Status | None:
        """Return the status of the task whose success a run has waited for, if that explains the wait."""
        if (name := awaited_by(self._tx, run)) is None:
            return None
        status, other = self.of(name), tasks.get(self._tx, name)
        if status is Settled.NOT_DUE and other and is_paused_within(self._tx, other, self._since, self._until):
            return Settled.EXCUSED
        return status if isinstance(status, Undone) or status is Settled.EXCUSED else None

    def _of_event(self, task: TaskRecord, event: EventSpec) -> Status:
        """Return what the tasks behind an event say of a task that has no run for it."""
        if self._is_paused(task):
            return Settled.EXCUSED
        found = {name: self.of(name) for name in event.tasks}
        if event.type != "succeeded":
            found = {name: Settled.DONE if _has_started(status) else status for name, status in found.items()}
        waiting = events.waiting_for(self._tx, [task.name])
        if event.all:
            heard = {each.task for each in waiting if not event.same_date}
            missing = [status for name, status in found.items() if name not in heard]
            if settled := next((it for it in missing if it in (Settled.EXCUSED, Settled.NOT_DUE)), None):
                return settled
        undone = [status for status in found.values() if isinstance(status, Undone)]
        if cause := max(undone, key=lambda each: (each.business_date, each.due_at), default=None):
            timeline = parsed.timeline_of(task, catalog.current(self._tx).calendars)
            if not max(timeline.start, task.created_at) <= cause.due_at <= (timeline.end or cause.due_at):
                return Settled.NOT_DUE
            return Settled.EXCUSED if timeline.is_closed(cause.due_at) else cause
        if last := next((each for each in reversed(waiting) if self._since <= each.at < self._until), None):
            what = "has events that do not match" if last.parked else "has an event that no scheduler has delivered"
            return Undone(task, None, last.at, last.business_date or local_date(last.at, task.timezone), what)
        return Settled.EXCUSED if Settled.EXCUSED in found.values() else Settled.NOT_DUE

    def _holds(self, run: RunRecord) -> bool:
        return held_by(run, lines.of_tasks(self._tx, [run.task])[run.task]) == Blocker.HOLD

    def _is_paused(self, task: TaskRecord) -> bool:
        return pause_now(self._tx, task, self._tx.now) is not None

    def _unstarted_entry(self, task: TaskRecord, only: tuple[str, str] | None) -> Status | None:
        for entry in entries.of_task(self._tx, task.name, self._since, self._until - 1):
            if entry.state == "waiting" and only in (None, (entry.timetable, entry.name)):
                state = timetables.get(self._tx, entry.timetable)
                is_held = (state and state.suspended_at) or pause_at(self._tx, task, entry.due_at)
                if is_held or entry.closed_day or entry.spec.get("skip"):
                    return Settled.EXCUSED
                day = local_date(entry.due_at, task.timezone)
                return Undone(task, None, entry.due_at, day, "has not been started, as no scheduler has processed it")
        return None


def awaited_by(tx: Tx, run: RunRecord) -> str | None:
    """Return the task whose success a run's unmet condition asks for."""
    body, wait = revisions.get(tx, run.task, run.revision), run.options.condition_wait
    if body is None or wait is None:
        return None
    unmet = (it for it in parsed.definition(body.definition).when if it.describe_unmet(run.business_date) == wait.unmet)
    return next((condition.succeeded for condition in unmet), None)


def chain_of(tx: Tx, task: TaskRecord) -> dict[str, TaskRecord]:
    """Return a task with all those whose success or start it waits for, by events and conditions, at any depth."""
    chain, ahead = {task.name: task}, [task]
    while ahead:
        found = tasks.named(tx, {name for each in ahead for name in _upstream_of(tx, each)} - chain.keys())
        chain, ahead = chain | found, list(found.values())
    return chain


def _upstream_of(tx: Tx, task: TaskRecord) -> Sequence[str]:
    body = revisions.get(tx, task.name, task.revision or 0)
    conditions = parsed.definition(body.definition).when if body else ()
    event = _awaited_event(task)
    return [*(event.tasks if event else ()), *(each.succeeded for each in conditions if each.succeeded)]


def _awaited_event(task: TaskRecord) -> EventSpec | None:
    """Return the task's event, if it is one that a good night raises."""
    event = parsed.schedule_of(task).event if task.untimed else None
    return event if event and event.type in ("succeeded", "started_on_schedule") else None


def _has_started(status: Status) -> bool:
    return isinstance(status, Undone) and status.run is not None and status.run.attempt > 0


def _makes_up_for(task: TaskRecord, run: RunRecord, upstream: Undone) -> bool:
    """Return whether a task's run is for the same night as what is undone upstream, and not left from the last."""
    by_another = run.options.cause is not None and run.options.cause["task"] != upstream.task.name
    several = (event := _awaited_event(task)) is not None and len(event.tasks) > 1 and not event.all
    is_later = _last_due(run) >= upstream.due_at
    return _date_of(task, run) >= upstream.business_date and (is_later or (several and by_another))


def _last_due(run: RunRecord) -> Micros:
    return run.last_due_at or run.occurrence


def _date_of(task: TaskRecord, run: RunRecord) -> BusinessDate:
    return local_date(run.last_due_at, task.timezone) if run.last_due_at else run.business_date
