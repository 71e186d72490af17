"""Starting, cancelling and retrying runs by hand."""

import json
from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any

from duly.errors import BadValue, Refused
from duly.formats.limits import MAX_DEPTH
from duly.model.runs.options import NO_OPTIONS, RunOptions, StopRequest
from duly.model.runs.outcome import LARGEST_RESULT
from duly.model.runs.state import RETRYABLE
from duly.model.tasks.task import Task
from duly.service.context import ServiceContext, TopicService, When, business_date_of, instant, storable
from duly.service.runs.queries import RunView
from duly.service.runs.start_checks import named_file, refuse_external
from duly.service.transactions import retried
from duly.store.definitions import revisions, tasks
from duly.store.definitions.tasks import TEMPLATE_COLUMNS, RunTemplate
from duly.store.runs.new_runs import RunTrigger
from duly.store.tables.definitions import TaskRecord
from duly.store.timetables import entries, timetables
from duly.store.transaction import Tx
from duly.text import format_instant
from duly.transitions.definitions.save import StoredSchedule, task_columns
from duly.transitions.runs.enqueue import enqueue, with_subtasks
from duly.transitions.runs.retry import requeue
from duly.transitions.runs.stop import stop_run


class StartedRun(RunView):
    """A run that was just queued."""

    notes: list[str]
    """What the caller may not expect."""


class RunService(TopicService):
    @retried
    def run(
        self,
        task: str,
        *,
        params: Mapping[str, Any] | None = None,
        due: When | None = None,
        force: bool = False,
        draft: bool = False,
        business_date: date | str | None = None,
    ) -> StartedRun:
        """Queue a run. `due` is the due time that the job sees; one in the future is waited for.

        `force` passes over conditions, locks and overlap, but never overlaps a task that has a window.
        `business_date` is the day whose work it does, and passes to the runs that its events start.
        """
        with self.ctx.write("editor" if draft else "operator") as tx:
            return start_run(
                self.ctx, tx, task, params=params, due=due, force=force, draft=draft, business_date=business_date
            )

    @retried
    def cancel(self, run_id: int, *, reason: str | None = None) -> RunView:
        """Cancel a run. A queued one ends now; a running one ends once its worker has stopped the job."""
        with self.ctx.write("operator") as tx:
            run = self.ctx.run(tx, run_id, lock=True)
            if run.ended_at is not None:
                raise Refused(f"Run {run.id} of {run.task} has already ended: it is {run.state}.")
            if run.options.undo_only:
                raise Refused(f"Run {run.id} is only taking back what a lost worker left. It ends when that is done.")
            why = f": {storable(reason, 'The reason')}" if reason else "."
            stop_run(tx, tx.now, run, StopRequest("cancelled", "cancelled", f"Cancelled by {self.ctx.actor.name}{why}"))
            self.ctx.audit(tx, "cancel", "task", run.task, run.project, f"run {run.id}", reason=reason)
            return RunView.from_run(self.ctx.run(tx, run_id))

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
                template, options = with_subtasks(tx, _deployed_template(row), options._replace(subtask_revisions=None))
                template = template._replace(serial=template.serial or row.windowed)
                if run.force:
                    template = template._replace(serial=row.windowed, required_locks=None)
                changed = changed._replace(
                    **dict(zip(TEMPLATE_COLUMNS, template.columns, strict=True)), options=options, draft=False
                )
            requeue(tx, run, changed)
            if origin:
                entries.reopen(tx, run.task, run.id)
            self.ctx.audit(tx, "retry", "task", run.task, run.project, f"run {run.id}")
            return StartedRun.from_run(self.ctx.run(tx, run.id), notes=[])


def start_run(
    ctx: ServiceContext,
    tx: Tx,
    task: str,
    *,
    params: Mapping[str, Any] | None,
    due: When | None,
    force: bool,
    draft: bool,
    business_date: date | str | None = None,
) -> StartedRun:
    """Enqueue a run by hand within the caller's transaction, and audit that."""
    row = ctx.task(tx, task)
    template, windowed, pins = _draft(ctx, tx, row) if draft else (_deployed_template(row), row.windowed, None)
    if force:
        template = template._replace(serial=windowed)
    # Parameters stay text, or an operator could read any secret by naming it.
    options = RunOptions(started_by=ctx.actor.name, literal_params=bool(params), subtask_revisions=pins)
    written = revisions.drafts(tx, [row.name])[row.name].data() if draft else {}
    refuse_external(row.name, "external" in written if draft else bool(row.report_within))
    if "file" in written.get("schedule", {}) if draft else row.kind == "file":
        options = options._replace(item=named_file(row.name, params))
    due_at = tx.now if due is None else instant(due, tx.now, row.timezone)
    trigger = RunTrigger("hand", None, max(due_at, tx.now), due_at, due_at, pausable=False)
    if business_date is not None:
        trigger = trigger._replace(business_date=business_date_of(business_date, tx.now, template.timezone))
        options = options._replace(fixed_date=True)
    run_id = (
        enqueue(tx, tx.now, template, trigger, options, params=checked_params(params), force=force, draft=draft) or 0
    )
    day = f", for {trigger.business_date}" if trigger.business_date else ""
    ctx.audit(tx, "run", "task", row.name, row.project, f"run {run_id}{day}" + (", forced" if force else ""))
    notes = []
    if windowed and business_date is not None:
        notes.append(
            f"{row.name} still reads from its watermark on. To read an earlier day again, use `duly backfill`."
        )
    if row.kind == "once" and row.next_run:
        notes.append(f"{row.name} will still run at its own time, {format_instant(row.next_run, row.timezone)}.")
    if row.draft and not draft:
        notes.append(f"This runs the deployed revision {row.revision}. Pass --draft to try the draft.")
    return StartedRun.from_run(ctx.run(tx, run_id), notes=notes)


def _deployed_template(row: TaskRecord) -> RunTemplate:
    if row.revision is None:
        raise Refused(f"{row.name} is only a draft. Try it with --draft, or run: duly deploy {row.name}")
    return tasks.run_template(row)


def _draft(ctx: ServiceContext, tx: Tx, row: TaskRecord) -> tuple[RunTemplate, bool, dict[str, int]]:
    """Return the draft's template, whether it has a window, and the revisions of the tasks that are its steps."""
    body = revisions.drafts(tx, [row.name]).get(row.name)
    if body is None or row.draft is None:
        raise Refused(f"{row.name} has no draft. Save one with `duly apply --draft`, or run it without --draft.")
    task = Task.model_validate(body.data())
    columns = task_columns(task, StoredSchedule(), task.timezone or row.timezone)
    pins: dict[str, int] = {}
    for member in ctx.tasks(tx, [step.task for step in task.steps if step.task]):
        template, options = with_subtasks(tx, _deployed_template(member), NO_OPTIONS)
        pins |= {**(options.subtask_revisions or {}), member.name: template.revision}
    return tasks.template_of(row.name, row.draft, columns), columns.windowed, pins


def checked_params(params: Mapping[str, Any] | None) -> dict[str, Any]:
    """Return the parameters as plain JSON values, or raise BadValue."""
    try:
        text = json.dumps(dict(params or {}), allow_nan=False, ensure_ascii=False).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise BadValue(f"Parameters must be JSON values: {error}.") from None
    has_nul = b"\\u0000" in text.replace(b"\\\\", b"")  # an escaped backslash begins no escape
    if len(text) > LARGEST_RESULT or has_nul:
        raise BadValue(f"Parameters may take {LARGEST_RESULT // 1024} KiB and hold no NUL. Pass a file's name instead.")
    checked: dict[str, Any] = json.loads(text)
    level: list[Any] = [checked]
    for _ in range(MAX_DEPTH):
        level = [inner for each in level if isinstance(each, dict | list) for inner in _members(each)]
    if level:
        raise BadValue(f"Parameters may be nested {MAX_DEPTH} deep. Flatten them, or pass a file's name instead.")
    if bad := [name for name in checked if not name or "=" in name]:
        raise BadValue(f"{bad[0]!r} cannot name a parameter: it must not be empty or hold '='.")
    return checked


def _members(value: dict[str, Any] | list[Any]) -> Iterable[Any]:
    return value.values() if isinstance(value, dict) else value
