from collections.abc import Collection

from duly.store import backfills, events, standings, troubles
from duly.store.transaction import Tx


def forget_progress(tx: Tx, tasks: Collection[str]) -> None:
    """A task that takes one of these names later begins afresh."""
    standings.forget(tx, tasks)
    backfills.forget(tx, tasks)
    events.remove(tx, [event.id for event in events.waiting_for(tx, tasks)])
    troubles.end(tx, "failing", tasks)  # or the newcomer's first failure would count as reported
