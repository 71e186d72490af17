"""API routes that say what will run, and why something did not."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Query

from duly.app.schedule import Schedule
from duly.service.explain.forecast import Forecast
from duly.service.explain.graph import Graph
from duly.service.explain.report import Report
from duly.service.explain.why import Explanation
from duly.service.tasks.show import MAX_TIMES, NextTimes
from duly.timing.local_zone import machine_zone
from duly.timing.relative_times import parse_moment
from duly.timing.zones import zone
from duly.web.api.common import RequestBody
from duly.web.auth import Caller

router = APIRouter(tags=["outlook"])
Count = Annotated[int, Query(ge=1, le=MAX_TIMES)]


class ScheduleTimes(NextTimes):
    """A schedule's next times and its warnings."""

    warnings: list[str]


class ReportRequest(RequestBody):
    """A report to send."""

    to: str
    """The channel."""
    since: str | None = None
    project: str | None = None


@router.get("/report")
def show_report(service: Caller, since: str | None = None, project: str | None = None) -> Report:
    """Say what needs a person, and then warnings, overruled runs and counts. It covers the last day by default."""
    return service.report(since=since, project=project)


@router.post("/report")
def send_report(service: Caller, body: ReportRequest) -> Report:
    """Make the report and queue it for a channel."""
    return service.send_report(body.to, since=body.since, project=body.project)


@router.get("/next")
def show_times_of_schedule(
    schedule: str, timezone: str | None = None, after: str | None = None, count: Count = 5
) -> ScheduleTimes:
    """Describe a cron expression, or `every 10s`, and list its next times."""
    local, now = zone(timezone or machine_zone()), datetime.now(UTC)
    parsed = Schedule(schedule, timezone=local.key)
    times = parsed.upcoming(parse_moment(after, now=now, zone=local) if after else now, count)
    return ScheduleTimes(schedule=parsed.describe(), timezone=local.key, times=times, warnings=parsed.warnings())


@router.get("/tasks/{name}/next")
def show_times_of_task(service: Caller, name: str, after: str | None = None, count: Count = 5) -> NextTimes:
    return service.next(name, after=after, count=count)


@router.get("/tasks/{name}/why")
def explain_task(service: Caller, name: str, at: str | None = None) -> Explanation:
    """Explain what blocks the task now, or with `at` what became of the occurrence nearest to that time."""
    return service.why(name, at=at)


@router.get("/forecast")
def show_forecast(service: Caller, span: str = "7d", task: str | None = None, project: str | None = None) -> Forecast:
    """Predict what will run within the span, if each job succeeds in its usual time."""
    return service.forecast(span, task=task, project=project)


@router.get("/graph")
def show_graph(
    service: Caller,
    task: str | None = None,
    project: str | None = None,
    business_date: str | None = None,
    all: bool = False,
) -> Graph:
    """Return the tasks that events, conditions and followed windows join, each with its run of a business date."""
    return service.graph(task, project=project, business_date=business_date, all=all)


@router.get("/runs/{run_id}/graph")
def show_graph_of_run(service: Caller, run_id: int) -> Graph:
    """Return a run's steps, and which waits for which. It is empty if the task has no steps."""
    return service.run_graph(run_id)
