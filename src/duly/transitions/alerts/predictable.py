"""Whether a deadline has the history that a prediction needs."""

from collections.abc import Callable, Collection

from duly.store.alerts import monitoring
from duly.store.definitions import tasks
from duly.store.transaction import Tx
from duly.text import abridged
from duly.transitions.alerts import deadlines
from duly.transitions.alerts.due_work import chain_of

RECENT_RUNS = 20
"""A task's usual duration is that of the successes among this many of its last runs."""


def too_little_history(tx: Tx, names: Collection[str] | None, sees: Callable[[str, str], bool]) -> dict[str, str]:
    """Say, for each of these tasks that asks for a prediction and cannot have one, which tasks lack history."""
    found = {}
    for task in tasks.named(tx, {it.task for it in deadlines.everything(tx, names) if it.rule.predict}).values():
        chain = chain_of(tx, task).values() if sees(task.project, task.name) else ()
        new = [each for each in chain if not monitoring.recent_durations(tx, each.name, RECENT_RUNS)]
        if shown := sorted({it.name if sees(it.project, it.name) else "a task that you cannot see" for it in new}):
            lacking = f"{abridged(shown, 5)} {'has' if len(shown) == 1 else 'have'} no recent success"
            found[task.name] = f"There is too little history to predict the deadline of {task.name}: {lacking}."
    return found
