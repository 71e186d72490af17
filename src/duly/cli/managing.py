"""`clone` and `delete`."""

from typing import Annotated

import typer

from duly.cli.changes import show_applied
from duly.cli.commands import Changing, Commands
from duly.cli.options import AsJson, DryRun, Reason, Task, task_names, words
from duly.cli.store import confirm, service
from duly.cli.terminal import note
from duly.cli.wording import listed, typed

commands = Commands()
_KINDS = ("task", "calendar", "connection", "channel", "lock", "project", "timetable")


@commands.add("duly clone report report-north", kind=Changing)
def clone(
    ctx: typer.Context,
    task: Task,
    new_name: Annotated[str, typer.Argument(metavar="NEW_NAME", help="The copy's name.")],
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """Copy a task, paused."""
    from duly.service.managing import Managing

    applied = service(ctx, Managing).clone(task, new_name, reason=reason)
    show_applied(applied, as_json)
    for change in applied.changes:
        if change.schedule and not applied.draft:
            note(f"The copy is paused until {typed('resume', change.name)}.")


@commands.add("duly delete old-report", "duly delete --kind calendar workdays --yes", kind=Changing)
def delete(
    ctx: typer.Context,
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="What to delete.", autocompletion=task_names)],
    kind: Annotated[
        str, typer.Option("--kind", metavar="KIND", help=f"One of {', '.join(_KINDS)}.", autocompletion=words(*_KINDS))
    ] = "task",
    dry_run: DryRun = False,
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """Delete tasks or other definitions that nothing depends on.

    A task loses its watermark and its queued runs. Its history stays until it is pruned.
    """
    from duly.service.managing import Managing

    managing = service(ctx, Managing)
    applied = managing.delete(*names, kind=kind, dry_run=True)
    if not dry_run:
        doomed = [f"the {change.kind} {change.name}" for change in applied.changes if change.action == "remove"]
        along = ", with any watermark and queued runs" if applied.changes[0].kind == "task" else ""
        confirm(ctx, f"This deletes {listed(doomed)} for good{along}.")
        applied = managing.delete(*names, kind=kind, reason=reason)
    show_applied(applied, as_json)
