"""Planning, listing and cancelling the pauses that begin or end at a set time."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import timedelta

from duly.errors import Refused
from duly.service.context import TopicService, When, storable
from duly.service.tasks.pause_scope import chosen_tasks, scope_of
from duly.service.tasks.pause_times import pause_times
from duly.service.transactions import retried
from duly.service.views import Instant, View
from duly.store.admin.audit import AuditEvent
from duly.store.definitions import tasks, timed_pauses
from duly.store.tables.definitions import TimedPauseRecord
from duly.store.transaction import Tx
from duly.text import abridged, command_line, format_instant
from duly.timing.instants import iso

MAX_PAUSES = 100
"""For one task."""


class TimedPause(View):
    """A pause that begins or ends at a set time."""

    task: str
    begins_at: Instant
    ends_at: Instant | None
    """None for one that lasts until the task is resumed."""
    paused_by: str
    reason: str | None
    timezone: str
    """The task's."""
    holds_all: bool = False
    """It also holds the runs that people and programs queue."""
    in_force: bool = False
    """It has begun, and has not ended."""

    def describe(self) -> str:
        begins, ends = (format_instant(at, self.timezone, short=True) for at in (self.begins_at, self.ends_at))
        return f"from {begins} until {ends or 'a resume'}" + ", holding all runs" * self.holds_all


class TimedPauseService(TopicService):
    @retried
    def plan(
        self,
        names: Sequence[str],
        *,
        project: str | None,
        all: bool,
        reason: str | None,
        start: When | None,
        until: When | None,
        duration: timedelta | str | None,
        hold_all: bool = False,
    ) -> list[TimedPause]:
        """Give tasks a timed pause. Returns it for each task that did not have the same one already."""
        from duly.transitions.schedules.timed_pauses import add_pauses, bring_up_to_date

        reason, by = reason and storable(reason, "The reason"), self.ctx.actor.name
        with self.ctx.write("operator") as tx:
            tx.lock("definitions")
            bring_up_to_date(tx, tx.now, chosen := chosen_tasks(self.ctx, tx, names, project, all))
            rows, known = tasks.named(tx, chosen), timed_pauses.by_task(tx, chosen)
            zones = {row.timezone for row in rows.values()}
            begin, end = pause_times(tx.now, zones.pop() if len(zones) == 1 else None, start, until, duration)
            new = [
                TimedPauseRecord(0, name, begin, end, by, reason, scope_of(names, all), hold_all)
                for name in rows
                if not any(
                    (max(each.begins_at, tx.now), each.ends_at, each.reason, each.holds_all)
                    == (begin, end, reason, hold_all)
                    for each in known.get(name, ())
                )
            ]
            if full := [each.task for each in new if len(known.get(each.task, ())) >= MAX_PAUSES]:
                fix = command_line("resume", full[0], "--planned")
                raise Refused(f"{full[0]} has {MAX_PAUSES} timed pauses, which is the limit. To cancel them: {fix}")
            self._audit(tx, "plan pause", new, reason)
            add_pauses(tx, tx.now, new)
            return views_of(tx, new)

    @retried
    def cancel_pauses(
        self, *names: str, project: str | None = None, all: bool = False, reason: str | None = None
    ) -> list[TimedPause]:
        """Cancel the tasks' pauses that have not begun, and return them. `resume` ends those that have."""
        from duly.transitions.schedules.timed_pauses import bring_up_to_date, has_begun, remove_pauses

        with self.ctx.write("operator") as tx:
            tx.lock("definitions")
            bring_up_to_date(tx, tx.now, chosen := chosen_tasks(self.ctx, tx, names, project, all))
            rows = tasks.named(tx, chosen)
            ahead = [each for each in _stored(tx, chosen) if not has_begun(each, rows[each.task])]
            self._audit(tx, "cancel pause", ahead, reason)
            remove_pauses(tx, tx.now, ahead)
            return views_of(tx, ahead)

    def timed_pauses(self, task: str | None = None, *, project: str | None = None) -> list[TimedPause]:
        """List the current and planned timed pauses, the earliest first."""
        with self.ctx.read() as tx:
            names = chosen_tasks(self.ctx, tx, [task] if task else [], project, not task and project is None)
            return not_over(tx, names)

    def _audit(self, tx: Tx, action: str, pauses: Sequence[TimedPauseRecord], reason: str | None) -> None:
        projects = tasks.projects_of(tx, {each.task for each in pauses})
        events = []
        for each in pauses:
            detail = f"from {iso(each.begins_at)}" + (f" until {iso(each.ends_at)}" if each.ends_at else "")
            detail += ", holding all runs" if each.holds_all else ""
            events.append(AuditEvent(action, "task", each.task, projects[each.task], detail))
        self.ctx.audit_all(tx, events, reason)


def not_over(tx: Tx, names: Collection[str] | None) -> list[TimedPause]:
    return views_of(tx, [each for each in _stored(tx, names) if each.end > tx.now])


def views_of(tx: Tx, pauses: Sequence[TimedPauseRecord]) -> list[TimedPause]:
    rows = tasks.named(tx, {each.task for each in pauses})
    return [TimedPause.of(each, timezone=rows[each.task].timezone, in_force=each.covers(tx.now)) for each in pauses]


def grouped(pauses: Sequence[TimedPause]) -> Iterator[tuple[str, TimedPause]]:
    """Yield each distinct pause once, after the names of its tasks."""
    alike = defaultdict(list)
    for each in pauses:
        alike[each.begins_at, each.ends_at, each.paused_by, each.reason, each.holds_all].append(each)
    for group in alike.values():
        yield abridged([each.task for each in group], 5), group[0]


def _stored(tx: Tx, names: Collection[str] | None) -> list[TimedPauseRecord]:
    found = (each for own in timed_pauses.by_task(tx, names).values() for each in own)
    return sorted(found, key=lambda each: (each.begins_at, each.task))
