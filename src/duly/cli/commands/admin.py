"""The commands `purge` and `db`."""

from pathlib import Path
from typing import Annotated, Any

from duly.cli.common import Commands, Writing
from duly.cli.context import services, store_flags
from duly.cli.options import AnyTask, DryRun, Reason, argument, option
from duly.cli.output.format import size
from duly.cli.output.terminal import confirm, note, show_result
from duly.text import plural

commands = Commands()


@commands.add("duly purge --dry-run", "duly purge tick --older-than 7d --keep 100 --yes", kind=Writing)
def purge(
    task: AnyTask = None,
    older_than: Annotated[str | None, option("--older-than LENGTH", "Only runs older than this.")] = None,
    keep: Annotated[int | None, option("--keep N", "Keep the newest N runs of each task.", min=0)] = None,
    states: Annotated[
        list[str] | None, option("--state STATE", "Only runs that ended in this state. May be repeated.")
    ] = None,
    project: Annotated[str | None, option("--project NAME", "Only the runs of this project.")] = None,
    dry_run: DryRun = False,
    reason: Reason = None,
) -> None:
    """Remove ended runs and their logs.

    Without --older-than and --keep, the retention settings apply. Pending runs, watermarks, trends and each task's
    last result always stay.
    """
    storage = services.storage
    wanted: dict[str, Any] = {"older_than": older_than, "keep": keep, "state": ",".join(states or ()) or None}
    purged = storage.purge(task, project=project, dry_run=True, **wanted)
    if purged.runs and not dry_run:
        confirm(f"This removes {plural(purged.runs, 'run')} with their logs permanently: {purged.rule}.")
        purged = storage.purge(task, project=project, reason=reason, **wanted)
    text = f"{'Would remove' if dry_run else 'Removed'} {plural(purged.runs, 'run')}: {purged.rule}."
    show_result(purged.model_copy(update={"dry_run": dry_run}), text)


@commands.group("duly db backup duly-backup.db", has_default=False)
def db() -> None:
    """Back up the store, or move it to PostgreSQL."""


@db.add("duly db backup duly-backup.db", kind=Writing)
def backup(
    file: Annotated[Path, argument("FILE", "A new file. The backup is a store, which you can open with --db.")],
) -> None:
    """Copy a SQLite store safely, even while nodes are running."""
    made = services.storage.backup(file)
    show_result(made, f"Backed up to {made.path} ({size(made.size)}), from {made.store}.")


@db.add("duly db copy sqlite:///duly.db postgresql://duly@db.example.com/duly", kind=Writing)
def copy(
    source: Annotated[str, argument("FROM", "The SQLite store's URL. Stop its nodes first.")],
    target: Annotated[str, argument("TO", "The URL of an empty PostgreSQL store.")],
) -> None:
    """Move a whole installation from SQLite to PostgreSQL, and check it.

    The source is not changed. --db-schema applies to the target.
    """
    from duly.app.migrate_store import copy_store
    from duly.app.settings import load_settings

    copied = copy_store(source, target, schema=load_settings(**store_flags()).db_schema)
    text = f"Copied and checked {plural(copied.rows, 'row')} in {plural(len(copied.tables), 'table')}."
    show_result(copied, text)
    note("Point --db or DULY_DATABASE_URL at the new store, and start the nodes again.")
