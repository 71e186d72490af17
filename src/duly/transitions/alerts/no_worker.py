"""Alerting on queued work that no live worker can take."""

import json
from collections.abc import Collection, Sequence
from typing import NamedTuple

from duly.store import nodes
from duly.store.alerts import alert_state, monitoring
from duly.store.alerts.monitoring import Backlog
from duly.store.transaction import Tx
from duly.text import plural
from duly.timing.instants import Micros
from duly.transitions.alerts import alerts
from duly.transitions.alerts.alerts import Alert
from duly.transitions.runs import routing

_FOR_EVER = 2**62


class MissingWorker(NamedTuple):
    """The kind of worker that is lacking, said as broadly as is true."""

    category: str
    host: str | None = None
    task: str | None = None

    def describe(self) -> str:
        if self.task:
            return f"No live worker has registered the task {self.task}"
        return f"No live worker {f'on the host {self.host} ' if self.host else ''}serves the category {self.category}"

    def fix(self) -> str:
        if self.task:
            return "Start the program that declares it, or delete the task."
        return f"Start one{f' on {self.host}' if self.host else ''}: duly serve --category {self.category}"


def missing_workers(tx: Tx, now: Micros, projects: Collection[str] | None = None) -> dict[MissingWorker, list[Backlog]]:
    """Return the kinds of worker that queued runs lack, each with those runs."""
    backlogs = [each for each in monitoring.backlogs(tx, now) if projects is None or each.project in projects]
    alive = nodes.alive(tx, now) if backlogs else ()
    found: dict[MissingWorker, list[Backlog]] = {}
    for each in backlogs:
        for host, task in (None, None), (each.host, None), (each.host, each.registered_task):
            if not routing.eligible_workers(tx, alive, each.category, host, task):
                found.setdefault(MissingWorker(each.category, host, task), []).append(each)
                break
    return found


def reported(tx: Tx, now: Micros) -> dict[MissingWorker, bool]:
    """Return the kinds of worker that have been reported missing, and whether each is back."""
    known = [MissingWorker(*json.loads(subject)) for subject in alert_state.subjects(tx, "unserved")]
    alive = nodes.alive(tx, now) if known else ()
    return {missing: bool(routing.eligible_workers(tx, alive, *missing)) for missing in known}


def resolve(tx: Tx, back: Collection[MissingWorker]) -> None:
    alert_state.resolve(tx, "unserved", [json.dumps(each) for each in back])


def report(tx: Tx, now: Micros, missing: MissingWorker, backlogs: Sequence[Backlog]) -> None:
    """Alert once, to the channels of all the tasks that wait."""
    settings = map(alerts.notify_of, monitoring.waiting_definitions(tx, now, *missing))
    to = sorted({channel for notify in settings if "unserved" in notify.on for channel in notify.to})
    first_id = min(each.first_id for each in backlogs)
    first = monitoring.run_summaries(tx, [first_id]).get(first_id)
    if to and first and alert_state.start_cooldown(tx, now, "unserved", json.dumps(missing), _FOR_EVER):
        cause = f"{missing.describe()}, and {describe_waiting(backlogs)}. {missing.fix()}"
        alerts.post(tx, now, [Alert("unserved", first.task, first.project, missing.describe(), cause, first_id, to)])


def describe_waiting(backlogs: Sequence[Backlog]) -> str:
    return plural(sum(each.runs for each in backlogs), "run waits", "runs wait")
