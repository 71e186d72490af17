"""A task's retry policy, with exponential backoff."""

from datetime import timedelta

from pydantic import Field

from duly.model.validation.fields import Definition, Duration


class Retries(Definition):
    """How often a failed run is tried again. A bare number is the count."""

    count: int = Field(default=0, ge=0, le=1_000_000)
    """Further attempts after the first."""
    delay: Duration = timedelta(seconds=10)
    """The wait before the first retry. It doubles each time."""
    max_delay: Duration | None = None
    """The longest wait: one hour, or `delay` if that is longer."""

    def delay_after(self, failures: int) -> timedelta:
        longest = max(self.delay, timedelta(hours=1)) if self.max_delay is None else self.max_delay
        # In float seconds and with a capped exponent, since timedelta overflows long before max_delay applies.
        seconds = self.delay.total_seconds() * 2.0 ** min(failures - 1, 60)
        return timedelta(seconds=min(seconds, longest.total_seconds()))
