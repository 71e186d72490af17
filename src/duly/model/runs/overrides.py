"""What a person has overruled in a run. The run keeps it beside what really happened."""

from collections.abc import Sequence
from typing import Literal, NotRequired, TypedDict

from duly.timing.instants import Micros

MARKED = "marked"
"""The reason of a run whose state a person has set."""
OVERRULED = "overruled"
"""The reason of a step that a person has skipped."""


class Ending(TypedDict):
    """How a run or a step really ended."""

    state: str
    reason: str | None
    message: str | None


class Override(TypedDict):
    """One `mark`, or one step of a `retry --from` or `--skip`."""

    action: Literal["mark", "retry_from", "skip"]
    by: str
    at: Micros
    attempt: int
    """The last attempt before it."""
    reason: str | None
    was: Ending | None
    step: NotRequired[str]
    state: NotRequired[str]
    """The state that a mark gave."""
    withdrawn: NotRequired[list[str]]
    """The tasks that had yet to act on the event of the state before the mark, and so did not get it."""


def latest_marks(overrides: Sequence[Override], since: Micros) -> list[Override]:
    """Return the marks that were made since the run last ended, oldest first."""
    return [each for each in overrides if each["action"] == "mark" and each["at"] >= since]


def describe_ending(was: Ending) -> str:
    """Return a sentence such as `It had failed: exit code 1`"""
    verb = was["state"] if was["state"] in ("succeeded", "failed") else f"been {was['state']}"
    return f"It had {verb}" + (f": {was['message'].rstrip('.')}." if was["message"] else ".")


def describe_override(override: Override) -> str:
    """Return sentences such as `ann skipped the step mail: sent by hand. It had failed.`"""
    what = {
        "mark": f"marked it {override.get('state')}",
        "retry_from": f"repeated it from the step {override.get('step')}",
        "skip": f"skipped the step {override.get('step')}",
    }[override["action"]]
    said = f"{override['by']} {what}" + (f": {override['reason'].rstrip('.')}." if override["reason"] else ".")
    return f"{said} {describe_ending(override['was'])}" if override["was"] else said
