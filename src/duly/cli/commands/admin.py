"""`purge` and `db`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from duly.cli.common import Commands, Writing
from duly.cli.context import confirm, service, store_flags
from duly.cli.options import AnyTask, AsJson, DryRun, Reason
from duly.cli.output.format import counted, size
from duly.cli.output.terminal import note, say, show_json

commands = Commands()


@commands.add("duly purge --dry-run", "duly purge tick --older-than 7d --keep 100 --yes", kind=Writing)
def purge(
    ctx: typer.Context,
    task: AnyTask = None,
    older_than: Annotated[str | None, typer.Option(metavar="LENGTH", help="Only runs older than this.")] = None,
    keep: Annotated[int | None, typer.Option(metavar="N", min=0, help="Spare so many of each task's newest.")] = None,
    states: Annotated[
        list[str] | None, typer.Option("--state", metavar="STATE", help="Only runs that ended so. May be repeated.")
    ] = None,
    dry_run: DryRun = False,
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """Remove ended runs and their logs.

    Without --older-than and --keep, the retention settings decide. Pending runs, watermarks, trends and each task's
    last result always stay.
    """
    from duly.service.admin.purge_backup import StorageService

    housekeeping = service(ctx, StorageService)
    wanted: dict[str, Any] = {"older_than": older_than, "keep": keep, "state": ",".join(states or ()) or None}
    purged = housekeeping.purge(task, dry_run=True, **wanted)
    if purged.runs and not dry_run:
        confirm(ctx, f"This removes {counted(purged.runs, 'run')} with their logs for good: {purged.rule}.")
        purged = housekeeping.purge(task, reason=reason, **wanted)
    if as_json:
        show_json(purged.model_copy(update={"dry_run": dry_run}))
    else:
        say(f"{'Would remove' if dry_run else 'Removed'} {counted(purged.runs, 'run')}: {purged.rule}.")


@commands.group("duly db backup duly-backup.db")
def db() -> None:
    """Back the store up, or move it to PostgreSQL."""


@db.add("duly db backup duly-backup.db", kind=Writing)
def backup(
    ctx: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A new file. It becomes a store that --db can name.")],
    as_json: AsJson = False,
) -> None:
    """Copy a SQLite store safely, also while nodes serve it."""
    from duly.service.admin.purge_backup import StorageService

    made = service(ctx, StorageService).backup(file)
    if as_json:
        show_json(made)
    else:
        say(f"Backed up to {made.path} ({size(made.size)}).")


@db.add("duly db copy sqlite:///duly.db postgresql://duly@db.example.com/duly", kind=Writing)
def copy(
    ctx: typer.Context,
    source: Annotated[str, typer.Argument(metavar="FROM", help="The SQLite store's URL. Stop its nodes first.")],
    target: Annotated[str, typer.Argument(metavar="TO", help="The URL of an empty PostgreSQL store.")],
    as_json: AsJson = False,
) -> None:
    """Move a whole installation from SQLite to PostgreSQL, and check it.

    The source stays untouched. --db-schema is the target's.
    """
    from duly.app.migrate_store import copy_store
    from duly.app.settings import load_settings

    copied = copy_store(source, target, schema=load_settings(**store_flags(ctx)).db_schema)
    if as_json:
        show_json(copied)
    else:
        say(f"Copied and checked {counted(copied.rows, 'row')} in {counted(len(copied.tables), 'table')}.")
    note("Point --db or DULY_DATABASE_URL at the new store, and start the nodes again.")
