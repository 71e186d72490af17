"""What keeps a queued run from starting. It asks the rules that a claim asks, and changes nothing."""

from collections.abc import Callable, Sequence
from functools import cached_property
from shlex import join
from typing import NamedTuple

from duly.model.needs import Need
from duly.store import explaining, nodes, tasks
from duly.store.holds import Hold
from duly.store.transaction import Row, Tx
from duly.timing.instants import SECOND, Micros, from_micros
from duly.timing.zones import zone
from duly.transitions import routing
from duly.transitions.exclusion import Locks, Obstacle


class Reason(NamedTuple):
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


class Waits:
    """For one look at the store: what it has read for one run serves the next."""

    def __init__(self, tx: Tx, now: Micros, sees: Callable[[str], bool] | None = None) -> None:
        self._tx = tx
        self._now = now
        self._sees = sees
        self._tasks: dict[str, Row | None] = {}
        self._lines: dict[str, tuple[int | None, int | None]] = {}
        self._workers: dict[tuple[str, str | None, str | None], list[Row]] = {}
        self._projects: dict[int, str] = {}

    def of_all(self, runs: Sequence[Row]) -> dict[int, Reason]:
        self._tasks |= tasks.named(self._tx, {run.task for run in runs} - self._tasks.keys())
        return {run.id: self.of(run) for run in runs}

    def of(self, run: Row) -> Reason:
        """The text completes "It waits for"."""
        if run.task not in self._tasks:
            self._tasks[run.task] = tasks.get(self._tx, run.task)
        task = self._tasks[run.task]
        timezone, paused = (task.timezone, task.paused_at is not None) if task else ("UTC", False)
        if task and paused and run.pausable:
            words = pause_words(task.paused_by, task.paused_at, task.pause_reason, timezone)
            return Reason("paused", f"a resume: the task was {words}", duly("resume", run.task))
        if run.not_before is not None and run.not_before > self._now:
            return _delay(run, timezone)
        blocked = self._line(run, paused) if run.in_line else None
        if blocked is None and not (run.extras or {}).get("force"):
            blocked = self._lock(run)
        return blocked or self.no_worker(run, run.task) or self._busy_workers(run)

    def no_worker(self, route: Row, task: str) -> Reason | None:
        """`route` is a run or a task."""
        if self._able(route, task):
            return None
        for node in self._alive:
            if node.state in ("draining", "leaving") and "worker" in node.roles and _reaches(node, route):
                mend = duly("nodes", "drain", node.service or node.id, "--undo") if node.state == "draining" else None
                words = "is draining" if node.state == "draining" else "is shutting down"
                return Reason("draining", f"a worker: {node.id}, which could take it, {words}", mend or duly("serve"))
        if route.registered:
            return Reason("no_worker", "a worker: no program that declares this task is running")
        wanted = f"the category {route.category}" + (f" on the host {route.host}" if route.host else "")
        flags = ("--category", route.category) if route.category != "default" else ()
        return Reason("no_worker", f"a worker: no live worker serves {wanted}", duly("serve", *flags))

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
            self._workers[key] = routing.able(self._tx, self._alive, *key)
        return self._workers[key] or [node for node in self._alive if node.only_task == task and _reaches(node, route)]

    def _line(self, run: Row, paused: bool) -> Reason | None:
        if run.task not in self._lines:
            self._lines[run.task] = (
                explaining.running_of(self._tx, run.task, in_line=True),
                explaining.first_pending(self._tx, run.task, self._now, paused=paused, in_line=True),
            )
        running, first = self._lines[run.task]
        if running:
            return Reason("overlap", f"run {running} of the same task, which is still running", duly("cancel", running))
        if first and first < run.id:
            return Reason("in_line", f"run {first} of the same task, which is ahead in line", duly("why", run.task))
        return None

    def _lock(self, run: Row) -> Reason | None:
        needs: tuple[Need, ...] = self._locks.needs(run.needs, run.project)
        obstacles = self._locks.obstacles(run.id, needs)
        if not obstacles:
            return None
        first = obstacles[0]
        kind, _, name = first.need.lock.rpartition(":")
        cause, what = {"project": ("serial", "its turn"), "task": ("overlap", "its turn")}.get(kind, ("lock", "a lock"))
        shown = self._visible(first)
        if shown is None:
            return Reason(cause, f"{what}: the {kind or 'lock'} {name} is taken by a run of another project")
        text = shown.describe()
        by_hand = next((hold for hold in shown.holders if hold.run_id is None), None)
        text = f"{what}: {text[0].lower()}{text[1:]}" + (f" ({by_hand.reason})" if by_hand and by_hand.reason else "")
        if by_hand:
            return Reason(cause, text, duly("lock", "free", name))
        return Reason(cause, text, duly("cancel", shown.reserved_by or shown.holders[0].run_id))

    def _visible(self, obstacle: Obstacle) -> Obstacle | None:
        if self._sees is None:
            return obstacle
        sees = self._sees
        ids = {obstacle.reserved_by, *(hold.run_id for hold in obstacle.holders)}
        if unknown := [run_id for run_id in ids if run_id and run_id not in self._projects]:
            self._projects |= explaining.projects_of(self._tx, unknown)
        seen = {run_id for run_id in ids if run_id is None or sees(self._projects.get(run_id, ""))}
        holders: list[Hold] = [hold for hold in obstacle.holders if hold.run_id in seen]
        if obstacle.reserved_by not in seen or not (holders or obstacle.reserved_by):
            return None
        return obstacle._replace(holders=holders)

    def _busy_workers(self, run: Row) -> Reason:
        able = self._able(run, run.task)
        if any(self._loads.get(node.id, 0) < node.concurrency for node in able):
            return Reason("starting", "nothing: a worker is about to take it")
        slots = sum(node.concurrency for node in able)
        text = f"a free slot: all workers that can take it are busy ({slots} of {slots})"
        return Reason("workers_busy", text, duly("serve", "--roles", "worker"))


def _reaches(node: Row, route: Row) -> bool:
    return (node.categories is None or route.category in node.categories) and route.host in (None, node.host)


def _delay(run: Row, timezone: str) -> Reason:
    when = moment(run.not_before, timezone)
    if run.reason == "condition":
        unmet = (run.message or "").removeprefix("Waiting, since ").rstrip(".")
        deadline = moment((run.extras or {}).get("waiting_until", run.not_before), timezone)
        origin = (run.extras or {}).get("timetable")
        mend = duly("timetable", "run", origin["name"], origin["entry"]) if origin else duly("run", run.task, "--force")
        return Reason("condition", f"a condition, until {deadline}: {unmet}", mend)
    if run.attempt:
        how = f" ({run.message.rstrip('.')})" if run.message else ""
        text = f"its retry at {when}: attempt {run.attempt} failed{how}"
        return Reason("retry", text, duly("logs", "--run", run.id))
    return Reason("not_yet", f"its time, {when}")
