"""Counts the work that the database does, which unlike time is the same on a busy machine."""

from contextlib import contextmanager
from types import SimpleNamespace

_ROWS_READ = """
    SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
    WHERE relname LIKE 'duly%' AND relkind IN ('r', 'i')
"""


def analyze(store):
    """Update PostgreSQL's statistics of the runs, as autovacuum does. Nothing does that for SQLite."""
    if store.dialect.name == "postgresql":
        with store.write() as tx:
            tx.query("ANALYZE duly_runs")


@contextmanager
def effort(tx):
    """`spent` is in steps of SQLite's virtual machine, or in rows that PostgreSQL's scans returned."""
    counted = SimpleNamespace(spent=0)
    if tx.dialect.name == "postgresql":
        before = tx.query(_ROWS_READ)[0][0]
        try:
            yield counted
        finally:
            counted.spent = int(tx.query(_ROWS_READ)[0][0] - before)
        return

    def count():
        counted.spent += 1

    tx.raw.set_progress_handler(count, 10)
    try:
        yield counted
    finally:
        tx.raw.set_progress_handler(None, 0)


@contextmanager
def efforts_of_writes(store):
    """Yields a list that gets the effort of each write transaction, whether or not it commits."""
    spent, write = [], store.write

    @contextmanager
    def counting(**options):
        counted = None
        try:
            with write(**options) as tx, effort(tx) as counted:
                yield tx
        finally:
            spent.append(counted.spent)

    store.write = counting
    try:
        yield spent
    finally:
        del store.write
