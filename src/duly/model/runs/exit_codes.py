"""What a job's exit code means for its run, as a task's `exit_codes` says."""

from collections.abc import Mapping
from dataclasses import replace

from duly.model.actions.command import ExitMeaning
from duly.model.runs.outcome import WARNING, Outcome


def by_exit_code(outcome: Outcome, meanings: Mapping[int, ExitMeaning]) -> Outcome:
    """Give the outcome of a job that has exited the state that its code stands for. Others stay as they are."""
    code = outcome.exit_code
    if code is None or code not in meanings or not (outcome.reason == "exit_code" or outcome.state == "succeeded"):
        return outcome
    message = outcome.message or f"exit code {code}"
    match meanings[code]:
        case "succeeded":
            return (
                outcome if outcome.reason == WARNING else replace(outcome, state="succeeded", reason=None, message=None)
            )
        case "warning":
            return replace(outcome, state="succeeded", reason=WARNING, message=message)
        case state:
            return replace(outcome, state=state, reason="exit_code", message=message, positions=None)
