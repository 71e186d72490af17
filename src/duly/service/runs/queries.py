"""Listing and showing runs."""

from collections.abc import Collection, Sequence
from datetime import date
from typing import Any, Literal, Self

from duly.model.runs.blockers import Blocker
from duly.model.runs.overrides import describe_override
from duly.model.runs.state import ENDED, PENDING, Origin, RunState
from duly.service.context import (
    TopicService,
    When,
    business_date_of,
    checked_page,
    instant,
    one_of,
    split_words,
    storable,
)
from duly.service.runs.step_order import steps_in_order
from duly.service.views import Instant, Seconds, View
from duly.store.definitions import revisions
from duly.store.runs import runs
from duly.store.runs.progress import parts_of
from duly.store.runs.runs import RunFilter
from duly.store.tables.base import from_json
from duly.store.tables.runs import RunRecord
from duly.store.transaction import Tx

_GROUPS = {"pending": PENDING, "ended": ENDED}


class ApprovalView(View):
    """The question at which a run waits."""

    step: str
    message: str | None
    by: list[str]
    """Who may answer. If it is empty, any operator may."""
    not_starter: bool
    since: Instant
    until: Instant | None


class EndingView(View):
    """How a run or a step really ended."""

    state: str
    reason: str | None
    message: str | None


class OverrideView(View):
    """A mark, or one step of a partial retry."""

    action: Literal["mark", "retry_from", "skip"]
    by: str
    at: Instant
    attempt: int
    """The last attempt before it."""
    reason: str | None
    was: EndingView | None
    step: str | None = None
    state: str | None = None
    """The state that a mark gave."""
    text: str
    """All of this in a sentence or two."""


class RunView(View):
    """A run, or a record of skipped or missed occurrences."""

    id: int
    task: str
    state: RunState
    reason: str | None
    message: str | None
    count: int
    """The occurrences that a skipped or missed record stands for, from `due_at` to `last_due_at`."""
    attempt: int
    worker: str | None
    exit_code: int | None
    due_at: Instant
    started_at: Instant | None
    ended_at: Instant | None
    window_start: Instant | None
    window_end: Instant | None
    nominal_at: Instant
    business_date: date
    """The day whose work the run does. For several skips in one record, that of the first."""
    last_due_at: Instant | None
    not_before: Instant | None
    """When a queued run is next tried."""
    duration: Seconds | None
    origin: Origin
    revision: int
    draft: bool
    project: str
    category: str
    cause: dict[str, Any] | None
    started_by: str | None
    stopping: bool
    rows_read: int | None
    rows_written: int | None
    read_time: Seconds | None
    write_time: Seconds | None
    errors: int | None
    cpu_time: Seconds | None
    peak_memory: int | None
    progress: float | None
    """Of this run, from 0 to 1."""
    catch_up: float | None
    """Of the whole span that this window is a chunk of, from 0 to 1."""
    waiting: str | None = None
    """What keeps a queued run from starting."""
    approval: ApprovalView | None = None
    key: str | None = None
    """The caller's own name for the run, which no other pending run has."""

    @classmethod
    def from_run(cls, run: RunRecord, **more: Any) -> Self:
        is_external = run.blocked_by == Blocker.PING or (run.state == RunState.RUNNING and run.worker is None)
        return cls.of(
            run,
            count=run.occurrences,
            approval=run.approval and ApprovalView.of(run.approval),
            duration=run.duration,
            not_before=None if is_external else run.not_before,  # there it is the deadline of a report
            started_by=run.options.started_by,
            stopping=run.state == RunState.RUNNING and run.stop is not None,
            catch_up=_catch_up(run),
            **{"cause": run.options.cause, **more},
        )


def _catch_up(run: RunRecord) -> float | None:
    basis = run.options.window
    if basis is None or run.window_end is None or (basis.start, basis.goal) == (basis.watermark, run.window_end):
        return None
    reached = run.window_end if run.state == RunState.SUCCEEDED else basis.watermark
    return (reached - basis.start) / (basis.goal - basis.start)


class AttemptView(View):
    """One attempt of a run."""

    attempt: int
    revision: int
    state: RunState
    reason: str | None
    message: str | None
    worker: str | None
    exit_code: int | None
    started_at: Instant | None
    ended_at: Instant | None


class PartView(View):
    """A step, or an item of one."""

    step: str
    item: str
    state: str
    attempt: int
    started_at: Instant | None
    ended_at: Instant | None
    reason: str | None
    message: str | None
    exit_code: int | None
    result: Any


class RunDetail(RunView):
    """A run with its parameters, result, attempts, steps and items."""

    params: dict[str, Any]
    result: Any
    attempts: list[AttemptView]
    steps: list[PartView]
    items: list[PartView]
    overrides: list[OverrideView]


class RunQueryService(TopicService):
    def runs(
        self,
        task: str | None = None,
        *,
        state: str | Collection[str] | None = None,
        project: str | None = None,
        since: When | None = None,
        until: When | None = None,
        limit: int = 50,
        offset: int = 0,
        business_date: date | str | None = None,
        key: str | None = None,
    ) -> list[RunView]:
        """List runs, newest first. Besides the states of a run, `state` takes `pending` and `ended`."""
        checked_page(limit, offset)
        chosen = [one_of(word, (*RunState, *_GROUPS), "state of a run") for word in split_words(state)]
        task = task and storable(task, "The task's name")
        with self.ctx.read() as tx:
            wanted = RunFilter(
                task=task,
                states=[each for word in chosen for each in _GROUPS.get(word, (word,))],
                visible=self.ctx.visibility(project),
                since=None if since is None else instant(since, tx.now),
                until=None if until is None else instant(until, tx.now, end_of_day=True),
                business_date=None if business_date is None else business_date_of(business_date, tx.now),
                key=None if key is None else storable(key, "The key"),
            )
            rows = runs.search(tx, wanted, limit, offset)
            if task and not rows:
                self.ctx.project_of_history(tx, task)
            waits = self._waits(tx, rows)
        return [RunView.from_run(row, waiting=waits.get(row.id)) for row in rows]

    def show_run(self, run_id: int) -> RunDetail:
        """Return one run with its attempts, steps and items."""
        from duly.transitions.triggers.webhook import whole_cause

        with self.ctx.read() as tx:
            run = self.ctx.run(tx, run_id)
            body = revisions.get(tx, run.task, run.revision)
            attempts = [*runs.earlier_attempts(tx, run.id), *([run.unmarked()] if run.started_at else [])]
            parts = parts_of(tx, run.id)
            steps = steps_in_order(tx, run, parts)
            waiting = self._waits(tx, [run]).get(run.id)
            cause = whole_cause(tx, run.id, run.options.cause)
        return RunDetail.from_run(
            run,
            cause=cause,
            waiting=waiting,
            params={**(from_json(body.params if body else None) or {}), **(run.params or {})},
            attempts=[AttemptView.of(each) for each in attempts],
            overrides=[
                OverrideView.model_validate({**each, "text": describe_override(each)}) for each in run.options.overrides
            ],
            steps=[PartView.model_validate(part) for part in steps],
            items=[PartView.model_validate(part) for part in parts if part.item],
        )

    def _waits(self, tx: Tx, rows: Sequence[RunRecord]) -> dict[int, str]:
        """Say what each queued run waits for, by its id."""
        if not (queued := [row for row in rows if row.state == "queued"]):
            return {}
        from duly.transitions.runs.waits import WaitExplainer

        reasons = WaitExplainer(tx, tx.now, self.ctx.task_filter).of_all(queued)
        return {run_id: f"Waits for {each.text}." for run_id, each in reasons.items() if each.cause != "starting"}
