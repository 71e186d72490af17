"""Tracks the state of a run's steps and items, and saves it to the store."""

import itertools
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from typing import Any, Protocol

from duly.execution.scope import Scope
from duly.model.runs.outcome import Measures, Outcome, Part
from duly.model.tasks.approval import APPROVED
from duly.model.tasks.step_paths import is_within
from duly.model.tasks.task import Task


class Fenced(Exception):
    """The attempt is no longer this worker's. Whoever catches it does nothing more for the run, not even an undo."""


class AttemptStore(Protocol):
    """An attempt's durable records. Safe in any thread. A write waits out an outage, or raises Fenced."""

    def mark_started(self) -> None:
        """Record that the conditions hold and the work starts. Needed only where conditions were checked."""

    def load_parts(self) -> list[Part]:
        """Return what this run has recorded so far, earlier attempts included, by position."""

    def save_parts(self, parts: Sequence[Part]) -> None:
        """Insert or replace, in one transaction."""

    def steps_on_hold(self) -> bool:
        """Return whether later steps must wait, as under a suspended timetable."""

    def check_expectations(self, measures: Measures | None) -> Outcome | None:
        """Return a failure if the finished work has broken an expectation whose reaction is `fail`."""

    def subtasks(self) -> Mapping[str, Task]:
        """Return the pinned revisions of the tasks that `task:` steps name, at any depth."""


class StepProgress:
    """A run's parts, in memory. Safe in any thread. Nothing is durable before `flush` has returned."""

    def __init__(self, store: AttemptStore, attempt: int) -> None:
        self._store, self._attempt = store, attempt
        self._parts: defaultdict[str, dict[str, Part]] = defaultdict(dict)
        self._unwritten: dict[tuple[str, str], Part] = {}
        self._lock = threading.Lock()
        self._writing = threading.Lock()
        earlier = store.load_parts()
        for part in earlier:
            self._parts[part.step][part.item] = copy(part)
        self.approved_attempt = max((part.attempt for part in earlier if part.reason == APPROVED), default=0)
        """The last attempt whose work a person has seen and approved."""
        self._positions = itertools.count(max((part.position for part in earlier), default=0) + 1)

    def find(self, scope: Scope) -> Part | None:
        return self._parts[scope.step or ""].get(scope.item_key or "")

    def items(self, scope: Scope) -> list[Part]:
        return [part for part in self._parts[scope.step or ""].values() if part.item]

    def everything(self) -> list[Part]:
        return [part for parts in self._parts.values() for part in parts.values()]

    def add_waiting(self, step: str | None, item: str | None, value: Any = None) -> Part:
        part = Part(step or "", item or "", "waiting", self._attempt, next(self._positions), value=value)
        with self._lock:
            self._parts[part.step][part.item] = part
        self.changed(part)
        return part

    def begin(self, part: Part) -> None:
        part.state, part.position, part.started_at = "running", next(self._positions), time.time_ns() // 1000
        self.changed(part)

    def wait_again(self, part: Part) -> None:
        part.state, part.started_at = "waiting", None
        self.changed(part)

    def waiting_at(self, scopes: Iterable[Scope]) -> list[Part]:
        """Return the waiting parts of these steps, and of the steps within them."""
        paths = [scope.step or "" for scope in scopes]
        with self._lock:
            waiting = [part for part in self.everything() if part.state == "waiting"] if paths else []
        return [part for part in waiting if any(is_within(part.step, path) for path in paths)]

    def end(self, part: Part, outcome: Outcome) -> None:
        part.state, part.reason, part.message = outcome.state, outcome.reason, outcome.message
        part.exit_code, part.result = outcome.exit_code, outcome.result
        part.ended_at = time.time_ns() // 1000
        self.changed(part)

    def abandon(self, parts: Iterable[Part], outcome: Outcome) -> None:
        """End the parts that never started, because their step or task ended with `outcome`, and flush."""
        for part in parts:
            self.end(part, Outcome("cancelled" if outcome.state == "cancelled" else "skipped", outcome.reason))
        self.flush()

    def changed(self, part: Part) -> None:
        with self._lock:
            self._unwritten[part.step, part.item] = copy(part)

    def flush(self) -> None:
        with self._writing:  # in order, and whoever finds nothing to write has waited for the write that took theirs
            with self._lock:
                batch = dict(self._unwritten)
            if batch:
                self._store.save_parts(list(batch.values()))
            with self._lock:  # only now: after a fenced write, every other thread's flush must fail too
                self._unwritten = {key: part for key, part in self._unwritten.items() if batch.get(key) is not part}
