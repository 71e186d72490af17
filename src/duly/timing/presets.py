"""Converts the presets of the console's cron builder to Quartz text and back."""

from dataclasses import dataclass
from datetime import time
from typing import Literal, get_args

from duly.errors import BadValue
from duly.timing.cron import Cron, parse_cron, tidy_cron
from duly.timing.days import MonthDay
from duly.timing.names import WEEKDAYS, weekday_number
from duly.timing.text import listed, shown

PresetKind = Literal["minutes", "hourly", "daily", "weekly", "monthly", "advanced"]
_MONTH_ENDS = {"last": "L", "last weekday": "LW"}


@dataclass(frozen=True, slots=True)
class Preset:
    """One state of the builder. Each kind reads only its own fields."""

    kind: PresetKind
    every: int = 5
    """For `minutes`: how many minutes apart, counted within the hour."""
    minute: int = 0
    """For `hourly`."""
    at: time = time()
    """For `daily`, `weekly` and `monthly`."""
    weekdays: tuple[str, ...] = ()
    """For `weekly`: `mon` to `sun`."""
    day: int | str = 1
    """For `monthly`: 1 to 31, `last` or `last weekday`."""
    expression: str = ""
    """For `advanced`: cron text of either dialect."""


def to_cron(preset: Preset) -> str:
    """Write a preset as Quartz text. An advanced expression is checked and kept in its own dialect."""
    at = f"{preset.at.second} {preset.at.minute} {preset.at.hour}"
    match preset.kind:
        case "minutes":
            every = _checked_int(preset.every, 1, 59, "the number of minutes")
            return f"0 {'*' if every == 1 else f'0/{every}'} * * * ?"
        case "hourly":
            return f"0 {_checked_int(preset.minute, 0, 59, 'the minute')} * * * ?"
        case "daily":
            return f"{at} * * ?"
        case "weekly":
            if not preset.weekdays:
                raise BadValue("no weekday is chosen. Choose at least one.")
            days = sorted(set(map(weekday_number, preset.weekdays)))
            return f"{at} ? * {','.join(WEEKDAYS[day].upper() for day in days)}"
        case "monthly":
            return f"{at} {_MONTH_ENDS.get(str(preset.day)) or _checked_int(preset.day, 1, 31, 'the day')} * ?"
        case "advanced":
            parse_cron(preset.expression)
            return tidy_cron(preset.expression)
    raise BadValue(f"{shown(preset.kind)} is not a preset. Use {listed(get_args(PresetKind), 'or')}.")


def from_cron(expression: str) -> Preset:
    """Return the preset that fires at the same instants, clock changes included; failing that, `advanced`."""
    return _matching_preset(parse_cron(expression)) or Preset("advanced", expression=tidy_cron(expression))


def _matching_preset(cron: Cron) -> Preset | None:
    days = cron.days
    if cron.years or len(cron.months) < 12 or len(cron.seconds) > 1 or days.nth_weekdays:
        return None
    every_day = days.dates is None and days.weekdays is None
    if not cron.fixed:
        if not every_day or len(cron.hours) < 24 or cron.seconds != (0,):
            return None
        if len(cron.minutes) == 1:
            return Preset("hourly", minute=cron.minutes[0])
        step = cron.minutes[1]
        return Preset("minutes", every=step) if cron.minutes == tuple(range(0, 60, step)) else None
    if len(cron.hours) > 1 or len(cron.minutes) > 1:
        return None
    at = time(cron.hours[0], cron.minutes[0], cron.seconds[0])
    if days.dates is None:
        weekdays = tuple(WEEKDAYS[day] for day in days.weekdays or ())
        return Preset("daily" if every_day else "weekly", at=at, weekdays=weekdays)
    if days.weekdays is not None:
        return None
    match days.dates, days.near:
        case (), (MonthDay(-1),):
            return Preset("monthly", at=at, day="last weekday")
        case (MonthDay(n),), () if n >= -1:
            return Preset("monthly", at=at, day="last" if n == -1 else n)
    return None


def _checked_int(value: int | str, low: int, high: int, what: str) -> int:
    text = str(value).strip() if isinstance(value, str) else shown(value)
    if not (text.isascii() and text.isdigit() and len(text) < 10 and low <= int(text) <= high):
        raise BadValue(f"{what} must be from {low} to {high}, not {shown(value)}")
    return int(text)
