"""Cancelling runs by hand."""

from duly.errors import BadValue, NotFound, Refused
from duly.model.runs.options import StopRequest
from duly.service.context import TopicService, storable
from duly.service.runs.arguments import checked_key
from duly.service.runs.queries import RunView
from duly.service.transactions import retried
from duly.store.runs import keys
from duly.store.tables.runs import RunRecord
from duly.store.transaction import Tx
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
        if key is not None:
            self.ctx.actor.require("operator")
        with self.ctx.write("starter", connection=connection) as tx:
            run = self._lock_by_key(tx, key) if run_id is None else self.ctx.run(tx, run_id, lock=True)
            if run.options.started_by != self.ctx.actor.name or run.options.retried_at:  # only operators retry
                self.ctx.actor.require("operator")
            if run.ended_at is not None:
                raise Refused(f"Run {run.id} of {run.task} has already ended: it is {run.state}.")
            if run.options.undo_only:
                raise Refused(f"Run {run.id} is only undoing what a lost worker left. It ends when that is done.")
            why = f": {storable(reason, 'The reason')}" if reason else "."
            stop_run(tx, tx.now, run, StopRequest("cancelled", "cancelled", f"Cancelled by {self.ctx.actor.name}{why}"))
            self.ctx.audit(tx, "cancel", "task", run.task, run.project, f"run {run.id}", reason=reason)
            return RunView.from_run(self.ctx.run(tx, run.id))

    def _lock_by_key(self, tx: Tx, key: str | None) -> RunRecord:
        key = checked_key(key) or ""
        while (found := keys.pending(tx, [key]).get(key)) and self.ctx.actor.sees(found.project, found.task):
            if (run := self.ctx.run(tx, found.id, lock=True)).ended_at is None:
                return run
        raise NotFound(f"No queued or running run has the key {key!r}. It may have ended already.")
