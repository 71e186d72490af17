"""The errors that Duly raises on purpose. The interfaces show their text and no traceback."""

from collections.abc import Iterable
from dataclasses import dataclass


class DulyError(Exception):
    """The base of Duly's errors. The text says where, what and how to fix it."""


class BadValue(DulyError, ValueError):
    """A single value, such as a duration or a cron expression, cannot be understood."""


class NotFound(DulyError, LookupError):
    """The named thing does not exist, or the caller may not see it."""


class Refused(DulyError):
    """The request was understood, and nothing was changed."""


class NeedsConfirmation(Refused):
    """The request would lose something permanently. The text names what."""


class Stale(Refused):
    """Someone else changed the thing since the caller read it."""


class Forbidden(Refused):
    """The caller's role or projects do not allow this."""


class StoreUnavailable(DulyError):
    """The database cannot be reached or written just now."""


class Skip(Exception):
    """A job raises this when it has nothing to do. Its run, step or item ends as skipped, with the text as message."""


@dataclass(frozen=True, slots=True)
class Problem:
    """One mistake in a definition."""

    message: str
    path: str = ""
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.file and self.line else self.file
        return ": ".join(part for part in (place, self.path, self.message) if part)


class InvalidDefinition(DulyError, ValueError):
    """Definitions are invalid. The text lists every problem that was found, one a line."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        super().__init__("\n".join(map(str, self.problems)))
