"""The error that data actions raise."""

from duly.errors import DulyError
from duly.timing.instants import Micros


class ActionFailed(DulyError):
    """A failure that its message explains, with no need for a traceback."""

    def __init__(self, message: str, reason: str = "exception", retry_after: Micros | None = None) -> None:
        super().__init__(message)
        self.reason = reason
        self.retry_after = retry_after
