"""Queued work that no live worker can take."""

import json
from collections.abc import Collection, Sequence
from typing import NamedTuple

from duly.store import nodes
from duly.store.alerts import alert_state, monitoring
from duly.store.alerts.monitoring import Backlog
from duly.store.transaction import Row, Tx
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

    def cure(self) -> str:
        if self.task:
            return "Start the program that declares it, or delete the task."
        return f"Start one{f' on {self.host}' if self.host else ''}: duly serve --category {self.category}"


def gaps(tx: Tx, now: Micros, projects: Collection[str] | None = None) -> dict[MissingWorker, list[Backlog]]:
    backlogs = [each for each in monitoring.backlogs(tx, now) if projects is None or each.project in projects]
    alive = nodes.alive(tx, now) if backlogs else ()
    found: dict[MissingWorker, list[Backlog]] = {}
    for each in backlogs:
        if gap := _gap(tx, alive, each):
            found.setdefault(gap, []).append(each)
    return found


def _gap(tx: Tx, alive: Sequence[Row], work: Backlog) -> MissingWorker | None:
    narrowing = (
        MissingWorker(work.category),
        MissingWorker(work.category, work.host),
        MissingWorker(work.category, work.host, work.registered_task),
    )
    return next((gap for gap in narrowing if not routing.eligible_workers(tx, alive, *gap)), None)


def reported(tx: Tx, now: Micros) -> dict[MissingWorker, bool]:
    """The gaps that have been reported, and whether each is served again."""
    known = [MissingWorker(*json.loads(subject)) for subject in alert_state.subjects(tx, "unserved")]
    alive = nodes.alive(tx, now) if known else ()
    return {gap: bool(routing.eligible_workers(tx, alive, *gap)) for gap in known}


def forget(tx: Tx, served: Collection[MissingWorker]) -> None:
    alert_state.end(tx, "unserved", [json.dumps(gap) for gap in served])


def report(tx: Tx, now: Micros, gap: MissingWorker, backlogs: Sequence[Backlog]) -> None:
    """Once, to the channels of all the tasks that wait."""
    wishes = [wish for wish in map(alerts.notify_of, monitoring.waiting_work(tx, now, *gap)) if "unserved" in wish.on]
    to = sorted({channel for wish in wishes for channel in wish.to})
    first_id = min(each.first_id for each in backlogs)
    first = monitoring.endings(tx, [first_id]).get(first_id)
    if to and first and alert_state.start_cooldown(tx, now, "unserved", json.dumps(gap), _FOR_EVER):
        cause = f"{gap.describe()}, and {waiting_words(backlogs)}. {gap.cure()}"
        alerts.post(tx, now, [Alert("unserved", first.task, first.project, gap.describe(), cause, first_id, to)])


def waiting_words(backlogs: Sequence[Backlog]) -> str:
    count = sum(each.runs for each in backlogs)
    return "1 run waits" if count == 1 else f"{count:,} runs wait"
