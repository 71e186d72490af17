"""The worker's side of one running action."""

import copy
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from duly.errors import BadValue
from duly.execution.actions.python import failure_log
from duly.execution.actions.python.call import SKIP, Failure
from duly.execution.output import LineBuffer, storable
from duly.execution.project_access import refuse
from duly.execution.scope import Scope
from duly.model.runs.exit_codes import by_exit_code
from duly.model.runs.outcome import ROW_MEASURES, WARNING, Outcome
from duly.model.runs.positions import MAX_KEY, Position, Positions
from duly.model.runs.state import Level
from duly.timing.instants import Micros
from duly.timing.text import did_you_mean

_RELATIVE_SQLITE = re.compile(r"(sqlite(?:\+\w+)?:///)(?!/|:memory:|file:)([^?]+)(.*)", re.DOTALL)
_REQUESTS: set[str] = set()
_Method = TypeVar("_Method", bound=Callable[..., Any])


def _request(method: _Method) -> _Method:
    """Mark a method that a job may call through `ask`. The job may be another account's."""
    _REQUESTS.add(method.__name__)
    return method


class ChildRequestHandler:
    """Takes an action's output and measures, and answers the requests that its Context makes through `ask`."""

    __slots__ = ("_positions", "_streams", "_totals", "_warning", "_warnings", "failure", "has_ended", "scope")

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.has_ended = False
        self.failure: Failure | None = None
        self._streams: dict[int | Level, LineBuffer] = {}
        self._totals: Mapping[str, Any] | None = None
        self._positions: Positions = {}
        self._warning, self._warnings = "", 0

    def log(self, level: Level, text: str) -> None:
        self.scope.log(level, text)

    def on_output(self, source: int | Level, data: bytes | str) -> None:
        """Log output. The source is descriptor 1 or 2, or the level of a long log message that comes in pieces."""
        if source not in self._streams:
            level: Level = source if isinstance(source, str) else "info" if source == 1 else "warning"
            self._streams[source] = LineBuffer(partial(self.log, level), self.scope.attempt.secrets)
        self._streams[source].feed(data)

    def flush(self) -> str:
        """Log what was printed without a line end. Returns the last line on stderr."""
        self.has_ended = True
        for stream in self._streams.values():
            stream.close()
        return self._streams[2].last_line if 2 in self._streams else ""

    def measure(self, totals: dict[str, Any]) -> None:
        before, self._totals = self._totals or {}, totals
        ignored = ("progress",) if self.scope.reports_rows else ("progress", *ROW_MEASURES)
        added = {name: total - before.get(name, 0) for name, total in totals.items() if name not in ignored}
        is_whole_run = self.scope.step is None and self.scope.item_key is None
        self.scope.attempt.measure(added, progress=totals.get("progress") if is_whole_run else None)

    def succeeded(self, result: str | None = None, dropped: str | None = None) -> Outcome:
        """Build the outcome. `result` is a function's return value as JSON, and `dropped` says why there is none."""
        value = None
        if result is not None:
            try:
                value = self.scope.attempt.accept_result(result, self.log)
            except ValueError as error:
                dropped = str(error)
        if dropped:
            self.log("warning", f"The result {dropped}, so it is not kept")
        return self._as_success(Outcome(result=value))

    def _as_success(self, outcome: Outcome) -> Outcome:
        outcome.positions = self._positions or None
        if self._warnings:
            more = f" (and {self._warnings - 1:,} more)" if self._warnings > 1 else ""
            outcome.reason, outcome.message = WARNING, self._warning + more
        return outcome

    def exited(self, outcome: Outcome) -> Outcome:
        """Return the outcome that the job's exit code stands for."""
        meant = by_exit_code(outcome, self.scope.exit_codes)
        if meant.reason == WARNING and outcome.reason != WARNING:
            self.log("warning", f"Exit code {meant.exit_code} counts as a warning")
        return meant

    def failed(self, failure: Failure) -> Outcome:
        if failure.reason == SKIP:
            return Outcome("skipped", "exit_code", self.scope.attempt.one_line(failure.message))
        self.failure = failure
        if failure.trace:
            self.log("error", failure.trace.rstrip())
        outcome = self.scope.failed(failure.reason, failure.message, failure.exit_code)
        # A function that logs in by itself fails with an exception of its driver's.
        if (hint := self.scope.attempt.secrets.login_hint) and failure.reason in ("connection", "http", "exception"):
            outcome.message = f"{(outcome.message or '').rstrip('.')}. {hint}"
        outcome.retry_after = failure.retry_after
        return outcome

    def function_ended(self, outcome: Outcome, error: BaseException | None = None) -> Outcome:
        """Return a function's outcome by its exit code. A failure goes to the program's log and the attempt's span."""
        if self.scope.exit_codes:
            if outcome.state == "succeeded" and 0 in self.scope.exit_codes:
                outcome.exit_code = 0
            if (outcome := self.exited(outcome)).state == "succeeded":
                return self._as_success(outcome)
        if outcome.state != "failed":
            return outcome
        job, mask = self.scope.attempt.job, self.scope.attempt.secrets.mask
        trace, described = (self.failure.trace, self.failure.exception) if self.failure else (None, None)
        if error and (self.has_secrets() or (trace and mask(trace) != trace)):
            described = failure_log.describe(error)  # its frames hold the secrets as local variables
        error = failure_log.rebuild(described, mask) if described else error
        failure_log.log_failure(job.task, job.run_id, job.attempt, outcome.message, error)
        if job.span and error:
            job.span.record_exception(error)
        return outcome

    def ask(self, method: str, *arguments: Any) -> Any:
        if method not in _REQUESTS:
            raise BadValue(f"a job cannot ask for {method!r}")
        return getattr(self, method)(*arguments)

    @_request
    def warn(self, text: str) -> None:
        self.log("warning", text := str(text))
        self._warning = self._warning or self.scope.attempt.one_line(text) or "no text was given"
        self._warnings += 1

    @_request
    def has_secrets(self) -> bool:
        return self.scope.attempt.secrets.has_any

    @_request
    def mask(self, texts: list[str]) -> list[str]:
        return [self.scope.attempt.secrets.mask(str(text)) for text in texts]

    @_request
    def previous_result(self) -> Any:
        return copy.deepcopy(self.scope.attempt.job.previous_result)

    @_request
    def cause(self) -> Any:
        cause = self.scope.attempt.job.cause
        return None if cause is None else copy.deepcopy(dict(cause))

    @_request
    def results(self) -> Any:
        return copy.deepcopy(dict(self.scope.results or {}))

    @_request
    def position(self, key: str, scoped: bool, from_watermark: bool) -> str | Micros | None:
        """Return a position as it is stored, or None for a new key."""
        key, job = self._position_key(key, scoped), self.scope.attempt.job
        if (own := self._positions.get(key)) is not None:
            return own if isinstance(own, int) else own["value"]
        value = job.positions[key] if job.positions and key in job.positions else self._stored_position(key)["value"]
        if value is None and job.window and from_watermark:
            value = job.window[0] + job.lookback
        if job.window and isinstance(value, int):
            self._positions[key] = value  # left out, it would move on with the watermark
        return value

    @_request
    def position_basis(self, key: str) -> tuple[str, dict[str, Any]]:
        key = self._position_key(key, scoped=True)
        return key, self._stored_position(key).get("basis", {})

    @_request
    def set_position(self, key: str, value: str | Micros, scoped: bool, basis: dict[str, Any] | None = None) -> None:
        scope, key = self.scope, self._position_key(key, scoped)
        instant = value if scope.window and isinstance(value, int) else None
        scope.attempt.positions.refuse_shared(key, scope.step, scope.item_key, instant)
        if instant is not None:
            self._positions[key] = instant
        else:
            self._positions[key] = change = Position(value=value, version=self._stored_position(key)["version"])
            if basis:
                change["basis"] = basis

    def _position_key(self, key: str, scoped: bool) -> str:
        if scoped:
            key = "/".join(part for part in (self.scope.step, self.scope.item_key, key) if part is not None)
        if len(key) > MAX_KEY or storable(key) != key:
            raise BadValue(f"the key of a position is plain text of at most {MAX_KEY} characters")
        return key

    def _stored_position(self, key: str) -> Position:
        return self.scope.attempt.positions.get(key, self.scope.halted, self.log)

    @_request
    def connection_url(self, name_or_url: str) -> str:
        """Return a connection's URL, with secrets resolved only if it is a named one.

        A URL may come from a parameter, whose author may not read secrets.
        """
        scope, url = self.scope, name_or_url
        connections, limits = scope.attempt.job.connections, scope.access.limits
        if limits and "://" not in name_or_url:
            refuse(limits.refuses_connection(name_or_url))
            connections = {name: each for name, each in connections.items() if not limits.refuses_connection(name)}
        if name_or_url in connections:
            source = scope.access.for_connections()
            url = scope.attempt.secrets.resolve_url(connections[name_or_url], scope.task.folder, source)
        if "://" not in url:
            if name_or_url in connections:
                raise BadValue(f"the connection {name_or_url!r} is not a URL")
            raise BadValue(f"there is no connection {name_or_url!r}.{did_you_mean(name_or_url, connections)}")
        self.scope.attempt.secrets.remember_password(url)
        if found := _RELATIVE_SQLITE.fullmatch(url):
            return found[1] + self.scope.path(found[2]) + found[3]
        return url

    @_request
    def note(self, key: str) -> Any:
        return copy.deepcopy(self.scope.attempt.notes.get(self.scope.note_key(key)))

    @_request
    def save_note(self, key: str, value: Any) -> None:
        self.scope.attempt.save_note(self.scope.note_key(key), value)
