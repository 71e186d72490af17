"""`runs`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

import typer

from duly.cli.commands import Commands
from duly.cli.options import AnyTask, AsJson, Project, Since, Until, words
from duly.cli.store import service
from duly.cli.tables import Cell, table
from duly.cli.terminal import note, show_file, show_json, state
from duly.cli.wording import Clock, joined, length, seconds_since, typed
from duly.model.states import RunState

if TYPE_CHECKING:
    from duly.service.run_views import RunView

commands = Commands()
_STATES = (*get_args(RunState), "pending", "ended")


@commands.add("duly runs", "duly runs backup --state failed --since '*-7d'", "duly runs --state pending")
def runs(
    ctx: typer.Context,
    task: AnyTask = None,
    states: Annotated[
        list[str] | None,
        typer.Option("--state", metavar="STATE", help=f"Any of {', '.join(_STATES)}.", autocompletion=words(*_STATES)),
    ] = None,
    project: Project = None,
    since: Since = None,
    until: Until = None,
    limit: Annotated[
        int | None, typer.Option("--limit", "-n", metavar="N", min=1, help="Show at most so many; 50, or all as CSV.")
    ] = None,
    format: Annotated[
        Literal["table", "json", "csv"],
        typer.Option("--format", case_sensitive=False, metavar="FORMAT", help="table, json, or csv for a spreadsheet."),
    ] = "table",
    as_json: AsJson = False,
) -> None:
    """List runs, newest first.

    `duly show --run ID` shows one in full.
    """
    from duly.service.run_views import RunViews

    wanted: dict[str, Any] = {
        "state": ",".join(states or ()) or None,
        "project": project,
        "since": since,
        "until": until,
    }
    if format == "csv":
        from duly.service.transfer import Transfer

        if as_json:
            ctx.fail("Give --json or --format csv, not both.")
        show_file(service(ctx, Transfer).export_runs(task, limit=limit, **wanted))
        return
    found = service(ctx, RunViews).runs(task, limit=limit or 50, **wanted)
    if as_json or format == "json":
        show_json(found)
    elif found:
        clock = Clock()
        table((_row(run, clock) for run in found), fold=("detail", "window", "written", "read", "attempt"))
    elif states or project or since or until:
        note("No run matches.")
    elif task:
        note(f"{task} has not run yet. {typed('why', task)} tells why, and {typed('run', task)} starts it now.")
    else:
        note("Nothing has run yet. `duly list` shows what is due when.")


def progress_of(run: "RunView") -> str:
    return joined(
        "stopping" if run.stopping else None,
        f"{run.progress:.0%} done" if run.progress is not None and run.state == "running" else None,
        f"{run.catch_up:.0%} caught up" if run.catch_up is not None else None,
    )


def _row(run: "RunView", clock: Clock) -> dict[str, Cell]:
    running_for = max(0, seconds_since(run.started_at)) if run.state == "running" and run.started_at else None
    return {
        "id": run.id,
        "task": run.task,
        "state": state(run.state, f"{run.state} ×{run.count:,}" if run.count > 1 else run.state),
        "due": clock(run.due_at),
        "took": length(run.duration if running_for is None else running_for),
        "attempt": run.attempt if run.attempt > 1 else None,
        "read": run.rows_read,
        "written": run.rows_written,
        "window": clock.span(run.window_start, run.window_end),
        "detail": joined("draft" if run.draft else None, progress_of(run), run.waiting or run.message or run.reason),
    }
