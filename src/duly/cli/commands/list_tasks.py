"""The command `list`."""

from typing import TYPE_CHECKING, Annotated, get_args

from duly.cli.common import Commands
from duly.cli.context import services
from duly.cli.options import Project, argument, option, task_names, words
from duly.cli.output.format import Clock
from duly.cli.output.tables import Cell, show_list
from duly.cli.output.terminal import Styled, state
from duly.model.runs.state import TaskState

if TYPE_CHECKING:
    from duly.service.tasks.list import TaskView

commands = Commands()
_STATES = get_args(TaskState)
_STATE_HELP = f"One of {', '.join(_STATES)}. `error` finds every task whose last run failed."


@commands.add("duly list", "duly list report --state error", "duly list --sort next_run --json")
def list_(
    text: Annotated[str | None, argument("TEXT", "Only tasks whose name contains this text.", task_names)] = None,
    in_state: Annotated[str | None, option("--state STATE", _STATE_HELP, words(*_STATES))] = None,
    project: Project = None,
    category: Annotated[str | None, option("--category NAME", "Only the tasks of this category.")] = None,
    sort: Annotated[
        str,
        option(
            "--sort KEY", "The column to sort by, such as next_run. For descending order add a minus, as in -errors."
        ),
    ] = "name",
) -> None:
    """List tasks with their state, last run and next run.

    The error counts cover the last 24 hours. The column PIPELINE is a one-line summary of what the task does.
    """
    tasks = services.task_list.tasks(text, state=in_state, project=project, category=category, sort=sort or "name")
    if text or in_state or project or category:
        empty = "No task matches. `duly list` shows them all."
    else:
        empty = "There are no tasks yet. Add some with `duly apply FILE`, or try `duly demo`."
    fold = "pipeline", "project", "category", "undeployed", "schedule", "data through", "errors", "last run"
    show_list(tasks, _row, empty, fold=fold, keep=("schedule", "last run", "next run"))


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
