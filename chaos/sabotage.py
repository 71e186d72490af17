"""Taking a guard out of Duly, to show that the checker notices. Nothing here is part of the product."""

import itertools
import logging
from collections.abc import Callable, Collection, Sequence
from typing import Any

from duly.engine.worker import result_buffer as reports
from duly.store.database import Store
from duly.store.definitions import tasks
from duly.store.runs import results
from duly.store.transaction import Tx
from duly.transitions.alerts import alerts
from duly.transitions.definitions import catalog
from duly.transitions.runs.finish import AttemptResult, finish_attempts

GUARDS = ("fence", "cursor", "key", "outbox")
Patch = Callable[[Any, str, Any], None]


def take_out(guard: str, patch: Patch) -> None:
    """The key is in the database: see `drop_unique_key`."""
    if guard == "fence":
        patch(reports, "finish", _finish_unfenced)
    elif guard == "cursor":
        patch(tasks, "advance", _losing_some(tasks.advance))
    elif guard == "outbox":
        patch(alerts, "post", _send_at_once)


def drop_unique_key(store: Store) -> None:
    with store.write() as tx:
        tx.query("DROP INDEX duly_runs_occurrence")
        tx.query("CREATE INDEX duly_runs_occurrence ON duly_runs (task, occurrence, source)")


def _finish_unfenced(tx: Tx, now: int, endings: Sequence[AttemptResult], *_: object) -> None:
    """Every worker is taken at its word that the attempt is its own."""
    for ending in endings:
        order = ending.claim.order
        finish_attempts(tx, now, [ending], {order.id: results.RunningRun(order.id, order.claims, now, None)})


def _losing_some(advance: Callable[[Tx, Any], None]) -> Callable[[Tx, Any], None]:
    """As if the cursor moved in a transaction of its own, and every seventh of those were lost."""
    calls = itertools.count(1)
    return lambda tx, rows: advance(tx, rows) if next(calls) % 7 else None


def _send_at_once(tx: Tx, now: int, raised: Collection[alerts.Alert]) -> None:
    """One try, and no record."""
    import apprise

    logging.getLogger("apprise").disabled = True
    channels = catalog.current(tx).channels
    for alert in raised:
        for name in channels.keys() & alert.to:
            apprise.Apprise(channels[name].url).notify(f"{alert.cause} /runs/{alert.run_id}", alert.subject)
