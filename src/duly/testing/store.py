"""A simulation's store. It is in memory, so it cannot share an application's transaction, and follows it instead."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

import sqlalchemy as sa

from duly.errors import BadValue
from duly.store.borrowed.connections import is_django, sqlalchemy_connection
from duly.store.database import Store
from duly.store.runs import undo
from duly.store.transaction import Tx

_numbers = itertools.count()


class _Change(NamedTuple):
    was_rolled_back: Callable[[], bool]
    undo: undo.Undo


class SimulatedStore(Store):
    """What is written with `connection=` counts at once, and is undone if that transaction rolls back."""

    _changes: tuple[_Change, ...] = ()

    def read(self) -> AbstractContextManager[Tx]:
        self._take_back()
        return super().read()

    def write(self, *, vital: bool = False, lock_timeout: float = 10) -> AbstractContextManager[Tx]:
        self._take_back()
        return super().write()

    @contextmanager
    def join(self, connection: object) -> Iterator[Tx]:
        was_rolled_back = _watch(connection)
        with self.write() as tx:
            before = undo.remember(tx)
            yield tx
            change = _Change(was_rolled_back, undo.since(tx, before))
        self._changes += (change,)

    def _take_back(self) -> None:
        if gone := [change for change in self._changes if change.was_rolled_back()]:
            self._changes = tuple(change for change in self._changes if change not in gone)
            with super().write() as tx:
                for change in reversed(gone):
                    undo.apply(tx, change.undo)


def _watch(given: Any) -> Callable[[], bool]:
    """Return a test of whether what is written on the connection now has been rolled back, also to a savepoint."""
    if connection := sqlalchemy_connection(given):
        return _SqlAlchemyWatch(connection)
    if is_django(given):
        return _DjangoWatch(given)
    if hasattr(given, "add_notify_handler") and not hasattr(given, "__aenter__"):
        return _PsycopgWatch(given)
    raise BadValue(
        f"A simulation cannot follow the transaction of a {type(given).__module__}.{type(given).__name__}. "
        "Pass a SQLAlchemy Session or Connection, django.db.connection, or a connection of psycopg 3."
    )


class _SqlAlchemyWatch:
    def __init__(self, connection: sa.Connection) -> None:
        self._outcome = "commit" if connection.get_execution_options().get("isolation_level") == "AUTOCOMMIT" else ""
        self._later_savepoints = 0
        for event in "commit", "rollback", "savepoint", "release_savepoint", "rollback_savepoint":
            sa.event.listen(connection, event, lambda *_, event=event: self._on(event))

    def _on(self, event: str) -> None:
        if event == "savepoint":
            self._later_savepoints += 1
        elif event.endswith("_savepoint") and self._later_savepoints:
            self._later_savepoints -= 1
        elif event != "release_savepoint":
            self._outcome = self._outcome or event

    def __call__(self) -> bool:
        return self._outcome.startswith("rollback")


class _DjangoWatch:
    """Django forgets the `on_commit` hooks of what it rolls back."""

    def __init__(self, given: Any) -> None:
        from django.db import connections  # type: ignore[import-untyped]

        self._connection = connections[given.alias]  # the proxy would lead each thread to another
        self._has_committed = False
        self._connection.on_commit(self._on_commit)

    def _on_commit(self) -> None:
        self._has_committed = True

    def __call__(self) -> bool:
        return not self._has_committed and all(hook[1] != self._on_commit for hook in self._connection.run_on_commit)


class _PsycopgWatch:
    """A session hears its own NOTIFY when it commits. Until then, a setting shows whether a savepoint was undone."""

    def __init__(self, connection: Any) -> None:
        self._connection, self._name = connection, f"simulated_{next(_numbers)}"
        self._has_committed = False
        connection.add_notify_handler(self._on_notice)
        connection.execute(f"LISTEN {self._name}; NOTIFY {self._name}; SET duly.{self._name} = 'open'")

    def _on_notice(self, notice: Any) -> None:
        self._has_committed |= notice.channel == self._name

    def __call__(self) -> bool:
        from psycopg.pq import TransactionStatus
        from psycopg.rows import scalar_row

        if self._has_committed or self._connection.info.transaction_status != TransactionStatus.INTRANS:
            return not self._has_committed
        setting = f"SELECT current_setting('duly.{self._name}', true)"
        return bool(self._connection.cursor(row_factory=scalar_row).execute(setting).fetchone() != "open")
