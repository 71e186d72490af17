"""Starting, cancelling and retrying runs by hand."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from duly.errors import BadValue, Refused
from duly.formats.limits import DEEPEST
from duly.model.runs.outcome import LARGEST_RESULT
from duly.model.tasks.task import Task
from duly.service.context import ServiceContext, TopicService, When, instant, storable
from duly.service.runs.queries import RunView
from duly.store.definitions import revisions, tasks
from duly.store.definitions.tasks import RunTemplate
from duly.store.runs.new_runs import RunTrigger
from duly.store.transaction import Row, Tx
from duly.text import format_instant
from duly.transitions.definitions.save import StoredSchedule, task_columns
from duly.transitions.runs.enqueue import enqueue, packed
from duly.transitions.runs.retry import requeue
from duly.transitions.runs.stop import stop_run


class StartedRun(RunView):
    """A run that was just queued."""

    notes: list[str]
    """What the caller may not expect."""


class RunService(TopicService):
    """Starts, cancels and retries runs."""

    def run(
        self,
        task: str,
        *,
        params: Mapping[str, Any] | None = None,
        due: When | None = None,
        force: bool = False,
        draft: bool = False,
    ) -> StartedRun:
        """Queue a run. `due` is the due time that the job sees; one in the future is waited for.

        `force` passes over conditions, locks and overlap, but never overlaps a task that has a window.
        """
        with self.ctx.write("editor" if draft else "operator") as tx:
            return start_run(self.ctx, tx, task, params=params, due=due, force=force, draft=draft)

    def cancel(self, run_id: int, *, reason: str | None = None) -> RunView:
        """Cancel a run. A queued one ends now; a running one ends once its worker has stopped the job."""
        with self.ctx.write("operator") as tx:
            run = self.ctx.run(tx, run_id, lock=True)
            if run.ended_at is not None:
                raise Refused(f"Run {run.id} of {run.task} has already ended: it is {run.state}.")
            if (run.extras or {}).get("undo_only"):
                raise Refused(f"Run {run.id} is only taking back what a lost worker left. It ends when that is done.")
            why = f": {storable(reason, 'The reason')}" if reason else "."
            stop_run(tx, tx.now, run, "cancelled", "cancelled", f"Cancelled by {self.ctx.actor.name}{why}")
            self.ctx.audit(tx, "cancel", "task", run.task, run.project, f"run {run.id}", reason=reason)
            return RunView.from_run(self.ctx.run(tx, run_id))

    def retry(self, run_id: int, *, latest: bool = False) -> StartedRun:
        """Give an ended run a new attempt, from its failed step or items on. `latest` uses the deployed revision."""
        with self.ctx.write("operator") as tx:
            run = self.ctx.run(tx, run_id, lock=True)
            row = self.ctx.task(tx, run.task)
            if run.state not in ("failed", "cancelled", "skipped", "missed") or run._mapping["count"] > 1:
                what = f"stands for {run._mapping['count']} occurrences" if run.last_due_at else f"is {run.state}"
                raise Refused(f"Run {run.id} {what}, so it cannot be retried. Start a new one: duly run {run.task}")
            dropped = {"undo_only", "recoveries", "waiting_since", "waiting_until"}
            dropped |= {"pins", "draft"} if latest else set()
            extras = {key: value for key, value in (run.extras or {}).items() if key not in dropped}
            extras["retried_at"] = tx.now  # its lateness counts from here
            values: dict[str, Any] = {}
            if latest:
                template, pins = packed(tx, _deployed_template(row))
                values = template._replace(in_line=template.in_line or row.windowed)._asdict()
                extras |= {"pins": pins} if pins else {}
            requeue(tx, run, **values, extras=extras, failures=0, pausable=False, not_before=None)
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
) -> StartedRun:
    """Enqueue a run by hand within the caller's transaction, and audit that."""
    row = ctx.task(tx, task)
    extras: dict[str, Any] = {"by": ctx.actor.name}
    template, windowed = _draft_template(ctx, tx, row, extras) if draft else (_deployed_template(row), row.windowed)
    if force:
        extras["force"] = True
        template = template._replace(in_line=windowed)
    if params:
        extras["verbatim"] = True  # or an operator could read any secret by naming it
    due_at = tx.now if due is None else instant(due, tx.now, row.timezone)
    trigger = RunTrigger("hand", None, max(due_at, tx.now), due_at, due_at, pausable=False)
    run_id = enqueue(tx, tx.now, template, trigger, params=checked_params(params), extras=extras) or 0
    ctx.audit(tx, "run", "task", row.name, row.project, f"run {run_id}" + (", forced" if force else ""))
    notes = []
    if row.kind == "once" and row.next_run:
        notes.append(f"{row.name} will still run at its own time, {format_instant(row.next_run, row.timezone)}.")
    if row.draft and not draft:
        notes.append(f"This runs the deployed revision {row.revision}. Pass --draft to try the draft.")
    return StartedRun.from_run(ctx.run(tx, run_id), notes=notes)


def _deployed_template(row: Row) -> RunTemplate:
    if row.revision is None:
        raise Refused(f"{row.name} is only a draft. Try it with --draft, or run: duly deploy {row.name}")
    return tasks.run_template(row)


def _draft_template(ctx: ServiceContext, tx: Tx, row: Row, extras: dict[str, Any]) -> tuple[RunTemplate, bool]:
    """Return the draft's template and whether it has a window. It also pins the draft's steps in `extras`."""
    body = revisions.drafts(tx, [row.name]).get(row.name)
    if body is None:
        raise Refused(f"{row.name} has no draft. Save one with `duly apply --draft`, or run it without --draft.")
    task = Task.model_validate(body.data())
    columns = task_columns(task, StoredSchedule(), task.timezone or row.timezone)
    extras["draft"] = True
    for member in ctx.tasks(tx, [step.task for step in task.steps if step.task]):
        _, inner = packed(tx, _deployed_template(member))
        extras["pins"] = {**extras.get("pins", {}), **inner, member.name: member.revision}
    shared = {name: value for name, value in columns._asdict().items() if name in RunTemplate._fields}
    return RunTemplate(task=row.name, revision=row.draft, **shared), columns.windowed


def checked_params(params: Mapping[str, Any] | None) -> dict[str, Any]:
    """Return the parameters as plain JSON values, or raise BadValue."""
    try:
        text = json.dumps(dict(params or {}), allow_nan=False, ensure_ascii=False).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise BadValue(f"Parameters must be JSON values: {error}.") from None
    if len(text) > LARGEST_RESULT or b"\\u0000" in text:
        raise BadValue(f"Parameters may take {LARGEST_RESULT // 1024} KiB and hold no NUL. Pass a file's name instead.")
    checked: dict[str, Any] = json.loads(text)
    level: list[Any] = [checked]
    for _ in range(DEEPEST):
        level = [inner for each in level if isinstance(each, dict | list) for inner in _members(each)]
    if level:
        raise BadValue(f"Parameters may be nested {DEEPEST} deep. Flatten them, or pass a file's name instead.")
    if bad := [name for name in checked if not name or "=" in name]:
        raise BadValue(f"{bad[0]!r} cannot name a parameter: it must not be empty or hold '='.")
    return checked


def _members(value: dict[str, Any] | list[Any]) -> Iterable[Any]:
    return value.values() if isinstance(value, dict) else value
