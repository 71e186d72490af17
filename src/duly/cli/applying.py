"""`apply`, `validate`, `deploy`, `unschedule` and `schema`."""

from pathlib import Path
from typing import Annotated

import typer

from duly.cli.changes import show_applied
from duly.cli.commands import Changing, Commands
from duly.cli.options import AsJson, DryRun, Overwrite, Reason, Tasks
from duly.cli.store import service
from duly.cli.terminal import say, show_json, warn
from duly.cli.wording import counted

commands = Commands()

Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="Task files in YAML, TOML or JSON.")]


@commands.add("duly apply tasks.yaml --dry-run", "duly apply tasks.yaml --prune", kind=Changing)
def apply(
    ctx: typer.Context,
    files: Files,
    dry_run: DryRun = False,
    draft: Annotated[bool, typer.Option("--draft", help="Save the tasks without deploying them.")] = False,
    prune: Annotated[bool, typer.Option("--prune", help="Remove what these files no longer define.")] = False,
    overwrite: Overwrite = False,
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """Make the store match task files, all or nothing."""
    from duly.service.applying import Applying

    applied = service(ctx, Applying).apply(
        *files, dry_run=dry_run, draft=draft, prune=prune, overwrite=overwrite, reason=reason
    )
    show_applied(applied, as_json)


@commands.add("duly validate tasks.yaml")
def validate(ctx: typer.Context, files: Files, as_json: AsJson = False) -> None:
    """Check task files, and name every fault."""
    from duly.service.applying import Applying

    checked = service(ctx, Applying).validate(*files)
    if as_json:
        show_json(checked)
    else:
        found = ", ".join(counted(count, kind) for kind, count in checked.definitions.items())
        say(f"Valid: {found or 'no definitions'}.")
    for warning in checked.warnings:
        warn(warning)


@commands.add("duly deploy report", "duly deploy report --revision 3", kind=Changing)
def deploy(
    ctx: typer.Context,
    tasks: Tasks,
    revision: Annotated[
        int | None, typer.Option(metavar="N", help="Go back to this revision. `duly show --history` lists them.")
    ] = None,
    dry_run: DryRun = False,
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """Put drafts in force, or go back to an earlier revision."""
    from duly.service.applying import Applying

    show_applied(service(ctx, Applying).deploy(*tasks, revision=revision, dry_run=dry_run, reason=reason), as_json)


@commands.add("duly unschedule report", kind=Changing)
def unschedule(ctx: typer.Context, tasks: Tasks, reason: Reason = None, as_json: AsJson = False) -> None:
    """Take tasks' schedules away. They can still be run by hand."""
    from duly.service.applying import Applying

    show_applied(service(ctx, Applying).unschedule(*tasks, reason=reason), as_json)


@commands.add("duly schema > duly.schema.json")
def schema(as_json: Annotated[bool, typer.Option("--json", help="The output is JSON either way.")] = True) -> None:
    """Print the JSON Schema of a task file, for editors."""
    from duly.formats.schema import json_schema

    show_json(json_schema())
