"""Listing locks, and holding one by hand for maintenance."""

from collections import defaultdict

from duly.errors import NotFound, Refused
from duly.model.tasks.resources import decode_locks
from duly.model.validation.names import did_you_mean
from duly.service.context import TopicService, storable
from duly.service.transactions import retried
from duly.service.views import Instant, View
from duly.store.definitions import shared_definitions
from duly.store.runs import lock_holders, runs, wakeups
from duly.store.runs.lock_holders import BY_HAND
from duly.store.tables.coordination import LockHolder
from duly.store.transaction import Tx
from duly.transitions.definitions import catalog

MAX_WAITERS = 1000
_HIDDEN = "(another project)"


class LockUser(View):
    """A run or a person that holds a lock or waits for it."""

    run_id: int | None
    """None for a hold by hand."""
    name: str
    """The task, or the person."""
    exclusive: bool
    since: Instant
    reason: str | None = None


class LockView(View):
    """A lock, with its holders and waiters."""

    name: str
    capacity: int
    holders: list[LockUser]
    waiters: list[LockUser]


class LockService(TopicService):
    def locks(self) -> list[LockView]:
        """List the locks, with who holds and who awaits each."""
        with self.ctx.read() as tx:
            return self._lock_views(tx)

    @retried
    def hold_lock(self, name: str, *, reason: str | None = None) -> LockView:
        """Keep every further run off the lock. Those that hold it now finish."""
        self.ctx.actor.require_all_projects()
        with self.ctx.write("operator") as tx:
            name = _known_lock(tx, name)
            if by_hand := [hold for hold in lock_holders.everything(tx) if (hold.lock, hold.slot) == (name, BY_HAND)]:
                raise Refused(f"{by_hand[0].holder} holds the lock {name} already. Free it with: duly lock free {name}")
            reason = reason and storable(reason, "The reason")
            lock_holders.add(tx, [LockHolder(name, BY_HAND, True, None, self.ctx.actor.name, reason, tx.now)])
            self.ctx.audit(tx, "hold", "lock", name, reason=reason)
            return next(view for view in self._lock_views(tx) if view.name == name)

    @retried
    def free_lock(self, name: str, *, force: bool = False, reason: str | None = None) -> LockView:
        """End a hold by hand. `force` also takes the lock from the runs that hold it, which continue without it."""
        self.ctx.actor.require_all_projects()
        with self.ctx.write("operator") as tx:
            name = _known_lock(tx, name)
            held = [hold for hold in lock_holders.everything(tx) if hold.lock == name]
            freed = [hold for hold in held if force or hold.run_id is None]
            if not freed:
                by_runs = " Runs hold it: cancel them, or pass --force to let others start beside them."
                raise Refused(f"Nobody holds the lock {name} by hand.{by_runs if held else ''}")
            for hold in freed:
                lock_holders.remove(tx, hold)
            self.ctx.audit(tx, "free", "lock", name, None, ", ".join(hold.holder for hold in freed), reason=reason)
            wakeups.for_locks(tx, [name])
            nobody = LockView(name=name, capacity=1, holders=[], waiters=[])
            return next((view for view in self._lock_views(tx) if view.name == name), nobody)

    def _lock_views(self, tx: Tx) -> list[LockView]:
        holders: dict[str, list[LockUser]] = defaultdict(list)
        waiters: dict[str, list[LockUser]] = defaultdict(list)
        for hold in lock_holders.everything(tx):
            run = runs.get(tx, hold.run_id) if hold.run_id and self.ctx.actor.projects is not None else None
            hidden = run is not None and not self.ctx.actor.sees(run.project, run.task)
            fields = {**hold._asdict(), "name": hold.holder, **({"name": _HIDDEN, "run_id": 0} if hidden else {})}
            holders[hold.lock].append(LockUser.of(**fields))
        # A run that is not due yet goes after all that are, whatever its priority.
        for run in sorted(runs.contended(tx, MAX_WAITERS), key=lambda it: max(it.due_at, it.not_before or 0, tx.now)):
            for need in decode_locks(run.required_locks) if self.ctx.actor.sees(run.project, run.task) else ():
                waiter = LockUser.of(run_id=run.id, name=run.task, exclusive=need.exclusive, since=run.due_at)
                waiters[need.lock].append(waiter)
        capacities = catalog.current(tx).capacities
        # Other projects' tasks may name locks too.
        named = shared_definitions.targets(tx, "lock") if self.ctx.actor.projects is None else ()
        return [
            LockView(name=name, capacity=capacities.get(name, 1), holders=holders[name], waiters=waiters[name])
            for name in sorted({*capacities, *named, *holders, *waiters})
            if ":" not in name  # those behind serial projects and packages are not the user's own
        ]


def _known_lock(tx: Tx, name: str) -> str:
    """Take the lock on all locks, and check that this one exists."""
    tx.lock("locks")
    name = storable(name, "The lock's name")
    known = {*catalog.current(tx).capacities, *(it.lock for it in lock_holders.everything(tx) if ":" not in it.lock)}
    if name not in known and not shared_definitions.links_to(tx, "lock", [name]):
        raise NotFound(f"There is no lock {name!r}.{did_you_mean(name, known) or ' `duly lock` lists them.'}")
    return name
