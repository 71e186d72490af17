"""What will happen, and why something did not."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Query

from duly.app.schedule import Schedule
from duly.service.desk import machine_zone
from duly.service.showing import MOST_TIMES, NextTimes
from duly.timing.moments import parse_moment
from duly.timing.zones import zone
from duly.web.access import Caller

router = APIRouter(tags=["outlook"])
Count = Annotated[int, Query(ge=1, le=MOST_TIMES)]


class ScheduleTimes(NextTimes):
    warnings: list[str]


@router.get("/next")
def show_times_of_schedule(
    schedule: str, timezone: str | None = None, after: str | None = None, count: Count = 5
) -> ScheduleTimes:
    """A cron expression, or `every 10s`, in words and with its next times."""
    local, now = zone(timezone or machine_zone()), datetime.now(UTC)
    parsed = Schedule(schedule, timezone=local.key)
    times = parsed.upcoming(parse_moment(after, now=now, zone=local) if after else now, count)
    return ScheduleTimes(schedule=parsed.describe(), timezone=local.key, times=times, warnings=parsed.warnings())


@router.get("/tasks/{name}/next")
def show_times_of_task(service: Caller, name: str, after: str | None = None, count: Count = 5) -> NextTimes:
    return service.next(name, after=after, count=count)
