"""What `why` knows of one task, and the sentences for what became of its runs."""

from collections.abc import Callable
from datetime import date
from functools import cached_property
from typing import NamedTuple

from duly.model.permissions import Actor
from duly.model.runs.outcome import WARNING
from duly.model.runs.overrides import MARKED
from duly.model.schedules.spec import ScheduleSpec
from duly.model.timetables.spec import TimetableSpec
from duly.store.definitions import revisions, shared_definitions
from duly.store.runs import runs
from duly.store.tables.definitions import TaskRecord
from duly.store.tables.runs import RunRecord
from duly.store.tables.timetables import EntryRecord
from duly.store.timetables import timetables
from duly.store.transaction import Tx
from duly.text import command_line, error_words, format_instant, format_micros, sentence
from duly.timing.instants import Micros, from_micros
from duly.timing.timeline import Timeline
from duly.timing.zones import zone
from duly.transitions.definitions import catalog, parsed
from duly.transitions.runs.waits import WaitExplainer
from duly.transitions.timetables import periods

HIDDEN_HOLDER = "A lock that it needs was busy."


class Finding(NamedTuple):
    """An explanation: a keyword, a text, the command that helps, and the run that it is about."""

    cause: str
    text: str
    command: str | None = None
    run: RunRecord | None = None

    def also(self, sentence: str) -> "Finding":
        # The text may end with a job's own message, which need not be a sentence.
        stop = "" if self.text.rstrip().endswith((".", "?", "!")) else "."
        return self._replace(text=f"{self.text.rstrip()}{stop} {sentence}")


class Case:
    """The task that `why` is asked about, with its schedule, as one caller may see it."""

    def __init__(self, tx: Tx, task: TaskRecord, actor: Actor, sees_timetable: Callable[[str], bool]) -> None:
        self.tx = tx
        self.now = tx.now
        self.task = task
        self.name: str = task.name
        self.actor = actor
        self.waits = WaitExplainer(tx, tx.now, None if actor.projects is None else actor.sees)
        self.sees_timetable = sees_timetable
        self.schedule_error: str | None = None
        self.spec: ScheduleSpec | None = None
        self.timeline: Timeline | None = None
        """For a time-based schedule."""
        try:
            self.spec = parsed.schedule(task.rule) if task.rule else None
            if self.spec and not task.untimed:
                self.timeline = parsed.timeline_of(task, catalog.current(tx).calendars)
        except (ValueError, LookupError) as error:
            self.schedule_error = error_words(error)
        self.timezone: str = (self.spec and self.spec.timezone) or task.timezone

    def when(self, at: Micros | None) -> str:
        return format_instant(at, self.timezone, short=True)

    def day(self, at: Micros) -> date:
        return from_micros(at).astimezone(zone(self.timezone)).date()

    def last_runs(self, until: Micros, limit: int) -> list[RunRecord]:
        return runs.search(self.tx, runs.RunFilter(self.name, until=until), limit)

    def iso_time(self, at: Micros) -> str:
        return from_micros(at).astimezone(zone(self.timezone)).isoformat(timespec="seconds")

    def run_command(self, due_at: Micros) -> str:
        return command_line("run", self.name, "--due", self.iso_time(due_at))

    @cached_property
    def timetables(self) -> dict[str, TimetableSpec]:
        """The timetables that have an entry for the task."""
        known = catalog.current(self.tx).timetables
        return {name: spec for name, spec in known.items() if any(each.task == self.name for each in spec.entries)}

    @cached_property
    def packages(self) -> list[str]:
        return [link.owner for link in shared_definitions.links_to(self.tx, "task", [self.name]) if link.role == "step"]

    def timetable_words(self, name: str) -> str:
        return f"the timetable {name}" if self.sees_timetable(name) else "its timetable"

    def timetable_command(self, verb: str, name: str, *more: str) -> str | None:
        return command_line("timetable", verb, name, *more) if self.sees_timetable(name) else None

    def closed_on(self, at: Micros) -> str | None:
        """Say why the calendar is closed on that day, in words that follow "because"."""
        calendar = catalog.current(self.tx).calendars.get((self.spec and self.spec.calendar) or "")
        day = self.day(at)
        cause = calendar.why_closed(day) if calendar else None
        return f"the calendar {self.spec.calendar} is closed on {day} ({cause})" if cause and self.spec else None

    def of_run(self, run: RunRecord, due_at: Micros | None = None) -> Finding:
        """Explain a run. `due_at` is the occurrence that was asked about, among those that a record stands for."""
        found = self._of_run(run, due_at)
        if not revisions.is_of_existing_task(self.tx, run.task, run.revision):
            found = found.also("It belongs to an earlier task of this name, which was deleted.")
            return found if run.ended_at is None else found._replace(command=None)
        is_past_help = self.task.report_within and run.ended_at is not None  # Duly cannot start an external job
        return found._replace(command=None) if is_past_help else found

    def _of_run(self, run: RunRecord, due_at: Micros | None) -> Finding:
        subject = f"Run {run.id} of {self.name}, due at {self.when(run.due_at)},"
        if run.state == "queued":
            wait = self.waits.of(run)
            text = f"{subject} waits for {wait.text}."
            if wait.cause in ("lock", "serial") and (also := self.waits.no_worker(run, run.task)):
                text += f" It also needs {also.text}."
            return Finding(wait.cause, text, wait.command, run)
        if run.state == "running":
            return self._running(run, subject)
        if run.reason == MARKED:
            fix = command_line("retry", run.id) if run.state == "failed" else None
            return Finding(run.state, f"{subject} counts as {run.state}. {run.message}", fix, run)
        if run.state == "succeeded":
            took = format_micros(run.duration or 0)
            warning = f", with a warning: {run.message}" if run.reason == WARNING else ""
            text = f"{subject} started at {self.when(run.started_at)} and succeeded in {took}{warning}"
            return Finding("succeeded", f"{text.rstrip('.')}.", None, run)
        message = self.message_of(run) or f"The reason: {run.reason}."
        if run.state == "failed":
            tries = f" after {run.attempt} attempts" if run.attempt > 1 else ""
            fix = None if run.reason == "bad_schedule" else command_line("retry", run.id)
            return Finding("failed", f"{subject} failed{tries} ({run.reason}). {message}", fix, run)
        if run.state == "cancelled":
            return Finding("cancelled", f"{subject} was cancelled. {message}", command_line("retry", run.id), run)
        if run.reason == "exit_code":
            text = f"{subject} was skipped, since its job found nothing to do ({message})."
            return Finding("exit_code", text, command_line("retry", run.id), run)
        return self._skipped(run, due_at, message)

    def message_of(self, run: RunRecord | EntryRecord) -> str | None:
        """Return the run's message, unless it names a lock's holder, who may be in any project."""
        return HIDDEN_HOLDER if run.reason == "lock" and self.actor.projects is not None else run.message

    def _running(self, run: RunRecord, subject: str) -> Finding:
        if run.worker is None:
            text = f"{subject} reported its start at {self.when(run.started_at)}"
            return Finding("running", f"{text}, and must report its end by {self.when(run.not_before)}.", None, run)
        text = f"{subject} has been running on {run.worker} since {self.when(run.started_at)}."
        if run.stop:
            text += f" It is being stopped. {sentence(run.stop.message)}"
        elif (origin := run.options.timetable) and periods.holds_steps(self.tx, origin):
            text += f" Its later steps wait, since {self.timetable_words(origin.name)} is suspended."
            return Finding("timetable_suspended", text, self.timetable_command("resume", origin.name), run)
        return Finding("running", text, command_line("logs", "--run", run.id, "--follow"), run)

    def _skipped(self, run: RunRecord, due_at: Micros | None, message: str) -> Finding:
        count = run.occurrences
        due_at = due_at or run.last_due_at or run.due_at
        text = f"The occurrence of {self.name} at {self.when(due_at)} was {run.state}"
        if count > 1:
            text += f", as one of {count:,} from {self.when(run.due_at)} to {self.when(run.last_due_at)}"
        if count > 1 and run.reason == "calendar" and (closed := self.closed_on(due_at)):
            message = f"{closed[0].upper()}{closed[1:]}."
        origin = run.options.timetable
        state = timetables.get(self.tx, origin.name) if origin else None
        if origin and state and state.period_id == origin.period:
            fix = self.timetable_command("reset", origin.name, origin.entry)
        elif origin or run.origin in ("file", "webhook") or (count == 1 and run.reason in ("condition", "lock")):
            fix = command_line("retry", run.id)
        else:
            fix = self.run_command(due_at)
        cause = {"misfire": "missed", "suspended": "timetable_suspended"}.get(run.reason or "", run.reason)
        return Finding(cause or run.state, f"{text}. {message}", None if run.reason == "empty_window" else fix, run)
