"""Pausing and resuming tasks."""

import logging
from collections.abc import Sequence

from duly.errors import BadValue, NotFound
from duly.service.context import TopicService, storable
from duly.service.tasks.pause_scope import BY_NAME, SAVED_AS_PAUSED, WITH_ALL, WITH_PROJECT, pause_scopes
from duly.service.transactions import retried
from duly.service.views import Instant, View
from duly.store.admin.audit import AuditEvent
from duly.store.definitions import tasks
from duly.store.tables.definitions import TaskRecord
from duly.store.transaction import Tx
from duly.transitions.schedules.pause import pause_tasks, resume_tasks

log = logging.getLogger(__name__)


class OwnPause(View):
    """A task that is paused by itself, and not with all tasks or with its project."""

    name: str
    paused_at: Instant
    paused_by: str | None
    pause_reason: str | None

    def describe(self) -> str:
        return f"{self.name}, paused by {self.paused_by}" + (f": {self.pause_reason}" if self.pause_reason else "")


class Resumed(View):
    """The result of resuming tasks."""

    changed: list[str]
    own_pauses: list[OwnPause]
    """The tasks that had a pause of their own. They are in `changed` too, unless they were kept."""


class PauseService(TopicService):
    def pause(self, *names: str, project: str | None = None, all: bool = False, reason: str | None = None) -> list[str]:
        """Stop the schedules until they are resumed. Returns the tasks that were not paused already.

        A named task that was paused with others, or with no reason, takes the reason as its own.
        """
        return self.pause_and_report(names, project=project, all=all, reason=reason)[0]

    @retried
    def pause_and_report(
        self, names: Sequence[str], *, project: str | None, all: bool, reason: str | None
    ) -> tuple[list[str], list[OwnPause]]:
        """Return the tasks that were not paused already, and the paused ones that took the reason as their own."""
        reason = reason and storable(reason, "The reason")
        # Several pauses with no detail could be taken for an older version's pause of all.
        detail = WITH_ALL if all else WITH_PROJECT if not names else BY_NAME if names[1:] else None
        with self.ctx.write("operator") as tx:
            tx.lock("definitions")
            chosen = self._chosen(tx, tuple(names), project, all)
            rows = pause_tasks(tx, tx.now, chosen, self.ctx.actor.name, reason)
            restated = self._give_reason(tx, {*chosen} - {row.name for row in rows}, reason) if names and reason else []
            events = [AuditEvent("pause", "task", row.name, row.project, detail) for row in [*rows, *restated]]
            self.ctx.audit_all(tx, events, reason)
        return [row.name for row in rows], [OwnPause.of(row) for row in restated]

    def resume(
        self,
        *names: str,
        project: str | None = None,
        all: bool = False,
        reason: str | None = None,
        keep_own: bool = False,
    ) -> list[str]:
        """Go on from the next time, making nothing up. Returns the tasks that were paused.

        With `project` or `all`, it also ends the `own_pauses`, unless `keep_own` is set.
        """
        resumed = self.resume_and_report(names, project=project, all=all, reason=reason, keep_own=keep_own)
        for each in () if keep_own else resumed.own_pauses:
            log.info("Also resumed %s", each.describe())
        return resumed.changed

    @retried
    def resume_and_report(
        self, names: Sequence[str], *, project: str | None, all: bool, reason: str | None, keep_own: bool
    ) -> Resumed:
        with self.ctx.write("operator") as tx:
            tx.lock("definitions")
            chosen = self._chosen(tx, tuple(names), project, all)
            own = [] if names else _own_pauses(tx, list(tasks.named(tx, chosen, lock=True).values()), project)
            kept = {each.name for each in own if keep_own}
            rows = resume_tasks(tx, tx.now, [name for name in chosen if name not in kept])
            self.ctx.audit_all(tx, [AuditEvent("resume", "task", row.name, row.project) for row in rows], reason)
        return Resumed(changed=[row.name for row in rows], own_pauses=own)

    def own_pauses(self, *, project: str | None = None) -> list[OwnPause]:
        """List the tasks that resuming all, or the project, would take out of a pause of their own."""
        with self.ctx.read() as tx:
            chosen = self._chosen(tx, (), project, project is None)
            return _own_pauses(tx, list(tasks.named(tx, chosen).values()), project)

    def _give_reason(self, tx: Tx, paused: set[str], reason: str) -> list[TaskRecord]:
        details = pause_scopes(tx, paused)
        rows = [
            row
            for row in tasks.named(tx, paused).values()
            if not row.pause_reason or details.get(row.name) in (WITH_ALL, WITH_PROJECT, SAVED_AS_PAUSED)
        ]
        tasks.update(tx, [row.name for row in rows], paused_by=self.ctx.actor.name, pause_reason=reason)
        return [row._replace(paused_by=self.ctx.actor.name, pause_reason=reason) for row in sorted(rows)]

    def _chosen(self, tx: Tx, names: tuple[str, ...], project: str | None, everything: bool) -> list[str]:
        if sum((bool(names), project is not None, everything)) != 1:
            raise BadValue("Name some tasks, or a project, or ask for all: exactly one of the three.")
        if names:
            return [row.name for row in self.ctx.tasks(tx, names)]
        chosen = tasks.names(tx, projects=self.ctx.projects(project))
        if project is not None and not chosen:
            raise NotFound(f"No task is in the project {project!r}. `duly list` shows the projects.")
        return chosen


def _own_pauses(tx: Tx, chosen: Sequence[TaskRecord], project: str | None) -> list[OwnPause]:
    """Return the pauses that are narrower than the resume. One with no reason counts only beside a wide one."""
    paused = sorted((row for row in chosen if row.paused_at is not None), key=lambda row: row.name)
    details = pause_scopes(tx, [row.name for row in paused])
    wide = (WITH_ALL,) if project is None else (WITH_ALL, WITH_PROJECT)
    own = [row for row in paused if details.get(row.name) not in wide]
    if len(own) == len(paused):
        own = [row for row in own if row.pause_reason and details.get(row.name) != SAVED_AS_PAUSED]
    return [OwnPause.of(row) for row in own]
