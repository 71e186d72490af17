"""Collects all that the checker needs. The store is read with plain SQL, not through the product's own views."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from chaos import execution_log
from chaos.execution_log import Execution
from chaos.repairs import RepairLog
from chaos.workload import EXTERNAL, Workload
from duly.store.database import Store
from duly.timing.instants import Micros

ALERTS = "alerts in the outbox"
PENDING = {
    "runs that have not ended": "duly_runs WHERE ended_at IS NULL OR state IN ('queued', 'running')",
    "schedules with an occurrence to come": "duly_tasks WHERE next_due IS NOT NULL",
    "locks that are held": "duly_lock_holders",
    "undelivered events": "duly_events",
    ALERTS: "duly_alerts WHERE state = 'pending'",
}


class Run(NamedTuple):
    id: int
    task: str
    origin: str
    occurrence: Micros
    last_due_at: Micros | None
    occurrences: int
    state: str
    reason: str | None
    attempt: int
    result: str | None
    options: str | None
    window_start: Micros | None
    window_end: Micros | None


class Attempt(NamedTuple):
    state: str
    reason: str | None
    message: str | None
    worker: str

    @property
    def was_lost(self) -> bool:
        """Whether its worker was lost. If the run was being stopped, only the message says so."""
        return self.reason == "worker_lost" or f"{self.worker} stopped answering" in (self.message or "")


class AuditEvent(NamedTuple):
    action: str
    at: Micros
    detail: str | None


class FaultFreeSpan(NamedTuple):
    """The time in which operators raced and no fault was injected."""

    began: Micros
    ended: Micros
    began_monotonic: float


@dataclass
class Evidence:
    workload: Workload
    executions: list[Execution]
    messages: list[str]
    runs: list[Run]
    attempts: dict[tuple[int, int], Attempt]
    audit: dict[str, list[AuditEvent]]
    watermarks: dict[str, Micros]
    pending: dict[str, int]
    pinged: list[tuple[int, str]]
    """The lines that pings have logged, each with its run."""
    sent: dict[str, list[str]] = field(default_factory=dict)
    """By task, the names of the files, deliveries and outside jobs."""
    repairs: RepairLog = field(default_factory=RepairLog)
    processes_left: list[str] = field(default_factory=list)
    deadlocks: list[str] = field(default_factory=list)
    fault_free: FaultFreeSpan | None = None

    def runs_by_task(self) -> dict[str, list[Run]]:
        grouped = defaultdict(list)
        for run in self.runs:
            grouped[run.task].append(run)
        return grouped


def pending(store: Store) -> dict[str, int]:
    with store.read() as tx:
        counts = {what: tx.query(f"SELECT count(*) FROM {rows}")[0][0] for what, rows in PENDING.items()}
    return {what: count for what, count in counts.items() if count}


def deadlocks_in(server_log: str) -> list[str]:
    """Return each deadlock's statements from PostgreSQL's log. Its statistics would not survive a crash."""
    found = re.findall(r"ERROR: +deadlock detected\n(.*?)HINT:", server_log, re.DOTALL)
    return [" ".join(detail.split()) for detail in found]


def gather(store: Store, workload: Workload, messages: list[str]) -> Evidence:
    attempt_columns = "attempt, state, reason, message, worker"
    audit = defaultdict(list)
    with store.read() as tx:
        runs = tx.query(f"SELECT {', '.join(Run._fields)} FROM duly_runs ORDER BY id")
        attempts = tx.query(
            f"SELECT run_id, {attempt_columns} FROM duly_attempts "
            f"UNION ALL SELECT id, {attempt_columns} FROM duly_runs WHERE started_at IS NOT NULL"
        )
        for task, *event in tx.query("SELECT name, action, at, detail FROM duly_audit ORDER BY id"):
            audit[task].append(AuditEvent(*event))
        watermarks = dict(tx.query("SELECT task, watermark FROM duly_task_status"))
        pinged = tx.query(f"SELECT run_id, text FROM duly_logs WHERE task = '{EXTERNAL}'")
    return Evidence(
        workload,
        execution_log.read(workload.log_path),
        messages,
        list(map(Run._make, runs)),
        {row[:2]: Attempt._make(row[2:]) for row in attempts},
        audit,
        watermarks,
        pending(store),
        [(run_id, text) for run_id, text in pinged],
    )
