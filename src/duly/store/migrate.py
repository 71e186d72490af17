"""Bringing a store to this version's schema. Alembic is imported only when there is work for it."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from duly.errors import Refused
from duly.store.tables import metadata
from duly.store.transaction import Tx
from duly.version import __version__

VERSION_TABLE = "duly_version"
REVISIONS = ("0001",)
_AS_MANY_ROWS = 30_000  # loading Alembic's parts and our scripts takes its time, in the transaction
_ALEMBIC = threading.Lock()  # Alembic keeps the migration under way in a global


def is_current(tx: Tx) -> bool:
    if not tx.dialect.has_table(tx.raw, VERSION_TABLE):
        return False
    found = [revision for (revision,) in tx.query(f"SELECT version_num FROM {VERSION_TABLE}")]
    if found and found[0] not in REVISIONS:
        raise Refused(
            f"This store was written by a newer Duly (format {found[0]}; version {__version__} knows up to "
            f"{REVISIONS[-1]}). It has not been touched. Upgrade Duly to open it."
        )
    return found == [REVISIONS[-1]]


def create_afresh(tx: Tx) -> None:
    """For a store in memory, which has no past and no later version to meet."""
    metadata.create_all(tx.connection, checkfirst=False)


def upgrade(write: Callable[[], AbstractContextManager[Tx]]) -> None:
    """All in one transaction and under one lock, so that processes may start together."""
    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    with _ALEMBIC, write() as tx:
        tx.lock("schema")
        tx.dialect.allow_for(tx.raw, _AS_MANY_ROWS)
        if not is_current(tx):
            tx.connection.begin()  # Alembic leaves a transaction that it finds open to its owner
            config.attributes["connection"] = tx.connection
            command.upgrade(config, "head")
