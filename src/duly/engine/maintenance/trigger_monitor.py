"""Detects silence: external jobs that do not report, and triggers that cannot work."""

from duly.engine.heartbeat import Heartbeat
from duly.engine.loop import IDLE_POLLS
from duly.errors import BadValue
from duly.execution.project_access import ProjectAccess, access_of
from duly.model.settings import Settings
from duly.store import nodes
from duly.store.database import Store
from duly.store.dialects.base import Contention
from duly.store.tables.definitions import TaskRecord
from duly.store.tables.triggers import TriggerRecord
from duly.store.triggers import external_runs, seen_files, status
from duly.timing.instants import DAY, HOUR, SECOND, Micros
from duly.transitions.alerts.no_worker import lacking_worker
from duly.transitions.definitions import catalog, parsed
from duly.transitions.runs import external
from duly.transitions.triggers import file, problems, webhook

KEEP_UNUSED = 30 * DAY
"""How long the files of a task that was pruned, or has another schedule now, are remembered."""
_BATCH = 200
_FILES_AT_ONCE = 2000
_LOCK_TIMEOUT = 0.25
_CHECK_EVERY = 5 * SECOND
_PRUNE_EVERY = HOUR


class TriggerMonitor:
    """Ends overdue external runs, and finds, reports and prunes triggers. Any number of nodes may do so."""

    def __init__(self, store: Store, settings: Settings, heartbeat: Heartbeat, *, serves_web: bool) -> None:
        self._store = store
        self._settings = settings
        self._heartbeat = heartbeat
        self._serves_web = serves_web
        self._checked_at: Micros = 0
        self._pruned_at: Micros = 0

    def step(self) -> float:
        with self._store.read() as tx:
            now, overdue = tx.now, external_runs.overdue(tx, tx.now, _BATCH)
            is_needed = bool(catalog.current(tx).external or catalog.current(tx).untimed_tasks or overdue)
        busy = sum(map(self._end, overdue)) == _BATCH
        if not 0 <= now - self._checked_at < _CHECK_EVERY:
            self._check_triggers()
            self._checked_at = now
        if not 0 <= now - self._pruned_at < _PRUNE_EVERY:
            if self._prune():
                return 0.01
            self._pruned_at = now
        return 0.01 if busy else min(self._settings.poll.total_seconds(), 1.0) * (1 if is_needed else IDLE_POLLS)

    def _end(self, run_id: int) -> bool:
        try:
            with self._store.write(lock_timeout=_LOCK_TIMEOUT) as tx:
                external.end_if_overdue(tx, tx.now, run_id)
        except Contention:
            return False
        return True

    def _check_triggers(self) -> None:
        with self._store.read() as tx:
            watched = file.watched_tasks(tx, tx.now)
            hooked = catalog.current(tx).untimed_tasks.get("webhook", [])
            if not watched and not hooked:
                return
            known, alive = status.by_task(tx), nodes.alive(tx, tx.now)
            lacking = [
                (it, lacking_worker(tx, alive, it.category, it.host, it.name if it.registered else None, it.project))
                for it in watched
            ]
            folders = {task.name: webhook.folder_of(tx, task) for task in hooked} if self._serves_web else {}
            limits = catalog.current(tx).limits
        for task, missing in lacking:
            if missing:
                missing = missing._replace(host=task.host, task=task.name if task.registered else None)
                problem = f"{missing.describe()}, so nobody watches for its files. {missing.fix()}"
                self._note(task, known.get(task.name), None, problem)
        others = {node.id for node in alive} - {self._heartbeat.id}
        for task in hooked if self._serves_web else ():
            trigger = known.get(task.name)
            if not (trigger and trigger.problem and trigger.node in others):  # only that node knows when it is over
                found = self._secret_problem(task, folders[task.name], access_of(limits.get(task.project)))
                self._note(task, trigger, self._heartbeat.id, found)
        for task in (*watched, *hooked):
            if task.name in known and problems.is_due(tx.now, known[task.name]):
                with self._store.write() as writing:
                    problems.report(writing, writing.now, task.name)

    def _secret_problem(self, task: TaskRecord, folder: str | None, access: ProjectAccess) -> str | None:
        try:
            if spec := parsed.schedule_of(task).webhook:
                spec.resolve(folder, access)
        except BadValue as error:
            return f"The web node on {self._settings.machine} refuses every delivery: {error}."
        return None

    def _note(self, task: TaskRecord, seen: TriggerRecord | None, node: str | None, problem: str | None) -> None:
        if problem == (seen.problem if seen else None) and (seen is None or problem is None or seen.node == node):
            return
        with self._store.write() as tx:
            trigger = status.lock_or_add(tx, task.name)
            if trigger.token == (seen.token if seen else None):  # or else a worker has just begun to watch
                status.update(tx, trigger.id, node=node, token=None, waiting=None)
                problems.note(tx, tx.now, trigger, problem)

    def _prune(self) -> bool:
        """Delete a batch of what unused triggers remember. Returns whether there may be more."""
        with self._store.read() as tx:
            if not status.any_stored(tx):
                return False
        with self._store.write() as tx:
            status.mark_unused(tx, tx.now)
            unused = status.lock_unused(tx, tx.now - KEEP_UNUSED)
            if unused and seen_files.delete_some(tx, unused, _FILES_AT_ONCE) < _FILES_AT_ONCE:
                status.delete(tx, unused)
        return unused is not None
