"""Notes that a blocker may have ended. Each commits with that change, and the next claim unblocks its runs."""

from collections.abc import Collection, Iterable

import sqlalchemy as sa

from duly.model.runs.blockers import Blocker
from duly.store.batches import batch_insert
from duly.store.sql import Param
from duly.store.tables.coordination import wakeups
from duly.store.transaction import Tx

_ADD = batch_insert(wakeups, ("blocker",))
# PostgreSQL turns EXISTS into a join, which reads every blocked run if the table was small at its last ANALYZE.
_ADD_IF_AWAITED = batch_insert(
    wakeups, ("blocker",), where="(SELECT 1 FROM duly_runs WHERE blocked_by = {blocker} LIMIT 1) = 1"
)


def add(tx: Tx, blockers: Iterable[str]) -> None:
    tx.write_many(_ADD, [(each,) for each in sorted(set(blockers))])


def for_locks(tx: Tx, locks: Collection[str]) -> None:
    """Wake the runs that wait for these locks, in either mode."""
    if locks:
        add(tx, map(Blocker.LOCK.of, locks))
        tx.signal("work")


def for_tasks(tx: Tx, names: Iterable[str], *kinds: Blocker) -> None:
    """Wake the runs that these tasks' lines or pauses block, if there are any. Lock what you change first."""
    tx.write_many(_ADD_IF_AWAITED, [(kind.of(name),) for name in set(names) for kind in kinds])


def take(tx: Tx, limit: int) -> list[str]:
    """Remove and return the oldest wake-ups that no other claim is working on."""

    def build() -> sa.Executable:
        oldest = sa.select(wakeups.c.id).order_by(wakeups.c.id).limit(Param("most")).with_for_update(skip_locked=True)
        chosen = oldest.cte("chosen").prefix_with("MATERIALIZED")
        return sa.delete(wakeups).where(wakeups.c.id.in_(sa.select(chosen.c.id))).returning(wakeups.c.blocker)

    return [blocker for (blocker,) in tx.prepared(build, most=limit)]
