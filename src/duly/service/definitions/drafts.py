"""Discarding a task's draft."""

from duly.errors import Refused
from duly.service.context import TopicService
from duly.service.definitions.diff import Applied, Change, diff
from duly.service.transactions import retried
from duly.store.definitions import revisions, tasks


class DraftService(TopicService):
    @retried
    def discard_draft(self, task: str, *, dry_run: bool = False, reason: str | None = None) -> Applied:
        """Drop a task's draft. The deployed revision keeps running, and the history keeps the draft."""
        with self.ctx.write("editor", dry_run=dry_run) as tx:
            row = self.ctx.task(tx, task, lock=not dry_run)
            if row.draft is None:
                raise Refused(f"{row.name} has no draft.")
            if row.revision is None:
                raise Refused(f"{row.name} is only a draft. To remove it, delete the task.")
            draft, deployed = (read(tx, [row.name])[row.name] for read in (revisions.drafts, revisions.deployed))
            if not dry_run:
                tasks.update(tx, [row.name], draft=None, changed_at=tx.now)
                self.ctx.audit(tx, "discard", "task", row.name, row.project, f"revision {row.draft}", reason=reason)
        change = Change(kind="task", name=row.name, action="change", diff=diff(draft.data(), deployed.data()))
        return Applied(changes=[change], unchanged=0, warnings=[], dry_run=dry_run, draft=True)
