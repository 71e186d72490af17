"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def _index(table: str, name: str, *columns: str, where: str | None = None, unique: bool = False) -> None:
    condition = sa.text(where) if where else None
    parts = [sa.text(column) if " " in column else column for column in columns]
    op.create_index(name, table, parts, unique=unique, sqlite_where=condition, postgresql_where=condition)


def upgrade() -> None:
    op.create_table(
        "duly_alerts",
        sa.Column("id", ID, primary_key=True),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("task", KEY, nullable=False),
        sa.Column("project", KEY, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("cause", sa.Text, nullable=False),
        sa.Column("run_id", sa.BigInteger),
        sa.Column("claim", sa.Integer),
        sa.Column("due_at", sa.BigInteger),
        sa.Column("node", sa.Text),
        sa.Column("channel", KEY),
        sa.Column("via", sa.Text),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("next_try_at", sa.BigInteger),
        sa.Column("tries", sa.BigInteger, nullable=False, server_default=sa.text("0")),
        sa.Column("error", sa.Text),
        sa.Column("delivered_at", sa.BigInteger),
        sqlite_autoincrement=True,
    )
    _index("duly_alerts", "duly_alerts_pending", "channel", "via", "next_try_at", where="state = 'pending'")
    _index("duly_alerts", "duly_alerts_task", "task", "id")
    _index("duly_alerts", "duly_alerts_time", "at")
    _index("duly_alerts", "duly_alerts_undelivered", "id", where="state IN ('pending', 'failed')")
    op.create_table(
        "duly_applied_files",
        sa.Column("source", KEY, primary_key=True),
        sa.Column("digest", sa.Text, nullable=False),
    )
    op.create_table(
        "duly_attempts",
        sa.Column("run_id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("attempt", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("message", sa.Text),
        sa.Column("worker", sa.Text),
        sa.Column("exit_code", sa.Integer),
        sa.Column("started_at", sa.BigInteger),
        sa.Column("ended_at", sa.BigInteger),
    )
    op.create_table(
        "duly_audit",
        sa.Column("id", ID, primary_key=True),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("name", KEY, nullable=False),
        sa.Column("project", KEY),
        sa.Column("detail", sa.Text),
        sa.Column("reason", sa.Text),
    )
    _index("duly_audit", "duly_audit_subject", "name", "id")
    op.create_table(
        "duly_backfills",
        sa.Column("id", ID, primary_key=True),
        sa.Column("task", KEY, nullable=False),
        sa.Column("span_start", sa.BigInteger, nullable=False),
        sa.Column("span_end", sa.BigInteger, nullable=False),
        sa.Column("reached", sa.BigInteger, nullable=False),
        sa.Column("chunk", sa.BigInteger),
        sqlite_autoincrement=True,
    )
    _index("duly_backfills", "duly_backfills_task", "task")
    op.create_table(
        "duly_boots",
        sa.Column("task", KEY, primary_key=True),
        sa.Column("host", KEY, primary_key=True),
        sa.Column("boot_id", sa.Text, nullable=False),
    )
    op.create_table(
        "duly_breaches",
        sa.Column("task", KEY, primary_key=True),
        sa.Column("expectation", KEY, primary_key=True),
        sa.Column("occasion", KEY, primary_key=True),
        sa.Column("run_id", sa.BigInteger),
        sa.Column("at", sa.BigInteger, nullable=False),
    )
    _index("duly_breaches", "duly_breaches_run", "run_id")
    op.create_table(
        "duly_buckets",
        sa.Column("width", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("start", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("task", KEY, primary_key=True),
        sa.Column("runs", sa.BigInteger, nullable=False, server_default=sa.text("0")),
        sa.Column("errors", sa.BigInteger, nullable=False, server_default=sa.text("0")),
        sa.Column("duration", sa.BigInteger, nullable=False, server_default=sa.text("0")),
        sa.Column("rows_read", sa.BigInteger),
        sa.Column("rows_written", sa.BigInteger),
        sa.Column("read_time", sa.BigInteger),
        sa.Column("write_time", sa.BigInteger),
        sqlite_with_rowid=False,
    )
    _index("duly_buckets", "duly_buckets_errors", "width", "task", "start", "errors", where="errors > 0")
    op.create_table(
        "duly_definitions",
        sa.Column("kind", KEY, primary_key=True),
        sa.Column("name", KEY, primary_key=True),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("written_by", sa.Text, nullable=False),
        sa.Column("changed_at", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "duly_entries",
        sa.Column("id", ID, primary_key=True),
        sa.Column("timetable", KEY, nullable=False),
        sa.Column("period_id", sa.BigInteger, nullable=False),
        sa.Column("last_period_id", sa.BigInteger, nullable=False),
        sa.Column("name", KEY, nullable=False),
        sa.Column("task", KEY, nullable=False),
        sa.Column("project", KEY),
        sa.Column("spec", sa.Text, nullable=False),
        sa.Column("due_at", sa.BigInteger, nullable=False),
        sa.Column("closed_day", sa.Text),
        sa.Column("verbatim", sa.Boolean),
        sa.Column("changed_by", sa.Text),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("message", sa.Text),
        sa.Column("run_id", sa.BigInteger),
        sa.Column("started_by", sa.Text),
        sa.Column("started_at", sa.BigInteger),
        sa.Column("ended_at", sa.BigInteger),
        sqlite_autoincrement=True,
    )
    _index("duly_entries", "duly_entries_period", "timetable", "last_period_id")
    _index("duly_entries", "duly_entries_task", "task", "due_at")
    _index("duly_entries", "duly_entries_under_way", "timetable", where="state = 'queued'")
    _index("duly_entries", "duly_entries_waiting", "timetable", "due_at", where="state = 'waiting'")
    op.create_table(
        "duly_events",
        sa.Column("id", ID, primary_key=True),
        sa.Column("subscriber", KEY, nullable=False),
        sa.Column("type", sa.Text, nullable=False),
        sa.Column("task", KEY, nullable=False),
        sa.Column("run_id", sa.BigInteger),
        sa.Column("result", sa.Text),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("parked", sa.Boolean, nullable=False),
        sqlite_autoincrement=True,
    )
    _index("duly_events", "duly_events_fresh", "id", where="NOT parked")
    _index("duly_events", "duly_events_subscriber", "subscriber")
    op.create_table(
        "duly_holds",
        sa.Column("lock", KEY, primary_key=True),
        sa.Column("place", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("exclusive", sa.Boolean, nullable=False),
        sa.Column("run_id", sa.BigInteger),
        sa.Column("holder", sa.Text, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("since", sa.BigInteger, nullable=False),
    )
    _index("duly_holds", "duly_holds_run", "run_id")
    op.create_table(
        "duly_idempotency_keys",
        sa.Column("digest", KEY, primary_key=True),
        sa.Column("request", sa.Text, nullable=False),
        sa.Column("run_id", sa.BigInteger, nullable=False),
        sa.Column("expires_at", sa.BigInteger, nullable=False),
    )
    _index("duly_idempotency_keys", "duly_idempotency_keys_expiry", "expires_at")
    op.create_table(
        "duly_links",
        sa.Column("owner_kind", KEY, primary_key=True),
        sa.Column("owner", KEY, primary_key=True),
        sa.Column("target_kind", KEY, primary_key=True),
        sa.Column("target", KEY, primary_key=True),
        sa.Column("role", KEY, primary_key=True),
    )
    _index("duly_links", "duly_links_target", "target_kind", "target")
    op.create_table(
        "duly_login_tries",
        sa.Column("subject", KEY, primary_key=True),
        sa.Column("tries", sa.Integer, nullable=False),
        sa.Column("expires_at", sa.BigInteger, nullable=False),
    )
    _index("duly_login_tries", "duly_login_tries_expiry", "expires_at")
    op.create_table(
        "duly_logs",
        sa.Column("id", ID, primary_key=True),
        sa.Column("run_id", sa.BigInteger, nullable=False),
        sa.Column("claim", sa.Integer, nullable=False),
        sa.Column("line", sa.Integer),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("task", KEY, nullable=False),
        sa.Column("project", KEY, nullable=False),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("level", sa.Text, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("step", sa.Text),
        sa.Column("item", sa.Text),
        sqlite_autoincrement=True,
    )
    _index("duly_logs", "duly_logs_alarming", "at", where="level IN ('error', 'warning')")
    _index("duly_logs", "duly_logs_run", "run_id", "claim", "line", unique=True)
    _index("duly_logs", "duly_logs_task", "task", "at")
    _index("duly_logs", "duly_logs_time", "at")
    op.create_table(
        "duly_marks",
        sa.Column("name", KEY, primary_key=True),
        sa.Column("value", sa.Text, nullable=False),
    )
    op.create_table(
        "duly_nodes",
        sa.Column("id", KEY, primary_key=True),
        sa.Column("service", KEY),
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("pid", sa.Integer, nullable=False),
        sa.Column("roles", sa.Text, nullable=False),
        sa.Column("categories", sa.Text),
        sa.Column("concurrency", sa.Integer, nullable=False),
        sa.Column("only_task", KEY),
        sa.Column("version", sa.Text, nullable=False),
        sa.Column("boot_id", sa.Text, nullable=False),
        sa.Column("booted_at", sa.BigInteger, nullable=False),
        sa.Column("lease", sa.BigInteger, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("started_at", sa.BigInteger, nullable=False),
        sa.Column("heartbeat_at", sa.BigInteger, nullable=False),
        sa.Column("clock_skew", sa.BigInteger, nullable=False, server_default=sa.text("0")),
        sa.Column("reloads", sa.BigInteger, nullable=False, server_default=sa.text("0")),
    )
    op.create_table(
        "duly_notes",
        sa.Column("run_id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("name", KEY, primary_key=True),
        sa.Column("value", sa.Text, nullable=False),
    )
    op.create_table(
        "duly_parts",
        sa.Column("run_id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("step", KEY, primary_key=True),
        sa.Column("item", KEY, primary_key=True),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("started_at", sa.BigInteger),
        sa.Column("ended_at", sa.BigInteger),
        sa.Column("reason", sa.Text),
        sa.Column("message", sa.Text),
        sa.Column("exit_code", sa.Integer),
        sa.Column("result", sa.Text),
        sa.Column("value", sa.Text),
    )
    op.create_table(
        "duly_periods",
        sa.Column("id", ID, primary_key=True),
        sa.Column("timetable", KEY, nullable=False),
        sa.Column("timing", sa.Text, nullable=False),
        sa.Column("day", sa.Text, nullable=False),
        sa.Column("begins_at", sa.BigInteger, nullable=False),
        sa.Column("ends_at", sa.BigInteger, nullable=False),
        sa.Column("opened_at", sa.BigInteger, nullable=False),
        sa.Column("opened_by", sa.Text),
        sa.Column("closed_at", sa.BigInteger),
        sa.Column("closed_by", sa.Text),
        sqlite_autoincrement=True,
    )
    _index("duly_periods", "duly_periods_timetable", "timetable", "id")
    op.create_table(
        "duly_positions",
        sa.Column("task", KEY, primary_key=True),
        sa.Column("name", KEY, primary_key=True),
        sa.Column("at", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "duly_registrations",
        sa.Column("node", KEY, primary_key=True),
        sa.Column("task", KEY, primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "duly_revisions",
        sa.Column("task", KEY, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("work", sa.Text, nullable=False),
        sa.Column("params", sa.Text),
        sa.Column("schedule", sa.Text),
        sa.Column("saved_at", sa.BigInteger, nullable=False),
        sa.Column("saved_by", sa.Text, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "duly_runs",
        sa.Column("id", ID, primary_key=True),
        sa.Column("task", KEY, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("project", KEY, nullable=False),
        sa.Column("category", KEY, nullable=False),
        sa.Column("host", sa.Text),
        sa.Column("priority", sa.Integer, nullable=False),
        sa.Column("registered", sa.Boolean, nullable=False),
        sa.Column("in_line", sa.Boolean, nullable=False),
        sa.Column("needs", sa.Text),
        sa.Column("pausable", sa.Boolean, nullable=False),
        sa.Column("origin", sa.Text, nullable=False),
        sa.Column("source", KEY),
        sa.Column("occurrence", sa.BigInteger, nullable=False),
        sa.Column("due_at", sa.BigInteger, nullable=False),
        sa.Column("nominal_at", sa.BigInteger, nullable=False),
        sa.Column("not_before", sa.BigInteger),
        sa.Column("params", sa.Text),
        sa.Column("extras", sa.Text),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("message", sa.Text),
        sa.Column("count", sa.BigInteger, nullable=False, server_default=sa.text("1")),
        sa.Column("last_due_at", sa.BigInteger),
        sa.Column("attempt", sa.BigInteger, nullable=False, server_default=sa.text("0")),
        sa.Column("failures", sa.BigInteger, nullable=False, server_default=sa.text("0")),
        sa.Column("claims", sa.BigInteger, nullable=False, server_default=sa.text("0")),
        sa.Column("worker", KEY),
        sa.Column("stop", sa.Text),
        sa.Column("started_at", sa.BigInteger),
        sa.Column("ended_at", sa.BigInteger),
        sa.Column("exit_code", sa.Integer),
        sa.Column("window_start", sa.BigInteger),
        sa.Column("window_end", sa.BigInteger),
        sa.Column("result", sa.Text),
        sa.Column("rows_read", sa.BigInteger),
        sa.Column("rows_written", sa.BigInteger),
        sa.Column("read_time", sa.BigInteger),
        sa.Column("write_time", sa.BigInteger),
        sa.Column("errors", sa.BigInteger),
        sa.Column("cpu_time", sa.BigInteger),
        sa.Column("peak_memory", sa.BigInteger),
        sa.Column("progress", sa.Double),
        sqlite_autoincrement=True,
    )
    _index("duly_runs", "duly_runs_alarming", "ended_at", where="(state IN ('failed', 'missed') OR errors > 0)")
    _index("duly_runs", "duly_runs_contended", "id", where="state = 'queued' AND needs IS NOT NULL")
    _index("duly_runs", "duly_runs_delayed", "not_before", where="state = 'queued' AND not_before IS NOT NULL")
    _index("duly_runs", "duly_runs_ended", "ended_at", where="ended_at IS NOT NULL")
    _index("duly_runs", "duly_runs_long", "started_at", where="ended_at - started_at > 1000000")
    _index("duly_runs", "duly_runs_occurrence", "task", "occurrence", "source", unique=True)
    _index("duly_runs", "duly_runs_one_at_a_time", "task", where="state = 'running' AND in_line", unique=True)
    _index("duly_runs", "duly_runs_pending", "task", "id", where="ended_at IS NULL")
    _index("duly_runs", "duly_runs_queue", "priority DESC", "due_at", "task", "id", where="state = 'queued'")
    _index("duly_runs", "duly_runs_running", "worker", where="state = 'running'")
    _index(
        "duly_runs", "duly_runs_troubled", "state", "id", where="state IN ('failed', 'cancelled', 'skipped', 'missed')"
    )
    op.create_table(
        "duly_samples",
        sa.Column("id", ID, primary_key=True),
        sa.Column("task", KEY, nullable=False),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("duration", sa.BigInteger, nullable=False),
        sa.Column("failed", sa.Boolean, nullable=False),
        sa.Column("rows_read", sa.BigInteger),
        sa.Column("rows_written", sa.BigInteger),
        sa.Column("read_time", sa.BigInteger),
        sa.Column("write_time", sa.BigInteger),
        sa.Column("errors", sa.BigInteger),
    )
    op.create_table(
        "duly_sessions",
        sa.Column("digest", KEY, primary_key=True),
        sa.Column("owner", KEY, nullable=False),
        sa.Column("expires_at", sa.BigInteger, nullable=False),
    )
    _index("duly_sessions", "duly_sessions_expiry", "expires_at")
    _index("duly_sessions", "duly_sessions_owner", "owner")
    op.create_table(
        "duly_setup_codes",
        sa.Column("digest", KEY, primary_key=True),
        sa.Column("expires_at", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "duly_standings",
        sa.Column("task", KEY, primary_key=True),
        sa.Column("last_run_id", sa.BigInteger),
        sa.Column("last_state", sa.Text),
        sa.Column("last_run_at", sa.BigInteger),
        sa.Column("last_success_at", sa.BigInteger),
        sa.Column("last_result", sa.Text),
        sa.Column("failures", sa.BigInteger, nullable=False, server_default=sa.text("0")),
        sa.Column("watermark", sa.BigInteger),
        sa.Column("moves", sa.BigInteger, nullable=False, server_default=sa.text("0")),
        sqlite_with_rowid=False,
        postgresql_with={"fillfactor": 40},
    )
    op.create_table(
        "duly_tallies",
        sa.Column("task", KEY, primary_key=True),
        sa.Column("held", sa.BigInteger, nullable=False, server_default=sa.text("0")),
        sqlite_with_rowid=False,
    )
    _index("duly_tallies", "duly_tallies_held", "held")
    op.create_table(
        "duly_tasks",
        sa.Column("name", KEY, primary_key=True),
        sa.Column("revision", sa.Integer),
        sa.Column("draft", sa.Integer),
        sa.Column("written_by", sa.Text, nullable=False),
        sa.Column("zone_implied", sa.Boolean, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("changed_at", sa.BigInteger, nullable=False),
        sa.Column("project", KEY, nullable=False),
        sa.Column("category", KEY, nullable=False),
        sa.Column("host", sa.Text),
        sa.Column("priority", sa.Integer, nullable=False),
        sa.Column("registered", sa.Boolean, nullable=False),
        sa.Column("in_line", sa.Boolean, nullable=False),
        sa.Column("needs", sa.Text),
        sa.Column("windowed", sa.Boolean, nullable=False),
        sa.Column("watched", sa.Boolean, nullable=False),
        sa.Column("pipeline", sa.Text, nullable=False),
        sa.Column("timezone", sa.Text, nullable=False),
        sa.Column("kind", sa.Text),
        sa.Column("rule", sa.Text),
        sa.Column("sentence", sa.Text),
        sa.Column("anchor", sa.BigInteger),
        sa.Column("epoch", sa.BigInteger),
        sa.Column("cursor", sa.BigInteger),
        sa.Column("next_due", sa.BigInteger),
        sa.Column("next_run", sa.BigInteger),
        sa.Column("ends_at", sa.BigInteger),
        sa.Column("paused_at", sa.BigInteger),
        sa.Column("paused_by", sa.Text),
        sa.Column("pause_reason", sa.Text),
        sa.Column("resumed_at", sa.BigInteger),
    )
    _index("duly_tasks", "duly_tasks_due", "next_due", "priority DESC", "name", where="next_due IS NOT NULL")
    _index("duly_tasks", "duly_tasks_paused", "name", where="paused_at IS NOT NULL")
    _index("duly_tasks", "duly_tasks_untimed", "kind", where="kind IN ('event', 'at_startup')")
    _index("duly_tasks", "duly_tasks_watched", "name", where="watched")
    op.create_table(
        "duly_timetables",
        sa.Column("name", KEY, primary_key=True),
        sa.Column("period_id", sa.BigInteger),
        sa.Column("first_period_id", sa.BigInteger),
        sa.Column("next_due", sa.BigInteger),
        sa.Column("seen_at", sa.BigInteger),
        sa.Column("epoch", sa.BigInteger, nullable=False, server_default=sa.text("0")),
        sa.Column("suspended_at", sa.BigInteger),
        sa.Column("suspended_by", sa.Text),
        sa.Column("suspend_reason", sa.Text),
        sa.Column("holds_steps", sa.Boolean),
        sa.Column("alerted", sa.Text),
        sa.Column("fault", sa.Text),
    )
    op.create_table(
        "duly_tokens",
        sa.Column("name", KEY, primary_key=True),
        sa.Column("digest", KEY, nullable=False),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("projects", sa.Text),
        sa.Column("created_by", sa.Text, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("expires_at", sa.BigInteger),
    )
    _index("duly_tokens", "duly_tokens_digest", "digest", unique=True)
    op.create_table(
        "duly_troubles",
        sa.Column("kind", KEY, primary_key=True),
        sa.Column("subject", KEY, primary_key=True),
        sa.Column("since", sa.BigInteger, nullable=False),
        sa.Column("quiet_until", sa.BigInteger, nullable=False),
        sa.Column("run_id", sa.BigInteger),
        sqlite_with_rowid=False,
    )
    _index("duly_troubles", "duly_troubles_due", "kind", "quiet_until")
    op.create_table(
        "duly_users",
        sa.Column("folded", KEY, primary_key=True),
        sa.Column("name", KEY, nullable=False),
        sa.Column("password_hash", sa.Text, nullable=False),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("projects", sa.Text),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("last_login_at", sa.BigInteger),
    )
