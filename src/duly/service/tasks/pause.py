"""Pausing and resuming tasks."""

import logging
from collections.abc import Sequence
from datetime import timedelta

from duly.service.context import TopicService, When, storable
from duly.service.tasks.pause_scope import (
    EDITING,
    SAVED_AS_PAUSED,
    WITH_ALL,
    WITH_PROJECT,
    chosen_tasks,
    pause_scopes,
    scope_of,
)
from duly.service.tasks.timed_pauses import TimedPauseService
from duly.service.transactions import retried
from duly.service.views import Instant, View
from duly.store.admin.audit import AuditEvent
from duly.store.definitions import tasks, timed_pauses
from duly.store.tables.definitions import TaskRecord, TimedPauseRecord
from duly.store.transaction import Tx
from duly.transitions.schedules.pause import hold_all_runs, keep_only_timed, pause_tasks, resume_tasks
from duly.transitions.schedules.timed_pauses import bring_up_to_date, has_begun

log = logging.getLogger(__name__)


class OwnPause(View):
    """A task that is paused by itself, and not with all tasks or with its project."""

    name: str
    paused_at: Instant
    paused_by: str | None
    pause_reason: str | None

    def describe(self) -> str:
        return f"{self.name}, paused by {self.paused_by}" + (f": {self.pause_reason}" if self.pause_reason else "")


class Resumed(View):
    """The result of resuming tasks."""

    changed: list[str]
    own_pauses: list[OwnPause]
    """The tasks that had a pause of their own. They are in `changed` too, unless they were kept."""


class PauseService(TopicService):
    def pause(
        self,
        *names: str,
        project: str | None = None,
        all: bool = False,
        reason: str | None = None,
        start: When | None = None,
        until: When | None = None,
        duration: timedelta | str | None = None,
        hold_all: bool = False,
    ) -> list[str]:
        """Stop the schedules until they are resumed. Returns the tasks that were not paused already.

        A named task that was paused with others, or with no reason, takes the reason as its own.
        With `start`, `until` or `duration` the pause begins or ends by itself, and other pauses still apply.
        `hold_all` also holds the runs that people and programs queue, delayed ones too.
        """
        if (start, until, duration) != (None, None, None):
            planned = TimedPauseService(self.ctx).plan(
                names,
                project=project,
                all=all,
                reason=reason,
                start=start,
                until=until,
                duration=duration,
                hold_all=hold_all,
            )
            return [each.task for each in planned]
        return self.pause_and_report(names, project=project, all=all, reason=reason, hold_all=hold_all)[0]

    @retried
    def pause_and_report(
        self, names: Sequence[str], *, project: str | None, all: bool, reason: str | None, hold_all: bool = False
    ) -> tuple[list[str], list[OwnPause]]:
        """Return the tasks that were not paused already, and the paused ones that took the reason as their own."""
        reason = reason and storable(reason, "The reason")
        # Several pauses with no detail could be taken for an older version's pause of all.
        detail = None if len(names) == 1 else scope_of(names, all)
        with self.ctx.write("operator") as tx:
            tx.lock("definitions")
            chosen = chosen_tasks(self.ctx, tx, names, project, all)
            bring_up_to_date(tx, tx.now, chosen)
            rows = pause_tasks(tx, tx.now, chosen, self.ctx.actor.name, reason)
            already = {*chosen} - {row.name for row in rows} if reason != EDITING else set()
            rows += self._replace_editing_pauses(tx, already, reason)
            restated = self._give_reason(tx, already, reason) if names and reason else []
            events = [AuditEvent("pause", "task", row.name, row.project, detail) for row in [*rows, *restated]]
            held = hold_all_runs(tx, chosen) if hold_all else []
            events += [AuditEvent("hold", "task", row.name, row.project, "all its runs") for row in held]
            self.ctx.audit_all(tx, events, reason)
        return list(dict.fromkeys(row.name for row in [*rows, *held])), [OwnPause.of(row) for row in restated]

    def resume(
        self,
        *names: str,
        project: str | None = None,
        all: bool = False,
        reason: str | None = None,
        keep_own: bool = False,
    ) -> list[str]:
        """Resume from the next due time, without catching up. Returns the tasks that were paused.

        It ends current timed pauses, but not planned ones. With `project` or `all`, it also ends the `own_pauses`,
        unless `keep_own` is set.
        """
        resumed = self.resume_and_report(names, project=project, all=all, reason=reason, keep_own=keep_own)
        for each in () if keep_own else resumed.own_pauses:
            log.info("Also resumed %s", each.describe())
        return resumed.changed

    @retried
    def resume_and_report(
        self, names: Sequence[str], *, project: str | None, all: bool, reason: str | None, keep_own: bool
    ) -> Resumed:
        with self.ctx.write("operator") as tx:
            tx.lock("definitions")
            chosen = chosen_tasks(self.ctx, tx, names, project, all)
            bring_up_to_date(tx, tx.now, chosen)
            own = [] if names else _own_pauses(tx, list(tasks.named(tx, chosen).values()), project)
            kept = {each.name for each, _ in own if keep_own}
            untimed = {each.name for each, timed in own if timed is None}
            if only_timed := [timed for each, timed in own if keep_own and timed and each.name not in untimed]:
                shortened = keep_only_timed(tx, tx.now, only_timed)
                detail = "its own timed pause stays"
                self.ctx.audit_all(
                    tx, [AuditEvent("end pause", "task", it.name, it.project, detail) for it in shortened], reason
                )
            rows = resume_tasks(tx, tx.now, [name for name in chosen if name not in kept])
            self.ctx.audit_all(tx, [AuditEvent("resume", "task", row.name, row.project) for row in rows], reason)
        return Resumed(changed=[row.name for row in rows], own_pauses=[each for each, _ in own])

    def own_pauses(self, *, project: str | None = None) -> list[OwnPause]:
        """List the tasks that resuming all, or the project, would take out of a pause of their own."""
        with self.ctx.read() as tx:
            chosen = chosen_tasks(self.ctx, tx, (), project, project is None)
            return [each for each, _ in _own_pauses(tx, list(tasks.named(tx, chosen).values()), project)]

    def _replace_editing_pauses(self, tx: Tx, paused: set[str], reason: str | None) -> list[TaskRecord]:
        """Take over the schedule editor's pauses, which would otherwise end this one with the editing."""
        rows = [row for row in tasks.named(tx, paused).values() if row.pause_reason == EDITING]
        tasks.update(tx, [row.name for row in rows], paused_by=self.ctx.actor.name, pause_reason=reason)
        return rows

    def _give_reason(self, tx: Tx, paused: set[str], reason: str) -> list[TaskRecord]:
        details = pause_scopes(tx, paused)
        rows = [
            row
            for row in tasks.named(tx, paused).values()
            if not row.pause_reason or details.get(row.name) in (WITH_ALL, WITH_PROJECT, SAVED_AS_PAUSED)
        ]
        tasks.update(tx, [row.name for row in rows], paused_by=self.ctx.actor.name, pause_reason=reason)
        return [row._replace(paused_by=self.ctx.actor.name, pause_reason=reason) for row in sorted(rows)]


def _own_pauses(
    tx: Tx, chosen: Sequence[TaskRecord], project: str | None
) -> list[tuple[OwnPause, TimedPauseRecord | None]]:
    """Return the pauses that are narrower than the resume. One with no reason counts only beside a wide one."""
    paused = {row.name: row for row in chosen if row.paused_at is not None}
    details = pause_scopes(tx, untimed := [name for name, row in paused.items() if row.paused_until is None])
    found: list[tuple[OwnPause, str | None, TimedPauseRecord | None]]
    found = [(OwnPause.of(paused[name]), details.get(name), None) for name in untimed]
    for name, timed in timed_pauses.by_task(tx, paused).items():
        found += [
            (
                OwnPause.of(name=name, paused_at=it.begins_at, paused_by=it.paused_by, pause_reason=it.reason),
                it.scope,
                it,
            )
            for it in timed
            if has_begun(it, paused[name])
        ]
    wide = (WITH_ALL,) if project is None else (WITH_ALL, WITH_PROJECT)
    own = [each for each in found if each[1] not in wide]
    if len(own) == len(found):
        own = [(pause, scope, timed) for pause, scope, timed in own if pause.pause_reason and scope != SAVED_AS_PAUSED]
    return sorted(((pause, timed) for pause, _, timed in own), key=lambda each: each[0].name)
