"""`retry --from` and `--skip`: what is refused, and the record of who overruled which step."""

from collections.abc import Sequence
from typing import Literal

from duly.errors import Refused
from duly.model.runs.options import RunOptions
from duly.model.runs.overrides import Ending, Override
from duly.model.tasks.step_paths import PlacedStep, find_step, from_step_on, is_within
from duly.service.context import ServiceContext, storable
from duly.service.runs.pinned import Pinned, pinned, window_is_unread
from duly.store.runs import progress
from duly.store.tables.runs import RunRecord
from duly.store.transaction import Tx
from duly.text import format_instant
from duly.transitions.repair import steps
from duly.transitions.repair.mark import next_instant
from duly.transitions.runs.retry import log_row


class PartialRetry:
    """Prepares a locked, ended run so that its next attempt repeats or skips some steps."""

    def __init__(self, ctx: ServiceContext, tx: Tx, run: RunRecord, reason: str | None) -> None:
        self.options: RunOptions = run.options
        self._by, self._tx, self._run = ctx.actor.name, tx, run
        self._reason = storable(reason, "The reason") if reason else None
        self._pinned: Pinned = pinned(tx, run)
        self._check()

    def repeat_from(self, path: str) -> None:
        first = find_step(self._pinned.steps, storable(path, "The step's name"))
        paths = from_step_on(first)
        again = [each for each in self._pinned.steps if any(is_within(each.path, outer) for outer in paths)]
        if self._pinned.windowed:
            parts = progress.parts_of(self._tx, self._run.id)
            read = {part.step for part in parts if part.item and part.state == "succeeded"}
            if loop := next((each.path for each in again if each.path in read), None):
                raise Refused(
                    f"Items of the step {loop} have read this window, and would not read it again. "
                    f"Retry without --from, and use `duly backfill {self._run.task}` to read it again."
                )
        was = self._ending_of(first.path)
        steps.forget(self._tx, self._run.id, paths)
        steps.reenter(self._tx, self._run.id, first)
        self._record("retry_from", first.path, was, f"Repeated from the step {first.path}")

    def skip(self, paths: Sequence[str], *, skip_data: bool) -> None:
        if self._pinned.windowed and not skip_data:
            raise Refused(
                f"{self._run.task} has a window, and its watermark would move past what the skipped step has not "
                "read. To accept that, add --skip-data."
            )
        for path in dict.fromkeys(paths):
            placed = find_step(self._pinned.steps, storable(path, "The step's name"))
            self._check_skip(placed)
            message = self._sentence("Skipped")
            was = steps.skip(self._tx, self._tx.now, self._run, placed.path, message)
            self._record("skip", placed.path, was, f"The step {placed.path} was skipped")

    def _check(self) -> None:
        run = self._run
        if not self._pinned.steps:
            raise Refused(f"Run {run.id} of {run.task} has no steps. Retry it whole, or overrule it with `duly mark`.")
        if self._pinned.task.atomic:
            raise Refused(f"{run.task} is atomic: all its steps take effect or none. It can only be retried whole.")
        if self._pinned.windowed and run.window_end is None:
            raise Refused(f"Run {run.id} never got a window, so it has no steps to continue from. Retry it whole.")
        if self._pinned.windowed and not run.draft and not window_is_unread(self._tx, run):
            raise Refused(
                f"The watermark of {run.task} has moved since run {run.id} got its window, which ends at "
                f"{format_instant(run.window_end)}. To read that again, use `duly backfill {run.task}`."
            )

    def _check_skip(self, placed: PlacedStep) -> None:
        within = (each for each in self._pinned.steps if is_within(each.path, placed.path))
        for each in within:
            if each.step.approve and not self._has_succeeded(each.path):
                raise Refused(f"The step {each.path} is an approval, which cannot be skipped. A retry asks again.")
        for each in (placed, *placed.ancestors()):
            if self._has_succeeded(each.path):
                raise Refused(f"The step {each.path} has succeeded, so a retry does not run it anyway.")

    def _has_succeeded(self, path: str) -> bool:
        return (was := self._ending_of(path)) is not None and was["state"] == "succeeded"

    def _ending_of(self, path: str) -> Ending | None:
        part = progress.part(self._tx, self._run.id, path)
        has_run = part is not None and part.started_at is not None
        return Ending(state=part.state, reason=part.reason, message=part.message) if part and has_run else None

    def _sentence(self, what: str) -> str:
        return f"{what} by {self._by}" + (f": {self._reason.rstrip('.')}." if self._reason else ".")

    def _record(self, action: Literal["retry_from", "skip"], path: str, was: Ending | None, what: str) -> None:
        run = self._run
        at = next_instant(self._tx.now, run._replace(options=self.options))
        override = Override(
            action=action, by=self._by, at=at, attempt=run.attempt, reason=self._reason, was=was, step=path
        )
        self.options = self.options.with_override(override)
        progress.add_lines(self._tx, [log_row(run, at, "notice", self._sentence(what))._replace(step=path)])
