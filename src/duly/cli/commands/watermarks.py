"""The commands `watermark` and `backfill`."""

from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from duly.cli.commands.run import describe_end, follow_run, is_success
from duly.cli.common import Changing, Commands
from duly.cli.context import needs_no_node
from duly.cli.options import AsJson, Reason, Task, time_option
from duly.cli.output.format import backticked, joined, with_distance
from duly.cli.output.tables import show_fields
from duly.cli.output.terminal import note, say, show_error, show_json
from duly.cli.services import Services
from duly.text import format_instant, plural

if TYPE_CHECKING:
    from duly.service.tasks.watermarks import StartedBackfill

commands = Commands()


@commands.add("duly watermark readings", "duly watermark readings --set '*-2d' --reason 'late rows'", kind=Changing)
def watermark(
    ctx: typer.Context,
    task: Task,
    to: Annotated[str | None, time_option("--set", "Move it here, such as '2027-01-05 06:30' or '*-2d'.")] = None,
    skip_data: Annotated[
        bool, typer.Option("--skip-data", help="Allow a move forward, which skips data for good. --yes does not.")
    ] = False,
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """Show or move the instant up to which a task has read.

    A rewind deletes no output: the next run reads that span again.
    """
    if to is None:
        if skip_data:
            ctx.fail("--skip-data goes with --set TIME.")
        needs_no_node(ctx)
        view = Services(ctx).watermarks.watermark(task)
    else:
        view = Services(ctx).watermarks.set_watermark(task, to, skip_data=skip_data, reason=reason)
    if as_json:
        show_json(view)
    elif view.previous:
        before, after = format_instant(view.previous), format_instant(view.watermark)
        say(f"Moved the watermark of {view.task} from {before} to {after}.")
    else:
        say(f"{view.task} has read through {with_distance(view.watermark)}.")
        show_fields({f"  {key!r}": format_instant(at) for key, at in view.positions.items()})


@commands.add("duly backfill readings --from 2026-01-01 --to 2026-02-01 --chunk 1d", kind=Changing)
def backfill(
    ctx: typer.Context,
    task: Task,
    start: Annotated[str, time_option("--from", "The start of the span, included.")],
    end: Annotated[str, time_option("--to", "The end of the span, not included.")],
    chunk: Annotated[
        str | None, typer.Option(metavar="LENGTH", help="How much one run reads. By default the window's `max`.")
    ] = None,
    wait: Annotated[bool, typer.Option(help="Follow the chunks, running them here if no worker is alive.")] = True,
    as_json: AsJson = False,
) -> None:
    """Load a past span in chunks, without moving the watermark.

    The same span again goes on where it stopped.
    """
    started = Services(ctx).watermarks.backfill(task, start, end, chunk=chunk)
    if started.resumed:
        note(f"Going on from {format_instant(started.reached)}.")
    if wait:
        _follow(ctx, started, as_json)
    elif as_json:
        show_json(started)
    else:
        say(f"Queued a backfill of {_span(started)}. {backticked('runs', started.task)} shows its progress.")


def _follow(ctx: typer.Context, started: "StartedBackfill", as_json: bool) -> None:
    """Follow a backfill's chunks, with a progress bar."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    columns = BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), TextColumn("{task.description}", markup=False)
    run, reached, chunks, written = started.run, started.reached, 0, 0
    try:
        with (
            Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress,
            closing(follow_run(ctx, run.id)) as views,
        ):
            bar = progress.add_task("", total=1)
            for run in views:
                if run.state == "succeeded" and run.window_end:
                    reached, chunks, written = run.window_end, chunks + 1, written + (run.rows_written or 0)
                done = (reached - started.span_start) / (started.span_end - started.span_start)
                progress.update(bar, completed=done, description=f"through {format_instant(reached)}")
                if run.state == "succeeded" and not console.is_terminal:
                    note(f"{done:4.0%}  through {format_instant(reached)}")
    finally:
        if run.ended_at and not is_success(run):
            show_error(describe_end(run))
            span = "--from", started.span_start.isoformat(), "--to", started.span_end.isoformat()
            note(
                f"It is done up to {format_instant(reached)}. Go on with {backticked('backfill', started.task, *span)}."
            )
    if as_json:
        show_json(started.model_copy(update={"reached": reached, "run": run}))
    if not is_success(run):
        raise typer.Exit(1)
    if not as_json:
        rows = f"{plural(written, 'row')} written" if written else None
        say(f"Backfilled {_span(started)}: {joined(plural(chunks, 'chunk'), rows)}.")


def _span(backfill: "StartedBackfill") -> str:
    return f"{backfill.task} from {format_instant(backfill.span_start)} to {format_instant(backfill.span_end)}"
