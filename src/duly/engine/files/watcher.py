"""Decides which folders this worker watches. Each watch has a thread, so a slow or hung folder delays no other."""

import time
from collections.abc import Callable
from contextlib import suppress

from duly.engine.files.watch import FolderWatch, Superseded
from duly.engine.heartbeat import Heartbeat
from duly.engine.loop import IDLE_POLLS, Loop, stop_all
from duly.model.settings import Settings
from duly.model.tasks.projects import ProjectLimits
from duly.store import nodes
from duly.store.database import Store
from duly.store.definitions import revisions
from duly.store.tables.definitions import TaskRecord
from duly.store.tables.triggers import TriggerRecord
from duly.store.triggers import status
from duly.transitions.definitions import catalog, parsed
from duly.transitions.triggers import file


class FileWatcher:
    """Takes over the file triggers that this worker could run and that no live worker watches."""

    def __init__(
        self, store: Store, settings: Settings, heartbeat: Heartbeat, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.watches: dict[str, FolderWatch] = {}
        self._store, self._settings, self._heartbeat, self._clock = store, settings, heartbeat, clock
        self._loops: dict[FolderWatch, Loop] = {}
        self._is_needed = True

    def step(self) -> float:
        self.assign()
        for watch in self._loops.keys() - set(self.watches.values()):
            self._loops.pop(watch).request_stop()
        for name, watch in self.watches.items():
            if watch not in self._loops:
                self._loops[watch] = Loop(f"folder of {name}", watch.step)
                self._loops[watch].start()
            with suppress(Superseded):
                watch.report_if_stuck()
        return self._settings.poll.total_seconds() * (1 if self._is_needed else IDLE_POLLS)

    def close(self) -> None:
        stop_all(list(self._loops.values()))

    def assign(self) -> None:
        """Bring `watches` up to date."""
        node, kept, free = self._heartbeat.id, {}, []
        with self._store.read() as tx:
            watched = file.watched_tasks(tx, tx.now)
            self._is_needed = bool(watched or catalog.current(tx).untimed_tasks.get("file"))
            known, alive = (status.by_task(tx), nodes.alive(tx, tx.now)) if watched else ({}, [])
            for task in watched:
                trigger, watch = known.get(task.name), self.watches.get(task.name)
                workers = file.possible_watchers(tx, alive, task)
                if node not in workers or (trigger and trigger.token and trigger.node in workers - {node}):
                    continue
                is_ours = watch and trigger and (trigger.node, trigger.token) == (node, watch.token)
                if watch and is_ours and _same(watch, task, catalog.current(tx).limits.get(task.project)):
                    kept[task.name] = watch
                else:
                    free.append((task, trigger))
        before, self.watches = self.watches, kept
        for task, trigger in free:
            if watch := self._take_over(task, node, trigger):
                if earlier := before.get(task.name):
                    watch.continue_from(earlier)
                self.watches[task.name] = watch

    def _take_over(self, task: TaskRecord, node: str, seen: TriggerRecord | None) -> FolderWatch | None:
        with self._store.write() as tx:
            trigger = file.take_over(tx, task.name, node, seen)
            body = revisions.get(tx, task.name, task.revision or 0)
            limits = catalog.current(tx).limits.get(task.project)
        if trigger is None or body is None or (spec := parsed.schedule_of(task).file) is None:
            return None
        return FolderWatch(self._store, self._settings, task, body.data(), spec, trigger, limits, self._clock)


def _same(watch: FolderWatch, task: TaskRecord, limits: ProjectLimits | None) -> bool:
    return (watch.task.revision, watch.task.anchor, watch.limits) == (task.revision, task.anchor, limits)
