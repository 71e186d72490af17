"""`duly mark`: overruling how a run ended."""

from collections.abc import Iterator
from typing import get_args

from duly.errors import BadValue, Refused
from duly.model.runs.state import RunState
from duly.service.context import TopicService, one_of, storable
from duly.service.runs.pinned import Pinned, pinned, window_is_unread
from duly.service.runs.start import StartedRun
from duly.service.transactions import retried
from duly.store.definitions import shared_definitions, tasks
from duly.store.runs import progress, runs
from duly.store.tables.definitions import TaskRecord
from duly.store.tables.runs import RunRecord
from duly.store.timetables import entries, timetables
from duly.store.transaction import Tx
from duly.text import command_line, format_span
from duly.transitions.definitions import parsed
from duly.transitions.repair import mark
from duly.transitions.repair.mark import Marked
from duly.transitions.runs.claimed import is_live
from duly.transitions.schedules.pause_history import pause_now


class MarkService(TopicService):
    @retried
    def mark(self, run_id: int, state: str, *, reason: str, skip_data: bool = False) -> StartedRun:
        """Overrule an ended run as `succeeded` or `failed`. Its events and its task's state follow.

        `skip_data` accepts that the watermark moves past a window that the run has not read.
        """
        wanted: Marked = one_of(state, get_args(Marked), "state to mark a run with")
        if not (reason := " ".join(storable(reason or "", "The reason").split())):
            raise BadValue("A mark needs a reason, which stays with the run. Say why you overrule it.")
        with self.ctx.write("operator") as tx:
            run, successors, dependents = self._lock(tx, run_id)
            definition = pinned(tx, run)
            _check(tx, run, definition, wanted, skip_data)
            notes = list(_skip_window(tx, run, definition)) if definition.windowed and wanted == "succeeded" else []
            is_latest = mark.mark(tx, tx.now, run, wanted, self.ctx.actor.name, reason)
            if run.options.timetable:
                entries.reopen(tx, run.task, run.id)
            if wanted == "succeeded":
                mark.check_conditions_now(tx, tx.now, dependents)
            detail = f"run {run.id}: {run.state} to {wanted}" + (", skipping its data" if definition.windowed else "")
            self.ctx.audit(tx, "mark", "task", run.task, run.project, detail, reason=reason)
            marked = self.ctx.run(tx, run.id)
            notes += self._notes(tx, marked, definition, successors, dependents, is_latest)
            return StartedRun.from_run(marked, notes=notes)

    def _lock(self, tx: Tx, run_id: int) -> tuple[RunRecord, list[TaskRecord], list[str]]:
        """Lock a run, after the tasks that wait for its events.

        Also returns those, and the others that use its task.
        """
        run = self.ctx.run(tx, run_id)
        tx.lock("definitions")
        links = [link for link in shared_definitions.links_to(tx, "task", [run.task]) if link.owner_kind == "task"]
        successors = tasks.named(tx, {link.owner for link in links if link.role == "event"}, lock=True)
        self.ctx.task_of_run(tx, run)
        if origin := run.options.timetable:
            timetables.lock_existing(tx, [origin.name])
        dependents = sorted({link.owner for link in links if link.role == "use"})
        return self.ctx.run(tx, run_id, lock=True), [task for _, task in sorted(successors.items())], dependents

    def _notes(
        self,
        tx: Tx,
        run: RunRecord,
        definition: Pinned,
        successors: list[TaskRecord],
        dependents: list[str],
        is_latest: bool,
    ) -> Iterator[str]:
        if not is_live(run):
            yield f"It is a {'draft' if run.draft else 'backfill'}, so it raises no event."
            return
        withdrawn = run.options.overrides[-1].get("withdrawn", ()) if run.state == RunState.FAILED else ()
        for task in tasks.named(tx, withdrawn).values():
            if self.ctx.actor.sees(task.project, task.name):
                yield f"{task.name} had not yet acted on this success. It now waits for another success of {run.task}."
        if run.state == RunState.SUCCEEDED:
            yield from self._paused_successors(tx, run, successors)
        if not is_latest:
            yield f"A later run has ended since, so the state of {run.task} stays as it is."
        decisive = runs.latest_ended(tx, run.task, run.business_date)
        if decisive and decisive.state != run.state:
            later = f"run {decisive.id}, which ended later: it is {decisive.state}"
            yield f"Conditions for {run.business_date} use {later}."
        elif run.state == RunState.SUCCEEDED:
            for name in dependents:
                last = runs.latest_ended(tx, name, run.business_date)
                if last and last.reason == "condition" and self.ctx.actor.sees(last.project, last.task):
                    again = command_line("run", name, "--business-date", run.business_date)
                    yield f"{name} was already skipped for that date. To run it now: {again}"
        if definition.task.atomic and run.state == RunState.SUCCEEDED and run.started_at is not None:
            yield f"{run.task} is atomic: what the run did was undone, and the mark does not do it again."

    def _paused_successors(self, tx: Tx, run: RunRecord, successors: list[TaskRecord]) -> Iterator[str]:
        for task in successors:
            name = task.name
            event = parsed.schedule_of(task).event if task.untimed else None
            is_missed = event and event.type == "succeeded" and pause_now(tx, task, tx.now)
            if is_missed and self.ctx.actor.sees(task.project, name):
                again = command_line("run", name, "--business-date", run.business_date)
                yield f"{name} is paused, so it does not get this event, even after a resume. To run it: {again}"


def _check(tx: Tx, run: RunRecord, definition: Pinned, wanted: Marked, skip_data: bool) -> None:
    subject = f"Run {run.id} of {run.task}"
    if run.ended_at is None:
        fix = f"Approve or reject it: {command_line('approve', run.id)}" if run.approval else "Cancel it first."
        raise Refused(f"{subject} is {run.state}, and only an ended run can be marked. {fix}")
    if run.occurrences > 1:
        raise Refused(f"{subject} covers {run.occurrences:,} occurrences, so it cannot be marked as one.")
    if run.state == wanted:
        raise Refused(f"{subject} has {wanted} already.")
    if wanted == "failed":
        _check_failing(run, definition)
        return
    passed = {part.step for part in progress.parts_of(tx, run.id) if part.state == "succeeded"}
    needs_approval = (each.path for each in definition.steps if each.step.approve and each.path not in passed)
    if run.unmarked().state != RunState.SUCCEEDED and (path := next(needs_approval, None)):
        raise Refused(f"{subject} has no approval for its step {path}. Retry it, and it asks again.")
    if definition.windowed and not skip_data:
        window = f", {format_span(run.window_start, run.window_end)}" if run.window_end else ""
        raise Refused(
            f"{subject} has not read its window{window}. Marking it succeeded skips that data. "
            "To accept that, add --skip-data."
        )


def _check_failing(run: RunRecord, definition: Pinned) -> None:
    if run.state != RunState.SUCCEEDED or run.draft:
        return
    if definition.windowed and run.window_end is not None:
        raise Refused(
            f"Run {run.id} has moved the watermark of {run.task}, and a failed run never does. "
            f"To read its window again, use `duly backfill {run.task}` or `duly watermark {run.task}`."
        )
    if definition.task.atomic and run.unmarked().state == RunState.SUCCEEDED:
        raise Refused(
            f"{run.task} is atomic, so a failed run has changed nothing. What run {run.id} did has taken effect."
        )


def _skip_window(tx: Tx, run: RunRecord, definition: Pinned) -> Iterator[str]:
    if run.draft or not window_is_unread(tx, run):
        yield "The watermark stays where it is: " + (
            "it has moved since this run." if run.window_end and not run.draft else "this run has no window to skip."
        )
        return
    if other := runs.running_of(tx, run.task):
        raise Refused(f"Run {other} of {run.task} is reading this window now. Wait for it, or cancel it first.")
    mark.skip_window(tx, tx.now, run, definition.task)
    span = format_span(run.options.window and run.options.window.watermark, run.window_end)
    yield f"The data of {span} is skipped. `duly backfill {run.task}` can read it later."
