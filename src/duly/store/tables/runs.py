"""Runs, and what they leave behind."""

import json
from typing import Annotated, Any, NamedTuple

import sqlalchemy as sa

from duly.model.runs.blockers import TIMED
from duly.model.runs.options import NO_OPTIONS, ApprovalWait, RunOptions, StopRequest
from duly.model.runs.overrides import MARKED
from duly.model.runs.state import ENDED, PENDING, RETRYABLE, RunState
from duly.store.tables.base import (
    KEY,
    Count,
    Encoded,
    Flag,
    Int32,
    Json,
    Key,
    Serial,
    Stored,
    index,
    one_of,
    table,
    to_json,
)
from duly.timing.instants import Micros

_OPTIONS = Encoded(
    lambda options: to_json(options.to_data()),
    lambda text: RunOptions.from_data(json.loads(text)) if text else NO_OPTIONS,
)
_STOP = Encoded(lambda stop: stop and to_json(stop._asdict()), lambda text: text and StopRequest(**json.loads(text)))
_State = Annotated[RunState, Stored(Encoded(str, RunState))]


class RunRecord(NamedTuple):
    """A run, with its latest attempt."""

    id: Serial
    task: Key
    revision: Int32
    project: Key
    category: Key
    host: str | None
    priority: Int32
    registered: bool
    serial: bool  # waits for the task's other serial runs
    required_locks: str | None
    pausable: bool
    origin: str
    source: Key | None
    occurrence: Micros
    due_at: Micros
    nominal_at: Micros
    not_before: Micros | None
    params: Json[dict[str, Any]] | None  # only those that differ from the revision's
    force: Flag
    draft: Flag
    expect: Json[dict[str, Any]] | None  # a timetable entry's, whose keys replace the task's
    options: Annotated[RunOptions, Stored(_OPTIONS, nullable=True)]
    state: _State
    reason: str | None
    message: str | None
    occurrences: Annotated[int, Stored(sa.BigInteger(), "1")]  # a skipped or missed record may stand for many
    last_due_at: Micros | None
    attempt: Count
    failures: Count
    fencing_token: Count  # grows with each claim; a worker's write must carry the current one
    worker: Key | None
    stop: Annotated[StopRequest, Stored(_STOP)] | None
    started_at: Micros | None
    ended_at: Micros | None
    exit_code: Int32 | None
    window_start: Micros | None
    window_end: Micros | None
    result: Json[Any] | None
    rows_read: int | None
    rows_written: int | None
    read_time: Micros | None
    write_time: Micros | None
    errors: int | None
    cpu_time: Micros | None
    peak_memory: int | None
    progress: float | None
    blocked_by: Key | None  # see model/runs/blockers.py; a claim looks only at queued runs that have none
    business_date: Annotated[str, KEY._replace(default="''")]  # SQLite adds a NOT NULL column only with a default
    key: Key | None  # the caller's own name for it, which no other pending run has
    concurrent: Flag  # its task had `concurrency` when it was last claimed

    @property
    def duration(self) -> Micros | None:
        return None if self.started_at is None or self.ended_at is None else self.ended_at - self.started_at

    @property
    def approval(self) -> ApprovalWait | None:
        """The approval that it waits for."""
        return self.options.approval if self.state == RunState.QUEUED else None

    def unmarked(self) -> "RunRecord":
        """Return the run as it really ended, before any mark."""
        if self.reason != MARKED or not (was := self.options.overrides[-1]["was"]):
            return self
        return self._replace(state=RunState(was["state"]), reason=was["reason"], message=was["message"])


class AttemptRecord(NamedTuple):
    """An earlier attempt of a run."""

    run_id: int
    attempt: Int32
    revision: Int32
    state: _State
    reason: str | None
    message: str | None
    worker: str | None
    exit_code: Int32 | None
    started_at: Micros | None
    ended_at: Micros | None


class PartRecord(NamedTuple):
    """A step or an item of a run."""

    run_id: int
    step: Key
    item: Key
    state: str
    attempt: Int32
    position: Int32
    started_at: Micros | None
    ended_at: Micros | None
    reason: str | None
    message: str | None
    exit_code: Int32 | None
    result: Json[Any] | None
    value: Json[Any] | None


class NoteRecord(NamedTuple):
    """A value that an attempt saves for later attempts."""

    run_id: int
    name: Key
    value: Json[Any]


class LogRecord(NamedTuple):
    id: Serial
    run_id: int
    fencing_token: Int32
    line: Int32 | None  # a job's own lines are numbered, so that a repeated write doubles nothing
    attempt: Int32
    task: Key
    project: Key
    at: Micros
    level: str
    text: str
    step: str | None
    item: str | None
    rank: Annotated[int, Stored(sa.Integer(), "1")]  # OPENING, OUTPUT or CLOSING


class SampleRecord(NamedTuple):
    """An ended attempt, until it is rolled up into the trends. That keeps the sums off the hot path."""

    id: Serial
    task: Key
    at: Micros
    duration: Micros
    failed: bool
    rows_read: int | None
    rows_written: int | None
    read_time: Micros | None
    write_time: Micros | None
    errors: int | None


class TaskStatusRecord(NamedTuple):
    """A task's last result and watermark. Apart from `tasks`, so that workers and schedulers share no row."""

    task: Key
    last_run_id: int | None
    last_state: str | None
    last_run_at: Micros | None
    last_success_at: Micros | None
    last_result: Json[Any] | None
    failures: Count  # in a row
    watermark: Micros | None
    moves: Count  # of the watermark by hand; a run that began before one cannot overwrite it


class PositionRecord(NamedTuple):
    task: Key
    name: Key
    at: Micros


class BackfillRecord(NamedTuple):
    id: Serial
    task: Key
    span_start: Micros
    span_end: Micros
    reached: Micros
    chunk: Micros | None
    root_id: int | None  # with `--downstream`: the backfill that this one goes along with


IS_RETRYABLE = f"state {one_of(RETRYABLE)}"
# An index on an expression, or a partial one, serves only the queries that repeat it word for word.
_READY = "state = 'queued' AND blocked_by IS NULL"
_DELAYED = f"blocked_by {one_of(TIMED)}"
# Which workers may take a run. No category's name holds a slash.
_ROUTE = "(category || CASE WHEN registered THEN '/registered/' ELSE '//' END || coalesce(host, ''))"
FOR_LATER, IN_LINE, IN_LINE_PAUSABLE = -1, 1, 2
"""Values of LINE. The first is for a run that a person or a program has queued for a time that is still ahead."""
_LINE = (
    "(CASE WHEN blocked_by = 'due' AND origin = 'hand' THEN -1 "
    "WHEN NOT serial OR blocked_by = 'due' THEN 0 WHEN pausable THEN 2 ELSE 1 END)"
)
_SLOT = "(CASE WHEN concurrent THEN id ELSE 0 END)"

IS_READY = sa.literal_column(_READY, sa.Boolean())
IS_DELAYED = sa.literal_column(_DELAYED, sa.Boolean())
ROUTE = sa.literal_column(_ROUTE, sa.Text())
LINE = sa.literal_column(_LINE, sa.Integer())

runs = table(
    "runs",
    RunRecord,
    sa.CheckConstraint(
        f"CASE WHEN ended_at IS NULL THEN state {one_of(PENDING)} ELSE state {one_of(ENDED)} END", "duly_runs_state"
    ),
    sa.CheckConstraint("CASE WHEN blocked_by IS NULL THEN true ELSE state = 'queued' END", "duly_runs_blocked_by"),
    # Both the last defence against a doubled occurrence, and each task's history in order.
    index("runs_occurrence", "task", "occurrence", "source", unique=True),
    index("runs_queue", sa.text(_ROUTE), sa.text("priority DESC"), "due_at", "task", "id", where=_READY),
    index(
        "runs_blocked", "blocked_by", sa.text("priority DESC"), "due_at", "task", "id", where="blocked_by IS NOT NULL"
    ),
    index("runs_registered", "task", sa.text("priority DESC"), "due_at", "id", where=f"{_READY} AND registered"),
    index("runs_key", "key", where="key IS NOT NULL AND ended_at IS NULL", unique=True),
    index("runs_ended_key", "key", where="key IS NOT NULL AND ended_at IS NOT NULL"),
    index("runs_delayed", "not_before", where=_DELAYED),
    index("runs_contended", "id", where="state = 'queued' AND required_locks IS NOT NULL"),
    index("runs_pending", "task", sa.text(_LINE), "id", where="ended_at IS NULL"),
    index("runs_one_at_a_time", "task", sa.text(_SLOT), where="state = 'running' AND serial", unique=True),
    index("runs_running", "worker", where="state = 'running'"),
    index("runs_requeued", "task", where="state = 'queued' AND fencing_token > 0"),
    index("runs_ended", "ended_at", where="ended_at IS NOT NULL"),
    index("runs_dated", "business_date", "task", "ended_at", where="ended_at IS NOT NULL"),
    index("runs_retryable", "state", "id", where=IS_RETRYABLE),
    sqlite_autoincrement=True,  # never give a pruned run's id to another
)
attempts = table("attempts", AttemptRecord, key="run_id attempt")
parts = table("parts", PartRecord, key="run_id step item")
notes = table("notes", NoteRecord, key="run_id name")
logs = table(
    "logs",
    LogRecord,
    index("logs_run", "run_id", "fencing_token", "line", unique=True),
    index("logs_task", "task", "at"),
    index("logs_time", "at"),
    sqlite_autoincrement=True,
)
samples = table("samples", SampleRecord)
task_status = table(
    "task_status",
    TaskStatusRecord,
    key="task",
    sqlite_with_rowid=False,
    postgresql_with={"fillfactor": 40},  # space for each row's next version, which then needs no new index entry
)
positions = table("positions", PositionRecord, key="task name")
backfills = table("backfills", BackfillRecord, index("backfills_task", "task"), sqlite_autoincrement=True)
