"""The `ctx` that a job is given. Standard library only: it is also loaded in environments that lack Duly."""

import json
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypedDict
from zoneinfo import ZoneInfo

from duly.errors import BadValue
from duly.execution.actions.python.logs import RunLogger
from duly.model.runs import positions
from duly.model.runs.state import Level
from duly.timing.instants import Micros, from_micros

_MAX_WARNING = 100_000


class Window(NamedTuple):
    """The span of data to read: `start` is in it, `end` is not."""

    start: datetime
    end: datetime

    def __str__(self) -> str:
        return f"[{self.start.isoformat()}, {self.end.isoformat()})"


class RunInfo(TypedDict):
    """The plain values behind a Context, as they are sent to a child process."""

    task: str
    run_id: int
    attempt: int
    due_at: Micros
    nominal_at: Micros
    business_date: str
    timezone: str
    params: dict[str, Any]
    window: tuple[Micros, Micros] | None
    step: str | None
    item: Any
    folder: str
    atomic: bool


class WorkerClient(Protocol):
    """How a job calls its worker, which may be in another process."""

    def log(self, level: Level, text: str) -> None: ...

    def measure(self, totals: dict[str, Any]) -> None:
        """Report this action's totals so far, by the names in Measures."""

    def ask(self, method: str, *arguments: Any) -> Any:
        """Call the method of that name on `duly.execution.process.parent_handler.ChildRequestHandler`."""

    def wait_for_stop(self, seconds: float) -> bool: ...


class Context:
    """Given to a function that names `ctx`. Instants are aware, and in UTC."""

    def __init__(self, info: RunInfo, worker: WorkerClient) -> None:
        self.task: str = info["task"]
        self.run_id: int = info["run_id"]
        self.attempt: int = info["attempt"]
        self.params: Mapping[str, Any] = info["params"]
        self.step: str | None = info["step"]
        self.item: Any = info["item"]
        """The current item of `for_each`."""
        self.atomic: bool = info["atomic"]
        """Whether this work may yet be undone, as part of an atomic task."""
        self._info = info
        self._worker = worker
        self._totals: dict[str, Any] = {}
        self._lock = threading.Lock()

    @property
    def due_at(self) -> datetime:
        return from_micros(self._info["due_at"])

    @property
    def nominal_at(self) -> datetime:
        """The due time before calendar moves and jitter."""
        return from_micros(self._info["nominal_at"])

    @property
    def business_date(self) -> date:
        """The day whose work this run does. It passes down a chain of events, and through retries and midnight."""
        return date.fromisoformat(self._info["business_date"])

    @property
    def timezone(self) -> ZoneInfo:
        return ZoneInfo(self._info["timezone"])

    @property
    def window(self) -> Window | None:
        window = self._info["window"]
        return Window(from_micros(window[0]), from_micros(window[1])) if window else None

    @property
    def window_start(self) -> datetime:
        """The window's start. Unlike `window` it is never None: in a task without a window it raises."""
        return self._required_window().start

    @property
    def window_end(self) -> datetime:
        return self._required_window().end

    def _required_window(self) -> Window:
        if (window := self.window) is None:
            raise BadValue(f"the task {self.task} has no window. Give it the key 'window'")
        return window

    @property
    def folder(self) -> Path:
        """The working folder."""
        return Path(self._info["folder"])

    @cached_property
    def log(self) -> RunLogger:
        return RunLogger(self.task, self._worker.log)

    @cached_property
    def previous_result(self) -> Any:
        """The result of the task's last successful run."""
        return self._worker.ask("previous_result")

    @cached_property
    def cause(self) -> Mapping[str, Any] | None:
        """The event that triggered the run: `type`, `task`, `run_id`, `result`, any `window`, and `results` by task."""
        cause: Mapping[str, Any] | None = self._worker.ask("cause")
        return cause

    @cached_property
    def results(self) -> Mapping[str, Any]:
        """The results of earlier steps, by name."""
        return dict(self._worker.ask("results"))

    @property
    def cancelled(self) -> bool:
        """Whether the job should end now. A function under `isolation: thread` has to check this itself."""
        return self._worker.wait_for_stop(0)

    def sleep(self, seconds: float) -> bool:
        """Wait that long, or until the job is cancelled. Returns `cancelled`."""
        return self._worker.wait_for_stop(seconds)

    def warn(self, text: str) -> None:
        """Log a warning and continue. If the job then succeeds, its run has the reason `warning`."""
        self._worker.ask("warn", str(text)[:_MAX_WARNING])

    def count(self, read: int | None = None, written: int | None = None, errors: int | None = None) -> None:
        """Add to the run's rows read, rows written and errors."""
        self._add(rows_read=read, rows_written=written, errors=errors)

    def reading(self) -> AbstractContextManager[None]:
        """Add the time spent in the block to the run's read time."""
        return self._timing("read_time")

    def writing(self) -> AbstractContextManager[None]:
        """Add the time spent in the block to the run's write time."""
        return self._timing("write_time")

    def progress(self, done: float, total: float | None = None) -> None:
        """`done` out of `total`; alone, a share from 0 to 1."""
        share = done if total is None else done / total if total else 1
        with self._lock:
            self._totals["progress"] = min(1.0, max(0.0, float(share)))
            self._worker.measure(dict(self._totals))

    def position(self, key: str, default: Any = ..., *, scoped: bool = False) -> Any:
        """How far the source of that key has been read.

        A new key gives `default`. Without one it is at the watermark, or is None in a task with no window.
        A task's steps and items share their keys; with `scoped` each has its own.
        """
        value = self._worker.ask("position", str(key), scoped, default is ...)
        if value is None:
            return None if default is ... else default
        return positions.decode(value)

    def set_position(self, key: str, instant: Any, *, scoped: bool = False) -> None:
        """Set a position to any JSON value, or to a datetime with a time zone. Takes effect when the run succeeds."""
        self._worker.ask("set_position", str(key), positions.encode(key, instant), scoped)

    def connection_url(self, name_or_url: str) -> str:
        """The URL of a named connection, with its secrets. A relative SQLite path begins at the task's folder."""
        return str(self._worker.ask("connection_url", str(name_or_url)))

    def note(self, key: str) -> Any:
        """What this step and item saved under that key, in this attempt or an earlier one; or None."""
        return self._worker.ask("note", str(key))

    def save_note(self, key: str, value: Any) -> None:
        """Returns once the JSON value is committed. None removes it."""
        self._worker.ask("save_note", str(key), json.loads(json.dumps(value, allow_nan=False)))

    @contextmanager
    def _timing(self, measure: str) -> Iterator[None]:
        began = time.perf_counter_ns()
        try:
            yield
        finally:
            self._add(**{measure: (time.perf_counter_ns() - began) // 1000})

    def _add(self, **amounts: int | None) -> None:
        with self._lock:
            for name, amount in amounts.items():
                if amount is not None:
                    self._totals[name] = self._totals.get(name, 0) + int(amount)
            self._worker.measure(dict(self._totals))


def position_basis(ctx: Context, key: str) -> tuple[str, dict[str, Any]]:
    """Return a scoped position's full key, and what a built-in action has stored with it."""
    full_key, basis = ctx._worker.ask("position_basis", key)
    return full_key, basis


def set_position_with_basis(ctx: Context, key: str, value: Any, basis: dict[str, Any]) -> None:
    ctx._worker.ask("set_position", key, positions.encode(key, value), True, basis)
