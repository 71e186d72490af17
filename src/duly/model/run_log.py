"""The two lines that frame each attempt's log. They are derived from the run's row, not stored with every run."""

from duly.model.states import Level
from duly.timing.instants import Micros


def started_line(attempt: int) -> str:
    return "Started" if attempt <= 1 else f"Started attempt {attempt}"


def ended_line(state: str, reason: str | None, message: str | None, duration: Micros | None) -> tuple[Level, str]:
    """`duration` is None for a run that never started."""
    took = f"{round((duration or 0) / 1000)} ms"
    if state == "succeeded":
        return "info", f"Completed in {took}"
    levels: dict[str, Level] = {"failed": "error", "missed": "warning"}
    head = state.capitalize() if duration is None else f"{state.capitalize()} after {took}"
    return levels.get(state, "notice"), f"{head} ({reason})" + (f": {message}" if message else "")
