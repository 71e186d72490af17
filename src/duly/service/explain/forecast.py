"""What will run, by the real rules."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from typing import Literal

from duly.engine.forecast import select_tasks
from duly.engine.forecast.select_tasks import TaskSelection
from duly.engine.forecast.simulate import TOO_MANY, UNMEASURED, Simulation
from duly.engine.forecast.snapshot import ForecastInput, read, sandbox
from duly.errors import BadValue
from duly.model.runs.state import Origin
from duly.service.explain.case import HIDDEN_HOLDER
from duly.service.timetables.queries import TimetableViews
from duly.service.views import Instant, View
from duly.store import snapshot
from duly.store.definitions import shared_definitions, tasks
from duly.store.transaction import Row, Tx
from duly.timing.durations import measure
from duly.timing.instants import DAY, Micros
from duly.transitions.alerts.alerts import length
from duly.transitions.definitions import catalog, parsed
from duly.transitions.runs.waits import moment


class ForecastRun(View):
    task: str
    project: str
    state: Literal["runs", "running", "skipped", "missed", "failed", "blocked"]
    """`running` is under way already. `blocked` does not get to start within the span."""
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
    since: Instant
    until: Instant
    """Earlier than was asked for if the forecast had to be cut off."""
    complete: bool
    """Whether every run of the span is listed."""
    runs: list[ForecastRun]
    summaries: list[ForecastSummary]
    notes: list[str]
    """What was assumed, and what was left out."""


__all__ = ["Forecast", "ForecastRun", "ForecastSummary", "Forecasting"]

LONGEST_SPAN = 400 * DAY
MOST_SUMMARIES = 200


class Forecasting(TimetableViews):
    def forecast(
        self, span: str | timedelta = "7d", *, task: str | None = None, project: str | None = None
    ) -> Forecast:
        """Everything that will run within the span if each job succeeds in its usual time. It changes nothing."""
        reach = measure(span)[0]
        if not 0 < reach <= LONGEST_SPAN:
            raise BadValue(f"A forecast covers up to 400 days, and {span} is out of range. Write a span such as 7d.")
        with self._reading() as tx:
            name, projects = None if task is None else self._task(tx, task).name, self._projects(project)
            until = tx.now + reach

            def is_asked(each: str, its_project: str) -> bool:
                return name in (None, each) and (projects is None or its_project in projects)

            cast = select_tasks.choose(tx, tx.now, until, is_asked, alone=name is not None)
            stage = read(tx, cast)
            timetables = {each for each in catalog.current(tx).timetables if self._sees_timetable(tx, each)}
            summaries, unlisted = _summaries(tx, cast, until)
        sees = None if self._actor.projects is None else self._actor.sees
        with sandbox(stage, cast, self._settings.concurrency) as tx:
            play = Simulation(tx, stage.durations, cast.max_per_task, sees)
            reached = play.run_until(stage.now, until, cast.budget)
            rows = [run for run in snapshot.all_runs(tx) if run.reason != TOO_MANY and run.due_at <= reached]
            play.waits |= play.still_waiting(reached, rows)
            known = tasks.named(tx, {run.task for run in rows})
        runs = list(_runs(rows, known, play, stage, is_asked, sees, timetables))
        for each in sorted(play.dropped.keys() & known.keys()):
            if is_asked(each, known[each].project):
                note = f"Its runs are listed only until {moment(play.dropped[each], known[each].timezone)}."
                summaries.append(_summary(known[each], note))
        complete = not (summaries or stage.queue_was_cut or reached < until)
        notes = list(_notes(stage, runs, self._settings.concurrency))
        if summaries:
            notes.append("Frequent tasks are summarised, and the waits that they cause are not foreseen.")
        if unlisted:
            notes.append(f"{unlisted:,} more tasks are left out. Ask for one project or one task.")
        if reached < until:
            notes.append(f"The forecast is cut off at {moment(reached, 'UTC')}. Ask for one project or one task.")
        return Forecast.of(
            since=stage.now, until=reached, complete=complete, runs=runs, summaries=summaries, notes=notes
        )


def _notes(stage: ForecastInput, runs: Sequence[ForecastRun], concurrency: int) -> Iterator[str]:
    if not stage.has_scheduler:
        yield "No scheduler is alive. This assumes that one starts now."
    if not stage.has_workers:
        yield f"No worker is alive. This assumes one with {concurrency} slots for each host."
    if any(run.starts_at and not run.measured for run in runs):
        yield f"A task with no recent success is taken to need {length(UNMEASURED)}."
    if stage.queue_was_cut:
        yield "Of the runs that are queued already, only the oldest are included."


def _summary(row: Row, note: str, count: int | None = None) -> ForecastSummary:
    return ForecastSummary.of(
        task=row.name, project=row.project, schedule=row.sentence, count=count, first_at=row.next_run, note=note
    )


def _summaries(tx: Tx, cast: TaskSelection, until: Micros) -> tuple[list[ForecastSummary], int]:
    """Also tells how many more there would be."""
    known = catalog.current(tx)
    notes = dict.fromkeys(cast.left_out, "Too many runs to list.")
    for name in cast.timetables_left_out:
        notes |= {entry.task: "Its timetable has too many runs to list." for entry in known.timetables[name].entries}
    ahead = set(notes)
    while ahead:
        ahead = {
            link.owner for link in shared_definitions.links_to(tx, "task", ahead) if link.role == "event"
        } - notes.keys()
        notes |= dict.fromkeys(sorted(ahead), "It is set off by a task that has too many runs to list.")
    names = [name for name in notes if name in cast.asked]
    summaries = []
    for name, row in tasks.named(tx, names[:MOST_SUMMARIES]).items():
        count = None
        if row.next_due is not None:
            backlog = parsed.timeline(name, row.rule, row.anchor, known.calendars).backlog(
                max(row.cursor, tx.now - 1), until, 1
            )
            count = backlog.earlier + len(backlog.latest)
        summaries.append(_summary(row, notes[name], count))
    return summaries, len(names) - len(summaries)


def _runs(
    rows: Sequence[Row],
    known: dict[str, Row],
    play: Simulation,
    stage: ForecastInput,
    is_asked: Callable[[str, str], bool],
    sees: Callable[[str], bool] | None,
    timetables: set[str],
) -> Iterator[ForecastRun]:
    conditional = set(play.conditional)
    for run in sorted(rows, key=lambda run: run.id):
        if not conditional.isdisjoint((run.extras or {}).get("cause", {}).get("runs", {}).values()):
            conditional.add(run.id)
    for run in rows:
        if not is_asked(run.task, run.project) or (run.state == "cancelled" and run.started_at is None):
            continue
        extras, task = run.extras or {}, known.get(run.task)
        reason, words = _remark(run, play, hide_holder=sees is not None)
        after, timetable = extras.get("cause", {}).get("task"), extras.get("timetable", {}).get("name")
        remarks = [f"After {after}." if after else None, _move(run, task) if task else None, words]
        if run.id in conditional:
            remarks.append("Only if a condition holds.")
        is_under_way = run.started_at is not None and run.id not in play.started
        state = "running" if is_under_way else "runs" if run.started_at is not None else run.state
        yield ForecastRun.of(
            run,
            state="blocked" if state == "queued" else state,
            starts_at=run.started_at,
            ends_at=play.ends.get(run.id),
            measured=run.task in stage.durations,
            reason=reason,
            note=" ".join(filter(None, remarks)) or None,
            conditional=run.id in conditional,
            after=after,
            timetable=timetable if timetable in timetables else None,
            run_id=run.id if run.id in stage.real_ids else None,
        )


def _remark(run: Row, play: Simulation, *, hide_holder: bool) -> tuple[str | None, str | None]:
    """The ids of foreseen runs mean nothing outside the forecast, so no remark names one."""
    if run.ended_at is not None and run.state != "succeeded":
        reason, words = run.reason, HIDDEN_HOLDER if hide_holder and run.reason == "lock" else run.message
    elif (wait := play.waits.get(run.id)) and wait.cause not in ("starting", "not_yet"):
        how_long = f" {length(run.started_at - run.due_at)}" if run.started_at else ""
        reason, words = wait.cause, f"Waits{how_long} for {wait.text}."
    else:
        return None, None
    return reason, words and re.sub(r"\brun \d+", "a run", words)


def _move(run: Row, task: Row) -> str | None:
    if run.origin != "schedule" or run.nominal_at == run.occurrence:
        return None
    return f"Moved from {moment(run.nominal_at, task.timezone)}, a closed day."
