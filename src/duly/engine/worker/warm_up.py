"""Gets a worker ready for its jobs, so that the first of them waits neither for a new Python nor for imports."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from duly.execution.launcher import Launcher
from duly.model.settings import Settings
from duly.store.database import Store
from duly.store.runs import coming_work, early_claims, queue
from duly.store.runs.coming_work import ComingTask
from duly.store.runs.queue import Claimant
from duly.store.transaction import Tx
from duly.timing.instants import SECOND
from duly.transitions.definitions import catalog, parsed
from duly.transitions.runs import routing

_INTERVAL = 5.0
_AHEAD = 8 * SECOND
_MAX_TASKS = 200
_MAX_DEFINITIONS = 4  # each may cost a process


class WarmUp:
    """Starts spare children for the schedules that are about to be due, and at first for a sample of all tasks."""

    def __init__(self, store: Store, settings: Settings, launcher: Launcher) -> None:
        self._store, self._launcher = store, launcher
        self._claimant = Claimant("", settings.machine, settings.categories or None)
        self._is_first = True
        self._has_sampled = False

    def step(self) -> float:
        if self._is_first:
            with self._store.write() as tx:
                _compile_statements(tx, self._claimant)
            self._is_first = False
        with self._store.read() as tx:
            coming = coming_work.due_by(tx, tx.now + _AHEAD, _MAX_TASKS)
            if not self._has_sampled:
                coming += coming_work.some(tx, _MAX_TASKS)
                self._has_sampled = bool(coming)
            ours = [task for task in coming if self._may_prepare(tx, task)]
        self._prepare(ours)
        return _INTERVAL

    def _may_prepare(self, tx: Tx, task: ComingTask) -> bool:
        is_ours = self._claimant.takes(task.category) and routing.fits_host(tx, self._claimant.host, task.host, None)
        return is_ours and task.project not in catalog.current(tx).limits

    def _prepare(self, coming: Sequence[ComingTask]) -> None:
        alike: dict[str, list[ComingTask]] = defaultdict(list)
        for task in coming:
            alike[task.definition].append(task)
        for definition, tasks in islice(alike.items(), _MAX_DEFINITIONS):
            with suppress(ValueError):  # its run reports a definition that cannot be read
                self._launcher.prepare(parsed.definition(definition), [task.name for task in tasks])
                if rule := tasks[0].rule:
                    parsed.schedule(rule)  # pydantic builds a model's validator on first use


def _compile_statements(tx: Tx, claimant: Claimant) -> None:
    """Run the claims' largest statements so that they match nothing. To compile one takes about 10 ms."""
    early_claims.lock_upcoming(tx, claimant.id, tx.now, 0)
    queue.candidates(tx, claimant, "//", 0)
