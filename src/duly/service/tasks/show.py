"""Showing one task in full, its next times, the shared definitions and the audit trail."""

from itertools import islice
from typing import Any

from pydantic import Field

from duly.errors import Refused
from duly.model.bundle import MODELS
from duly.model.permissions import Actor
from duly.model.schedules.triggers import hide_webhook_secret
from duly.model.secrets import hide_passwords, map_text
from duly.service.context import TopicService, When, checked_page, instant, one_of, storable
from duly.service.tasks.list import TaskView, task_fields, timetable_starts, with_timetables
from duly.service.tasks.positions import PositionValue, positions_of
from duly.service.tasks.timed_pauses import TimedPause, not_over
from duly.service.views import Instant, View
from duly.store.admin import audit
from duly.store.definitions import revisions, shared_definitions, task_list
from duly.store.definitions.task_list import TaskFilter
from duly.store.runs import backfills, task_status
from duly.timing.instants import DAY, from_micros
from duly.timing.zones import zone
from duly.transitions.definitions import catalog, parsed
from duly.transitions.runs.backfill_chunks import group_of, pending_chunk
from duly.transitions.schedules.plan import unpaused_slots

MAX_TIMES = 10_000


class BackfillView(View):
    """A backfill, and how far it has come."""

    id: int
    task: str
    span_start: Instant
    span_end: Instant
    reached: Instant
    stopped: bool = False
    """No chunk is queued or running, since one has failed or was cancelled."""


class TaskDetail(TaskView):
    """A task with its definition and status."""

    description: str | None
    definition: dict[str, Any]
    """The deployed revision as a task file would hold it, or the draft if there is nothing else."""
    draft_definition: dict[str, Any] | None
    failures_in_a_row: int
    last_success: Instant | None
    last_result: Any
    positions: dict[str, PositionValue]
    backfills: list[BackfillView]
    """Those that are not finished."""
    used_by: list[str]
    timed_pauses: list[TimedPause] = Field(default_factory=list)
    """The current and planned timed pauses."""


class NextTimes(View):
    """A schedule in words, and its next times."""

    schedule: str
    timezone: str
    times: list[Instant]
    """In the schedule's zone."""
    paused: bool = False


class SharedDefinition(View):
    """A definition that is not a task, such as a calendar or a connection."""

    kind: str
    name: str
    definition: dict[str, Any]
    source: str
    changed_at: Instant


class AuditEntry(View):
    """One event of the audit trail."""

    id: int
    at: Instant
    actor: str
    action: str
    kind: str
    name: str
    detail: str | None
    reason: str | None


class TaskService(TopicService):
    def show(self, task: str) -> TaskDetail:
        """Return a task with its definition and status."""
        with self.ctx.read() as tx:
            name = self.ctx.task(tx, task).name
            planned = timetable_starts(tx)
            wanted = with_timetables(TaskFilter(names=[name]), planned)
            (row,) = task_list.page(tx, tx.now, wanted, errors_since=tx.now - DAY)
            draft = revisions.drafts(tx, [name]).get(name)
            body = revisions.deployed(tx, [name]).get(name) or draft
            definition = redacted(self.ctx.actor, body.data()) if body else {}
            status = task_status.get(tx, name)
            users = shared_definitions.links_to(tx, "task", [name]) if self.ctx.actor.projects is None else []
            return TaskDetail.of(
                **task_fields(row, planned, self.ctx.actor),
                description=definition.get("description"),
                definition=definition,
                draft_definition=redacted(self.ctx.actor, draft.data()) if draft else None,
                failures_in_a_row=status.failures if status else 0,
                last_success=status.last_success_at if status else None,
                last_result=status.last_result if status else None,
                positions=positions_of(tx, name),
                backfills=[
                    BackfillView.of(each, stopped=not pending_chunk(tx, group_of(tx, each)))
                    for each in backfills.unfinished(tx, name)
                ],
                timed_pauses=not_over(tx, [name]),
                used_by=sorted({f"{link.owner_kind} {link.owner}" for link in users}),
            )

    def next(self, task: str, *, after: When | None = None, count: int = 5) -> NextTimes:
        """Return the schedule in words and its next times; without one, its timetables'. None is in a pause."""
        if not 0 < count <= MAX_TIMES:
            raise Refused(f"Ask for 1 to {MAX_TIMES:,} times, not {count}.")
        with self.ctx.read() as tx:
            row = self.ctx.task(tx, task)
            is_stopped = row.paused_at is not None and row.paused_until is None
            planned = timetable_starts(tx) if row.rule is None and row.revision is not None else None
            if planned and row.name in planned:
                local = zone(planned.timezone(row.name))
                starts = planned.starts(row.name, tx.now if after is None else instant(after, tx.now, local.key))
                return NextTimes(
                    schedule=planned.words(row.name, named=self.ctx.actor.projects is None),
                    timezone=local.key,
                    times=[] if is_stopped else [from_micros(at).astimezone(local) for at in islice(starts, count)],
                    paused=bool(row.paused_at),
                )
            if row.rule is None:
                raise Refused(f"{row.name} has no schedule. Start it with `duly run {row.name}`, or give it one.")
            timeline = parsed.timeline_of(row, catalog.current(tx).calendars)
            pauses = catalog.current(tx).timed_pauses.get(row.name, ())
            since = tx.now if after is None else instant(after, tx.now, timeline.zone.key)
        # From a little earlier, for an occurrence that waits only for its jitter.
        cursor = max(since - timeline.jitter, (row.cursor or 0) if after is None else 0)
        ahead = () if is_stopped else (it.due for it in unpaused_slots(timeline, cursor, pauses) if it.due > since)
        times = [from_micros(due).astimezone(timeline.zone) for due in islice(ahead, count)]
        return NextTimes(
            schedule=row.schedule_description or "", timezone=timeline.zone.key, times=times, paused=bool(row.paused_at)
        )

    def definitions(self, kind: str | None = None) -> list[SharedDefinition]:
        """List the calendars, connections, channels, locks, projects and timetables."""
        kind = kind and one_of(kind, tuple(each for each in MODELS if each != "task"), "kind of shared definition")
        with self.ctx.read() as tx:
            rows = [row for row in shared_definitions.everything(tx) if kind in (None, row.kind)]
        unlimited = self.ctx.actor.projects is None
        return [
            # A URL may hold a token in any part, so only those who could change it get to read it.
            SharedDefinition.of(
                row, source=row.written_by, definition=row.body if may_read(self.ctx.actor, row.kind) else {}
            )
            for row in rows
            if unlimited or (row.kind != "timetable" and (row.kind != "project" or self.ctx.actor.sees(row.name)))
        ]

    def audit(
        self, name: str | None = None, *, actor: str | None = None, limit: int = 100, offset: int = 0
    ) -> list[AuditEntry]:
        """List who changed what, when and why; newest first. `actor` keeps what one user or token did."""
        checked_page(limit, offset)
        name, actor = name and storable(name, "The name"), actor and storable(actor, "The actor")
        with self.ctx.read() as tx:
            rows = audit.search(
                tx, name=name, actor=actor, visible=self.ctx.actor.visibility, limit=limit, offset=offset
            )
        return [AuditEntry.of(row) for row in rows]


def may_read(actor: Actor, kind: str) -> bool:
    """Say whether the caller may read the body of this kind of definition."""
    return kind not in ("connection", "channel") or (actor.can("editor") and actor.projects is None)


def redacted(actor: Actor, data: dict[str, Any]) -> dict[str, Any]:
    """Hide passwords, except from an editor: what is saved again must not lose one."""
    return data if actor.can("editor") else dict(map_text(hide_webhook_secret(data), hide_passwords))
