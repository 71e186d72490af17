"""The last day and the next, with a lane for each task."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from fastapi import APIRouter, Request, Response

from duly.service.run_views import RunView
from duly.service.whole import Service
from duly.web.access import Caller
from duly.web.pages.formats import lasting, words
from duly.web.pages.rendering import offset_of, render

router = APIRouter()
_DAY = timedelta(days=1)
_LANES = 25
_RUNS_A_LANE = 100
_TOUCHING = timedelta(minutes=8)
_UNRUN = ("failed", "missed", "skipped", "cancelled")


@dataclass(frozen=True, slots=True)
class Mark:
    state: str
    start: datetime
    end: datetime
    text: str
    count: int = 1
    run_id: int | None = None


@router.get("/timeline")
def timeline_page(request: Request, service: Caller, text: str = "", project: str = "", page: int = 1) -> Response:
    now = datetime.now(UTC)
    found = service.task_page(
        text.strip() or None, project=project or None, limit=_LANES, offset=offset_of(page, _LANES)
    )
    names = [task.name for task in found.items]
    unrun = {name: service.runs(name, state=_UNRUN, since=now - _DAY, limit=_RUNS_A_LANE) for name in names}
    ahead = _forecast(service, names)
    lanes = {name: _joined([*_past(service, name, now), *map(_mark, unrun[name]), *ahead[name]]) for name in names}
    return render(
        request,
        "timeline",
        lanes=lanes,
        unrun=sorted((run for runs in unrun.values() for run in runs), key=lambda run: run.due_at, reverse=True)[:20],
        place=lambda at: round(100 * min(max((at - now + _DAY) / (2 * _DAY), 0), 1), 2),
        total=found.total,
        page=page,
        size=_LANES,
        projects=service.facets().projects,
        hours=[(now + timedelta(hours=n)).replace(minute=0) for n in (-18, -12, -6, 6, 12, 18)],
    )


def _past(service: Service, task: str, now: datetime) -> Iterator[Mark]:
    runs = service.runs(task, state=("succeeded", "running", "queued"), since=now - _DAY, limit=_RUNS_A_LANE)
    yield from map(_mark, runs)
    if len(runs) == _RUNS_A_LANE:  # a busy task's earlier runs are too many to load, or pruned: its trend has them
        oldest = min(run.due_at for run in runs)
        for point in service.trends(task).points:
            if point.runs and point.start < oldest:
                end = min(point.start + timedelta(seconds=point.width), oldest)
                yield Mark("ran", point.start, end, "", point.runs)


def _mark(run: RunView) -> Mark:
    start = run.started_at or run.due_at
    end = run.last_due_at or (run.started_at and (run.ended_at or datetime.now(UTC))) or start
    return Mark(run.state, start, end, run.message or words(run.reason) or lasting(run.duration), run.count, run.id)


def _forecast(service: Service, names: list[str]) -> dict[str, list[Mark]]:
    return {name: [] for name in names}


def _joined(marks: Iterable[Mark]) -> list[Mark]:
    """Marks of one state that would touch on the screen become one."""
    joined: list[Mark] = []
    for mark in sorted(marks, key=lambda mark: (mark.state, mark.start)):
        if joined and (last := joined[-1]).state == mark.state and mark.start - last.end < _TOUCHING:
            joined[-1] = replace(
                mark, start=last.start, end=max(last.end, mark.end), count=last.count + mark.count, run_id=None
            )
        else:
            joined.append(mark)
    return joined
