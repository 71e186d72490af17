"""Alerting on queued work that no live worker can take."""

import json
from collections.abc import Collection, Sequence
from typing import NamedTuple

from duly.model.permissions import EVERYTHING, Visibility
from duly.store import nodes
from duly.store.alerts import alert_state, monitoring
from duly.store.alerts.monitoring import Backlog
from duly.store.definitions import tasks
from duly.store.tables.coordination import NodeRecord
from duly.store.transaction import Tx
from duly.text import command_line, plural
from duly.timing.instants import Micros
from duly.transitions.alerts import alerts
from duly.transitions.alerts.alerts import Alert
from duly.transitions.runs import left_behind, routing

_FOR_EVER = 2**62


class MissingWorker(NamedTuple):
    """The kind of worker that is lacking, said as broadly as is true."""

    category: str
    host: str | None = None
    task: str | None = None
    project: str | None = None
    """Set if only this project's `hosts` keep the live workers from it."""

    @property
    def subject(self) -> str:
        """Its key in the alert state. Older stores have three fields there."""
        return json.dumps(self if self.project else self[:3])

    def describe(self) -> str:
        if self.project:
            return f"No live worker for the category {self.category} is among the hosts of the project {self.project}"
        if self.task:
            return f"No live worker has registered the task {self.task}"
        return f"No live worker {f'on the host {self.host} ' if self.host else ''}serves the category {self.category}"

    def fix(self) -> str:
        if self.project:
            return "Start one there, or have an admin change the project's 'hosts'."
        if self.task:
            return "Start the program that declares it, or delete the task."
        return f"Start one{f' on {self.host}' if self.host else ''}: duly serve --category {self.category}"


def lacking_worker(
    tx: Tx, alive: Sequence[NodeRecord], category: str, host: str | None, task: str | None, project: str
) -> MissingWorker | None:
    """Return the kind of worker that such a run lacks. `task` is given if it is registered."""
    for more in (), (host,), (host, task), (host, task, project):
        if not routing.eligible_workers(tx, alive, *(missing := MissingWorker(category, *more))):
            return missing
    return None


def missing_workers(tx: Tx, now: Micros, visible: Visibility = EVERYTHING) -> dict[MissingWorker, list[Backlog]]:
    """Return the kinds of worker that queued runs lack, each with those runs."""
    backlogs = monitoring.backlogs(tx, now, visible)
    alive = nodes.alive(tx, now) if backlogs else ()
    found: dict[MissingWorker, list[Backlog]] = {}
    for each in backlogs:
        if missing := lacking_worker(tx, alive, each.category, each.host, each.registered_task, each.project):
            found.setdefault(missing, []).append(each)
    return found


def reported(tx: Tx, now: Micros) -> dict[MissingWorker, bool]:
    """Return the kinds of worker that have been reported missing, and whether each is back."""
    known = [MissingWorker(*json.loads(subject)) for subject in alert_state.subjects(tx, "unserved")]
    alive = nodes.alive(tx, now) if known else ()
    return {missing: bool(routing.eligible_workers(tx, alive, *missing)) for missing in known}


def resolve(tx: Tx, back: Collection[MissingWorker]) -> None:
    alert_state.resolve(tx, "unserved", [each.subject for each in back])


def report(tx: Tx, now: Micros, missing: MissingWorker, backlogs: Sequence[Backlog]) -> None:
    """Alert once, to the channels of all the tasks that wait."""
    settings = map(alerts.notify_of, monitoring.waiting_definitions(tx, now, *missing))
    to = sorted({channel for notify in settings if "unserved" in notify.on for channel in notify.to})
    first_id = min(each.first_id for each in backlogs)
    first = monitoring.run_summaries(tx, [first_id]).get(first_id)
    if to and first and alert_state.start_cooldown(tx, now, "unserved", missing.subject, _FOR_EVER):
        cause = " ".join(explain(tx, missing, backlogs))
        alerts.post(tx, now, [Alert("unserved", first.task, first.project, missing.describe(), cause, first_id, to)])


def explain(
    tx: Tx, missing: MissingWorker, backlogs: Sequence[Backlog], visible: Visibility = EVERYTHING
) -> tuple[str, str]:
    """Return the cause and the fix. To start a worker is not a fix for runs whose task has since been given another."""
    cause = f"{missing.describe()}, and {describe_waiting(backlogs)}."
    for node in nodes.alive(tx, tx.now) if not (missing.task or missing.project) else ():
        if node.state == "draining" and routing.serves(tx, node, missing.category, missing.host, None):
            name = node.service or node.id
            cause = f"The worker {name} is draining, and {describe_waiting(backlogs)} for it."
            return cause, f"End the drain: {command_line('nodes', 'drain', name, '--undo')}"
    kinds = {(each.category, each.host, each.registered_task, each.project) for each in backlogs}
    deployed = tasks.named(tx, monitoring.tasks_with_outdated_runs(tx, missing.category))
    found = left_behind.find(tx, {name: row for name, row in deployed.items() if visible.covers(row.project, name)})
    left = [each for each in found if (*each.runs.route, each.runs.project) in kinds]
    if not left:
        return cause, missing.fix()
    cause += f" The definitions have changed, but {left_behind.describe(left)}."
    has_others = sum(each.runs for each in backlogs) > sum(each.runs.total for each in left)
    return cause, left_behind.advice(left) + (f". For the other runs: {missing.fix()}" if has_others else "")


def describe_waiting(backlogs: Sequence[Backlog]) -> str:
    return plural(sum(each.runs for each in backlogs), "run waits", "runs wait")
