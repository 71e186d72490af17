"""Arguments and options that several commands take."""

import json
from collections.abc import Callable
from typing import Annotated, Any

import typer

from duly.cli.context import current, services
from duly.errors import DulyError

Completer = Callable[..., list[str]]


def completing(names: Callable[[str], list[str]]) -> Completer:
    """Wrap a completer, so that an unreadable store completes nothing rather than spill an error over the prompt."""

    def complete(ctx: typer.Context, incomplete: str) -> list[str]:
        current.set(ctx)
        try:
            return names(incomplete)
        except DulyError:
            return []

    return complete


@completing
def task_names(incomplete: str) -> list[str]:
    return [task.name for task in services.task_list.task_page(incomplete, limit=1000).items]


def names_of(kind: str) -> Completer:
    """Make a completer for the shared definitions of one kind."""
    return completing(lambda _: [each.name for each in services.tasks.definitions(kind)])


def words(*choices: str) -> Completer:
    """Make a completer for a fixed list of words."""
    return lambda: list(choices)


def argument(metavar: str, text: str, complete: Completer | None = None) -> Any:
    return typer.Argument(metavar=metavar, help=text, autocompletion=complete)


def option(usage: str, text: str, complete: Completer | None = None, **settings: Any) -> Any:
    """Declare an option as `--help` shows it: its names, and then its value unless it is a flag (`--limit -n N`)."""
    names = usage.split()
    metavar = None if names[-1].startswith("-") else names.pop()
    return typer.Option(*names, metavar=metavar, help=text, autocompletion=complete, **settings)


Task = Annotated[str, argument("TASK", "The task's name.", task_names)]
Tasks = Annotated[list[str], argument("TASK...", "The tasks' names.", task_names)]
AnyTask = Annotated[str | None, argument("TASK", "Only this task.", task_names)]
AnyTasks = Annotated[list[str] | None, argument("TASK...", "The tasks' names.", task_names)]
RunId = Annotated[int, argument("ID", "The run's id, as `duly runs` shows it.")]
AnyRunId = Annotated[int | None, argument("ID", "The run's id, as `duly runs` shows it.")]

DryRun = Annotated[bool, option("--dry-run", "Show what would happen, and change nothing.")]
Limit = Annotated[int, option("--limit -n N", "The maximum number to show.", min=1)]
Overwrite = Annotated[
    bool, option("--overwrite", "Replace definitions that came from elsewhere, such as another file or the console.")
]
Project = Annotated[str | None, option("--project NAME", "Only the tasks of this project.")]
Reason = Annotated[str | None, option("--reason TEXT", "Your reason, which is saved in the audit trail.")]
Since = Annotated[str | None, option("--since TIME", "From this time on, such as '2027-01-05 06:30' or '*-2h'.")]
Until = Annotated[str | None, option("--until TIME", "Up to this time.")]
Params = Annotated[list[str] | None, option("--param -p K=V", "A parameter, as text. May be repeated.")]
JsonParams = Annotated[
    list[str] | None, option("--param-json K=JSON", "A parameter as a number, a list or any other JSON.")
]


def parameters(texts: list[str] | None, jsons: list[str] | None) -> dict[str, Any]:
    """Merge the values of `--param` and `--param-json`."""
    values: dict[str, Any] = dict(pair(each, "--param") for each in texts or ())
    for name, text in (pair(each, "--param-json") for each in jsons or ()):
        try:
            values[name] = json.loads(text)
        except (ValueError, RecursionError) as error:
            message = f"the value of {name!r} is not JSON ({error}). For plain text use --param."
            raise typer.BadParameter(message, param_hint="--param-json") from None
    return values


def pair(text: str, option: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (equals and name.strip()):
        raise typer.BadParameter(f"{text!r} is not NAME=VALUE.", param_hint=option)
    return name.strip(), value
