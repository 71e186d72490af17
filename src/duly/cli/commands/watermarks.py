"""The commands `watermark`, `backfill` and `cancel-backfill`."""

from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from duly.cli.commands.run import describe_end, follow_run, is_success
from duly.cli.common import Changing, Commands
from duly.cli.context import needs_no_node, services, usage_error, wants_json
from duly.cli.options import Reason, Task, argument, option
from duly.cli.output.format import backticked, joined, with_distance
from duly.cli.output.tables import show_fields
from duly.cli.output.terminal import note, printed_json, say, show_error, show_result
from duly.text import abridged, format_instant, format_position, format_span, plural

if TYPE_CHECKING:
    from duly.service.tasks.backfills import StartedBackfill
    from duly.service.tasks.watermarks import RewoundFollower, WatermarkView

commands = Commands()


@commands.add(
    "duly watermark readings",
    "duly watermark readings --set '*-2d' --reason 'late rows'",
    "duly watermark orders --set 1000",
    kind=Changing,
)
def watermark(
    task: Task,
    to: Annotated[
        str | None,
        option("--set TO", "Move it here: a time such as '2027-01-05 06:30' or '*-2d', or a position's value."),
    ] = None,
    position: Annotated[str | None, option("--position KEY", "Move or reset only this position.")] = None,
    reset: Annotated[
        bool, option("--reset", "Delete the positions, so that the next run reads from the start.")
    ] = False,
    skip_data: Annotated[
        bool, option("--skip-data", "Allow a move forward, which skips data permanently. --yes does not allow it.")
    ] = False,
    reason: Reason = None,
) -> None:
    """Show or move how far a task has read: its watermark and its positions.

    A rewind deletes no output: the next run reads that range again. Tasks that follow this one are rewound too.
    """
    if to is None and skip_data:
        usage_error("--skip-data goes with --set.")
    if to is not None and reset:
        usage_error("Give either --set or --reset.")
    if to is not None:
        view = services.watermarks.set_watermark(task, to, position=position, skip_data=skip_data, reason=reason)
        show_result(view, _describe_move(view))
    elif reset:
        view = services.watermarks.reset_positions(task, position, reason=reason)
        count = plural(len(view.previous_positions), "position")
        show_result(view, f"Reset {count} of {view.task}. The next run reads from the start.")
    elif position is not None:
        usage_error("--position goes with --set or --reset.")
    else:
        needs_no_node()
        _show(services.watermarks.watermark(task))


def _describe_move(view: "WatermarkView") -> str:
    for key, value in view.previous_positions.items():
        before = "" if value is None else f" from {format_position(value)}"
        return f"Moved the position {key!r} of {view.task}{before} to {format_position(view.positions[key])}."
    moves: list[WatermarkView | RewoundFollower] = [view, *view.followers]
    return "\n".join(
        f"Moved the watermark of {each.task} from {format_instant(each.previous)} to {format_instant(each.watermark)}."
        for each in moves
    )


def _show(view: "WatermarkView") -> None:
    if printed_json(view):
        return
    if view.watermark:
        say(f"{view.task} has read through {with_distance(view.watermark)}.")
    else:
        say(f"{view.task} has read up to:" if view.positions else f"{view.task} will read from the start.")
    show_fields({f"  {key!r}": format_position(value) for key, value in view.positions.items()})


@commands.add("duly backfill readings --from 2026-01-01 --to 2026-02-01 --chunk 1d", kind=Changing)
def backfill(
    task: Task,
    start: Annotated[str, option("--from TIME", "The start of the range, included.")],
    end: Annotated[str, option("--to TIME", "The end of the range, not included.")],
    chunk: Annotated[
        str | None, option("--chunk LENGTH", "How much one run reads. By default the window's `max`.")
    ] = None,
    downstream: Annotated[
        bool, option("--downstream", "Also backfill the tasks that follow this one, with the same chunks.")
    ] = False,
    wait: Annotated[
        bool, typer.Option(help="Wait for the chunks. If no worker is alive, run them in this process.")
    ] = True,
) -> None:
    """Load a past time range in chunks, without moving the watermark.

    If a backfill has stopped, run the same command again to continue it.
    """
    started = services.backfills.backfill(task, start, end, chunk=chunk, downstream=downstream)
    if downstream and not started.downstream:
        note(
            f"No task follows {started.task}. To make a task follow it, "
            f"give that task window: {{follows: {started.task}}}."
        )
    if started.resumed:
        note(f"Going on from {format_instant(min(each.reached for each in (started, *started.downstream)))}.")
    if wait:
        _follow(started)
    elif not printed_json(started):
        say(f"Queued a backfill of {_span(started)}. {backticked('runs', started.task)} shows its progress.")


@commands.add("duly cancel-backfill readings 3", name="cancel-backfill", kind=Changing)
def cancel_backfill(
    task: Task,
    backfill_id: Annotated[int, argument("ID", "The backfill's id, as `duly show TASK` shows it.")],
    reason: Reason = None,
) -> None:
    """Cancel a backfill that has stopped. The loaded data stays."""
    left = services.backfills.cancel_backfill(task, backfill_id, reason=reason)
    show_result(left, f"Cancelled. {format_span(left.reached, left.span_end)} is not loaded.")


def _follow(started: "StartedBackfill") -> None:
    """Follow a backfill's chunks, with a progress bar."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    columns = BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), TextColumn("{task.description}", markup=False)
    run, chunks, written = started.run, 0, 0
    by_task = {each.task: each.reached for each in (started, *started.downstream)}
    reached = min(by_task.values())
    try:
        with (
            Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress,
            closing(follow_run(run.id)) as views,
        ):
            bar = progress.add_task("", total=1)
            for run in views:
                if run.state == "succeeded" and run.window_end:
                    by_task[run.task] = run.window_end
                    reached, chunks, written = min(by_task.values()), chunks + 1, written + (run.rows_written or 0)
                done = (reached - started.span_start) / (started.span_end - started.span_start)
                progress.update(bar, completed=done, description=f"through {format_instant(reached)}")
                if run.state == "succeeded" and not console.is_terminal:
                    who = f"{run.task} " if started.downstream else ""
                    note(f"{done:4.0%}  {who}through {format_instant(run.window_end or reached)}")
    finally:
        if run.ended_at and not is_success(run):
            show_error(describe_end(run))
            span = "--from", started.span_start.isoformat(), "--to", started.span_end.isoformat()
            again = backticked("backfill", started.task, *span, *(["--downstream"] if started.downstream else []))
            note(f"It is done up to {format_instant(reached)}. Continue with {again}.")
    along = [each.model_copy(update={"reached": by_task[each.task]}) for each in started.downstream]
    printed_json(started.model_copy(update={"reached": by_task[started.task], "run": run, "downstream": along}))
    if not is_success(run):
        raise typer.Exit(1)
    if not wants_json():
        rows = f"{plural(written, 'row')} written" if written else None
        say(f"Backfilled {_span(started)}: {joined(plural(chunks, 'chunk'), rows)}.")


def _span(backfill: "StartedBackfill") -> str:
    names = abridged([each.task for each in (backfill, *backfill.downstream)], 10)
    return f"{names} from {format_instant(backfill.span_start)} to {format_instant(backfill.span_end)}"
