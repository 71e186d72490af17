from statistics import median_low

from duly.store import watching
from duly.store.transaction import Tx
from duly.timing.instants import Micros

_FEWEST, _MOST = 3, 20


def usual_time(tx: Tx, task: str, run_id: int) -> Micros | None:
    """The median of the latest successes, if there are enough. Worked out once for a run, however often it is asked."""
    known: dict[str, tuple[int, Micros | None]] = tx.cache.setdefault("usual times", {})
    if task not in known or known[task][0] < run_id:
        durations = watching.recent_durations(tx, task, among_last=200)[:_MOST]
        known[task] = run_id, median_low(durations) if len(durations) >= _FEWEST else None
    return known[task][1]
