"""The form of each kind of shared definition."""

from contextlib import suppress
from functools import partial
from typing import Any

from duly.errors import BadValue
from duly.model.bundle import Kind
from duly.model.schedules.calendar import CalendarSpec
from duly.model.schedules.fields import read_weekdays
from duly.model.tasks.projects import ProjectSpec
from duly.model.tasks.resources import LockSpec
from duly.model.timetables.spec import EntrySpec, TimetableSpec
from duly.timing.names import WEEKDAYS
from duly.web.pages.forms.channel import CHANNEL
from duly.web.pages.forms.connection import CONNECTION
from duly.web.pages.forms.field import Field
from duly.web.pages.forms.form import Data, Form

_calendar, _project = partial(Field, model=CalendarSpec), partial(Field, model=ProjectSpec)
_timetable, _entry = partial(Field, model=TimetableSpec), partial(Field, model=EntrySpec, hint="")


class CalendarForm(Form):
    def expand(self, data: Any) -> Any:
        if isinstance(data, dict):
            with suppress(BadValue):  # the review names the error
                return {**data, "weekdays": list(read_weekdays(data.get("weekdays", WEEKDAYS), may_be_empty=True))}
        return data

    def collapse(self, data: Data, changed: set[str]) -> Data:
        return {key: value for key, value in data.items() if (key, value) != ("weekdays", list(WEEKDAYS))}


_LIMITS = {
    "secrets": "If this is off, any may be read. With Run as, no variable may.",
    "connections": "If this is off, any may be used. With Run as, none may.",
    "hosts": "If this is off, its tasks may run on any host.",
}


class ProjectForm(Form):
    """Each limit has a checkbox, since a blank box cannot show both an empty list and no list."""

    def expand(self, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {**data, **{f"limit_{key}": data.get(key) is not None for key in _LIMITS}}

    def collapse(self, data: Data, changed: set[str]) -> Data:
        for key in _LIMITS:
            if data.pop(f"limit_{key}", False):
                data[key] = data.get(key) or []
            else:
                data.pop(key, None)
        return data


def _limit_fields(key: str) -> list[Field]:
    return [
        Field(f"limit_{key}", f"Limit the {key}", "flag", model=None, hint=_LIMITS[key]),
        _project(key, key.title(), "list", "None is allowed", wide=True, shown_if=f"limit_{key}=*"),
    ]


_ENTRY = Form(
    [
        _entry("task", "Task", suggest="task"),
        _entry("at", "Start time", example="22:00"),
        _entry("name", "Name of the entry", example="The task's"),
        _entry("calendar", "Calendar", example="None", suggest="calendar"),
        _entry("params", "Parameters", "yaml", "None"),
        _entry("skip", "Skip it", "flag"),
    ]
)

FORMS: dict[Kind, Form] = {
    "calendar": CalendarForm(
        [
            _calendar("weekdays", "Open on", "chips", hint="", options={day: day for day in WEEKDAYS}),
            _calendar("holidays", "Public holidays", "list", "None", hint="Codes of countries or regions."),
            _calendar("closed", "Closed dates", "list", "None"),
            _calendar("open", "Open dates", "list", "None"),
        ]
    ),
    "channel": CHANNEL,
    "connection": CONNECTION,
    "lock": Form([Field("capacity", "Capacity", "number", "1", model=LockSpec)]),
    "project": ProjectForm(
        [
            _project("description", "Description", wide=True),
            _project("serial", "Serial", "flag"),
            _project("run_as", "Run as"),
            *(each for key in _LIMITS for each in _limit_fields(key)),
        ]
    ),
    "timetable": Form(
        [
            _timetable("description", "Description", hint=""),
            _timetable("period", "Period", example="1d", hint="Whole days, or a part of a day."),
            _timetable(
                "turnaround",
                "Turnaround",
                example="00:00",
                hint="When a period begins, such as `06:00` or `mon 06:00`.",
            ),
            _timetable("timezone", "Time zone", example="The machine's", suggest="zone", hint=""),
            _timetable("first_day", "First day", hint="For a period of several days: a date on which one begins."),
            _timetable("grace", "Grace", example="1m", hint="How late an entry may still start."),
        ],
        lists={"entries": _ENTRY},
    ),
}
