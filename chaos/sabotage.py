"""Disables a guard in Duly, to show that the checker notices. Nothing here is part of the product."""

import itertools
import logging
from collections.abc import Callable, Collection, Sequence
from typing import Any

from duly.engine.worker import result_buffer
from duly.store.database import Store
from duly.store.definitions import tasks
from duly.store.runs import results
from duly.store.transaction import Tx
from duly.transitions.alerts import alerts
from duly.transitions.definitions import catalog
from duly.transitions.runs.finish import AttemptResult, finish_attempts

GUARDS = ("fence", "cursor", "key", "outbox")
Patch = Callable[[Any, str, Any], None]


def disable(guard: str, patch: Patch) -> None:
    """Patch a guard out of this process. The guard `key` is in the database: see `drop_unique_key`."""
    if guard == "fence":
        _replace(patch, result_buffer, "finish_attempts", _finish_unfenced)
    elif guard == "cursor":
        _replace(patch, tasks, "advance", _lose_every_seventh(tasks.advance))
    elif guard == "outbox":
        _replace(patch, alerts, "post", _send_at_once)


def _replace(patch: Patch, module: Any, name: str, replacement: Any) -> None:
    getattr(module, name)  # after a rename, `setattr` alone would succeed and disable nothing
    patch(module, name, replacement)


def drop_unique_key(store: Store) -> None:
    with store.write() as tx:
        tx.query("DROP INDEX duly_runs_occurrence")
        tx.query("CREATE INDEX duly_runs_occurrence ON duly_runs (task, occurrence, source)")


def _finish_unfenced(tx: Tx, now: int, attempts: Sequence[AttemptResult], *_: object) -> None:
    """Record results without checking the fencing token."""
    for attempt in attempts:
        run = attempt.claim.run
        finish_attempts(tx, now, [attempt], {run.id: results.RunningRun(run.id, run.fencing_token, now, None)})


def _lose_every_seventh(advance: Callable[[Tx, Any], None]) -> Callable[[Tx, Any], None]:
    """Drop every seventh move of one task's cursor, as if it had its own transaction and that were lost.

    That task never skips. The unique key guards only runs, not the count in a record of skips.
    """
    moves = itertools.count(1)
    return lambda tx, rows: advance(tx, [row for row in rows if row[0] != "tick-0" or next(moves) % 7])


def _send_at_once(tx: Tx, now: int, raised: Collection[alerts.Alert]) -> None:
    """Send alerts once, without the outbox."""
    import apprise

    logging.getLogger("apprise").disabled = True
    channels = catalog.current(tx).channels
    for alert in raised:
        for name in channels.keys() & alert.to:
            apprise.Apprise(channels[name].url).notify(f"{alert.cause} /runs/{alert.run_id}", alert.subject)
