"""What users have defined, and who changed it."""

import sqlalchemy as sa

from duly.store.tables.base import Instant, Json, Key, index, key, optional, required, serial, table

# `generation` changes with every definition, so that nodes may cache them.
marks = table("marks", key("name"), required("value", sa.Text))

tasks = table(
    "tasks",
    key("name"),
    optional("revision", sa.Integer),  # the deployed one; none while there is only a draft
    optional("draft", sa.Integer),
    required("written_by", sa.Text),
    required("zone_implied", sa.Boolean),
    required("created_at", Instant),
    required("changed_at", Instant),
    # Copied from the revision, so that scheduling and listing parse no definition.
    required("project", Key),
    required("category", Key),
    optional("host", sa.Text),
    required("priority", sa.Integer),
    required("registered", sa.Boolean),
    required("in_line", sa.Boolean),
    optional("needs", sa.Text),
    required("windowed", sa.Boolean),
    required("watched", sa.Boolean),
    required("pipeline", sa.Text),
    required("timezone", sa.Text),
    optional("kind", sa.Text),
    optional("rule", sa.Text),
    optional("sentence", sa.Text),
    # Where the schedule stands.
    optional("anchor", Instant),  # when its timing was saved, which stands in for a missing start
    optional("epoch", Instant),  # names the source of its runs
    optional("cursor", Instant),  # every occurrence up to here is accounted for
    optional("next_due", Instant),
    optional("next_run", Instant),  # as next_due, but passing over closed days
    optional("ends_at", Instant),
    optional("paused_at", Instant),
    optional("paused_by", sa.Text),
    optional("pause_reason", sa.Text),
    optional("resumed_at", Instant),
    index("tasks_due", "next_due", sa.text("priority DESC"), "name", where="next_due IS NOT NULL"),
    index("tasks_paused", "name", where="paused_at IS NOT NULL"),
    index("tasks_untimed", "kind", where="kind IN ('event', 'at_startup')"),
    index("tasks_watched", "name", where="watched"),
)

# A definition in three parts, so that tasks which differ only in parameters or times share one parsed `work`.
revisions = table(
    "revisions",
    key("task"),
    key("number", sa.Integer),
    required("work", sa.Text),
    optional("params", sa.Text),
    optional("schedule", sa.Text),
    required("saved_at", Instant),
    required("saved_by", sa.Text),
    sqlite_with_rowid=False,
)

definitions = table(
    "definitions",
    key("kind"),
    key("name"),
    required("body", Json),
    required("written_by", sa.Text),
    required("changed_at", Instant),
)

# What depends on what. `role` is "event", "step" or "use".
links = table(
    "links",
    key("owner_kind"),
    key("owner"),
    key("target_kind"),
    key("target"),
    key("role"),
    index("links_target", "target_kind", "target"),
)

applied_files = table("applied_files", key("source"), required("digest", sa.Text))

audit = table(
    "audit",
    serial(),
    required("at", Instant),
    required("actor", sa.Text),
    required("action", sa.Text),
    required("kind", sa.Text),
    required("name", Key),
    optional("project", Key),
    optional("detail", sa.Text),
    optional("reason", sa.Text),
    index("audit_subject", "name", "id"),
)
