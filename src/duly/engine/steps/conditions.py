"""The conditions that only a worker can check: files and commands."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from duly.actions.launcher import Launcher
from duly.actions.scope import Scope
from duly.engine.steps.listing import matches
from duly.model.conditions import Condition
from duly.model.outcome import Outcome

LONGEST_CHECK = timedelta(minutes=1)


def first_unmet(conditions: Sequence[Condition], scope: Scope, launcher: Launcher) -> Outcome | None:
    for condition in conditions:
        detail = None
        if condition.file_exists and next(matches(condition.file_exists, scope), None) is None:
            detail = ""
        elif condition.command:
            own = replace(scope, stdin=None, deadline=None)
            own.limit(scope.timeout or LONGEST_CHECK)
            outcome = launcher.run_command(condition.command, own)
            if outcome.state == "cancelled" or outcome.reason == "could_not_start":
                return outcome
            if outcome.exit_code != 0:
                detail = f" ({outcome.message})"
        if detail is not None:
            return Outcome(
                "skipped", "condition", scope.attempt.one_line(condition.describe_unmet() + detail), unmet=condition
            )
    return None
