"""The command `list`."""

from typing import TYPE_CHECKING, Annotated, get_args

import typer

from duly.cli.common import Commands
from duly.cli.options import AsJson, Project, task_names, words
from duly.cli.output.format import Clock
from duly.cli.output.tables import Cell, table
from duly.cli.output.terminal import Styled, note, show_json, state
from duly.cli.services import Services
from duly.model.runs.state import TaskState

if TYPE_CHECKING:
    from duly.service.tasks.list import TaskView

commands = Commands()


@commands.add("duly list", "duly list report --state error", "duly list --sort next_run --json")
def list_(
    ctx: typer.Context,
    text: Annotated[
        str | None, typer.Argument(metavar="TEXT", help="Only names that hold this.", autocompletion=task_names)
    ] = None,
    in_state: Annotated[
        str | None,
        typer.Option(
            "--state",
            metavar="STATE",
            help=f"One of {', '.join(get_args(TaskState))}. `error` finds every task whose last run failed.",
            autocompletion=words(*get_args(TaskState)),
        ),
    ] = None,
    project: Project = None,
    category: Annotated[str | None, typer.Option(metavar="NAME", help="Only the tasks of this category.")] = None,
    sort: Annotated[
        str, typer.Option(metavar="KEY", help="A column, such as next_run. -errors sorts downward.")
    ] = "name",
    as_json: AsJson = False,
) -> None:
    """List tasks with their state, last run and next run.

    Errors are those of the last 24 hours.
    """
    tasks = Services(ctx).task_list.tasks(text, state=in_state, project=project, category=category, sort=sort or "name")
    if as_json:
        show_json(tasks)
    elif tasks:
        clock = Clock()
        table(
            (_row(task, clock) for task in tasks),
            fold=("pipeline", "project", "category", "undeployed", "schedule", "data through", "errors", "last run"),
            keep=("schedule", "last run", "next run"),
        )
    elif text or in_state or project or category:
        note("No task matches. `duly list` shows them all.")
    else:
        note("There are no tasks yet. Add some with `duly apply FILE`, or look around with `duly demo`.")


def _row(task: "TaskView", clock: Clock) -> dict[str, Cell]:
    return {
        "name": task.name,
        "state": state(task.state),
        "schedule": task.schedule,
        "last run": state("failed", clock(task.last_run)) if task.last_state == "failed" else clock(task.last_run),
        "next run": clock(task.next_run),
        "errors": task.errors or None,
        "data through": clock(task.data_through),
        "undeployed": Styled(f"draft {task.draft}", "yellow") if task.undeployed else None,
        "project": task.project if task.project != "default" else None,
        "category": task.category if task.category != "default" else None,
        "pipeline": task.pipeline,
    }
