"""Why a queued run may not start, and blocking it so that no claim checks it again until that has ended."""

from collections.abc import Collection, Sequence
from typing import Protocol

from duly.model.runs.blockers import Blocker, parse_blocker
from duly.store.runs import blocked, lines, reservations, wakeups
from duly.store.runs.lines import Line
from duly.store.runs.queue import ClaimedRun
from duly.store.transaction import Tx
from duly.timing.instants import Micros


class InLine(Protocol):
    @property
    def id(self) -> int: ...
    @property
    def serial(self) -> bool: ...
    @property
    def pausable(self) -> bool: ...
    @property
    def force(self) -> bool: ...


def held_by(run: InLine, line: Line) -> Blocker | None:
    """Return what in its own task keeps a run from starting. A claim and `why` both ask this."""
    if run.pausable and line.paused:
        return Blocker.PAUSE
    if line.holds_all and (run.serial or not run.force):  # a forced run is serial only if it has a window
        return Blocker.HOLD
    if run.serial and not line.concurrent and (line.running or (line.first or run.id) < run.id):
        return Blocker.TURN
    return None


class Blocking:
    """Collects the candidates of one page that may not start."""

    def __init__(self, tx: Tx, now: Micros, candidates: Sequence[ClaimedRun], concurrent: Collection[str]) -> None:
        """`concurrent` names the tasks with `concurrency`, as the claim's locks know them. It may be changing."""
        self._tx = tx
        self._now = now
        found = lines.of_tasks(tx, {run.task for run in candidates if run.may_be_held})
        self._lines = {task: line._replace(concurrent=task in concurrent) for task, line in found.items()}
        self._blocked: list[tuple[ClaimedRun, str]] = []

    def __len__(self) -> int:
        return len(self._blocked)

    def add(self, run: ClaimedRun, blocker: str) -> None:
        self._blocked.append((run, blocker))

    def add_if_held(self, run: ClaimedRun) -> bool:
        """Block a run if its time, a pause or its task's line holds it. Returns whether one does."""
        if blocked.delay_blocker(self._now, run.due_at, run.not_before):  # the clock has stepped back
            self.add(run, Blocker.DELAY)
        elif run.may_be_held and (kind := held_by(run, self._lines[run.task])):
            self.add(run, kind.of(run.task))
        else:
            return False
        return True

    def save(self) -> set[str]:
        """Store the blockers. Returns those that need a wake-up, since they may have ended meanwhile."""
        tx = self._tx
        blocked.block(tx, [(run.id, blocker) for run, blocker in self._blocked])
        for_locks, for_others, recheck = [], [], set()
        for run, blocker in self._blocked:
            kind, _ = parse_blocker(blocker)
            if kind in (Blocker.LOCK, Blocker.EXCLUSIVE):
                for_locks.append((run.id, run.required_locks))
            elif run.required_locks:
                for_others.append(run.id)
            if kind in (Blocker.PAUSE, Blocker.HOLD, Blocker.TURN):
                recheck |= {blocker, Blocker.TURN.of(run.task)}
        reservations.add(tx, for_locks)
        reservations.remove(tx, for_others)
        return recheck


def wake_reserved_locks(tx: Tx) -> None:
    """Recheck the runs behind reservations. One expires when its run is paused, or loses its last worker."""
    wakeups.for_locks(tx, reservations.locks(tx))
