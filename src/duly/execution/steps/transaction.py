"""The one SQL transaction of an atomic attempt."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from typing import Any

from duly.errors import BadValue
from duly.execution.attempt import AttemptState
from duly.execution.job import Stop
from duly.execution.launcher import Launcher
from duly.execution.process.parent_handler import ChildRequestHandler
from duly.execution.process.warm_child import WarmChild
from duly.execution.scope import Scope
from duly.model.actions.spec import ActionSpec
from duly.model.runs.outcome import LogLine, Measures, Outcome
from duly.model.tasks.atomic import connection_of
from duly.model.tasks.steps import Work

COMMIT_TIMEOUT = timedelta(minutes=5)
_STATUS_POLLS = 30


class NullReporter:
    """A Reporter for our own queries, which are no part of the run's log and measures."""

    def log(self, lines: Sequence[LogLine]) -> None:
        pass

    def measure(self, measures: Measures) -> None:
        pass

    def save_note(self, key: str, value: Any) -> None:
        pass


class Transaction:
    """A transaction that is held open in one pinned child, which takes one action at a time."""

    def __init__(self, connection: str, scope: Scope, launcher: Launcher) -> None:
        self.connection = connection
        self._scope, self._launcher = scope, launcher
        self._lock = threading.Lock()
        self._child: WarmChild | None = None

    @property
    def has_begun(self) -> bool:
        return self._child is not None

    def covers(self, work: Work) -> bool:
        return connection_of(work) == self.connection

    @contextmanager
    def child(self) -> Iterator[WarmChild]:
        with self._lock:
            self._child = self._child or self._launcher.pin(self._scope)
            yield self._child

    def run(self, work: Work, scope: Scope) -> Outcome:
        with self.child() as child:
            return scope.halt_outcome() if scope.halted() else self._launcher.run(work, scope, child)

    def txid(self) -> int | None:
        """Return the id by which the database can later say whether it committed. Only PostgreSQL gives one."""
        if not self._url().startswith("postgres"):
            return None
        number = self._select("txid_current()", self._child)
        return number if isinstance(number, int) else None

    def commit(self) -> Outcome:
        assert self._child is not None
        return self._launcher.commit(self._detached_scope(), self._child)

    def was_committed(self, txid: int | None, failure: Outcome | None = None) -> bool | None:
        """Find out whether a commit that we did not see succeed took effect. None means that nobody can say."""
        if txid is None:
            # SQLite has no network connection that could drop, so its word that the commit failed is final.
            return False if failure and failure.reason == "sql" and self._url().startswith("sqlite") else None
        for _ in range(_STATUS_POLLS):
            if (status := self._select(f"txid_status({int(txid)})")) != "in progress":
                return {"committed": True, "aborted": False}.get(status)
            time.sleep(1)  # the server has not yet noticed that its client is gone
        return None

    def close(self) -> None:
        """Roll back what is not committed, and release the child."""
        child, self._child = self._child, None
        if child:
            self._launcher.unpin(child, self._detached_scope())

    def _url(self) -> str:
        try:
            return ChildRequestHandler(self._scope).connection_url(self._scope.resolve(self.connection))
        except BadValue:
            return ""

    def _select(self, expression: str, child: WarmChild | None = None) -> Any:
        query = ActionSpec.model_validate({"sql": {"connection": self.connection, "run": f"SELECT {expression} AS x"}})
        rows = self._launcher.run(query, replace(self._detached_scope(), atomic=child is not None), child).result
        return rows[0]["x"] if rows else None

    def _detached_scope(self) -> Scope:
        """Return a scope that no cancel or task timeout ends: after a commit that is cut short, nobody knows."""
        attempt = AttemptState(replace(self._scope.attempt.job, reporter=NullReporter()), self._launcher.output_limit)
        scope = replace(self._scope, attempt=attempt, stop=Stop(), params={}, deadline=None)
        scope.limit(COMMIT_TIMEOUT)
        return scope
