"""What keeps a queued run from starting. It asks the rules that a claim asks, and changes nothing."""

from collections.abc import Callable, Sequence
from functools import cached_property
from shlex import join
from typing import NamedTuple

from duly.model.tasks.resources import RequiredLock
from duly.store import nodes
from duly.store.definitions import tasks
from duly.store.runs import runs
from duly.store.runs.lock_holders import LockHolder
from duly.store.transaction import Row, Tx
from duly.timing.instants import SECOND, Micros, from_micros
from duly.timing.zones import zone
from duly.transitions.runs import routing
from duly.transitions.runs.locks import Locks, Obstacle


class WaitReason(NamedTuple):
    cause: str
    text: str
    command: str | None = None


def duly(*words: object) -> str:
    """A command that can be pasted into a shell."""
    return join(["duly", *map(str, words)])


def moment(at: Micros, timezone: str) -> str:
    local = from_micros(at).astimezone(zone(timezone))
    return local.strftime("%Y-%m-%d %H:%M:%S %Z" if at // SECOND % 60 else "%Y-%m-%d %H:%M %Z")


def pause_words(by: str, at: Micros, reason: str | None, timezone: str) -> str:
    return f"paused by {by} at {moment(at, timezone)}" + (f" ({reason.rstrip('.')})" if reason else "")


class WaitExplainer:
    """For one look at the store: what it has read for one run serves the next."""

    def __init__(self, tx: Tx, now: Micros, sees: Callable[[str], bool] | None = None) -> None:
        self._tx = tx
        self._now = now
        self._sees = sees
        self._tasks: dict[str, Row | None] = {}
        self._lines: dict[str, tuple[int | None, int | None]] = {}
        self._workers: dict[tuple[str, str | None, str | None], list[Row]] = {}
        self._projects: dict[int, str] = {}

    def of_all(self, runs: Sequence[Row]) -> dict[int, WaitReason]:
        self._tasks |= tasks.named(self._tx, {run.task for run in runs} - self._tasks.keys())
        return {run.id: self.of(run) for run in runs}

    def of(self, run: Row) -> WaitReason:
        """The text completes "It waits for"."""
        if run.task not in self._tasks:
            self._tasks[run.task] = tasks.get(self._tx, run.task)
        task = self._tasks[run.task]
        timezone, paused = (task.timezone, task.paused_at is not None) if task else ("UTC", False)
        if task and paused and run.pausable:
            words = pause_words(task.paused_by, task.paused_at, task.pause_reason, timezone)
            return WaitReason("paused", f"a resume: the task was {words}", duly("resume", run.task))
        if run.not_before is not None and run.not_before > self._now:
            return _delay(run, timezone)
        blocked = self._line(run, paused) if run.in_line else None
        if blocked is None and not (run.extras or {}).get("force"):
            blocked = self._lock(run)
        return blocked or self.no_worker(run, run.task) or self._busy_workers(run)

    def no_worker(self, route: Row, task: str) -> WaitReason | None:
        """`route` is a run or a task."""
        if self._able(route, task):
            return None
        for node in self._alive:
            if node.state in ("draining", "leaving") and "worker" in node.roles and _reaches(node, route):
                mend = duly("nodes", "drain", node.service or node.id, "--undo") if node.state == "draining" else None
                words = "is draining" if node.state == "draining" else "is shutting down"
                return WaitReason(
                    "draining", f"a worker: {node.id}, which could take it, {words}", mend or duly("serve")
                )
        if route.registered:
            return WaitReason("no_worker", "a worker: no program that declares this task is running")
        wanted = f"the category {route.category}" + (f" on the host {route.host}" if route.host else "")
        flags = ("--category", route.category) if route.category != "default" else ()
        return WaitReason("no_worker", f"a worker: no live worker serves {wanted}", duly("serve", *flags))

    @cached_property
    def has_scheduler(self) -> bool:
        return any("scheduler" in node.roles for node in self._alive)

    @cached_property
    def _alive(self) -> Sequence[Row]:
        return nodes.alive(self._tx, self._now)

    @cached_property
    def _locks(self) -> Locks:
        return Locks(self._tx, self._now)

    @cached_property
    def _loads(self) -> dict[str, int]:
        return nodes.loads(self._tx)

    def _able(self, route: Row, task: str) -> list[Row]:
        key = (route.category, route.host, task if route.registered else None)
        if key not in self._workers:
            self._workers[key] = routing.eligible_workers(self._tx, self._alive, *key)
        return self._workers[key] or [node for node in self._alive if node.only_task == task and _reaches(node, route)]

    def _line(self, run: Row, paused: bool) -> WaitReason | None:
        if run.task not in self._lines:
            self._lines[run.task] = (
                runs.running_of(self._tx, run.task, in_line=True),
                runs.first_pending(self._tx, run.task, self._now, paused=paused, in_line=True),
            )
        running, first = self._lines[run.task]
        if running:
            return WaitReason(
                "overlap", f"run {running} of the same task, which is still running", duly("cancel", running)
            )
        if first and first < run.id:
            return WaitReason("in_line", f"run {first} of the same task, which is ahead in line", duly("why", run.task))
        return None

    def _lock(self, run: Row) -> WaitReason | None:
        needs: tuple[RequiredLock, ...] = self._locks.needs(run.needs, run.project)
        obstacles = self._locks.obstacles(run.id, needs)
        if not obstacles:
            return None
        first = obstacles[0]
        kind, _, name = first.need.lock.rpartition(":")
        cause, what = {"project": ("serial", "its turn"), "task": ("overlap", "its turn")}.get(kind, ("lock", "a lock"))
        shown = self._visible(first)
        if shown is None:
            return WaitReason(cause, f"{what}: the {kind or 'lock'} {name} is taken by a run of another project")
        text = shown.describe()
        by_hand = next((hold for hold in shown.holders if hold.run_id is None), None)
        text = f"{what}: {text[0].lower()}{text[1:]}" + (f" ({by_hand.reason})" if by_hand and by_hand.reason else "")
        if by_hand:
            return WaitReason(cause, text, duly("lock", "free", name))
        return WaitReason(cause, text, duly("cancel", shown.reserved_by or shown.holders[0].run_id))

    def _visible(self, obstacle: Obstacle) -> Obstacle | None:
        if self._sees is None:
            return obstacle
        sees = self._sees
        ids = {obstacle.reserved_by, *(hold.run_id for hold in obstacle.holders)}
        if unknown := [run_id for run_id in ids if run_id and run_id not in self._projects]:
            self._projects |= runs.projects_of(self._tx, unknown)
        seen = {run_id for run_id in ids if run_id is None or sees(self._projects.get(run_id, ""))}
        holders: list[LockHolder] = [hold for hold in obstacle.holders if hold.run_id in seen]
        if obstacle.reserved_by not in seen or not (holders or obstacle.reserved_by):
            return None
        return obstacle._replace(holders=holders)

    def _busy_workers(self, run: Row) -> WaitReason:
        able = self._able(run, run.task)
        if any(self._loads.get(node.id, 0) < node.concurrency for node in able):
            return WaitReason("starting", "nothing: a worker is about to take it")
        slots = sum(node.concurrency for node in able)
        text = f"a free slot: all workers that can take it are busy ({slots} of {slots})"
        return WaitReason("workers_busy", text, duly("serve", "--roles", "worker"))


def _reaches(node: Row, route: Row) -> bool:
    return (node.categories is None or route.category in node.categories) and route.host in (None, node.host)


def _delay(run: Row, timezone: str) -> WaitReason:
    when = moment(run.not_before, timezone)
    if run.reason == "condition":
        unmet = (run.message or "").removeprefix("Waiting, since ").rstrip(".")
        deadline = moment((run.extras or {}).get("waiting_until", run.not_before), timezone)
        origin = (run.extras or {}).get("timetable")
        mend = duly("timetable", "run", origin["name"], origin["entry"]) if origin else duly("run", run.task, "--force")
        return WaitReason("condition", f"a condition, until {deadline}: {unmet}", mend)
    if run.attempt:
        how = f" ({run.message.rstrip('.')})" if run.message else ""
        text = f"its retry at {when}: attempt {run.attempt} failed{how}"
        return WaitReason("retry", text, duly("logs", "--run", run.id))
    return WaitReason("not_yet", f"its time, {when}")
