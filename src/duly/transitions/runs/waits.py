"""Why a queued run has not started. It applies the rules that a claim applies, and changes nothing."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from duly.model.runs.blockers import Blocker, parse_blocker
from duly.store import nodes
from duly.store.definitions import revisions, tasks
from duly.store.runs import lines, runs
from duly.store.runs.lines import Line
from duly.store.tables.coordination import NodeRecord
from duly.store.tables.definitions import TaskRecord
from duly.store.tables.runs import RunRecord
from duly.store.transaction import Tx
from duly.text import command_line, format_instant
from duly.timing.instants import Micros
from duly.transitions.definitions import catalog
from duly.transitions.runs import left_behind, routing
from duly.transitions.runs.blocking import held_by
from duly.transitions.runs.locks import LockConflict, Locks, required_by
from duly.transitions.schedules.pause_history import Pause, pause_now


class WaitReason(NamedTuple):
    cause: str
    text: str
    """Completes "It waits for"."""
    command: str | None = None


def describe_pause(by: str | None, at: Micros | None, reason: str | None, timezone: str, verb: str = "paused") -> str:
    when = format_instant(at, timezone, short=True)
    return f"{verb} by {by} at {when}" + (f" ({reason.rstrip('.')})" if reason else "")


class WaitExplainer:
    """Explains queued runs within one transaction. What it has read for one run serves the next."""

    def __init__(self, tx: Tx, now: Micros, sees: Callable[[str, str], bool] | None = None) -> None:
        self._tx = tx
        self._now = now
        self._sees = sees
        self._tasks: dict[str, TaskRecord | None] = {}
        self._lines: dict[str, Line] = {}
        self._workers: dict[tuple[str, str | None, str | None, str], list[NodeRecord]] = {}
        self._owners: dict[int, tuple[str, str]] = {}

    def of_all(self, queued: Sequence[RunRecord]) -> dict[int, WaitReason]:
        self._tasks |= tasks.named(self._tx, {run.task for run in queued} - self._tasks.keys())
        self._lines |= lines.of_tasks(self._tx, {run.task for run in queued} - self._lines.keys(), self._now)
        return {run.id: self.of(run) for run in queued}

    def of(self, run: RunRecord) -> WaitReason:
        if run.task not in self._tasks:
            self._tasks[run.task] = tasks.get(self._tx, run.task)
        if run.task not in self._lines:
            self._lines |= lines.of_tasks(self._tx, [run.task], self._now)
        task, line = self._tasks[run.task], self._lines[run.task]
        timezone, held = task.timezone if task else "UTC", held_by(run, line)
        if wait := run.approval:
            return WaitReason("approval", wait.describe(timezone), command_line("approve", run.id))
        if run.blocked_by == Blocker.PING:
            deadline = format_instant(run.not_before, timezone, short=True)
            return WaitReason("waiting_for_ping", f"a report from its job, which runs elsewhere, until {deadline}")
        if task and held == Blocker.PAUSE:
            return _paused(task, pause_now(self._tx, task, self._now), "paused")
        if run.not_before is not None and run.not_before > self._now:
            return _delay(run, timezone)
        if task and held == Blocker.HOLD:
            return self._hold(task)
        if held:
            return _turn(run, line, could_be_parallel=bool(task and not task.windowed and run.origin == "hand"))
        return self._lock(run) or self.no_worker(run, run.task) or self._busy_workers(run)

    def no_worker(self, work: RunRecord | TaskRecord, task: str) -> WaitReason | None:
        """Explain why no worker can take a run, or any run of a task. Returns None if one can."""
        if self._eligible(work, task):
            return None
        for node in self._alive:
            if node.state in ("draining", "leaving") and self._serves(node, work):
                words, fix = "is shutting down", command_line("serve")
                if node.state == "draining":
                    words, fix = "is draining", command_line("nodes", "drain", node.service or node.id, "--undo")
                return WaitReason("draining", f"a worker: {node.service or node.id}, which could take it, {words}", fix)
        deployed = self._tasks.get(task)
        if isinstance(work, RunRecord) and deployed and (need := left_behind.old_need(self._tx, work, deployed)):
            kept = f"the run keeps revision {work.revision}, which needs {need}"
            again = f"Once it is cancelled, `{command_line('retry', work.id, '--latest')}` runs it as the task is now"
            text = f"a worker that the task no longer asks for: {kept}. {again}"
            return WaitReason("no_worker", text, command_line("cancel", work.id))
        if work.registered:
            body = revisions.get(self._tx, task, deployed.revision or 0) if deployed else None
            how = " inside `async with scheduler`" if body and body.data().get("isolation") == "loop" else ""
            return WaitReason("no_worker", f"a worker: no program that declares this task is running{how}")
        hosts = routing.hosts_of(self._tx, work.host, work.project)
        wanted = f"the category {work.category}" + (f" on the host {hosts}" if hosts else "")
        flags = ("--category", work.category) if work.category != "default" else ()
        return WaitReason("no_worker", f"a worker: no live worker serves {wanted}", command_line("serve", *flags))

    @cached_property
    def has_scheduler(self) -> bool:
        return any("scheduler" in node.roles for node in self._alive)

    @cached_property
    def _alive(self) -> list[NodeRecord]:
        return nodes.alive(self._tx, self._now)

    @cached_property
    def _locks(self) -> Locks:
        return Locks(self._tx, self._now)

    @cached_property
    def _loads(self) -> dict[str, int]:
        return nodes.loads(self._tx)

    def _eligible(self, work: RunRecord | TaskRecord, task: str) -> list[NodeRecord]:
        key = (work.category, work.host, task if work.registered else None, work.project)
        if key not in self._workers:
            self._workers[key] = routing.eligible_workers(self._tx, self._alive, *key)
        dedicated = (node for node in self._alive if node.only_task == task)
        return self._workers[key] or [node for node in dedicated if self._serves(node, work)]

    def _serves(self, node: NodeRecord, work: RunRecord | TaskRecord) -> bool:
        return routing.serves(self._tx, node, work.category, work.host, work.project)

    def _hold(self, task: TaskRecord) -> WaitReason:
        if task.pause_holds_all:
            return _paused(task, pause_now(self._tx, task, self._now), "paused, with all its runs held,")
        timed = catalog.current(self._tx).timed_pauses.get(task.name, ())
        last = max((it for it in timed if it.holds_all and it.covers(self._now)), key=lambda it: it.end, default=None)
        pause = Pause(last.begins_at, last.paused_by, last.reason, last.ends_at) if last else None
        return _paused(task, pause, "paused, with all its runs held,")

    def _lock(self, run: RunRecord) -> WaitReason | None:
        if not (required := required_by(self._tx, run)):
            return None
        awaited = parse_blocker(run.blocked_by)[1] if run.blocked_by else None
        required = tuple(sorted(required, key=lambda each: each.lock != awaited))  # the stored one, while it is busy
        if (conflict := self._locks.conflict(run.id, required, may_skip=run.attempt == 0)) is None:
            return None
        kind, _, name = conflict.wanted.lock.rpartition(":")
        cause, what = {"project": ("serial", "its turn"), "task": ("overlap", "its turn")}.get(kind, ("lock", "a lock"))
        if conflict.skips and not run.blocked_by:
            what = "a worker to skip it"
        shown = self._visible(conflict)
        if shown is None:
            return WaitReason(cause, f"{what}: the {kind or 'lock'} {name} is taken by a run of another project")
        text = shown.describe()
        by_hand = next((holder for holder in shown.holders if holder.run_id is None), None)
        text = f"{what}: {text[0].lower()}{text[1:]}" + (f" ({by_hand.reason})" if by_hand and by_hand.reason else "")
        if by_hand:
            return WaitReason(cause, text, command_line("lock", "free", name))
        return WaitReason(cause, text, command_line("cancel", shown.reserved_by or shown.holders[0].run_id))

    def _visible(self, conflict: LockConflict) -> LockConflict | None:
        """Leave out the runs of tasks that the caller may not see."""
        if (sees := self._sees) is None:
            return conflict
        ids = {conflict.reserved_by, *(holder.run_id for holder in conflict.holders)}
        if unknown := [run_id for run_id in ids if run_id and run_id not in self._owners]:
            self._owners |= runs.projects_and_tasks(self._tx, unknown)
        seen = {run_id for run_id in ids if run_id is None or sees(*self._owners.get(run_id, ("", "")))}
        holders = [holder for holder in conflict.holders if holder.run_id in seen]
        if conflict.reserved_by not in seen or not (holders or conflict.reserved_by):
            return None
        return conflict._replace(holders=holders)

    def _busy_workers(self, run: RunRecord) -> WaitReason:
        workers = self._eligible(run, run.task)
        if any(self._loads.get(node.id, 0) < node.concurrency for node in workers):
            if pid := self._tx.dialect.run_holder(self._tx.raw, run.id):
                return WaitReason("transaction", f"an open transaction that holds it (PostgreSQL process {pid})")
            return WaitReason("starting", "nothing: a worker is about to take it")
        slots = sum(node.concurrency for node in workers)
        text = f"a free slot: all workers that can take it are busy ({slots} of {slots})"
        return WaitReason("workers_busy", text, command_line("serve", "--roles", "worker"))


def _paused(task: TaskRecord, pause: Pause | None, verb: str) -> WaitReason:
    if pause is None:
        return WaitReason("no_scheduler", "a scheduler to end the task's timed pause", command_line("serve"))
    what = "the end of a pause: the task is" if pause.until else "a resume: the task was"
    return WaitReason("paused", f"{what} {verb} {pause.describe(task.timezone)}", command_line("resume", task.name))


def _turn(run: RunRecord, line: Line, *, could_be_parallel: bool) -> WaitReason:
    advice = " (with `concurrency`, a task's runs go in parallel)" if could_be_parallel else ""
    if line.running:
        text = f"run {line.running} of the same task, which is still running{advice}"
        return WaitReason("overlap", text, command_line("cancel", line.running))
    text = f"run {line.first} of the same task, which is ahead in line{advice}"
    return WaitReason("in_line", text, command_line("why", run.task))


def _delay(run: RunRecord, timezone: str) -> WaitReason:
    when = format_instant(run.not_before, timezone, short=True)
    if run.reason == "condition" and (wait := run.options.condition_wait):
        origin = run.options.timetable
        fix = ("timetable", "run", origin.name, origin.entry) if origin else ("run", run.task, "--force")
        text = f"a condition, until {format_instant(wait.until, timezone, short=True)}: {wait.unmet}"
        return WaitReason("condition", text, command_line(*fix))
    if run.attempt:
        how = f" ({run.message.rstrip('.')})" if run.message else ""
        text = f"its retry at {when}: attempt {run.attempt} failed{how}"
        return WaitReason("retry", text, command_line("logs", "--run", run.id))
    return WaitReason("not_yet", f"its time, {when}")
