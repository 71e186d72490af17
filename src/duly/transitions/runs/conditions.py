from collections.abc import Mapping
from typing import Any

from duly.model.tasks.conditions import Condition
from duly.store.runs import runs
from duly.store.runs.queue import ClaimedRun
from duly.store.transaction import Tx
from duly.timing.durations import format_duration
from duly.timing.instants import Micros, span


def wait_or_skip(tx: Tx, now: Micros, order: ClaimedRun, extras: Mapping[str, Any], unmet: Condition) -> None:
    """A look at a condition is no attempt, but the run counts as started for `overlap`."""
    since = extras.get("waiting_since", now)
    deadline = since + span(unmet.wait) if unmet.wait else now
    unstarted: dict[str, Any] = {
        "attempt": order.attempt - 1,
        "claims": order.claims,
        "started_at": None,
        "reason": "condition",
    }
    unstarted |= {"window_start": None, "window_end": None}
    if now < deadline:
        runs.update(
            tx,
            order.id,
            state="queued",
            worker=None,
            message=f"Waiting, since {unmet.describe_unmet()}.",
            not_before=min(now + span(unmet.poll_interval), deadline),
            extras={**extras, "waiting_since": since, "waiting_until": deadline},
            **unstarted,
        )
        return
    waited = f", after a wait of {format_duration(unmet.wait)}" if unmet.wait else ""
    message = f"A condition did not hold: {unmet.describe_unmet()}{waited}."
    runs.update(tx, order.id, state="skipped", message=message, ended_at=now, not_before=None, **unstarted)
