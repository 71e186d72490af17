"""Pausing and resuming tasks."""

from duly.errors import BadValue, NotFound
from duly.service.context import TopicService, storable
from duly.store.admin.audit import AuditEvent
from duly.store.definitions import tasks
from duly.store.transaction import Tx
from duly.transitions.schedules.pause import pause_tasks, resume_tasks


class PauseService(TopicService):
    def pause(self, *names: str, project: str | None = None, all: bool = False, reason: str | None = None) -> list[str]:
        """Stop the schedules until they are resumed. Returns the tasks that were not paused already."""
        reason = reason and storable(reason, "The reason")
        with self.ctx.write("operator") as tx:
            rows = pause_tasks(tx, tx.now, self._chosen(tx, names, project, all), self.ctx.actor.name, reason)
            self.ctx.audit_all(tx, [AuditEvent("pause", "task", row.name, row.project) for row in rows], reason)
        return [row.name for row in rows]

    def resume(
        self, *names: str, project: str | None = None, all: bool = False, reason: str | None = None
    ) -> list[str]:
        """Go on from the next time, making nothing up. Returns the tasks that were paused."""
        with self.ctx.write("operator") as tx:
            rows = resume_tasks(tx, tx.now, self._chosen(tx, names, project, all))
            self.ctx.audit_all(tx, [AuditEvent("resume", "task", row.name, row.project) for row in rows], reason)
        return [row.name for row in rows]

    def _chosen(self, tx: Tx, names: tuple[str, ...], project: str | None, everything: bool) -> list[str]:
        if sum((bool(names), project is not None, everything)) != 1:
            raise BadValue("Name some tasks, or a project, or ask for all: exactly one of the three.")
        if names:
            return [row.name for row in self.ctx.tasks(tx, names)]
        chosen = tasks.names(tx, projects=self.ctx.projects(project))
        if project is not None and not chosen:
            raise NotFound(f"No task is in the project {project!r}. `duly list` shows the projects.")
        return chosen
