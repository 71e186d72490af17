"""Pruning history by age and by count, a small batch at a time."""

from collections.abc import Iterator

from duly.engine.sweeping import BATCH, Sweep
from duly.model.retention import Retention
from duly.model.settings import Settings
from duly.store import pruning, tallies
from duly.store.database import Store
from duly.store.pruning import Key
from duly.timing.instants import DAY, SECOND, Micros, span

_REST = 10.0
_BREATH = 0.01  # lets other writers in between two batches
_GRACE = 10 * SECOND  # whoever waits for a run must get to see how it ended
_RUNS_COUNTED_AT_ONCE = 2000
_TASKS_AT_ONCE = 50


class Pruner:
    """Any number of nodes may prune at once: each removal checks again, under a lock, that the run may go."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self._round: Iterator[None] | None = None
        self._aged_until: dict[bool, Key] = {}
        self._aging_began = 0

    def step(self) -> float:
        work, self._round = self._round or self._one_round(), None  # a round that raises is begun anew
        for _ in work:
            self._round = work
            return _BREATH
        return _REST

    def _one_round(self) -> Iterator[None]:
        with self._store.read() as tx:
            now = tx.now
        rule = Retention.at(now, self._settings)
        sweep = Sweep(self._store, rule, now - _GRACE)
        # What had to stay is passed over, and looked at again only now and then.
        if abs(now - self._aging_began) >= min(DAY, span(self._settings.keep_runs_for)):
            self._aged_until, self._aging_began = {}, now
        yield from self._by_age(sweep, rule.runs_before, failures_too=False)
        yield from self._by_age(sweep, rule.failures_before, failures_too=True)
        yield from self._count(sweep.ended_by)
        yield from self._by_count(sweep, rule)

    def _by_age(self, sweep: Sweep, before: Micros, *, failures_too: bool) -> Iterator[None]:
        until = min(before, sweep.ended_by)
        while True:
            with self._store.read() as tx:
                after = self._aged_until.get(failures_too, (0, 0))
                old = pruning.ended_between(tx, tx.now, after, until, BATCH, failures_too=failures_too)
            yield from sweep.remove([run_id for _, run_id in old])
            self._aged_until[failures_too] = old[-1] if len(old) == BATCH else (until, 0)
            if len(old) < BATCH:
                return

    def _count(self, until: Micros) -> Iterator[None]:
        while True:
            with self._store.read() as tx:
                stop = tallies.next_stop(tx, until, _RUNS_COUNTED_AT_ONCE)
            if stop is None:
                return
            with self._store.write() as tx:
                tallies.count_until(tx, stop)
            yield

    def _by_count(self, sweep: Sweep, rule: Retention) -> Iterator[None]:
        while True:
            with self._store.read() as tx:
                crowded = dict(tallies.above(tx, rule.crowded, _TASKS_AT_ONCE))
            if not crowded:
                return
            for ids in sweep.doomed(crowded):
                yield from sweep.remove(ids)
            with self._store.write() as tx:
                tallies.correct(tx, [(task, held, sweep.kept.pop(task)) for task, held in crowded.items()])
            yield
