"""The names of weekdays and months. Weekdays are numbered from Monday as 0, months from January as 1."""

from duly.errors import BadValue
from duly.timing.text import did_you_mean, shown, tidy

WEEKDAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTH_NAMES = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
WEEKDAYS = tuple(name[:3].lower() for name in WEEKDAY_NAMES)
MONTHS = tuple(name[:3].lower() for name in MONTH_NAMES)

WEEKDAY_NUMBERS = {name[:n].lower(): number for number, name in enumerate(WEEKDAY_NAMES) for n in range(2, 10)}
MONTH_NUMBERS = {name[:n].lower(): number for number, name in enumerate(MONTH_NAMES, 1) for n in range(3, 10)}


def weekday_number(value: object) -> int:
    word = tidy(value, "a weekday").lower() if isinstance(value, str) else ""
    number = WEEKDAY_NUMBERS.get(word.rstrip(".s"), WEEKDAY_NUMBERS.get(word))
    if number is None:
        hint = did_you_mean(word, [*WEEKDAYS, *map(str.lower, WEEKDAY_NAMES)])
        raise BadValue(f"{shown(value)} is not a weekday.{hint} Write names, from mon to sun.")
    return number


def month_number(value: object) -> int:
    word = tidy(value, "a month").lower().rstrip(".") if isinstance(value, str) else shown(value)
    number = int(word) if word.isascii() and word.isdigit() else MONTH_NUMBERS.get(word, 0)
    if not 1 <= number <= 12:
        hint = did_you_mean(word, [*MONTHS, *map(str.lower, MONTH_NAMES)])
        raise BadValue(f"{shown(value)} is not a month.{hint} Write jan to dec, or 1 to 12.")
    return number
