"""Queued work that no live worker can take."""

import json
from collections.abc import Collection, Sequence
from typing import NamedTuple

from duly.store import nodes, troubles, watching
from duly.store.transaction import Row, Tx
from duly.store.watching import Backlog
from duly.timing.instants import Micros
from duly.transitions import alerts, routing
from duly.transitions.alerts import Alert

_FOR_EVER = 2**62


class Gap(NamedTuple):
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


def gaps(tx: Tx, now: Micros, projects: Collection[str] | None = None) -> dict[Gap, list[Backlog]]:
    backlogs = [each for each in watching.backlogs(tx, now) if projects is None or each.project in projects]
    alive = nodes.alive(tx, now) if backlogs else ()
    found: dict[Gap, list[Backlog]] = {}
    for each in backlogs:
        if gap := _gap(tx, alive, each):
            found.setdefault(gap, []).append(each)
    return found


def _gap(tx: Tx, alive: Sequence[Row], work: Backlog) -> Gap | None:
    narrowing = (Gap(work.category), Gap(work.category, work.host), Gap(work.category, work.host, work.registered_task))
    return next((gap for gap in narrowing if not routing.able(tx, alive, *gap)), None)


def reported(tx: Tx, now: Micros) -> dict[Gap, bool]:
    """The gaps that have been reported, and whether each is served again."""
    known = [Gap(*json.loads(subject)) for subject in troubles.subjects(tx, "unserved")]
    alive = nodes.alive(tx, now) if known else ()
    return {gap: bool(routing.able(tx, alive, *gap)) for gap in known}


def forget(tx: Tx, served: Collection[Gap]) -> None:
    troubles.end(tx, "unserved", [json.dumps(gap) for gap in served])


def report(tx: Tx, now: Micros, gap: Gap, backlogs: Sequence[Backlog]) -> None:
    """Once, to the channels of all the tasks that wait."""
    wishes = [wish for wish in map(alerts.notify_of, watching.waiting_work(tx, now, *gap)) if "unserved" in wish.on]
    to = sorted({channel for wish in wishes for channel in wish.to})
    first_id = min(each.first_id for each in backlogs)
    first = watching.endings(tx, [first_id]).get(first_id)
    if to and first and troubles.speak_up(tx, now, "unserved", json.dumps(gap), _FOR_EVER):
        cause = f"{gap.describe()}, and {waiting_words(backlogs)}. {gap.cure()}"
        alerts.post(tx, now, [Alert("unserved", first.task, first.project, gap.describe(), cause, first_id, to)])


def waiting_words(backlogs: Sequence[Backlog]) -> str:
    count = sum(each.runs for each in backlogs)
    return "1 run waits" if count == 1 else f"{count:,} runs wait"
