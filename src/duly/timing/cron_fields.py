"""Parses one field of a cron expression: values, names, ranges, steps and lists."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from duly.errors import BadValue
from duly.timing.names import MONTH_NUMBERS, WEEKDAY_NUMBERS
from duly.timing.text import shown

_ITEM = re.compile(r"(?:\*|([0-9A-Z]+)(?:-([0-9A-Z]+))?)(?:/([0-9]+))?")


@dataclass(frozen=True, eq=False)
class Field:
    """A cron field and the values that it allows."""

    name: str
    low: int
    high: int
    cycle: int | None = None
    """After how many values the field wraps around, for ranges such as 22-2."""
    names: Mapping[str, int] = field(default_factory=dict)
    hint: str = ""

    def value(self, word: str) -> int:
        number = int(word) if word.isdigit() else self.names.get(word.lower(), -1)
        if not self.low <= number <= self.high:
            raise BadValue(f"{shown(word)} is not a valid {self.name}. Use {self.low} to {self.high}{self.hint}.")
        return number

    @lru_cache(maxsize=1024)  # noqa: B019 (the few instances are constants)
    def parse(self, text: str, quartz: bool) -> tuple[int, ...]:
        """Return the values that upper-case text selects, in order."""
        values: set[int] = set()
        for item in text.split(","):
            parts = _ITEM.fullmatch(item)
            if parts is None:
                raise BadValue(
                    f"{shown(text)} is not a valid {self.name}. Use *, {self.low} to {self.high}{self.hint}, "
                    "a range A-B, a step */N or A-B/N, or a list of those with commas."
                )
            first = self.value(parts[1]) if parts[1] else self.low
            last = self.value(parts[2]) if parts[2] else first if parts[1] and not parts[3] else self.high
            step = int(parts[3] or 1)
            if step < 1 or (quartz and step > self.high):
                raise BadValue(
                    f"the step in {shown(item)} must be from 1 to {self.high}, as it counts within the {self.name} "
                    "field. For any other interval, write a schedule such as 'every 90m'."
                )
            if first <= last:
                values.update(range(first, last + 1, step))
            elif self.cycle:
                values.update((n - self.low) % self.cycle + self.low for n in range(first, last + self.cycle + 1, step))
            else:
                raise BadValue(f"the {self.name} range {shown(item)} runs backwards. Write {last}-{first}.")
        return tuple(sorted(values))


def _weekdays(sunday: int) -> dict[str, int]:
    return {name: (number + 1) % 7 + sunday for name, number in WEEKDAY_NUMBERS.items() if len(name) >= 3}


SECOND = Field("second", 0, 59, 60)
MINUTE = Field("minute", 0, 59, 60)
HOUR = Field("hour", 0, 23, 24)
DATE = Field("day of the month", 1, 31, 31)
MONTH = Field("month", 1, 12, 12, MONTH_NUMBERS, " or JAN to DEC")
DEBIAN_WEEKDAY = Field("weekday", 0, 7, 7, _weekdays(0), " (0 and 7 are Sunday) or MON to SUN")
QUARTZ_WEEKDAY = Field("weekday", 1, 7, 7, _weekdays(1), " (in Quartz 1 is Sunday) or MON to SUN")
YEAR = Field("year", 1970, 2199)
DAYS_BACK = Field("number of days before L", 0, 30)
WEEK = Field("number after #", 1, 5)
