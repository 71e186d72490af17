"""Arguments and options that several commands take."""

import json
from collections.abc import Callable
from typing import Annotated, Any

import typer

from duly.cli.services import Services
from duly.errors import DulyError


def completing(names: Callable[[typer.Context, str], list[str]]) -> Callable[[typer.Context, str], list[str]]:
    """Wrap a completer, so that an unreadable store completes nothing rather than spill an error over the prompt."""

    def complete(ctx: typer.Context, incomplete: str) -> list[str]:
        try:
            return names(ctx, incomplete)
        except DulyError:
            return []

    return complete


@completing
def task_names(ctx: typer.Context, incomplete: str) -> list[str]:
    return [task.name for task in Services(ctx).task_list.task_page(incomplete, limit=1000).items]


def names_of(kind: str) -> Callable[[typer.Context, str], list[str]]:
    """Make a completer for the shared definitions of one kind."""

    @completing
    def shared_names(ctx: typer.Context, incomplete: str) -> list[str]:
        return [each.name for each in Services(ctx).tasks.definitions(kind)]

    return shared_names


def words(*choices: str) -> Callable[[], list[str]]:
    """Make a completer for a fixed list of words."""
    return lambda: list(choices)


def time_option(name: str, text: str) -> Any:
    return typer.Option(name, metavar="TIME", help=text, show_default=False)


def _task_argument(metavar: str, text: str) -> Any:
    return typer.Argument(metavar=metavar, help=text, autocompletion=task_names, show_default=False)


Task = Annotated[str, _task_argument("TASK", "The task's name.")]
Tasks = Annotated[list[str], _task_argument("TASK...", "The tasks' names.")]
AnyTask = Annotated[str | None, _task_argument("TASK", "Only this task.")]
AnyTasks = Annotated[list[str] | None, _task_argument("TASK...", "The tasks' names.")]
RunId = Annotated[int, typer.Argument(metavar="ID", help="The run's id, as `duly runs` shows it.")]

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else on standard output.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would happen, and change nothing.")]
Limit = Annotated[int, typer.Option("--limit", "-n", metavar="N", min=1, help="Show at most so many.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace definitions that another source wrote.")]
Project = Annotated[str | None, typer.Option(metavar="NAME", help="Only the tasks of this project.")]
Reason = Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for the audit trail.")]
Since = Annotated[str | None, time_option("--since", "From this time on, such as '2027-01-05 06:30' or '*-2h'.")]
Until = Annotated[str | None, time_option("--until", "Up to this time.")]
Params = Annotated[
    list[str] | None, typer.Option("--param", "-p", metavar="K=V", help="A parameter, as text. May be repeated.")
]
JsonParams = Annotated[
    list[str] | None,
    typer.Option("--param-json", metavar="K=JSON", help="A parameter as a number, a list or any other JSON."),
]


def parameters(texts: list[str] | None, jsons: list[str] | None) -> dict[str, Any]:
    """Merge the values of `--param` and `--param-json`."""
    values: dict[str, Any] = dict(_pair(each, "--param") for each in texts or ())
    for name, text in (_pair(each, "--param-json") for each in jsons or ()):
        try:
            values[name] = json.loads(text)
        except (ValueError, RecursionError) as error:
            message = f"the value of {name!r} is not JSON ({error}). For plain text use --param."
            raise typer.BadParameter(message, param_hint="--param-json") from None
    return values


def _pair(text: str, option: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (equals and name.strip()):
        raise typer.BadParameter(f"{text!r} is not NAME=VALUE.", param_hint=option)
    return name.strip(), value
