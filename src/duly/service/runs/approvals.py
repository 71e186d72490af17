"""Approving and rejecting the runs that wait at an `approve` step."""

from duly.errors import Forbidden, Refused
from duly.model.runs.options import ApprovalWait
from duly.model.tasks.approval import APPROVED
from duly.service.context import TopicService, storable
from duly.service.runs.queries import RunView
from duly.service.runs.start import StartedRun
from duly.service.transactions import retried
from duly.store.definitions import tasks
from duly.store.runs import progress
from duly.store.tables.runs import RunRecord
from duly.store.transaction import Tx
from duly.text import either, format_instant
from duly.transitions.repair import approvals


class ApprovalService(TopicService):
    @retried
    def approve(self, run_id: int, *, step: str | None = None, reason: str | None = None) -> StartedRun:
        """Let a run continue from the step at which it waits. With `step`, it is refused if it waits at another."""
        with self.ctx.write("viewer") as tx:
            run, wait = self._waiting(tx, run_id, step)
            name = self.ctx.actor.name
            if wait.not_starter and name in run.options.starters:
                raise Forbidden(f"{name} has started or changed run {run.id}, so someone else must approve it.")
            approvals.approve(tx, tx.now, run, self._record(tx, run, wait, "approve", reason))
            task = tasks.get(tx, run.task)
            is_held = task is not None and run.pausable and task.paused_at is not None
            notes = [f"{run.task} is paused, so the run continues only after a resume."] if is_held else []
            return StartedRun.from_run(self.ctx.run(tx, run.id), notes=notes)

    @retried
    def reject(self, run_id: int, *, step: str | None = None, reason: str | None = None) -> RunView:
        """Cancel a run that waits for an approval, with the reason `rejected`."""
        with self.ctx.write("viewer") as tx:
            run, wait = self._waiting(tx, run_id, step)
            approvals.reject(tx, tx.now, run, self._record(tx, run, wait, "reject", reason))
            return RunView.from_run(self.ctx.run(tx, run.id))

    def _waiting(self, tx: Tx, run_id: int, step: str | None) -> tuple[RunRecord, ApprovalWait]:
        """Lock a run, and check that it waits for an answer that the caller may give."""
        run, actor = self.ctx.run(tx, run_id, lock=True), self.ctx.actor
        wait = run.approval
        if not (wait and wait.by):
            actor.require("operator")
        if wait is None:
            raise Refused(f"Run {run.id} of {run.task} does not wait for an approval. {_instead(tx, run)}")
        if wait.by and actor.name not in wait.by:
            raise Forbidden(f"Only {either(wait.by)} may answer the step {wait.step}, and you are {actor.name}.")
        if step not in (None, wait.step):
            raise Refused(f"Run {run.id} waits at the step {wait.step}, not at {step!r}. {_instead(tx, run)}".strip())
        if wait.has_expired(tx.now):
            ended = format_instant(wait.until, short=True)
            raise Refused(f"The wait of run {run.id} expired at {ended}. Once it has failed, a retry asks again.")
        return run, wait

    def _record(self, tx: Tx, run: RunRecord, wait: ApprovalWait, action: str, reason: str | None) -> str:
        """Audit an answer, and return it as a sentence."""
        self.ctx.audit(tx, action, "task", run.task, run.project, f"run {run.id}, step {wait.step}", reason=reason)
        verb = "Approved" if action == "approve" else "Rejected"
        return f"{verb} by {self.ctx.actor.name}" + (f": {storable(reason, 'The reason')}" if reason else ".")


def _instead(tx: Tx, run: RunRecord) -> str:
    """Say what has become of a run, for whoever answers too late."""
    if run.ended_at is not None and run.state != "succeeded":
        return f"It is {run.state}" + (f": {run.message}" if run.message else ".")
    given = [it for it in progress.parts_of(tx, run.id) if it.reason == APPROVED]
    if last := max(given, key=lambda part: part.ended_at or 0, default=None):
        return f"Its step {last.step} has its answer already. {last.message}"
    return "" if run.approval else f"It is {run.state}."
