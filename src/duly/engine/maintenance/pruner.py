"""Deletes old runs in short transactions. Each generator yields between two of them, so its caller sets the pace."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from duly.model.history.retention import Retention, RetentionRule
from duly.model.permissions import EVERYTHING, Visibility
from duly.model.settings import Settings
from duly.store.database import Store
from duly.store.history import retention, run_counts
from duly.store.history.retention import AgeGroup, Key, PastRun
from duly.timing.instants import DAY, SECOND, Micros, span

BATCH = 500
_PAGE = 2000
_INTERVAL = 10.0
_BATCH_PAUSE = 0.01  # lets other writers in between two batches
_GRACE = 10 * SECOND  # whoever waits for a run must get to see how it ended
_RUNS_COUNTED_AT_ONCE = 2000
_TASKS_AT_ONCE = 50


@dataclass(slots=True)
class RunRemover:
    """Finds and deletes the runs that a retention rule does not keep, among those that had ended by `ended_by`."""

    store: Store
    rule: RetentionRule
    ended_by: Micros
    states: Collection[str] | None = None
    visible: Visibility = EVERYTHING
    due_by: Micros = 2**62
    """Runs that are due later are not read. A task may have millions of them waiting."""
    removed: int = 0
    kept: dict[str, int] = field(default_factory=dict)
    """By task: how many runs the rule keeps in the largest group."""

    def removable(self, tasks: Iterable[str]) -> Iterator[list[int]]:
        """Yield the ids of the runs to delete, in batches that span tasks."""
        batch: list[int] = []
        for task in tasks:
            rule, seen, kept = self.rule.of(task), Counter[str](), Counter[str]()
            for run in self._runs_of(task):
                if run.ended_at > self.ended_by or not self._matches(task, run):
                    continue
                group = rule.group(run.state)
                if not rule.dooms(run.state, run.ended_at, seen[group]):
                    kept[group] += 1
                elif run.removable:
                    batch.append(run.id)
                seen[group] += 1
                if len(batch) == BATCH:
                    yield batch
                    batch = []
            self.kept[task] = max(kept.values(), default=0)
        if batch:
            yield batch

    def remove(self, ids: list[int]) -> Iterator[None]:
        while ids:
            with self.store.write() as tx:
                gone, ids = retention.remove(tx, tx.now, ids, self.ended_by)
            self.removed += gone
            yield

    def _matches(self, task: str, run: PastRun) -> bool:
        return (not self.states or run.state in self.states) and self.visible.covers(run.project, task)

    def _runs_of(self, task: str) -> Iterator[PastRun]:
        before: Key = self.due_by + 1, 0
        while True:
            with self.store.read() as tx:
                page = retention.runs_of(tx, tx.now, task, before, _PAGE)
            yield from page
            if len(page) < _PAGE:
                return
            before = page[-1].occurrence, page[-1].id


class Pruner:
    """Applies retention by age and by count. Any number of nodes may: each removal checks again under a lock."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self._round: Iterator[None] | None = None
        self._aged_until: dict[AgeGroup, Key] = {}
        self._aging_began = 0

    def step(self) -> float:
        work, self._round = self._round or self._one_round(), None  # a round that raises is started again
        for _ in work:
            self._round = work
            return _BATCH_PAUSE
        return _INTERVAL

    def _one_round(self) -> Iterator[None]:
        with self._store.read() as tx:
            now, rule = tx.now, Retention.at(tx.now, self._settings, retention.own_limits(tx))
        remover = RunRemover(self._store, rule, now - _GRACE, due_by=now)
        # What had to stay is skipped, and checked again only occasionally.
        if abs(now - self._aging_began) >= min(DAY, span(self._settings.keep_runs_for)):
            self._aged_until, self._aging_began = {}, now
        for group, before in _age_groups(rule):
            yield from self._by_age(remover, group, before)
        yield from self._count(remover.ended_by)
        yield from self._by_count(remover, rule)

    def _by_age(self, remover: RunRemover, group: AgeGroup, before: Micros) -> Iterator[None]:
        until = min(before, remover.ended_by)
        while True:
            with self._store.read() as tx:
                after = self._aged_until.get(group, (0, 0))
                old = retention.ended_between(tx, tx.now, after, until, BATCH, group)
            yield from remover.remove([run_id for _, run_id in old])
            self._aged_until[group] = old[-1] if len(old) == BATCH else (until, 0)
            if len(old) < BATCH:
                return

    def _count(self, until: Micros) -> Iterator[None]:
        """Bring the count of each task's runs up to date."""
        while True:
            with self._store.read() as tx:
                stop = run_counts.next_stop(tx, until, _RUNS_COUNTED_AT_ONCE)
            if stop is None:
                return
            with self._store.write() as tx:
                run_counts.count_until(tx, stop)
            yield

    def _by_count(self, remover: RunRemover, rule: Retention) -> Iterator[None]:
        while True:
            with self._store.read() as tx:
                crowded = run_counts.crowded(tx, rule.keep, _TASKS_AT_ONCE)
            if not crowded:
                return
            for ids in remover.removable(crowded):
                yield from remover.remove(ids)
            with self._store.write() as tx:
                run_counts.correct(tx, [(task, held, remover.kept.pop(task)) for task, held in crowded.items()])
            yield


def _age_groups(rule: Retention) -> Iterator[tuple[AgeGroup, Micros]]:
    """Yield each group of runs, with the time before which they must have ended to be deleted."""
    alike: dict[tuple[Micros, Micros], set[str]] = defaultdict(set)
    for task, own in rule.own.items():
        if own.runs_before != rule.runs_before:
            alike[own.runs_before, own.failures_before].add(task)
    groups = [(frozenset(names), False, ages) for ages, names in alike.items()]
    groups.append((frozenset[str]().union(*alike.values()), True, (rule.runs_before, rule.failures_before)))
    for names, all_others, (runs_before, failures_before) in groups:
        yield AgeGroup(names, all_others, failures_too=False), runs_before
        yield AgeGroup(names, all_others, failures_too=True), failures_before
