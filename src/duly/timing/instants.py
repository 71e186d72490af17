"""Instants as whole microseconds since the epoch: exact, and free of the traps of comparing local times."""

from datetime import UTC, datetime, timedelta

Micros = int

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def span(length: timedelta) -> int:
    """Convert a timedelta to microseconds."""
    return (length.days * 86_400 + length.seconds) * SECOND + length.microseconds


def to_micros(instant: datetime) -> Micros:
    """Convert an aware datetime to microseconds since the epoch."""
    return span(instant - _EPOCH)


def from_micros(micros: Micros) -> datetime:
    return _EPOCH + timedelta(0, 0, micros)


def iso(micros: Micros) -> str:
    return from_micros(micros).isoformat(timespec="microseconds")
