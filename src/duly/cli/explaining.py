"""`why` and `forecast`."""

from typing import TYPE_CHECKING, Annotated

import typer

from duly.cli.commands import Commands
from duly.cli.options import AnyTask, AsJson, Project, Task, time_option
from duly.cli.store import service
from duly.cli.tables import Cell, heading, table
from duly.cli.terminal import Styled, note, say, show_json, state
from duly.cli.wording import Clock, length, moment

if TYPE_CHECKING:
    from duly.service.forecast_views import ForecastRun, ForecastSummary

commands = Commands()


@commands.add("duly why backup", "duly why backup --at '2027-01-05 02:30'")
def why(
    ctx: typer.Context,
    task: Task,
    at: Annotated[
        str | None, time_option("--at", "Ask about the occurrence at this time or on this day, in the task's zone.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Say what blocks a task, or what became of an occurrence."""
    from duly.service.explaining import Explaining

    found = service(ctx, Explaining).why(task, at=at)
    if as_json:
        show_json(found)
        return
    say(found.text)
    if found.command:
        say("  ", Styled(found.command, "bold"))


@commands.add("duly forecast", "duly forecast --for 30d --project finance")
def forecast(
    ctx: typer.Context,
    task: AnyTask = None,
    span: Annotated[str, typer.Option("--for", metavar="SPAN", help="How far to look ahead, up to 400d.")] = "7d",
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Show what will run, with the waits and skips to expect."""
    from duly.service.forecasting import Forecasting

    found = service(ctx, Forecasting).forecast(span, task=task, project=project)
    if as_json:
        show_json(found)
        return
    clock = Clock()
    table((_run(run, clock) for run in found.runs), fold=("note", "starts"))
    if found.summaries:
        heading("Not listed one by one")
        table((_summary(each, clock) for each in found.summaries), fold=("note", "schedule"))
    if not (found.runs or found.summaries):
        note(f"Nothing will run until {moment(found.until)}. `duly list` shows what is due when.")
    for text in found.notes:
        note(text)


def _run(run: "ForecastRun", clock: Clock) -> dict[str, Cell]:
    seconds = (run.ends_at - run.starts_at).total_seconds() if run.starts_at and run.ends_at else None
    return {
        "due": clock(run.due_at),
        "task": run.task,
        "state": state(run.state, f"{run.state} ×{run.count:,}" if run.count > 1 else run.state),
        "starts": clock(run.starts_at) if run.starts_at != run.due_at else None,
        "takes": length(seconds) if run.measured else None,
        "note": run.note,
    }


def _summary(summary: "ForecastSummary", clock: Clock) -> dict[str, Cell]:
    return {
        "task": summary.task,
        "schedule": summary.schedule,
        "runs": summary.count,
        "first": clock(summary.first_at),
        "note": summary.note,
    }
