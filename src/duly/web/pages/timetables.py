"""The pages for timetables and calendars."""

from calendar import monthrange
from datetime import date
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from duly.model.schedules.calendar import CalendarSpec
from duly.timing.days import day_number
from duly.timing.relative_times import FIRST_YEAR, LAST_YEAR
from duly.web.auth import Caller
from duly.web.pages.rendering import paged, render

router = APIRouter()
_PERIODS = 10


@router.get("/timetables")
def timetables_page(request: Request, service: Caller) -> Response:
    return render(request, "timetables", timetables=service.timetables())


@router.get("/timetables/{name}")
def timetable_page(request: Request, service: Caller, name: str, period: int | None = None, page: int = 1) -> Response:
    periods = paged("periods", partial(service.timetable_periods, name), page, _PERIODS)
    written = next((each for each in service.definitions("timetable") if each.name == name), None)
    calendars = {each.name: each.name for each in service.definitions("calendar")}
    timetable = service.show_timetable(name, period)
    return render(request, "timetable", timetable=timetable, written=written, calendars=calendars, **periods)


@router.get("/calendars")
def calendars_page(
    request: Request,
    service: Caller,
    name: str = "",
    year: Annotated[int | None, Query(ge=FIRST_YEAR, le=LAST_YEAR)] = None,
) -> Response:
    calendars = service.definitions("calendar")
    chosen = next((each for each in calendars if each.name == name), calendars[0] if calendars else None)
    today = date.today()
    year = year or today.year
    months = _year(CalendarSpec.model_validate(chosen.definition), year) if chosen else []
    return render(request, "calendars", calendars=calendars, chosen=chosen, year=year, months=months, today=today)


def _year(calendar: CalendarSpec, year: int) -> list[list[dict[str, Any]]]:
    months = [[date(year, month, 1 + n) for n in range(monthrange(year, month)[1])] for month in range(1, 13)]
    return [[_day(calendar, day) for day in days] for days in months]


def _day(calendar: CalendarSpec, day: date) -> dict[str, Any]:
    kind = "open" if calendar.is_open(day) else "holiday" if calendar.open_days.holiday(day_number(day)) else "closed"
    return {"date": day, "why": calendar.why_closed(day), "kind": kind}
