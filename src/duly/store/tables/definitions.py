"""Tasks, revisions, shared definitions and the audit trail."""

from typing import Annotated, Any, NamedTuple

import sqlalchemy as sa

from duly.model.runs.state import Kind
from duly.store.tables.base import KEY, Flag, Int32, Json, Key, Serial, index, table
from duly.timing.instants import Micros
from duly.timing.rules import MAX_INSTANT


class MetaRecord(NamedTuple):
    name: Key
    value: str


class TaskRecord(NamedTuple):
    """A task: its revisions, what scheduling needs of its definition, and where its schedule stands."""

    name: Key
    revision: Int32 | None  # the deployed one; none while there is only a draft
    draft: Int32 | None
    written_by: str
    zone_implied: bool
    created_at: Micros
    changed_at: Micros
    # Copied from the revision, so that scheduling and listing parse no definition.
    project: Key
    category: Key
    host: str | None
    priority: Int32
    registered: bool
    serial: bool
    required_locks: str | None
    windowed: bool
    watched: bool  # has expectations
    expects_success: Flag  # has `success_every`
    names_channels: Flag
    pipeline: str
    timezone: str
    kind: str | None
    untimed: Flag  # its kind of schedule waits for something other than the clock
    rule: str | None  # the schedule, as JSON
    schedule_description: str | None
    # Where the schedule stands.
    anchor: Micros | None  # when its timing was saved, which stands in for a missing start
    epoch: Micros | None  # names the source of its runs
    cursor: Micros | None  # every occurrence up to here is accounted for
    next_due: Micros | None
    next_run: Micros | None  # as next_due, but skipping closed days
    ends_at: Micros | None
    paused_at: Micros | None
    paused_by: str | None
    pause_reason: str | None
    resumed_at: Micros | None
    paused_until: Micros | None  # the end of the current pause, if it has one
    pause_changes_at: Micros | None  # when a timed pause next begins or ends
    pause_holds_all: Flag  # the pause with no end also holds the runs that a person or a program has queued
    hold_ended_at: Micros | None  # when a pause that held all runs last ended
    # Limits, copied from the revision.
    concurrency: int | None
    keep_runs: int | None
    keep_runs_for: Micros | None
    report_within: Micros | None  # set for an external task: how long after its due time the first report may come


class TimedPauseRecord(NamedTuple):
    """A pause that begins or ends at a set time."""

    id: Serial
    task: Key
    begins_at: Micros
    ends_at: Micros | None
    paused_by: str
    reason: str | None
    scope: str  # whether the task was named, or paused with others
    holds_all: Flag = False

    @property
    def end(self) -> Micros:
        return MAX_INSTANT if self.ends_at is None else self.ends_at

    def covers(self, at: Micros) -> bool:
        return self.begins_at <= at < self.end


class RevisionRecord(NamedTuple):
    """A task as JSON in three parts, so that tasks which differ only in parameters or times are parsed once."""

    task: Key
    number: Int32
    definition: str
    params: str | None
    schedule: str | None
    saved_at: Micros
    saved_by: str


class DefinitionRecord(NamedTuple):
    """A calendar, channel, connection, lock, project or timetable."""

    kind: Annotated[Kind, KEY]
    name: Key
    body: Json[dict[str, Any]]
    written_by: str
    changed_at: Micros


class Link(NamedTuple):
    """A reference from one definition to another."""

    owner_kind: Key
    owner: Key
    target_kind: Key
    target: Key
    role: Key  # "event", "step", "follows" or "use"


class AppliedFileRecord(NamedTuple):
    source: Key
    digest: str


class AuditRecord(NamedTuple):
    id: Serial
    at: Micros
    actor: str
    action: str
    kind: str
    name: Key
    project: Key | None
    detail: str | None
    reason: str | None


_HAS_LIMITS = "coalesce(concurrency, keep_runs, keep_runs_for) > 0"
HAS_LIMITS = sa.literal_column(_HAS_LIMITS, sa.Boolean())

meta = table("meta", MetaRecord, key="name")
tasks = table(
    "tasks",
    TaskRecord,
    index("tasks_due", "next_due", sa.text("priority DESC"), "name", where="next_due IS NOT NULL"),
    index("tasks_external", "name", where="report_within IS NOT NULL"),
    index("tasks_limited", "name", where=_HAS_LIMITS),
    index("tasks_paused", "name", where="paused_at IS NOT NULL"),
    index("tasks_pause_changes", "pause_changes_at", where="pause_changes_at IS NOT NULL"),
    index("tasks_untimed", "kind", where="untimed"),
    index("tasks_watched", "name", where="watched"),
    key="name",
)
timed_pauses = table("timed_pauses", TimedPauseRecord, index("timed_pauses_task", "task"))
revisions = table("revisions", RevisionRecord, key="task number", sqlite_with_rowid=False)
definitions = table("definitions", DefinitionRecord, key="kind name")
links = table("links", Link, index("links_target", "target_kind", "target"), key=" ".join(Link._fields))
applied_files = table("applied_files", AppliedFileRecord, key="source")
IS_REPAIR = "action IN ('mark', 'retry')"
audit = table("audit", AuditRecord, index("audit_subject", "name", "id"), index("audit_repairs", "at", where=IS_REPAIR))
