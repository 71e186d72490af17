"""The pages for timetables and calendars."""

from datetime import date
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from duly.model.schedules.calendar import CalendarSpec
from duly.timing.relative_times import FIRST_YEAR, LAST_YEAR
from duly.web.auth import Caller
from duly.web.pages.calendar_days import days_of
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
    timetable = service.show_timetable(name, period)
    return render(request, "timetable", timetable=timetable, written=written, **periods)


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
    months = days_of(CalendarSpec.model_validate(chosen.definition), year) if chosen else []
    return render(request, "calendars", calendars=calendars, chosen=chosen, year=year, months=months, today=today)
