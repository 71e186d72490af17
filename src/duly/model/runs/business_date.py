"""The business date: the day whose work a run does. It is stored as `2027-01-31`, so that it sorts as text."""

from duly.timing.instants import Micros, from_micros
from duly.timing.zones import zone

BusinessDate = str


def local_date(at: Micros, timezone: str) -> BusinessDate:
    return from_micros(at).astimezone(zone(timezone)).date().isoformat()
