"""The `at_startup` trigger."""

from duly.store import nodes
from duly.store.runs import events
from duly.store.runs.new_runs import RunTrigger
from duly.store.tables.coordination import BootRecord
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions.definitions import catalog, parsed
from duly.transitions.runs import routing
from duly.transitions.triggers.start import Occurrence, RunStarter


def poll(tx: Tx, now: Micros, limit: int) -> bool:
    """Start each task once for each boot of each machine whose worker could take it."""
    known = catalog.current(tx)
    if not (waiting := known.untimed_tasks.get("at_startup")):
        return False
    seen, alive = events.boots_seen(tx), nodes.alive(tx, now)
    for task in waiting:
        timeline = parsed.timeline_of(task, known.calendars)
        if now < timeline.start or (timeline.end is not None and now > timeline.end):
            continue
        registered = task.name if task.registered else None
        for node in routing.eligible_workers(tx, alive, task.category, task.host, registered, task.project):
            boot = BootRecord(task.name, node.host, node.boot_id)
            # A boot during a pause gets no run later.
            if boot not in seen and node.booted_at >= (task.resumed_at or 0) and events.add_boot(tx, boot):
                trigger = RunTrigger("schedule", f"b{node.host}/{node.boot_id}", now, now, now)
                RunStarter(tx, now, ()).start(task, [Occurrence(trigger, host=node.host)])
    return False
