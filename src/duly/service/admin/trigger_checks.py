"""What `doctor` finds wrong with file and webhook triggers, and with external tasks."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from duly.model.permissions import Visibility
from duly.store.definitions import tasks
from duly.store.tables.coordination import NodeRecord
from duly.store.transaction import Tx
from duly.store.triggers import ping_keys, status
from duly.text import abridged, command_line
from duly.transitions.definitions import catalog
from duly.transitions.triggers import file


class Problem(NamedTuple):
    check: Literal["bad_trigger", "no_web", "no_ping_url"]
    cause: str
    cure: str


def check_triggers(tx: Tx, alive: Sequence[NodeRecord], visible: Visibility) -> Iterator[Problem]:
    known = catalog.current(tx)
    groups = (
        file.watched_tasks(tx, tx.now),
        known.untimed_tasks.get("webhook", []),
        tasks.named(tx, known.external).values(),
    )
    watched, hooked, external = (
        [task for task in group if task.paused_at is None and visible.covers(task.project, task.name)]
        for group in groups
    )
    triggers = status.by_task(tx)
    unwatched = sorted(task.name for task in watched if not file.possible_watchers(tx, alive, task))
    for name in sorted({task.name for task in (*watched, *hooked)}.difference(unwatched)):
        if (trigger := triggers.get(name)) and trigger.problem and trigger.node:
            fix = "Fix that on that machine, or correct the task's `schedule`."
            yield Problem("bad_trigger", f"The trigger of {name} does not work. {trigger.problem}", fix)
    if alive and unwatched:
        cause = f"No live worker watches for the files of: {abridged(unwatched, 5)}."
        yield Problem("bad_trigger", cause, f"See which worker is missing: {command_line('why', unwatched[0])}")
    called = sorted(task.name for task in (*hooked, *external))
    if alive and called and not any("web" in node.roles for node in alive):
        cause = f"No node has the web role, so no webhook or ping can reach: {abridged(called, 5)}."
        yield Problem("no_web", cause, "Start one: duly serve --roles web")
    names = {task.name for task in external}
    if without := sorted(names - ping_keys.of_tasks(tx, names).keys()):
        cause = f"External tasks have no ping URL, so their jobs cannot report: {abridged(without, 5)}."
        yield Problem("no_ping_url", cause, f"Make one: {command_line('ping-url', without[0])}")
