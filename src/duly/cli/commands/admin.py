"""The commands `purge` and `db`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from duly.cli.common import Commands, Writing
from duly.cli.context import confirm
from duly.cli.options import AnyTask, AsJson, DryRun, Reason
from duly.cli.output.format import size
from duly.cli.output.terminal import note, show_result
from duly.cli.services import Services, store_flags
from duly.text import plural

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
    storage = Services(ctx).storage
    wanted: dict[str, Any] = {"older_than": older_than, "keep": keep, "state": ",".join(states or ()) or None}
    purged = storage.purge(task, dry_run=True, **wanted)
    if purged.runs and not dry_run:
        confirm(ctx, f"This removes {plural(purged.runs, 'run')} with their logs for good: {purged.rule}.")
        purged = storage.purge(task, reason=reason, **wanted)
    text = f"{'Would remove' if dry_run else 'Removed'} {plural(purged.runs, 'run')}: {purged.rule}."
    show_result(purged.model_copy(update={"dry_run": dry_run}), as_json, text)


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
    made = Services(ctx).storage.backup(file)
    show_result(made, as_json, f"Backed up to {made.path} ({size(made.size)}).")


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
    text = f"Copied and checked {plural(copied.rows, 'row')} in {plural(len(copied.tables), 'table')}."
    show_result(copied, as_json, text)
    note("Point --db or DULY_DATABASE_URL at the new store, and start the nodes again.")
