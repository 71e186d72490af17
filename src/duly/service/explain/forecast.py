"""The forecast: what will run, simulated with the real rules on a copy of the store."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from typing import Literal

from pydantic import Field

from duly.engine.forecast import select_tasks
from duly.engine.forecast.select_tasks import TaskSelection
from duly.engine.forecast.simulate import TOO_MANY, UNMEASURED, Simulation
from duly.engine.forecast.snapshot import ForecastInput, read, sandbox
from duly.errors import BadValue
from duly.model.runs.state import Origin
from duly.service.context import TopicService
from duly.service.explain.case import HIDDEN_HOLDER
from duly.service.tasks.timed_pauses import TimedPause, grouped, not_over
from duly.service.timetables.queries import sees_timetable
from duly.service.views import Instant, View
from duly.store import snapshot
from duly.store.definitions import shared_definitions, tasks
from duly.store.tables.definitions import TaskRecord
from duly.store.tables.runs import RunRecord
from duly.store.transaction import Tx
from duly.text import format_instant, format_micros
from duly.timing.durations import measure
from duly.timing.instants import DAY, Micros, to_micros
from duly.transitions.alerts.predictable import too_little_history
from duly.transitions.definitions import catalog, parsed


class ForecastRun(View):
    """A run that the forecast expects, or an occurrence that it expects to be skipped."""

    task: str
    project: str
    state: Literal["runs", "running", "skipped", "missed", "failed", "blocked"]
    """`running` has started already. `blocked` does not get to start within the span."""
    origin: Origin
    due_at: Instant
    nominal_at: Instant
    """Before calendar moves and jitter."""
    starts_at: Instant | None
    ends_at: Instant | None
    measured: bool
    """Whether the duration comes from the task's history."""
    count: int
    """The occurrences that a skipped or missed row stands for."""
    reason: str | None
    """Why it is skipped, or what it waits for, as a keyword."""
    note: str | None
    """The same in words, with its cause and any calendar move."""
    conditional: bool
    """It, or a run that sets it off, depends on a file or a command that cannot be foreseen."""
    after: str | None
    """The task whose event sets it off."""
    timetable: str | None
    run_id: int | None
    """For a run that is queued or running already."""


class ForecastSummary(View):
    """A task whose runs are not listed one by one."""

    task: str
    project: str
    schedule: str | None
    count: int | None
    """Its occurrences within the span, where they can be counted."""
    first_at: Instant | None
    note: str


class Forecast(View):
    """What will run within a span of time."""

    since: Instant
    until: Instant
    """Earlier than was asked for if the forecast had to be cut off."""
    complete: bool
    """Whether every run of the span is listed."""
    runs: list[ForecastRun]
    summaries: list[ForecastSummary]
    notes: list[str]
    """What was assumed, and what was left out."""
    pauses: list[TimedPause] = Field(default_factory=list)
    """The timed pauses within the span. What is due during one has no row in `runs`."""


LONGEST_SPAN = 400 * DAY
MAX_SUMMARIES = 200


class ForecastService(TopicService):
    def forecast(
        self, span: str | timedelta = "7d", *, task: str | None = None, project: str | None = None
    ) -> Forecast:
        """List what will run within the span if each job succeeds in its usual time. It changes nothing."""
        reach = measure(span)[0]
        if not 0 < reach <= LONGEST_SPAN:
            raise BadValue(f"A forecast covers up to 400 days, and {span} is out of range. Write a span such as 7d.")
        with self.ctx.read() as tx:
            name, visible = None if task is None else self.ctx.task(tx, task).name, self.ctx.visibility(project)
            until = tx.now + reach

            def is_asked(each: str, its_project: str) -> bool:
                return name in (None, each) and visible.covers(its_project, each)

            selection = select_tasks.choose(tx, tx.now, until, is_asked, alone=name is not None)
            initial = read(tx, selection)
            timetables = {each for each in catalog.current(tx).timetables if sees_timetable(self.ctx, tx, each)}
            summaries, unlisted = _summaries(tx, selection, until)
            with_pauses = tasks.named(tx, catalog.current(tx).timed_pauses).values()
            pauses = not_over(tx, [row.name for row in with_pauses if is_asked(row.name, row.project)])
            unpredictable = too_little_history(tx, selection.asked, self.ctx.actor.sees)
        sees = self.ctx.task_filter
        with sandbox(initial, selection, self.ctx.settings.concurrency) as tx:
            simulation = Simulation(tx, initial.durations, selection.max_per_task, sees)
            reached = simulation.run_until(initial.now, until, selection.budget)
            rows = [run for run in snapshot.all_runs(tx) if run.reason != TOO_MANY and run.due_at <= reached]
            simulation.waits |= simulation.still_waiting(reached, rows)
            known = tasks.named(tx, {run.task for run in rows})
        runs = list(_runs(rows, known, simulation, initial, is_asked, sees, timetables))
        for each in sorted(simulation.dropped.keys() & known.keys()):
            if is_asked(each, known[each].project):
                cutoff = format_instant(simulation.dropped[each], known[each].timezone, short=True)
                summaries.append(_summary(known[each], f"Its runs are listed only until {cutoff}."))
        complete = not (summaries or initial.queue_was_cut or reached < until)
        notes = [*_notes(initial, runs, self.ctx.settings.concurrency), *unpredictable.values()]
        pauses = [each for each in pauses if to_micros(each.begins_at) <= reached]
        notes += [f"Paused {each.describe()} by {each.paused_by}: {names}." for names, each in grouped(pauses)]
        if summaries:
            notes.append("Frequent tasks are summarised, and the waits that they cause are not included.")
        if unlisted:
            notes.append(f"{unlisted:,} more tasks are left out. Ask for one project or one task.")
        if reached < until:
            cutoff = format_instant(reached, "UTC", short=True)
            notes.append(f"The forecast is cut off at {cutoff}. Ask for one project or one task.")
        return Forecast.of(
            since=initial.now,
            until=reached,
            complete=complete,
            runs=runs,
            summaries=summaries,
            notes=notes,
            pauses=pauses,
        )


def _notes(initial: ForecastInput, runs: Sequence[ForecastRun], concurrency: int) -> Iterator[str]:
    if not initial.has_scheduler:
        yield "No scheduler is alive. This assumes that one starts now."
    if not initial.has_workers:
        yield f"No worker is alive. This assumes one with {concurrency} slots for each host."
    if any(run.starts_at and not run.measured for run in runs):
        yield f"A task with no recent success is assumed to take {format_micros(UNMEASURED)}."
    if initial.queue_was_cut:
        yield "Of the runs that are queued already, only the oldest are included."


def _summary(row: TaskRecord, note: str, count: int | None = None) -> ForecastSummary:
    return ForecastSummary.of(
        task=row.name,
        project=row.project,
        schedule=row.schedule_description,
        count=count,
        first_at=row.next_run,
        note=note,
    )


def _summaries(tx: Tx, selection: TaskSelection, until: Micros) -> tuple[list[ForecastSummary], int]:
    """Summarize the tasks with too many runs to list. Also returns how many more there would be."""
    known = catalog.current(tx)
    notes = dict.fromkeys(selection.left_out, "Too many runs to list.")
    for name in selection.timetables_left_out:
        notes |= {entry.task: "Its timetable has too many runs to list." for entry in known.timetables[name].entries}
    ahead = set(notes)
    while ahead:
        links = shared_definitions.links_to(tx, "task", ahead)
        ahead = {link.owner for link in links if link.role == "event"} - notes.keys()
        notes |= dict.fromkeys(sorted(ahead), "It is triggered by a task that has too many runs to list.")
    names = [name for name in notes if name in selection.asked]
    summaries = []
    for name, row in tasks.named(tx, names[:MAX_SUMMARIES]).items():
        count = None
        if row.next_due is not None and name not in known.timed_pauses:
            timeline = parsed.timeline_of(row, known.calendars)
            backlog = timeline.backlog(max(row.cursor or 0, tx.now - 1), until, 1)
            count = backlog.earlier + len(backlog.latest)
        summaries.append(_summary(row, notes[name], count))
    return summaries, len(names) - len(summaries)


def _runs(
    rows: Sequence[RunRecord],
    known: dict[str, TaskRecord],
    simulation: Simulation,
    initial: ForecastInput,
    is_asked: Callable[[str, str], bool],
    sees: Callable[[str, str], bool] | None,
    timetables: set[str],
) -> Iterator[ForecastRun]:
    conditional = set(simulation.conditional)
    for run in sorted(rows, key=lambda run: run.id):
        if run.options.cause and not conditional.isdisjoint(run.options.cause.get("runs", {}).values()):
            conditional.add(run.id)
    for run in rows:
        if not is_asked(run.task, run.project) or (run.state == "cancelled" and run.started_at is None):
            continue
        cause, origin, task = run.options.cause, run.options.timetable, known.get(run.task)
        reason, words = _remark(run, simulation, hide_holder=sees is not None)
        after = cause["task"] if cause else None
        remarks = [f"After {after}." if after else None, _move(run, task) if task else None, words]
        if run.id in conditional:
            remarks.append("Only if a condition holds.")
        is_under_way = run.started_at is not None and run.id not in simulation.started
        state = "running" if is_under_way else "runs" if run.started_at is not None else run.state
        yield ForecastRun.of(
            run,
            state="blocked" if state == "queued" else state,
            count=run.occurrences,
            starts_at=run.started_at,
            ends_at=simulation.ends.get(run.id),
            measured=run.task in initial.durations,
            reason=reason,
            note=" ".join(filter(None, remarks)) or None,
            conditional=run.id in conditional,
            after=after,
            timetable=origin.name if origin and origin.name in timetables else None,
            run_id=run.id if run.id in initial.real_ids else None,
        )


def _remark(run: RunRecord, simulation: Simulation, *, hide_holder: bool) -> tuple[str | None, str | None]:
    """Return why a run is skipped or waits. Simulated runs' ids mean nothing outside, so no text names one."""
    if run.ended_at is not None and run.state != "succeeded":
        reason, words = run.reason, HIDDEN_HOLDER if hide_holder and run.reason == "lock" else run.message
    elif (wait := simulation.waits.get(run.id)) and wait.cause not in ("starting", "not_yet"):
        how_long = f" {format_micros(run.started_at - run.due_at)}" if run.started_at else ""
        reason, words = wait.cause, f"Waits{how_long} for {wait.text}."
    else:
        return None, None
    return reason, words and re.sub(r"\brun \d+", "a run", words)


def _move(run: RunRecord, task: TaskRecord) -> str | None:
    if run.origin != "schedule" or run.nominal_at == run.occurrence:
        return None
    return f"Moved from {format_instant(run.nominal_at, task.timezone, short=True)}, a closed day."
