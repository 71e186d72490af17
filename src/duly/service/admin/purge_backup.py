"""Purging history by hand, and backing the store up."""

from collections.abc import Collection, Iterator
from datetime import timedelta
from functools import partial
from pathlib import Path

from duly.engine.maintenance.pruner import RunRemover
from duly.errors import BadValue, Refused
from duly.model.history.retention import Purge, Retention, RetentionRule
from duly.model.runs.state import ENDED
from duly.service.context import TopicService, one_of, split_words, storable
from duly.service.transactions import retried, retry
from duly.service.views import View
from duly.store.admin.audit import AuditEvent
from duly.store.definitions import tasks
from duly.store.history import retention
from duly.timing.durations import format_duration, parse_duration
from duly.timing.instants import Micros, span


class Purged(View):
    """The result of a purge."""

    runs: int
    """How many were removed, or would be."""
    rule: str
    """Which ones, in words."""
    dry_run: bool


class Backup(View):
    """A backup file, with its size in bytes."""

    path: str
    size: int
    store: str
    """The store that was copied."""


class StorageService(TopicService):
    def purge(
        self,
        task: str | None = None,
        *,
        older_than: timedelta | str | None = None,
        keep: int | None = None,
        state: str | Collection[str] | None = None,
        dry_run: bool = False,
        reason: str | None = None,
        project: str | None = None,
    ) -> Purged:
        """Remove ended runs with their logs: those `older_than` a duration, but for each task's newest `keep`.

        With neither, the retention settings decide. Pending runs, watermarks, trends, each task's last result and
        the recent runs of timetables always stay.
        """
        states = [one_of(word, (*ENDED, "ended"), "state of an ended run") for word in split_words(state)]
        states = [] if "ended" in states else states
        task = None if task is None else storable(task, "The task's name")
        with self.ctx.read("editor") as tx:
            now, owner = tx.now, project if task is None else self.ctx.project_of_history(tx, task)
            granted = tasks.projects_of(tx, self.ctx.actor.tasks)
        rule, which = self._purge_rule(now, older_than, keep)
        which = f"{', '.join(states) or 'ended'} runs {which}"
        sweep = RunRemover(self.ctx.store, rule, now, states, self.ctx.visibility(project))
        batches = sweep.removable(self._tasks_with_runs() if task is None else [task])
        if dry_run:
            return Purged(runs=sum(map(len, batches)), rule=which, dry_run=True)
        purged: list[tuple[str, str | None]] = [(task or "*", owner)]
        if task is None and self.ctx.actor.projects is not None:
            purged = [*(("*", each) for each in sorted(self.ctx.actor.projects)), *sorted(granted.items())]
            purged = [(name, each) for name, each in purged if project in (None, each)]
        # First, so that a purge which is cut short is on record too.
        self._record(
            [AuditEvent("purge", "task", *each, f"{which}, in {project}" if project else which) for each in purged],
            reason,
        )
        for ids in batches:
            retry(self.ctx.store, partial(_remove_all, sweep, ids))
        return Purged(runs=sweep.removed, rule=which, dry_run=False)

    @retried
    def _record(self, events: list[AuditEvent], reason: str | None) -> None:
        with self.ctx.write("editor") as tx:
            self.ctx.audit_all(tx, events, reason)

    def backup(self, path: str | Path) -> Backup:
        """Copy a SQLite store to a new file, also while nodes serve it. The copy is a store that `--db` can name."""
        from duly.store.admin.backup import write_backup

        self.ctx.actor.require("admin")
        self.ctx.actor.require_all_projects()
        if self.ctx.store.dialect.name != "sqlite":
            only = f" --schema={self.ctx.settings.db_schema}" if self.ctx.settings.db_schema else ""
            raise Refused(f"This store is PostgreSQL. Back it up with: pg_dump --format=custom{only} --file=FILE URL")
        self.ctx.store.require()
        target = Path(path).absolute()
        write_backup(self.ctx.store, target)
        return Backup(path=str(target), size=target.stat().st_size, store=self.ctx.store.place)

    def _purge_rule(
        self, now: Micros, older_than: timedelta | str | None, keep: int | None
    ) -> tuple[RetentionRule, str]:
        if older_than is None and keep is None:
            with self.ctx.store.read() as tx:
                return Retention.at(now, self.ctx.settings, retention.own_limits(tx)), "past the retention settings"
        age = older_than if isinstance(older_than, timedelta) else parse_duration(older_than) if older_than else None
        if (older_than is not None and (age is None or age < timedelta(0))) or (keep or 0) < 0:
            raise BadValue("`older_than` is a duration such as 30d, and `keep` a number of runs. Neither is below 0.")
        words = "of any age" if age is None else f"older than {format_duration(age)}"
        words += f", except the newest {keep:,} of each task" if keep else ""
        return Purge(keep or 0, now - span(age or timedelta(0))), words

    def _tasks_with_runs(self) -> Iterator[str]:
        task: str | None = ""
        while task is not None:
            with self.ctx.store.read() as tx:
                task = retention.next_task(tx, task)
            if task is not None:
                yield task


def _remove_all(sweep: RunRemover, ids: list[int]) -> None:
    for _ in sweep.remove(ids):
        pass
