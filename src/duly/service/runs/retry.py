"""Retrying an ended run by hand."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from duly.errors import BadValue, Refused
from duly.model.runs.overrides import MARKED
from duly.model.runs.state import RETRYABLE, RunState
from duly.service.context import TopicService
from duly.service.runs.parameters import check_stored_params
from duly.service.runs.partial_retry import PartialRetry
from duly.service.runs.pinned import pinned
from duly.service.runs.start import StartedRun, deployed_template
from duly.service.runs.start_checks import refuse_external
from duly.service.transactions import retried
from duly.store.definitions import revisions
from duly.store.definitions.tasks import TEMPLATE_COLUMNS
from duly.store.runs import keys
from duly.store.tables.definitions import TaskRecord
from duly.store.tables.runs import RunRecord
from duly.store.timetables import entries, timetables
from duly.store.transaction import Tx
from duly.transitions.definitions import catalog
from duly.transitions.repair import steps
from duly.transitions.runs.claimed import is_live
from duly.transitions.runs.enqueue import with_subtasks
from duly.transitions.runs.retry import requeue


class RetryService(TopicService):
    @retried
    def retry(
        self,
        run_id: int,
        *,
        latest: bool = False,
        from_step: str | None = None,
        skip: str | Sequence[str] = (),
        skip_data: bool = False,
        reason: str | None = None,
    ) -> StartedRun:
        """Give an ended run a new attempt, starting at its failed step or items. `latest` uses the deployed revision.

        `from_step` runs that step and all after it again, even in a run that succeeded. `skip` continues as if those
        steps had succeeded; in a task with a window, that needs `skip_data`.
        """
        skipped = [skip] if isinstance(skip, str) else list(skip)
        if from_step in skipped:
            raise BadValue(f"The step {from_step} cannot be both run again and skipped. Choose one.")
        with self.ctx.write("operator") as tx:
            if origin := self.ctx.run(tx, run_id).options.timetable:
                timetables.lock_existing(tx, [origin.name])
            run = self.ctx.run(tx, run_id, lock=True)
            row = self.ctx.task_of_run(tx, run)
            _check(tx, run, row, latest=latest, has_start=from_step is not None)
            changed = _as_new_attempt(tx, run)
            if latest:
                changed = _with_deployed_revision(tx, changed, row)
                check_stored_params(tx, row, run.params, literal=run.options.literal_params)
            if run.reason == MARKED and run.unmarked().state == RunState.SUCCEEDED and from_step is None:
                steps.forget(tx, run.id, None)  # all its steps are done, and it would succeed by running nothing
            if from_step is not None or skipped:
                partial = PartialRetry(self.ctx, tx, changed, reason)
                if from_step is not None:
                    partial.repeat_from(from_step)
                if skipped:
                    partial.skip(skipped, skip_data=skip_data)
                changed = changed._replace(options=partial.options)
            with self._taking_back_key(tx, run):
                requeue(tx, run, changed)
            if origin:
                entries.reopen(tx, run.task, run.id)
            detail = [f"run {run.id}", *([f"from {from_step}"] if from_step else []), *(f"skip {it}" for it in skipped)]
            self.ctx.audit(tx, "retry", "task", run.task, run.project, ", ".join(detail), reason=reason)
            again = "It had succeeded. If it succeeds again, the tasks that wait for it also run again."
            return StartedRun.from_run(self.ctx.run(tx, run.id), notes=[again] if _restarts_others(tx, run) else [])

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


def _check(tx: Tx, run: RunRecord, row: TaskRecord, *, latest: bool, has_start: bool) -> None:
    body = None if latest else revisions.get(tx, run.task, run.revision)
    refuse_external(row.name, bool(row.report_within or (body and "external" in body.data())))
    if run.approval:
        raise Refused(
            f"Run {run.id} waits for an approval. Answer with `duly approve {run.id}` or `duly reject {run.id}`."
        )
    if run.occurrences > 1 or not (run.state in RETRYABLE or (has_start and run.state == RunState.SUCCEEDED)):
        what = f"stands for {run.occurrences} occurrences" if run.last_due_at else f"is {run.state}"
        has_steps = run.state == RunState.SUCCEEDED and body is not None and "steps" in body.data()
        fix = "Name the step to repeat with --from, or start a new run" if has_steps else "Start a new one"
        raise Refused(f"Run {run.id} {what}, so it cannot be retried. {fix}: duly run {run.task}")


def _as_new_attempt(tx: Tx, run: RunRecord) -> RunRecord:
    options = run.options._replace(undo_only=False, recoveries=0, condition_wait=None, approval=None, retried_at=tx.now)
    changed = run._replace(options=options, failures=0, pausable=False, not_before=None)
    return changed._replace(reason=None, message=None, exit_code=None)


def _with_deployed_revision(tx: Tx, run: RunRecord, row: TaskRecord) -> RunRecord:
    template, options = with_subtasks(tx, deployed_template(row), run.options._replace(subtask_revisions=None))
    template = template._replace(serial=template.serial or row.windowed)
    if run.force:
        template = template._replace(serial=row.windowed, required_locks=None)
    changed = run._replace(**dict(zip(TEMPLATE_COLUMNS, template.columns, strict=True)), options=options, draft=False)
    if (changed.revision, options.subtask_revisions or {}) != (run.revision, run.options.subtask_revisions or {}):
        for placed in pinned(tx, changed).steps:
            if placed.step.approve:  # what was approved is not what would run now
                steps.forget(tx, run.id, [placed.path])
                steps.reenter(tx, run.id, placed)
    return changed


def _restarts_others(tx: Tx, run: RunRecord) -> bool:
    has_subscribers = ("succeeded", run.task) in catalog.current(tx).subscribers
    return has_subscribers and run.state == RunState.SUCCEEDED and is_live(run)
