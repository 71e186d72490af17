"""Typed runs: a CHECK on the state, columns for what SQL filters on, and ordinary names."""

import json
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_TABLES = {
    "standings": "task_status",
    "troubles": "alert_state",
    "holds": "lock_holders",
    "marks": "meta",
    "tallies": "run_counts",
}
_COLUMNS = {
    "runs": "in_line:serial needs:required_locks extras:options claims:fencing_token count:occurrences",
    "tasks": "in_line:serial needs:required_locks sentence:schedule_description",
    "revisions": "work:definition",
    "logs": "claim:fencing_token",
    "alerts": "claim:fencing_token",
    "breaches": "occasion:dedup_key",
    "lock_holders": "place:slot",
    "run_counts": "held:runs",
}
_INDEXES = {
    "runs_troubled": "runs_retryable ON duly_runs (state, id) "
    "WHERE state IN ('failed', 'cancelled', 'skipped', 'missed')",
    "tasks_untimed": "tasks_untimed ON duly_tasks (kind) WHERE untimed",
    "troubles_due": "alert_state_due ON duly_alert_state (kind, quiet_until)",
    "holds_run": "lock_holders_run ON duly_lock_holders (run_id)",
    "tallies_held": "run_counts_runs ON duly_run_counts (runs)",
}
_OPTIONS = {
    "by": "started_by",
    "verbatim": "literal_params",
    "unconditional": "ignore_conditions",
    "pins": "subtask_revisions",
    "backfill": "backfill_id",
    "follows": "first_chunk_id",
    "from": "start",
    "despite": "ignores_suspension",
}
_FLAG = "BOOLEAN DEFAULT false NOT NULL"
_CHECK = (
    "CONSTRAINT duly_runs_state CHECK (CASE WHEN ended_at IS NULL THEN state IN ('queued', 'running') "
    "ELSE state IN ('succeeded', 'failed', 'cancelled', 'skipped', 'missed') END)"
)


def upgrade() -> None:
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    for old, new in _TABLES.items():
        op.rename_table(f"duly_{old}", f"duly_{new}")
        if not is_sqlite:
            op.execute(f"ALTER INDEX duly_{old}_pkey RENAME TO duly_{new}_pkey")
    for table, pairs in _COLUMNS.items():
        for pair in pairs.split():
            op.execute(f"ALTER TABLE duly_{table} RENAME COLUMN {pair.replace(':', ' TO ')}")

    # SQLite cannot add a constraint without copying the table, but it checks one that comes with a new column.
    _add_columns("runs", f"force {_FLAG}", f"draft {_FLAG}", f"expect TEXT {_CHECK}")
    _add_columns("tasks", f"expects_success {_FLAG}", f"names_channels {_FLAG}", f"untimed {_FLAG}")
    _add_columns("logs", "rank INTEGER DEFAULT 1 NOT NULL")
    _rewrite("runs", "id", "options, state, message", "options IS NOT NULL", _convert_run)
    deployed = "(SELECT definition FROM duly_revisions WHERE task = name AND number = revision)"
    _rewrite("tasks", "name", f"kind, {deployed}", "revision IS NOT NULL", _convert_task)
    op.execute("UPDATE duly_logs SET rank = 0 WHERE line IS NULL AND substr(text, 1, 7) = 'Started'")
    closing = "'Failed ', 'Cancell', 'Skipped', 'Missed ', 'Complet'"
    op.execute(f"UPDATE duly_logs SET rank = 2 WHERE line IS NULL AND substr(text, 1, 7) IN ({closing})")

    for old, new in _INDEXES.items():
        op.execute(f"DROP INDEX duly_{old}")
        op.execute(f"CREATE INDEX duly_{new}")


def _add_columns(table: str, *columns: str) -> None:
    for column in columns:
        op.execute(f"ALTER TABLE duly_{table} ADD COLUMN {column}")


def _rewrite(table: str, key: str, columns: str, where: str, convert: Callable[..., dict[str, Any]]) -> None:
    """Update the matching rows page by page, with what `convert` makes of their columns."""
    connection, select = op.get_bind(), f"SELECT {key}, {columns} FROM duly_{table} WHERE {where} AND {key} > :after"
    after: int | str = 0 if key == "id" else ""
    while rows := connection.execute(sa.text(f"{select} ORDER BY {key} LIMIT 1000"), {"after": after}).all():
        changes = [convert(*values) for _, *values in rows]
        update = f"UPDATE duly_{table} SET {', '.join(f'{name} = :{name}' for name in changes[0])} WHERE {key} = :key"
        connection.execute(sa.text(update), [{**each, "key": row[0]} for each, row in zip(changes, rows, strict=True)])
        after = rows[-1][0]


def _convert_run(extras: str, state: str, message: str | None) -> dict[str, Any]:
    options = _renamed(json.loads(extras))
    options |= {name: _renamed(options[name]) for name in ("window", "timetable") if name in options}
    if "waiting_since" in options:
        unmet = (message or "").removeprefix("Waiting, since ").rstrip(".") if state == "queued" else ""
        since, until = options.pop("waiting_since"), options.pop("waiting_until")
        options["condition_wait"] = {"since": since, "until": until, "unmet": unmet}
    columns = {"force": options.pop("force", False), "draft": options.pop("draft", False)}
    return {**columns, "expect": _json(options.pop("expect", None)), "options": _json(options or None)}


def _convert_task(kind: str | None, definition: str) -> dict[str, Any]:
    task = json.loads(definition)
    return {
        "untimed": kind in ("event", "at_startup"),
        "expects_success": "success_every" in task.get("expect", {}),
        "names_channels": "to" in task.get("notify", {}),
    }


def _renamed(values: dict[str, Any]) -> dict[str, Any]:
    return {_OPTIONS.get(name, name): value for name, value in values.items()}


def _json(value: Any) -> str | None:
    return None if value is None else json.dumps(value, separators=(",", ":"))
