"""Migrating a store to this version's schema. Alembic is imported only when there is work for it."""

import logging
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import sqlalchemy as sa

from duly.errors import Refused, StoreUnavailable
from duly.store.tables import whole_schema
from duly.store.transaction import Tx
from duly.version import __version__

VERSION_TABLE = "duly_version"
REVISIONS = ("0001", "0002", "0003", "0004")

_AS_MANY_ROWS = 30_000  # loading Alembic's parts and our scripts takes its time, in the transaction
_ALEMBIC = threading.Lock()  # Alembic keeps the migration in progress in a global


class StillServed(StoreUnavailable):
    """The store cannot be upgraded, since an older version's nodes are at work on it."""


def is_current(tx: Tx) -> bool:
    """Return whether the store has this version's format. A newer one is refused."""
    if not tx.dialect.has_table(tx.raw, VERSION_TABLE):
        return False
    found = tx.values(sa.text(f"SELECT version_num FROM {VERSION_TABLE}"))
    if found and found[0] not in REVISIONS:
        raise Refused(
            f"This store was written by a newer Duly (format {found[0]}; version {__version__} knows up to "
            f"{REVISIONS[-1]}). It has not been touched. Upgrade Duly to open it."
        )
    return found == [REVISIONS[-1]]


def create_schema(tx: Tx) -> None:
    """Create the tables of a store in memory, which needs no migrations."""
    whole_schema().create_all(tx.connection, checkfirst=False)


@contextmanager
def _quiet_alembic() -> Iterator[None]:
    """Keep Alembic's progress lines out of the program's log. Its own migrations, in other threads, keep theirs."""
    thread = threading.get_ident()

    def is_wanted(record: logging.LogRecord) -> bool:
        return record.levelno > logging.INFO or threading.get_ident() != thread

    loggers = [logging.getLogger(f"alembic.runtime.{name}") for name in ("migration", "plugins")]
    for logger in loggers:
        logger.addFilter(is_wanted)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(is_wanted)


@_quiet_alembic()
def upgrade(write: Callable[[], AbstractContextManager[Tx]]) -> str | None:
    """Run the migrations in one transaction and under one lock, so that processes may start together.

    Returns "Created" or "Upgraded", or None if another process came first.
    """
    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    with _ALEMBIC, write() as tx:
        tx.lock("schema")
        tx.dialect.prepare_for_migration(tx.raw)
        tx.dialect.extend_idle_timeout(tx.raw, _AS_MANY_ROWS)
        if is_current(tx):
            return None
        done = "Upgraded" if tx.dialect.has_table(tx.raw, VERSION_TABLE) else "Created"
        _refuse_while_served(tx)
        if not tx.connection.in_transaction():
            tx.connection.begin()  # Alembic leaves a transaction that it finds open to its owner
        config.attributes["connection"] = tx.connection
        command.upgrade(config, "head")
    return done


def _refuse_while_served(tx: Tx) -> None:
    """An older node could not record its jobs' results in the new format."""
    import psutil

    from duly.store.nodes import WITH_LEASE
    from duly.store.tables.coordination import nodes

    if not tx.dialect.has_table(tx.raw, nodes.name):
        return
    has_lease = nodes.c.state.in_(WITH_LEASE) & (sa.func.abs(tx.now - nodes.c.heartbeat_at) <= nodes.c.lease)
    leased = tx.execute(sa.select(nodes.c.host, nodes.c.pid).where(has_lease).order_by(nodes.c.host, nodes.c.pid))
    here = socket.gethostname()
    if alive := [f"process {pid} on {host}" for host, pid in leased if host != here or psutil.pid_exists(pid)]:
        raise StillServed(
            f"The store needs an upgrade, but an older Duly still serves it ({', '.join(alive)}), so it has not been "
            "touched. Stop the older nodes and let their jobs end."
        )
