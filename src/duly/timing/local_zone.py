"""Finds the IANA name of the machine's time zone. Like the C library, it reads `TZ` and then /etc/localtime."""

import io
import os
import re
import struct
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from zoneinfo import ZoneInfo, available_timezones

from duly.errors import BadValue
from duly.timing.text import shown
from duly.timing.zones import zone

LOCALTIME = Path("/etc/localtime")
_WHOLE_HOURS = re.compile(r"(?:[A-Za-z]{3,}|<[\w+-]{3,}>)([+-]?[0-9]{1,2})(?::00){0,2}")
_UTC_NAME = re.compile(r"(Etc/)?(UTC|UCT|Universal|Zulu)")


class UnknownLocalZone(BadValue):
    """The machine's zone has no IANA name."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"this machine's time zone is unknown, since {cause}. Give a `timezone`, or set TZ, "
            "to an IANA name such as Europe/Berlin."
        )


def machine_zone() -> str:
    """Return the name of the machine's zone, or raise UnknownLocalZone."""
    if "TZ" not in os.environ:
        return _of_system()
    written = os.environ["TZ"].removeprefix(":")
    if written == str(LOCALTIME):
        return _of_system()
    if written.startswith("/"):
        return _of_file(Path(written), hint=str(Path(written).resolve()).rpartition("zoneinfo/")[2])
    with suppress(BadValue):
        return zone(written.removeprefix("posix/") or "UTC").key
    if (fixed := _WHOLE_HOURS.fullmatch(written)) and -14 <= (hours := int(fixed[1])) <= 12:
        return f"Etc/GMT{hours:+}" if hours else "UTC"  # both count west of Greenwich as positive
    raise UnknownLocalZone(f"TZ={shown(written)} names none")


def _of_system() -> str:
    import tzlocal

    try:
        name = tzlocal.get_localzone_name()
    except (LookupError, ValueError):  # the system's files contradict each other
        name = None
    if not LOCALTIME.exists():
        return name or "UTC"
    # A link gives the name, unless a container has its host's file mounted over the link's target, which is UTC.
    if name and LOCALTIME.is_symlink() and not _UTC_NAME.fullmatch(name):
        return name
    return _of_file(LOCALTIME, hint=name)


def _of_file(path: Path, hint: str | None) -> str:
    try:
        name = _name_of(path.read_bytes(), hint)
    except (OSError, ValueError, struct.error):
        raise UnknownLocalZone(f"{path} cannot be read as a zone") from None
    if name is None:
        raise UnknownLocalZone(f"{path} matches no known zone")
    return name


@lru_cache(maxsize=4)
def _name_of(content: bytes, hint: str | None) -> str | None:
    """Find the zone with this file's offsets. The bytes may differ, as they do between releases of the database."""
    wanted = ZoneInfo.from_file(io.BytesIO(content))
    if wanted.utcoffset(None) == timedelta(0):  # only a zone with a single offset answers this
        return hint if hint and _UTC_NAME.fullmatch(hint) else "UTC"

    def matches(name: str, instants: Iterable[datetime]) -> bool:
        known = ZoneInfo(name)
        return all(at.astimezone(known).utcoffset() == at.astimezone(wanted).utcoffset() for at in instants)

    start = datetime(2020, 1, 1, tzinfo=UTC)
    recent = [start + timedelta(hours=73 * n) for n in range(2400)]  # twenty years, at every hour of the day
    history = [start - timedelta(days=73 * n) for n in range(600)]
    names = available_timezones() - {"localtime", "Factory"}
    if hint and hint in names and not _UTC_NAME.fullmatch(hint) and matches(hint, recent):
        return hint
    found = [name for name in sorted(names) if not _UTC_NAME.fullmatch(name) and matches(name, recent)]
    main_names = files("tzdata").joinpath("zoneinfo/zone1970.tab").read_text(encoding="utf-8").split()
    return max(found, key=lambda name: (matches(name, history), name in main_names), default=None)
