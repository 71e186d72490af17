"""Removing runs in short transactions. Each generator yields between two of them, so that its caller sets the pace."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from duly.model.retention import Rule
from duly.store import pruning
from duly.store.database import Store
from duly.store.pruning import Key, Past
from duly.timing.instants import Micros

BATCH = 500
_PAGE = 2000


@dataclass(slots=True)
class Sweep:
    """Looks only at runs that had ended by `ended_by`."""

    store: Store
    rule: Rule
    ended_by: Micros
    states: Collection[str] | None = None
    projects: Collection[str] | None = None
    removed: int = 0
    kept: dict[str, int] = field(default_factory=dict)
    """By task: how many runs the rule keeps in the larger group."""

    def doomed(self, tasks: Iterable[str]) -> Iterator[list[int]]:
        """Ids in batches, which span tasks."""
        batch: list[int] = []
        for task in tasks:
            seen, kept = Counter[str](), Counter[str]()
            for run in self._runs_of(task):
                if run.ended_at is None or run.ended_at > self.ended_by or not self._concerns(run):
                    continue
                group = self.rule.group(run.state)
                if not self.rule.dooms(run.state, run.ended_at, seen[group]):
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
                gone, ids = pruning.remove(tx, tx.now, ids, self.ended_by)
            self.removed += gone
            yield

    def _concerns(self, run: Past) -> bool:
        return (not self.states or run.state in self.states) and (self.projects is None or run.project in self.projects)

    def _runs_of(self, task: str) -> Iterator[Past]:
        before: Key | None = None
        while True:
            with self.store.read() as tx:
                page = pruning.runs_of(tx, tx.now, task, before, _PAGE)
            yield from page
            if len(page) < _PAGE:
                return
            before = page[-1].occurrence, page[-1].id
