"""Putting blocked runs back among the claimable ones, in short batches, once their blocker has ended."""

from collections import defaultdict

from duly.model.runs.blockers import Blocker, parse_blocker
from duly.store.runs import blocked, lines, reservations, wakeups
from duly.store.runs.blocked import Unblocked
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions.runs.locks import Locks

BATCH = 1000
_MAX_WAKEUPS = 512
# Some of a lock's first waiters may turn out to wait for another lock, or for another worker.
_LOCK_WAITERS = 8


class Unblocker:
    """Unblocks runs for one round of a claim. `spare` asks for more of a lock's waiters than can take it."""

    def __init__(self, tx: Tx, now: Micros, spare: int) -> None:
        self.ids: set[int] = set()
        self.unfinished: set[str] = set()
        """The blockers to check again."""
        self.was_cut = False
        """There was more than a batch."""
        self._tx = tx
        self._now = now
        self._spare = spare

    def take_due(self) -> None:
        self._add(blocked.unblock_due(self._tx, self._now, BATCH))
        self.was_cut |= len(self.ids) == BATCH

    def take_wakeups(self, again: set[str]) -> None:
        """Act on the stored wake-ups, and on those that the last round left unfinished."""
        subjects: dict[Blocker, list[str]] = defaultdict(list)
        stored = wakeups.take(self._tx, _MAX_WAKEUPS)
        self.was_cut |= len(stored) == _MAX_WAKEUPS
        for kind, subject in map(parse_blocker, sorted({*stored, *again})):
            subjects[kind].append(subject)
        self._turns(subjects[Blocker.TURN])
        self._pauses(Blocker.PAUSE, subjects[Blocker.PAUSE])
        self._pauses(Blocker.HOLD, subjects[Blocker.HOLD])
        self._locks(subjects[Blocker.LOCK])

    def _turns(self, names: list[str]) -> None:
        found = lines.of_tasks(self._tx, names)
        left = [name for name, line in found.items() if line.concurrent and self._some_of(Blocker.TURN.of(name), BATCH)]
        found = {name: line for name, line in found.items() if not line.concurrent}
        firsts = {name: line.first for name, line in found.items() if line.first and not line.running}
        # One that is in fact delayed, or waits for a lock, is blocked again by the claim.
        self._add(blocked.unblock(self._tx, list(firsts.values())))
        locked = [name for name, first in firsts.items() if first not in self.ids]
        changing = lines.unsettled(self._tx, {name: line for name, line in found.items() if name not in firsts})
        self.unfinished.update(map(Blocker.TURN.of, (*left, *locked, *changing)))

    def _pauses(self, kind: Blocker, names: list[str]) -> None:
        found = lines.of_tasks(self._tx, names)
        held = {name: line for name, line in found.items() if (line.holds_all if kind == Blocker.HOLD else line.paused)}
        left = [name for name in found if name not in held and self._some_of(kind.of(name), BATCH)]
        self.unfinished.update(map(kind.of, (*left, *lines.unsettled(self._tx, held))))

    def _locks(self, names: list[str]) -> None:
        if not names:
            return
        locks = Locks(self._tx, self._now, acquiring=True)
        for name in names:
            count = max(free := locks.free_capacity(name), _LOCK_WAITERS) + self._spare
            remain = locks.is_free(name) and self._some_of(Blocker.EXCLUSIVE.of(name), count)
            if free and blocked.any_blocked_by(self._tx, Blocker.LOCK.of(name)):
                remain |= self._some_of(Blocker.LOCK.of(name), count, locks.reserved_by(name))
            if remain:  # only a claim shows whether those that were unblocked take the lock
                self.unfinished.add(Blocker.LOCK.of(name))
        locks.drop_lapsed_reservations()

    def _some_of(self, blocker: str, count: int, before_id: int | None = None) -> bool:
        """Unblock the first of a blocker's runs, until the batch is full. Returns whether any are left."""
        if (count := min(count, BATCH - len(self.ids))) > 0:
            self._add(found := blocked.unblock_first(self._tx, blocker, count, before_id=before_id))
        left = blocked.any_blocked_by(self._tx, blocker, before_id=before_id)
        self.was_cut |= left and (count <= 0 or bool(found))
        return left

    def _add(self, runs: list[Unblocked]) -> None:
        self.ids.update(run.id for run in runs)
        reservations.add(self._tx, runs)
