"""The days on which a business is open."""

from bisect import bisect_left
from collections.abc import Iterable
from datetime import date
from functools import lru_cache

from duly.errors import BadValue
from duly.timing.days import LAST_DAY, day_number, to_date, weekday_of
from duly.timing.names import WEEKDAY_NAMES
from duly.timing.text import did_you_mean, shown, tidy


class OpenDays:
    """An `opened` date is open whatever else is said of it."""

    def __init__(
        self, weekdays: Iterable[int], regions: Iterable[str], closed: Iterable[date], opened: Iterable[date]
    ) -> None:
        self._weekdays = frozenset(weekdays)
        self._regions = tuple(regions)
        self._closed = frozenset(map(day_number, closed))
        self._opened = frozenset(map(day_number, opened))
        self.opened = sorted(self._opened)

    def why_closed(self, day: int) -> str | None:
        if day in self._opened:
            return None
        for region in self._regions:
            if name := _holidays(region, to_date(day).year).get(day):
                return name
        if day in self._closed:
            return "closed date"
        return None if weekday_of(day) in self._weekdays else WEEKDAY_NAMES[weekday_of(day)]

    def is_open(self, day: int) -> bool:
        # The weekday comes first, so that a long search need not work out the holidays of each year.
        return (weekday_of(day) in self._weekdays or day in self._opened) and self.why_closed(day) is None

    def first(self, day: int) -> int | None:
        """The first open day that is not before this one."""
        if not self._weekdays:
            index = bisect_left(self.opened, day)
            return self.opened[index] if index < len(self.opened) else None
        while not self.is_open(day):
            day += 1
        return day if day <= LAST_DAY else None


def holiday_region(value: object) -> str:
    """The code of a country or of a part of one, such as `DE` or `DE-BY`, as the holidays package spells it."""
    if value is False:
        raise BadValue('false is not a country. For Norway, write "NO" in quotes.')
    return _region(tidy(value, "a holiday region"))


@lru_cache(maxsize=256)
def _region(text: str) -> str:
    import holidays
    from holidays.registry import COUNTRIES

    country, _, part = (piece.strip() for piece in text.upper().replace("_", "-").replace("/", "-").partition("-"))
    codes = {alias.upper(): entry[1] for entry in COUNTRIES.values() for alias in entry}
    code = codes.get(country.replace(" ", ""))
    if code is None:
        raise BadValue(
            f"no public holidays are known for {shown(text)}.{did_you_mean(country, codes)} "
            "Write an ISO country code and, if need be, a region, such as US or DE-BY."
        )
    if not part:
        return code
    known = holidays.country_holidays(code)
    parts = {name.upper(): name for name in known.subdivisions}
    parts |= {alias.upper(): name for alias, name in known.subdivisions_aliases.items()}
    if part not in parts:
        mend = f"Its regions are {', '.join(known.subdivisions)}." if parts else f"Write {code} alone."
        raise BadValue(f"{code} has no region {shown(part)}. {mend}")
    return f"{code}-{parts[part]}"


@lru_cache(maxsize=1024)
def _holidays(region: str, year: int) -> dict[int, str]:
    import holidays

    country, _, part = region.partition("-")
    found = holidays.country_holidays(country, subdiv=part or None, years=year, language="en_US")
    return {day_number(day): name for day, name in found.items()}
