"""Rolling samples up into the buckets of the trends."""

from collections import defaultdict

from duly.model.history.trends import KEPT_FOR, Sums, gathered
from duly.store.history import trends
from duly.store.transaction import Tx
from duly.timing.instants import Micros


def roll_up(tx: Tx, now: Micros, limit: int) -> int:
    """Move the oldest samples into their buckets, and count them. In one transaction, none is lost or doubled."""
    tx.lock("trends")
    taken = trends.take_samples(tx, limit)
    by_task: dict[str, list[tuple[Micros, Sums]]] = defaultdict(list)
    for task, at, sums in taken:
        by_task[task].append((at, sums))
    rows = [
        (width, start, task, sums)
        for width, kept_for in KEPT_FOR.items()
        for task, samples in by_task.items()
        for start, sums in gathered(samples, width).items()
        if start >= now - kept_for
    ]
    trends.add(tx, rows)
    return len(taken)


def expired_widths(tx: Tx, now: Micros) -> list[Micros]:
    return [width for width, kept_for in KEPT_FOR.items() if trends.has_buckets_before(tx, width, now - kept_for)]


def expire(tx: Tx, now: Micros, width: Micros, limit: int) -> None:
    tx.lock("trends")
    trends.drop_buckets(tx, width, now - KEPT_FOR[width], limit)
