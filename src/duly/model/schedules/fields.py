"""Field types of schedules and calendars: words in any letter case, and lists as people type them."""

import re
from collections.abc import Callable, Iterable
from datetime import date, time, timedelta
from typing import Annotated, Any

from pydantic import BeforeValidator, WithJsonSchema

from duly.errors import BadValue
from duly.model.validation.fields import text_schema
from duly.timing.cron import parse_cron, tidy_cron
from duly.timing.days import MonthDay, in_month_order, parse_month_day
from duly.timing.durations import format_duration, measure
from duly.timing.instants import DAY, SECOND
from duly.timing.names import MONTHS, WEEKDAYS, month_number, weekday_number
from duly.timing.relative_times import format_time_of_day, parse_date, parse_time_of_day
from duly.timing.text import did_you_mean, listed, shown, tidy

MAX_ITEMS = 10_000
SHORTEST_INTERVAL = SECOND // 100
WEEKS = ("first", "second", "third", "fourth", "last")

_RANGE = re.compile(r"(.+?) ?(?:-|\.\.| to ) ?(.+)")
_COMMA_IN_A_DATE = re.compile(r"(?<=day),|,(?= ?[0-9]{4} ?(?:[,;]|$))")  # Sunday, March 14, 2027
_WEEKDAY_GROUPS = {"weekdays": "mon-fri", "weekend": "sat-sun", "weekends": "sat-sun", "all": "mon-sun"}


def one_of(*choices: str) -> BeforeValidator:
    """Make a validator that accepts these words in any letter case."""
    return BeforeValidator(lambda value: _choice(value, choices))


def _choice(value: object, choices: tuple[str, ...]) -> str:
    """Normalize a choice, reading `Run Once` and `run-once` as `run_once`."""
    word = re.sub("[ -]", "_", tidy(value, "a choice").lower()) if isinstance(value, str) else ""
    if word not in choices:
        raise BadValue(f"{shown(value)} is not valid here.{did_you_mean(word, choices)} Use {listed(choices, 'or')}.")
    return word


def items(value: object, *, may_be_empty: bool = False) -> list[Any]:
    """Read a list, a single value, or text with commas or semicolons as a list."""
    if isinstance(value, str):
        value = re.split("[,;]", value)
    found = list(value) if isinstance(value, list | tuple | set | frozenset) else [value]
    if len(found) > MAX_ITEMS:
        raise BadValue(f"this list has {len(found):,} items, and the limit is {MAX_ITEMS:,}")
    found = [item for item in found if item is not None and (not isinstance(item, str) or item.strip())]
    if not found and not may_be_empty:
        raise BadValue("this list is empty. Give at least one value.")
    return found


def list_schema(*examples: object, of: tuple[str, ...] = ("string",)) -> WithJsonSchema:
    return WithJsonSchema({"type": ["array", *of], "items": {"type": list(of)}, "examples": list(examples)})


def _named(values: Iterable[object], number: Callable[[object], int], names: tuple[str, ...]) -> tuple[str, ...]:
    """Expand names and ranges such as `fri-mon`, which may wrap around, into sorted names."""
    chosen: set[int] = set()
    for value in values:
        for word in re.sub(" ?- ?| to ", "-", tidy(value, "a name")).split() if isinstance(value, str) else [value]:
            ends = _RANGE.fullmatch(word) if isinstance(word, str) else None
            first, last = map(number, ends.groups() if ends else (word, word))
            chosen.update((first + n) % len(names) for n in range((last - first) % len(names) + 1))
    return tuple(names[index] for index in sorted(chosen))


def read_weekdays(value: object, *, may_be_empty: bool = False) -> tuple[str, ...]:
    days = items(value, may_be_empty=may_be_empty)
    days = [_WEEKDAY_GROUPS.get(day.strip().lower(), day) if isinstance(day, str) else day for day in days]
    return _named(days, weekday_number, WEEKDAYS)


def _months(value: object) -> tuple[str, ...]:
    return _named(items(value), lambda month: month_number(month) - 1, MONTHS)


def _month_days(value: object) -> tuple[int | str, ...]:
    days: list[MonthDay] = []
    for item in items(value):
        ends = re.fullmatch(r" *([0-9]{1,2}) ?[-–] ?([0-9]{1,2}) *", item) if isinstance(item, str) else None
        days += map(parse_month_day, (ends and range(int(ends[1]), int(ends[2]) + 1)) or [item])
    return tuple(day.n if day.kind == "day" and day.n > 0 else str(day) for day in in_month_order(days))


def _weeks(value: object) -> tuple[str, ...]:
    spellings = dict(zip(("1", "2", "3", "4", "1st", "2nd", "3rd", "4th"), WEEKS[:4] * 2, strict=True))
    words = (item.strip().lower() if isinstance(item, str) else shown(item) for item in items(value))
    chosen = {_choice(spellings.get(word, word), WEEKS) for word in words}
    return tuple(week for week in WEEKS if week in chosen)


def read_dates(value: object) -> tuple[date, ...]:
    days = items(_COMMA_IN_A_DATE.sub(" ", value) if isinstance(value, str) else value, may_be_empty=True)
    return tuple(sorted({parse_date(day.isoformat() if isinstance(day, date) else day) for day in days}))


def _interval(value: object) -> str:
    if isinstance(value, str):
        value = re.sub(r"(?i)^(?:every )?(?=(?:second|minute|hour|day|week)$)", "1", tidy(value, "an interval"))
        value = re.sub(r"(?i)^every ", "", value)
    length, in_days = measure(value)
    if length < SHORTEST_INTERVAL:
        raise BadValue(f"{shown(value)} is too short: an interval runs from 10ms to 100 years")
    return format_duration(timedelta(microseconds=length), days=in_days)


def _cron(value: object) -> str:
    parse_cron(text := tidy_cron(value))
    return text


def read_between(value: object) -> tuple[time, time]:
    """Parse a span of the day, such as `08:00-18:00`, into its two ends. The second may be on the next day."""
    if isinstance(value, str) and (found := _RANGE.fullmatch(tidy(value, "a span of the day").replace(" and ", "-"))):
        value = found.groups()
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise BadValue(f'{shown(value)} is not a span of the day. Write two times, such as "08:00-18:00".')
    ends = [end.isoformat() if isinstance(end, time) else end for end in value]
    first, last = parse_time_of_day(ends[0]), parse_time_of_day("23:59:59" if ends[1] == "24:00" else ends[1])
    return first, last


def check_repeat(step: timedelta) -> timedelta:
    if not SECOND <= measure(step)[0] <= DAY:
        raise BadValue(f"{format_duration(step)} is out of range: a repeat runs from 1s to 24h. Otherwise use 'every'.")
    return step


Weekdays = Annotated[tuple[str, ...], BeforeValidator(lambda days: read_weekdays(days)), list_schema(["mon", "fri"])]
Months = Annotated[tuple[str, ...], BeforeValidator(_months), list_schema(["mar", "oct"], of=("string", "integer"))]
MonthDays = Annotated[
    tuple[int | str, ...],
    BeforeValidator(_month_days),
    list_schema([1, 15, "last"], ["last weekday"], ["2nd tue"], ["4th open"], of=("string", "integer")),
]
Weeks = Annotated[tuple[str, ...], BeforeValidator(_weeks), list_schema(["first", "last"], of=("string", "integer"))]
Dates = Annotated[tuple[date, ...], BeforeValidator(read_dates), list_schema(["2027-12-24"])]
IntervalText = Annotated[str, BeforeValidator(_interval), text_schema("10s", "1h30m", "1d", also="number")]
CronText = Annotated[str, BeforeValidator(_cron), text_schema("30 2 * * *", "0 30 6 ? * MON,WED,FRI", "@daily")]
Between = Annotated[
    str, BeforeValidator(lambda span: "-".join(map(format_time_of_day, read_between(span)))), list_schema("08:00-18:00")
]
