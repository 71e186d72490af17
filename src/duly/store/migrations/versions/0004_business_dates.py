"""Business dates, and the tables and columns of the features that came with them."""

import json
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    _business_dates()
    _timed_pauses()
    _accounts_for_tasks()
    _application_jobs()
    _triggers()
    _report()
    _periods_in_batches()
    _repeated_requests()


def _business_dates() -> None:
    op.add_column("duly_runs", sa.Column("business_date", _KEY, nullable=False, server_default=sa.text("''")))
    op.add_column("duly_events", sa.Column("business_date", _KEY))
    _date_the_runs(op.get_bind())
    op.execute("UPDATE duly_events SET business_date = (SELECT business_date FROM duly_runs WHERE id = run_id)")
    op.execute("CREATE INDEX duly_runs_dated ON duly_runs (business_date, task, ended_at) WHERE ended_at IS NOT NULL")


def _periods_in_batches() -> None:
    op.add_column("duly_timetables", sa.Column("entries_written", sa.BigInteger()))


def _date_the_runs(bind: sa.Connection) -> None:
    """Give each stored run its date, oldest first, so that a run finds the date of the one that caused it."""
    ids: sa.BindParameter[Any] = sa.bindparam("ids", expanding=True)
    page = sa.text(
        "SELECT r.id, r.window_start, r.nominal_at, r.options, t.timezone, t.rule FROM duly_runs r "
        "LEFT JOIN duly_tasks t ON t.name = r.task WHERE r.id > :after ORDER BY r.id LIMIT 5000"
    )
    earlier = sa.text("SELECT id, business_date FROM duly_runs WHERE id IN :ids").bindparams(ids)
    update = sa.text("UPDATE duly_runs SET business_date = :day WHERE id IN :ids").bindparams(ids)
    periods = {
        period: _local_date(begins_at, _zone_in(timing) or "UTC")
        for period, begins_at, timing in bind.execute(sa.text("SELECT id, begins_at, timing FROM duly_periods"))
    }
    after = 0
    while rows := bind.execute(page, {"after": after}).all():
        options: dict[int, Any] = {row.id: json.loads(row.options or "{}") for row in rows}
        causes = {run_id: each.get("cause", {}).get("run_id") for run_id, each in options.items()}
        known = bind.execute(earlier, {"ids": list(filter(None, causes.values()))})
        dates = {row.id: row.business_date for row in known}
        by_date = defaultdict(list)
        for row in rows:
            timezone = row.timezone or "UTC"
            dates[row.id] = (
                (row.window_start is not None and _local_date(row.window_start, timezone))
                or dates.get(causes[row.id])
                or periods.get(options[row.id].get("timetable", {}).get("period"))
                or _local_date(row.nominal_at, _zone_in(row.rule) or timezone)
            )
            by_date[dates[row.id]].append(row.id)
        for day, dated in by_date.items():
            bind.execute(update, {"day": day, "ids": dated})
        after = rows[-1].id


@cache
def _zone_in(stored: str | None) -> str | None:
    timezone: str | None = json.loads(stored or "{}").get("timezone")
    return timezone


def _local_date(at: int, timezone: str) -> str:
    instant = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=at)
    return instant.astimezone(ZoneInfo(timezone)).date().isoformat()


def _report() -> None:
    op.add_column("duly_breaches", sa.Column("message", sa.Text()))
    op.execute("CREATE INDEX duly_audit_repairs ON duly_audit (at) WHERE action IN ('mark', 'retry')")


def _timed_pauses() -> None:
    op.add_column("duly_tasks", sa.Column("paused_until", sa.BigInteger()))
    op.add_column("duly_tasks", sa.Column("pause_changes_at", sa.BigInteger()))
    op.create_table(
        "duly_timed_pauses",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("task", _KEY, nullable=False),
        sa.Column("begins_at", sa.BigInteger(), nullable=False),
        sa.Column("ends_at", sa.BigInteger()),
        sa.Column("paused_by", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("scope", sa.Text(), nullable=False),
    )
    op.execute("CREATE INDEX duly_timed_pauses_task ON duly_timed_pauses (task)")
    op.execute(
        "CREATE INDEX duly_tasks_pause_changes ON duly_tasks (pause_changes_at) WHERE pause_changes_at IS NOT NULL"
    )


def _accounts_for_tasks() -> None:
    op.add_column("duly_users", sa.Column("tasks", sa.Text()))
    op.add_column("duly_tokens", sa.Column("tasks", sa.Text()))


def _application_jobs() -> None:
    op.add_column("duly_runs", sa.Column("key", _KEY))
    op.execute('CREATE UNIQUE INDEX duly_runs_key ON duly_runs ("key") WHERE key IS NOT NULL AND ended_at IS NULL')
    op.execute('CREATE INDEX duly_runs_ended_key ON duly_runs ("key") WHERE key IS NOT NULL AND ended_at IS NOT NULL')
    op.execute(
        "CREATE INDEX duly_runs_registered ON duly_runs (task, priority DESC, due_at, id) "
        "WHERE state = 'queued' AND blocked_by IS NULL AND registered"
    )
    for table, name in ("runs", "concurrent"), ("tasks", "pause_holds_all"), ("timed_pauses", "holds_all"):
        op.add_column(f"duly_{table}", sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.text("false")))
    op.execute("DROP INDEX duly_runs_one_at_a_time")
    op.execute(
        "CREATE UNIQUE INDEX duly_runs_one_at_a_time ON duly_runs (task, (CASE WHEN concurrent THEN id ELSE 0 END)) "
        "WHERE state = 'running' AND serial"
    )
    op.execute("DROP INDEX duly_runs_pending")
    op.execute(
        "CREATE INDEX duly_runs_pending ON duly_runs (task, (CASE WHEN blocked_by = 'due' AND origin = 'hand' THEN -1 "
        "WHEN NOT serial OR blocked_by = 'due' THEN 0 WHEN pausable THEN 2 ELSE 1 END), id) WHERE ended_at IS NULL"
    )
    for name in ("hold_ended_at", "concurrency", "keep_runs", "keep_runs_for"):
        op.add_column("duly_tasks", sa.Column(name, sa.BigInteger()))
    op.execute(
        "CREATE INDEX duly_tasks_limited ON duly_tasks (name) WHERE coalesce(concurrency, keep_runs, keep_runs_for) > 0"
    )


def _repeated_requests() -> None:
    op.add_column("duly_idempotency_keys", sa.Column("response", sa.Text()))


def _triggers() -> None:
    op.add_column("duly_tasks", sa.Column("report_within", sa.BigInteger()))
    op.execute("CREATE INDEX duly_tasks_external ON duly_tasks (name) WHERE report_within IS NOT NULL")
    op.create_table(
        "duly_triggers",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("task", _KEY),
        sa.Column("node", _KEY),
        sa.Column("token", sa.Text()),
        sa.Column("waiting", sa.Text()),
        sa.Column("problem", sa.Text()),
        sa.Column("problem_since", sa.BigInteger()),
        sa.Column("alerted", sa.Boolean(), nullable=False, server_default=sa.text("false")),
        sa.Column("unused_since", sa.BigInteger()),
        sqlite_autoincrement=True,
    )
    op.execute("CREATE UNIQUE INDEX duly_triggers_task ON duly_triggers (task)")
    op.create_table(
        "duly_seen_files",
        sa.Column("trigger_id", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("name", _KEY, primary_key=True),
        sa.Column("stamp", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("place", sa.Text(), nullable=False),
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.Column("missing_since", sa.BigInteger()),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "duly_ping_keys",
        sa.Column("task", _KEY, primary_key=True),
        sa.Column("digest", _KEY, nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
    )
    op.execute("CREATE UNIQUE INDEX duly_ping_keys_digest ON duly_ping_keys (digest)")
