"""Blocked runs: each queued run stores what it waits for, and a claim reads only those that wait for nothing."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
_CHECK = "CONSTRAINT duly_runs_blocked_by CHECK (CASE WHEN blocked_by IS NULL THEN true ELSE state = 'queued' END)"
_ROUTE = "(category || CASE WHEN registered THEN '/registered/' ELSE '//' END || coalesce(host, ''))"
_LINE = "(CASE WHEN NOT serial OR blocked_by = 'due' THEN 0 WHEN pausable THEN 2 ELSE 1 END)"
_ORDER = "priority DESC, due_at, task, id"
_INDEXES = {
    "runs_queue": f"duly_runs ({_ROUTE}, {_ORDER}) WHERE state = 'queued' AND blocked_by IS NULL",
    "runs_blocked": f"duly_runs (blocked_by, {_ORDER}) WHERE blocked_by IS NOT NULL",
    "runs_delayed": "duly_runs (not_before) WHERE blocked_by IN ('due', 'delay')",
    "runs_pending": f"duly_runs (task, {_LINE}, id) WHERE ended_at IS NULL",
    "runs_requeued": "duly_runs (task) WHERE state = 'queued' AND fencing_token > 0",
    "events_parked": "duly_events (subscriber, task) WHERE parked",
    "events_fresh": "duly_events (subscriber, id) WHERE NOT parked",
    "reservations_run": "duly_reservations (run_id)",
}


def upgrade() -> None:
    op.add_column("duly_nodes", sa.Column("console_url", sa.Text()))
    op.add_column("duly_events", sa.Column("window_start", sa.BigInteger()))
    op.add_column("duly_events", sa.Column("window_end", sa.BigInteger()))
    op.add_column("duly_backfills", sa.Column("root_id", sa.BigInteger()))
    op.add_column("duly_timetables", sa.Column("resumed_at", sa.BigInteger()))
    # A retry by hand now reopens its entry, which then copies how the run ended.
    op.execute(
        "UPDATE duly_entries SET state = 'queued' "
        "WHERE EXISTS (SELECT 1 FROM duly_runs WHERE id = duly_entries.run_id AND state <> duly_entries.state)"
    )
    op.execute(f"ALTER TABLE duly_runs ADD COLUMN blocked_by {_KEY.compile(op.get_bind().dialect)} {_CHECK}")
    # The first claims find the other blockers, and the reservations.
    op.execute(
        "UPDATE duly_runs SET blocked_by = CASE WHEN not_before <= due_at THEN 'due' ELSE 'delay' END "
        "WHERE state = 'queued' AND not_before IS NOT NULL"
    )
    op.create_table(
        "duly_reservations",
        sa.Column("lock", _KEY, primary_key=True),
        sa.Column("run_id", sa.BigInteger(), primary_key=True, autoincrement=False),
    )
    op.create_table(
        "duly_wakeups",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("blocker", _KEY, nullable=False),
    )
    for name, definition in _INDEXES.items():
        op.execute(f"DROP INDEX IF EXISTS duly_{name}")
        op.execute(f"CREATE INDEX duly_{name} ON {definition}")
