"""The timeline page: the last day and the next, with a lane for each task."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from fastapi import APIRouter, Request, Response

from duly.service.explain.forecast import Forecast
from duly.service.facade import Service, context_of
from duly.service.history.timeline import RESOLUTION, Planned, TimelineService
from duly.service.tasks.list import TaskListService
from duly.store.history.timeline import RunSpan
from duly.text import format_micros
from duly.timing.instants import from_micros
from duly.web.auth import Caller
from duly.web.pages.filters import words
from duly.web.pages.rendering import offset_of, render

router = APIRouter()
_DAY = timedelta(days=1)
_LANES = 25
_MAX_FAILURES = 500
_MERGE_WITHIN = timedelta(microseconds=RESOLUTION)
_SIMULATED_STATES = {"runs": "forecast", "running": "forecast", "blocked": "waiting"}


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
    tasks, timeline = TaskListService(context_of(service)), TimelineService(context_of(service))
    found = tasks.task_page(text.strip() or None, project=project or None, limit=_LANES, offset=offset_of(page, _LANES))
    schedules = {task.name: task.schedule or "" for task in found.items}
    lanes = timeline.lanes(schedules)
    now = from_micros(lanes.now)
    past: dict[str, list[Mark]] = defaultdict(list)
    ahead: dict[str, list[Mark]] = defaultdict(list)
    for span in lanes.past:
        past[span.task].append(_past(span))
    for planned in lanes.planned:
        ahead[planned.task].append(_planned(planned, schedules[planned.task]))
    # Simulating a day by the real rules takes seconds, so it is done only when someone asks.
    forecast = service.forecast(_DAY, project=project or None) if simulate else None
    if forecast:
        ahead |= _simulated(forecast, ahead)
    failures, total_failures = timeline.failures(text.strip(), project or None, _MAX_FAILURES)
    marks = {name: [*_pruned(service, name, past[name], now), *past[name], *ahead[name]] for name in schedules}
    return render(
        request,
        "timeline",
        now=now,
        lanes={name: _merge_marks(lane) for name, lane in marks.items()},
        failures=failures,
        total_failures=total_failures,
        forecast=forecast,
        place=lambda at: round(100 * min(max((at - now + _DAY) / (2 * _DAY), 0), 1), 2),
        total=found.total,
        page=page,
        size=_LANES,
        projects=tasks.choices().projects,
        hours=[(now + timedelta(hours=n)).replace(minute=0) for n in (-18, -12, -6, 6, 12, 18)],
    )


def _past(span: RunSpan) -> Mark:
    is_one = span.occurrences == 1
    text = span.text if " " in (span.text or "") else words(span.text)
    took = format_micros(span.end - span.start) if is_one and span.end > span.start else ""
    start, end = from_micros(span.start), from_micros(span.end)
    return Mark(span.state, start, end, text or took, span.occurrences, span.last_id if is_one else None)


def _pruned(service: Service, task: str, kept: list[Mark], now: datetime) -> Iterator[Mark]:
    """A busy task's earlier runs are pruned. Its trend still counts them, though not by state."""
    oldest = min((mark.start for mark in kept if mark.state == "succeeded"), default=now - _DAY)
    for point in service.trends(task).points if oldest > now - _DAY + _MERGE_WITHIN else ():
        end = point.start + timedelta(seconds=point.width)
        is_shown = any(mark.start < end and point.start <= mark.end for mark in kept)
        if point.runs and end <= oldest and not is_shown:
            yield Mark("ran", point.start, end, "the runs are no longer kept", point.runs)


def _planned(planned: Planned, schedule: str) -> Mark:
    start, end = from_micros(planned.start), from_micros(planned.end)
    if end > start:
        return Mark("frequent", start, end, schedule)
    return Mark("forecast", start, end, "in a timetable" if planned.by_timetable else "")


def _simulated(forecast: Forecast, planned: Mapping[str, list[Mark]]) -> dict[str, list[Mark]]:
    """Return marks for the tasks that appear in the forecast."""
    marks: dict[str, list[Mark]] = defaultdict(list)
    for run in forecast.runs:
        start, note = run.starts_at or run.due_at, run.note or ""
        end = forecast.until if run.state == "blocked" else run.ends_at or start
        marks[run.task].append(Mark(_SIMULATED_STATES.get(run.state, run.state), start, end, note, run.count))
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
