"""Cancelling and retrying runs by hand."""

from collections.abc import Iterator
from contextlib import contextmanager

from duly.errors import BadValue, NotFound, Refused
from duly.model.runs.options import StopRequest
from duly.model.runs.state import RETRYABLE
from duly.service.context import TopicService, storable
from duly.service.runs.arguments import checked_key
from duly.service.runs.queries import RunView
from duly.service.runs.start import StartedRun, deployed_template
from duly.service.runs.start_checks import refuse_external
from duly.service.transactions import retried
from duly.store.definitions import revisions
from duly.store.definitions.tasks import TEMPLATE_COLUMNS
from duly.store.runs import keys
from duly.store.tables.runs import RunRecord
from duly.store.timetables import entries, timetables
from duly.store.transaction import Tx
from duly.transitions.runs.enqueue import with_subtasks
from duly.transitions.runs.retry import requeue
from duly.transitions.runs.stop import stop_run


class RunService(TopicService):
    @retried
    def cancel(
        self, run_id: int | None = None, *, reason: str | None = None, key: str | None = None, connection: object = None
    ) -> RunView:
        """Cancel a run, by its id or key. A queued one ends now; a running one once its worker has stopped the job.

        With `connection`, this commits or rolls back with the application's own transaction.
        """
        if (run_id is None) == (key is None):
            raise BadValue("Give the run's id or its `key`: one of the two.")
        with self.ctx.write("operator", connection=connection) as tx:
            run = self._lock_by_key(tx, key) if run_id is None else self.ctx.run(tx, run_id, lock=True)
            if run.ended_at is not None:
                raise Refused(f"Run {run.id} of {run.task} has already ended: it is {run.state}.")
            if run.options.undo_only:
                raise Refused(f"Run {run.id} is only taking back what a lost worker left. It ends when that is done.")
            why = f": {storable(reason, 'The reason')}" if reason else "."
            stop_run(tx, tx.now, run, StopRequest("cancelled", "cancelled", f"Cancelled by {self.ctx.actor.name}{why}"))
            self.ctx.audit(tx, "cancel", "task", run.task, run.project, f"run {run.id}", reason=reason)
            return RunView.from_run(self.ctx.run(tx, run.id))

    @retried
    def retry(self, run_id: int, *, latest: bool = False) -> StartedRun:
        """Give an ended run a new attempt, from its failed step or items on. `latest` uses the deployed revision."""
        with self.ctx.write("operator") as tx:
            if origin := self.ctx.run(tx, run_id).options.timetable:
                timetables.lock_existing(tx, [origin.name])
            run = self.ctx.run(tx, run_id, lock=True)
            row = self.ctx.task(tx, run.task)
            body = None if latest else revisions.get(tx, run.task, run.revision)
            refuse_external(row.name, bool(row.report_within or (body and "external" in body.data())))
            if run.state not in RETRYABLE or run.occurrences > 1:
                what = f"stands for {run.occurrences} occurrences" if run.last_due_at else f"is {run.state}"
                raise Refused(f"Run {run.id} {what}, so it cannot be retried. Start a new one: duly run {run.task}")
            options = run.options._replace(undo_only=False, recoveries=0, condition_wait=None, retried_at=tx.now)
            changed = run._replace(options=options, failures=0, pausable=False, not_before=None)
            changed = changed._replace(reason=None, message=None, exit_code=None)
            if latest:
                template, options = with_subtasks(tx, deployed_template(row), options._replace(subtask_revisions=None))
                template = template._replace(serial=template.serial or row.windowed)
                if run.force:
                    template = template._replace(serial=row.windowed, required_locks=None)
                changed = changed._replace(
                    **dict(zip(TEMPLATE_COLUMNS, template.columns, strict=True)), options=options, draft=False
                )
            with self._taking_back_key(tx, run):
                requeue(tx, run, changed)
            if origin:
                entries.reopen(tx, run.task, run.id)
            self.ctx.audit(tx, "retry", "task", run.task, run.project, f"run {run.id}")
            return StartedRun.from_run(self.ctx.run(tx, run.id), notes=[])

    def _lock_by_key(self, tx: Tx, key: str | None) -> RunRecord:
        key = checked_key(key) or ""
        while (found := keys.pending(tx, [key]).get(key)) and self.ctx.actor.sees(found.project, found.task):
            if (run := self.ctx.run(tx, found.id, lock=True)).ended_at is None:
                return run
        raise NotFound(f"No queued or running run has the key {key!r}. It may have ended already.")

    @contextmanager
    def _taking_back_key(self, tx: Tx, run: RunRecord) -> Iterator[None]:
        """Refuse to make an ended run pending again while another one has its key."""
        try:
            with tx.savepoint():
                yield
        except keys.Taken:
            other = keys.pending(tx, [run.key]).get(run.key) if run.key else None
            if other is None:
                raise
            holder = f"run {other.id}" if self.ctx.actor.sees(other.project, other.task) else "another run"
            raise Refused(
                f"Run {run.id} cannot be retried while {holder} has its key, {run.key!r}. Cancel that one first."
            ) from None
