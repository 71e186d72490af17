"""`run`, `cancel` and `retry`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from duly.cli.commands import Changing, Commands
from duly.cli.options import AsJson, JsonParams, Params, Reason, RunId, Task, parameters, time_option
from duly.cli.store import service
from duly.cli.tables import facts
from duly.cli.terminal import note, say, show_json
from duly.cli.waiting import stream
from duly.cli.wording import moment, typed

if TYPE_CHECKING:
    from duly.service.logs import LogFollower
    from duly.service.running import StartedRun

commands = Commands()

Wait = Annotated[
    bool,
    typer.Option("--wait", "-w", help="Stream the output, and exit 1 on failure. With no worker alive, run it here."),
]


@commands.add("duly run backup --wait", "duly run report --param region=north --param-json year=2027", kind=Changing)
def run(
    ctx: typer.Context,
    task: Task,
    param: Params = None,
    param_json: JsonParams = None,
    due: Annotated[
        str | None, time_option("--due", "The due time that the job sees. A future one is waited for.")
    ] = None,
    wait: Wait = False,
    force: Annotated[
        bool, typer.Option("--force", help="Pass over conditions, locks and overlap. Windows still never overlap.")
    ] = False,
    draft: Annotated[
        bool, typer.Option("--draft", help="Try the draft, without moving the watermark or raising events.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the window and what would be read or touched, and run nothing.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Start a task now."""
    params = parameters(param, param_json)
    if dry_run:
        _preview(ctx, task, params, draft, as_json)
        return
    from duly.service.running import Running

    started = service(ctx, Running).run(task, params=params, due=due, force=force, draft=draft)
    _see_off(ctx, started, wait, as_json)


@commands.add("duly cancel 42 --reason 'wrong input file'", kind=Changing)
def cancel(ctx: typer.Context, run_id: RunId, reason: Reason = None, as_json: AsJson = False) -> None:
    """End a queued or running run."""
    from duly.service.running import Running

    run = service(ctx, Running).cancel(run_id, reason=reason)
    if as_json:
        show_json(run)
    elif run.ended_at:
        say(f"Cancelled run {run.id} of {run.task}.")
    else:
        say(f"Stopping run {run.id} of {run.task}. It is cancelled once its job has ended.")


@commands.add("duly retry 42 --wait", "duly retry 42 --latest", kind=Changing)
def retry(
    ctx: typer.Context,
    run_id: RunId,
    latest: Annotated[bool, typer.Option("--latest", help="Use the deployed revision, not the run's own.")] = False,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    """Try an ended run again, from its failed step or items on."""
    from duly.service.logs import Logs
    from duly.service.running import Running

    from_now_on = service(ctx, Logs).log_follower(run=run_id) if wait else None
    _see_off(ctx, service(ctx, Running).retry(run_id, latest=latest), wait, as_json, from_now_on)


def _see_off(
    ctx: typer.Context, run: "StartedRun", wait: bool, as_json: bool, follower: "LogFollower | None" = None
) -> None:
    for text in run.notes:
        note(text)
    if wait:
        stream(ctx, run, as_json, follower)
    elif as_json:
        show_json(run)
    else:
        say(f"Queued run {run.id} of {run.task}. Follow it with {typed('logs', '--run', run.id, '--follow')}.")


def _preview(ctx: typer.Context, task: str, params: dict[str, Any], draft: bool, as_json: bool) -> None:
    from duly.service.previewing import Previewing

    preview = service(ctx, Previewing).preview(task, params=params, draft=draft)
    if as_json:
        show_json(preview)
        return
    say(f"Dry run of {preview.task}, revision {preview.revision}. Nothing is run.")
    if preview.window_end:
        window = f"{moment(preview.window_start)} → {moment(preview.window_end)}"
        facts({"Window": window, "Further chunks up to": moment(preview.chunks_until)})
    for line in preview.lines:
        say(line)
