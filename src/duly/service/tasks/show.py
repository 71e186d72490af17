"""One task in full, its next times, the shared definitions and the audit trail."""

from datetime import datetime
from itertools import islice
from typing import Any

from duly.errors import Refused
from duly.model.bundle import MODELS
from duly.model.passwords import hide_passwords
from duly.model.secrets import map_text
from duly.service.context import ServiceContext, When, checked_page, instant, one_of, storable
from duly.service.tasks.list import TaskView, task_fields, timetabled, with_timetables
from duly.service.views import Instant, View
from duly.store.admin import audit
from duly.store.definitions import revisions, shared_definitions, task_list
from duly.store.definitions.task_list import TaskFilter
from duly.store.runs import backfills, task_status
from duly.timing.instants import DAY, from_micros
from duly.timing.zones import zone
from duly.transitions.definitions import catalog, parsed

MOST_TIMES = 10_000


class BackfillView(View):
    id: int
    task: str
    span_start: Instant
    span_end: Instant
    reached: Instant


class TaskDetail(TaskView):
    description: str | None
    definition: dict[str, Any]
    """The deployed revision as a task file would hold it, or the draft if there is nothing else."""
    draft_definition: dict[str, Any] | None
    failures_in_a_row: int
    last_success: Instant | None
    last_result: Any
    positions: dict[str, Instant]
    backfills: list[BackfillView]
    """Those that are not finished."""
    used_by: list[str]


class NextTimes(View):
    schedule: str
    timezone: str
    times: list[Instant]
    """In the schedule's zone."""
    paused: bool = False


class SharedDefinition(View):
    kind: str
    name: str
    definition: dict[str, Any]
    source: str
    changed_at: Instant


class AuditEntry(View):
    id: int
    at: Instant
    actor: str
    action: str
    kind: str
    name: str
    detail: str | None
    reason: str | None


class Showing(ServiceContext):
    def show(self, task: str) -> TaskDetail:
        with self._reading() as tx:
            name = self._task(tx, task).name
            planned = timetabled(tx)
            row = task_list.page(
                tx, tx.now, with_timetables(TaskFilter(names=[name]), planned), errors_since=tx.now - DAY
            )[0]
            draft = revisions.drafts(tx, [name]).get(name)
            body = revisions.deployed(tx, [name]).get(name) or draft
            definition = self._shown(body.data()) if body else {}
            standing = task_status.get(tx, name)
            users = shared_definitions.links_to(tx, "task", [name]) if self._actor.projects is None else []
            return TaskDetail.of(
                row,
                **task_fields(row, planned, self._actor),
                description=definition.get("description"),
                definition=definition,
                draft_definition=self._shown(draft.data()) if draft else None,
                failures_in_a_row=standing.failures if standing else 0,
                last_success=standing.last_success_at if standing else None,
                last_result=standing.last_result if standing else None,
                positions=task_status.positions_of(tx, name),
                backfills=[BackfillView.of(each) for each in backfills.unfinished(tx, name)],
                used_by=sorted({f"{link.owner_kind} {link.owner}" for link in users}),
            )

    def next(self, task: str, *, after: When | None = None, count: int = 5) -> NextTimes:
        """The task's schedule in words, and its next times; without one, its timetables'. A paused task has none."""
        if not 0 < count <= MOST_TIMES:
            raise Refused(f"Ask for 1 to {MOST_TIMES:,} times, not {count}.")
        with self._reading() as tx:
            row = self._task(tx, task)
            if row.rule is None and row.revision is not None and (planned := timetabled(tx)) and row.name in planned:
                local = zone(planned.timezone(row.name))
                starts = planned.starts(row.name, tx.now if after is None else instant(after, tx.now, local.key))
                return NextTimes(
                    schedule=planned.words(row.name, named=self._actor.projects is None),
                    timezone=local.key,
                    times=[] if row.paused_at else [from_micros(at).astimezone(local) for at in islice(starts, count)],
                    paused=bool(row.paused_at),
                )
            if row.rule is None:
                raise Refused(f"{row.name} has no schedule. Start it with `duly run {row.name}`, or give it one.")
            timeline = parsed.timeline(row.name, row.rule, row.anchor, catalog.current(tx).calendars)
            since = tx.now if after is None else instant(after, tx.now, timeline.zone.key)
        # From a little earlier, for an occurrence that waits only for its jitter.
        cursor = max(since - timeline.jitter, row.cursor if after is None else 0)
        times: list[datetime] = []
        while row.paused_at is None and len(times) < count and (slot := timeline.next_open(cursor)):
            cursor = slot.at
            if slot.due > since:
                times.append(from_micros(slot.due).astimezone(timeline.zone))
        return NextTimes(schedule=row.sentence, timezone=timeline.zone.key, times=times, paused=bool(row.paused_at))

    def definitions(self, kind: str | None = None) -> list[SharedDefinition]:
        """Calendars, connections, channels, locks, projects and timetables."""
        kind = kind and one_of(kind, tuple(each for each in MODELS if each != "task"), "kind of shared definition")
        with self._reading() as tx:
            rows = [row for row in shared_definitions.everything(tx) if kind in (None, row.kind)]
        unlimited = self._actor.projects is None
        return [
            # A URL may hold a token in any part, so only those who could change it get to read it.
            SharedDefinition.of(row, source=row.written_by, definition=row.body if self._may_read(row.kind) else {})
            for row in rows
            if unlimited or (row.kind != "timetable" and (row.kind != "project" or self._actor.sees(row.name)))
        ]

    def audit(self, name: str | None = None, *, limit: int = 100, offset: int = 0) -> list[AuditEntry]:
        """Who changed what, when and why; newest first."""
        checked_page(limit, offset)
        name = name and storable(name, "The name")
        with self._reading() as tx:
            rows = audit.search(tx, name=name, projects=self._actor.projects, limit=limit, offset=offset)
        return [AuditEntry.of(row) for row in rows]

    def _may_read(self, kind: str) -> bool:
        return kind not in ("connection", "channel") or (self._actor.can("editor") and self._actor.projects is None)

    def _shown(self, data: dict[str, Any]) -> dict[str, Any]:
        """An editor gets it as written, since what is saved again must not lose a password."""
        return data if self._actor.can("editor") else dict(map_text(data, hide_passwords))
