"""Reads the time fields of a crontab's line, and says where Debian's cron reads them otherwise."""

import re
from collections.abc import Callable
from zlib import crc32

from duly.errors import BadValue
from duly.timing.cron import NICKNAMES, parse_cron
from duly.timing.cron_fields import DATE, DEBIAN_WEEKDAY, HOUR, MINUTE, MONTH, Field
from duly.timing.text import shown

_FIELDS = (MINUTE, HOUR, DATE, MONTH, DEBIAN_WEEKDAY)
_RANDOM = re.compile(r"([0-9A-Za-z]{0,9})~([0-9A-Za-z]{0,9})(?:/([1-9][0-9]?))?")
_ITEM = re.compile(r"(\w+)(?:-(\w+))?(/\w+)?")
_SHORTEST_MONTH = 28
DEBIAN_REFUSES = "Debian's cron ignores a whole crontab that has"


def read_times(when: str, seed: str, warn: Callable[[str], None]) -> str:
    """Return the cron expression of a line. `seed` decides the value that a random range gets."""
    if when.startswith("@"):
        if not when.islower() and when.lower() in (*NICKNAMES, "@reboot"):
            warn(f"{DEBIAN_REFUSES} {shown(when)}. The task reads it as {when.lower()}")
        return when
    written = when.split()
    if "~" in when:
        written = [
            ",".join(_resolve_random(item, field, seed, warn) for item in text.split(",", 100))
            for field, text in zip(_FIELDS, written, strict=True)
        ]
    parse_cron(expression := " ".join(written))
    for field, text in zip(_FIELDS, written, strict=True):
        for item in () if text.isdigit() or text == "*" else text.split(","):
            if difference := _difference(item, field):
                warn(difference)
    return expression


def _resolve_random(item: str, field: Field, seed: str, warn: Callable[[str], None]) -> str:
    """Replace `0~30` by one of its values, as cronie does on reading it. A step starts at a random offset."""
    if "~" not in item:
        return item
    found = _RANDOM.fullmatch(item)
    if found is None:
        raise BadValue(f"{shown(item)} is not a random {field.name}. Write ~, or two ends such as 1~5")
    first = field.value(found[1]) if found[1] else field.low
    last = field.value(found[2]) if found[2] else field.high
    if first > last:
        raise BadValue(f"the random range {shown(item)} runs backwards. Write {last}~{first}")
    choices = range(first, last + 1)[: int(found[3]) if found[3] else None]
    if field is DATE and first <= _SHORTEST_MONTH:  # a later day would always leave months out
        choices = choices[: _SHORTEST_MONTH - first + 1]
    value = choices[crc32(f"{field.name} {item} {seed}".encode()) % len(choices)]
    picked = f"{value}-{last}/{found[3]}" if found[3] else str(value)
    warn(
        f"cronie picks a random {field.name} for {shown(item)}, and Debian's cron has no such ranges. "
        f"The task always uses {picked}"
    )
    return picked


def _difference(item: str, field: Field) -> str | None:
    found = _ITEM.fullmatch(item)
    if found is None:
        return None
    first, last, step = found.groups("")
    if last and field.value(first) > field.value(last):
        return (
            f"the {field.name} range {shown(item)} runs backwards: Debian's cron matches nothing with it, and cronie "
            f"may refuse it. The task wraps around, from {first} on to {last}, so it runs when cron did not"
        )
    if step and not last:
        return f"{DEBIAN_REFUSES} {shown(item)}. The task reads it as {first}-{field.high}{step}"
    if long := next((name for name in (first, last) if name.isalpha() and len(name) > 3), None):
        return f"{DEBIAN_REFUSES} {shown(long)}. The task reads it as {long[:3]}"
    return None
