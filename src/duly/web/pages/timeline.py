"""The timeline page: the last day and the next, with a lane for each task."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import chain

from fastapi import APIRouter, Request, Response

from duly.model.runs.state import UNSUCCESSFUL
from duly.service.explain.forecast import Forecast
from duly.service.facade import Service, context_of
from duly.service.runs.queries import RunView
from duly.service.tasks.list import TaskListService, TaskView
from duly.text import format_elapsed
from duly.web.auth import Caller
from duly.web.pages.filters import words
from duly.web.pages.rendering import offset_of, render

router = APIRouter()
_DAY = timedelta(days=1)
_LANES = 25
_MAX_RUNS = 100  # for each lane, like _MAX_TIMES
_MAX_TIMES = 300
_MERGE_WITHIN = timedelta(minutes=8)


@dataclass(frozen=True, slots=True)
class Mark:
    """A bar on a lane, for one or more past or expected runs."""

    state: str
    start: datetime
    end: datetime
    text: str
    count: int = 1
    run_id: int | None = None


@router.get("/timeline")
def timeline_page(
    request: Request, service: Caller, text: str = "", project: str = "", page: int = 1, simulate: bool = False
) -> Response:
    now = datetime.now(UTC)
    offset = offset_of(page, _LANES)
    tasks = TaskListService(context_of(service))
    found = tasks.task_page(text.strip() or None, project=project or None, limit=_LANES, offset=offset)
    names = [task.name for task in found.items]
    unsuccessful = {name: service.runs(name, state=UNSUCCESSFUL, since=now - _DAY, limit=_MAX_RUNS) for name in names}
    ahead = _planned(service, found.items, now + _DAY)
    # Simulating a day by the real rules takes seconds, so it is done only when someone asks.
    forecast = service.forecast(_DAY, project=project or None) if simulate else None
    if forecast:
        ahead |= _simulated(forecast, ahead)
    lanes = {
        name: _merge_marks([*_past(service, name, now), *map(_mark, unsuccessful[name]), *ahead[name]])
        for name in names
    }
    newest_first = sorted(chain(*unsuccessful.values()), key=lambda run: run.due_at, reverse=True)
    return render(
        request,
        "timeline",
        lanes=lanes,
        unsuccessful=newest_first[:20],
        forecast=forecast,
        place=lambda at: round(100 * min(max((at - now + _DAY) / (2 * _DAY), 0), 1), 2),
        total=found.total,
        page=page,
        size=_LANES,
        projects=tasks.facets().projects,
        hours=[(now + timedelta(hours=n)).replace(minute=0) for n in (-18, -12, -6, 6, 12, 18)],
    )


def _past(service: Service, task: str, now: datetime) -> Iterator[Mark]:
    runs = service.runs(task, state=("succeeded", "running", "queued"), since=now - _DAY, limit=_MAX_RUNS)
    yield from map(_mark, runs)
    if len(runs) == _MAX_RUNS:  # a busy task's earlier runs are too many to load, or pruned: its trend has them
        oldest = min(run.due_at for run in runs)
        for point in service.trends(task).points:
            if point.runs and point.start < oldest:
                end = min(point.start + timedelta(seconds=point.width), oldest)
                yield Mark("ran", point.start, end, "", point.runs)


def _mark(run: RunView) -> Mark:
    start = run.started_at or run.due_at
    end = run.last_due_at or (run.started_at and (run.ended_at or datetime.now(UTC))) or start
    text = run.message or words(run.reason) or format_elapsed(run.duration)
    return Mark(run.state, start, end, text, run.count, run.id)


def _planned(service: Service, tasks: list[TaskView], until: datetime) -> dict[str, list[Mark]]:
    """Return marks for the coming times of the schedules, and of the timetables' current periods."""
    marks: dict[str, list[Mark]] = {task.name: [] for task in tasks}
    for task in tasks:
        if task.mode and task.next_run and task.next_run < until:
            times = [at for at in service.next(task.name, count=_MAX_TIMES).times if at < until]
            marks[task.name] = [Mark("forecast", at, at, "") for at in times]
            if len(times) == _MAX_TIMES:
                marks[task.name] = [Mark("frequent", times[0], until, task.schedule or "")]
    for timetable in service.timetables():
        for entry in service.show_timetable(timetable.name).entries if timetable.next_start else ():
            if entry.task in marks and entry.state == "waiting" and entry.due_at and not entry.reason:
                marks[entry.task].append(Mark("forecast", entry.due_at, entry.due_at, f"in {timetable.name}"))
    return {name: [mark for mark in lane if mark.start < until] for name, lane in marks.items()}


def _simulated(forecast: Forecast, planned: dict[str, list[Mark]]) -> dict[str, list[Mark]]:
    """Return marks for the tasks that appear in the forecast."""
    marks: dict[str, list[Mark]] = defaultdict(list)
    for run in forecast.runs:
        start = run.starts_at or run.due_at
        state = "forecast" if run.state in ("runs", "running") else "missed" if run.state == "blocked" else run.state
        marks[run.task].append(Mark(state, start, run.ends_at or start, run.note or "", run.count))
    for summary in forecast.summaries:
        if own := planned.get(summary.task):
            marks[summary.task] = own
        else:
            marks[summary.task].append(Mark("frequent", forecast.since, forecast.until, summary.note))
    return marks


def _merge_marks(marks: Iterable[Mark]) -> list[Mark]:
    """Merge marks of one state that would touch on the screen."""
    joined: list[Mark] = []
    for mark in sorted(marks, key=lambda mark: (mark.state, mark.start)):
        if joined and (last := joined[-1]).state == mark.state and mark.start - last.end < _MERGE_WITHIN:
            joined[-1] = Mark(mark.state, last.start, max(last.end, mark.end), mark.text, last.count + mark.count)
        else:
            joined.append(mark)
    return joined
