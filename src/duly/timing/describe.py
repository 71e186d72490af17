"""Describes cron expressions, days and times in English, and warns of likely mistakes."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from duly.timing.cron import Cron, CronDays, parse_cron, tidy_cron
from duly.timing.days import MonthDay
from duly.timing.instants import DAY, HOUR, MINUTE, SECOND
from duly.timing.names import MONTH_NAMES, MONTHS, WEEKDAYS
from duly.timing.text import listed, ordinal

_MAX_LISTED_TIMES = 6
_WEEKDAY_NUMBER = re.compile(r"(?<![#/0-9])0*([1-7])(?![0-9])")


def _format_clock(time_of_day: int) -> str:
    minutes, seconds = divmod(time_of_day // SECOND, 60)
    return f"{minutes // 60:02}:{minutes % 60:02}" + (f":{seconds:02}" if seconds else "")


def describe_weekdays(weekdays: Sequence[int]) -> str:
    """Name the days from Monday on. Four or more in a row across the end of the week come first, as `Sun to Thu`."""
    spans = list(_consecutive(weekdays))
    if len(spans) > 1 and spans[0][0] == 0 and spans[-1][1] == 6 and spans[0][1] + 7 - spans[-1][0] >= 3:
        weekdays = sorted(n - 7 if n >= spans[-1][0] else n for n in weekdays)
    return ", ".join(_collapse(weekdays, lambda n: WEEKDAYS[n].title()))


def describe_months(months: Sequence[int]) -> str:
    return listed(_collapse(months, lambda n: MONTHS[n - 1].title()))


def describe_month_days(days: Sequence[MonthDay]) -> str:
    """Describe days of the month, as in `the 1st, 15th and last day`."""
    words = _collapse([day.n for day in days if day.kind == "day" and day.n > 0], ordinal)
    for day in days:
        if day.kind != "day" or day.n < 0:
            noun = day.kind.title() if day.kind in WEEKDAYS else "open day" if day.kind == "open" else day.kind
            words.append(f"{day.position} {noun}")
    return f"the {listed(words)}"


def short_month_warnings(dates: Sequence[int], months: Sequence[int], advice: str) -> list[str]:
    warnings = []
    for date in dates:
        lacking = [month for month in months if date > {2: 28, 4: 30, 6: 30, 9: 30, 11: 30}.get(month, 31)]
        if lacking:
            names = listed([MONTH_NAMES[month - 1] for month in lacking])
            unless = ", except in leap years" if date == 29 else ""
            warnings.append(f"There is no {ordinal(date)} in {names}{unless}, so that day is skipped. {advice}")
    return warnings


@lru_cache(maxsize=4096)
def cron_words(text: str) -> str:
    cron = parse_cron(text)
    days, months = _describe_days(cron.days), describe_months(cron.months) if len(cron.months) < 12 else ""
    in_months = f" in {months}" if months else ""
    monthly = cron.days.dates is not None or bool(cron.days.nth_weekdays)
    times = cron.wall.times
    if len(times) <= _MAX_LISTED_TIMES and not (isinstance(times, range) and len(times) > 2 and _all_day(times)):
        at = listed([_format_clock(time) for time in times])
        which = f"{months or 'month'} on {days}" if monthly else f"{days or 'day'}{in_months}"
        words = f"Every {which} at {at}"
    else:
        words = _describe_times(cron) + (f" on {days}" if days else "") + in_months
    return words + (f", in {_describe_years(cron.years)}" if cron.years else "")


@lru_cache(maxsize=4096)
def cron_warnings(text: str) -> tuple[str, ...]:
    cron = parse_cron(text)
    warnings = []
    if cron.days.either:
        warnings.append("Both day fields are set, so it runs on the days that match either one, not only both.")
    dates = [day.n for day in (*(cron.days.dates or ()), *cron.days.near)]
    if 0 < len(dates) <= 4 and not cron.days.either:
        advice = "For each month's last day, write monthly: {days: [last]}."
        warnings += short_month_warnings(dates, cron.months, advice)
    warnings += _quartz_weekday_warnings(tidy_cron(text).split(), cron.days)
    if "/" not in text:
        return tuple(warnings)
    parts = text.split()
    clock = parts[:3] if len(parts) > 5 else ["0", *parts[:2]]
    for part, unit, within, size in zip(clock, "smh", ("minute", "hour", "day"), (60, 60, 24), strict=False):
        base, _, step = part.partition("/")
        if base in ("*", "0") and step.isdigit() and size % int(step):
            warnings.append(
                f"{part} restarts each {within}, so the runs are not {int(step)}{unit} apart throughout. "
                f"For even gaps, write 'every {int(step)}{unit}'."
            )
    return tuple(warnings)


def _quartz_weekday_warnings(fields: Sequence[str], days: CronDays) -> list[str]:
    """Warn of weekdays by number: Quartz counts from Sunday = 1, and Debian, Spring and node-cron from Monday = 1."""
    if len(fields) < 6 or days.weekdays is None or not _WEEKDAY_NUMBER.search(written := fields[5]):
        return []

    def in_names(sunday: int) -> str:
        return _WEEKDAY_NUMBER.sub(lambda number: WEEKDAYS[(int(number[1]) - sunday - 1) % 7].upper(), written)

    count = "Six" if len(fields) == 6 else "Seven"
    return [
        f"{count} fields count weekdays from Sunday = 1, so {written} means {_describe_days(days)}. "
        f"Write {in_names(1)} if you mean that, or {in_names(0)} if you count from Monday = 1."
    ]


def _describe_days(days: CronDays) -> str:
    dates = [describe_month_days(days.dates)] if days.dates else []
    if days.dates is not None:
        dates += [
            "the last weekday" if d.n == -1 else f"the weekday nearest {describe_month_days([d])}" for d in days.near
        ]
    weekdays = [describe_weekdays(days.weekdays)] if days.weekdays else []
    if days.nth_weekdays and days.weekdays is not None:
        weekdays.append(describe_month_days(days.nth_weekdays))
    if dates and weekdays:
        return f"{listed(dates)} {'and on every' if days.either else 'if it is a'} {listed(weekdays)}"
    return listed(dates or weekdays)


def _describe_times(cron: Cron) -> str:
    times = cron.wall.times
    if isinstance(times, range):
        words = f"Every {_describe_step(times.step)}"
        if _all_day(times) and times.start == 0:
            return words
        if _all_day(times) and times.step == HOUR and cron.seconds == (0,):
            return f"{words} at :{cron.minutes[0]:02}"
        return f"{words} from {_format_clock(times[0])} to {_format_clock(times[-1])}"
    if len(cron.minutes) == len(cron.seconds) == 1 and len(times) <= 2 * _MAX_LISTED_TIMES:
        return f"At {listed([_format_clock(time) for time in times])}"
    minutes = f"minute{'s' * (len(cron.minutes) > 1)} {listed(_collapse(cron.minutes, str))}"
    seconds = f"second{'s' * (len(cron.seconds) > 1)} {listed(_collapse(cron.seconds, str))}"
    if second_step := _even_step(cron.seconds):
        words = f"Every {_describe_step(second_step * SECOND)}" + (f" in {minutes}" if len(cron.minutes) < 60 else "")
    else:
        minute_step = _even_step(cron.minutes)
        words = f"Every {_describe_step(minute_step * MINUTE)}" if minute_step else f"Every hour at {minutes}"
        words += f" at {seconds}" if cron.seconds != (0,) else ""
    if len(cron.hours) == 24:
        return words
    return f"{words}, during {listed([f'{first:02}:00-{last:02}:59' for first, last in _consecutive(cron.hours)])}"


def _all_day(times: range) -> bool:
    return len(times) * times.step == DAY


def _even_step(values: tuple[int, ...]) -> int | None:
    """Return the step of minutes or seconds that divide 60 evenly from 0, or None."""
    return values[1] if len(values) > 1 and 60 % values[1] == 0 and values == tuple(range(0, 60, values[1])) else None


def _describe_step(step: int) -> str:
    size, unit = next(pair for pair in ((HOUR, "hour"), (MINUTE, "minute"), (SECOND, "second")) if step % pair[0] == 0)
    return unit if step == size else f"{step // size} {unit}s"


def _describe_years(years: tuple[int, ...]) -> str:
    if len(years) > 4 and (step := years[1] - years[0]) > 1 and years == tuple(range(years[0], years[-1] + 1, step)):
        return f"every {ordinal(step)} year from {years[0]} to {years[-1]}"
    return listed(_collapse(years, str))


def _consecutive(numbers: Sequence[int]) -> list[tuple[int, int]]:
    spans: list[tuple[int, int]] = []
    for number in numbers:
        spans.append((spans.pop()[0] if spans and spans[-1][1] == number - 1 else number, number))
    return spans


def _collapse(numbers: Sequence[int], name: Callable[[int], str]) -> list[str]:
    """Name the numbers in order, with four or more in a row as `A to B`."""
    words: list[str] = []
    for first, last in _consecutive(numbers):
        words += [f"{name(first)} to {name(last)}"] if last - first >= 3 else map(name, range(first, last + 1))
    return words
