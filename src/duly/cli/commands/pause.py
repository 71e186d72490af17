"""The commands `pause` and `resume`."""

from typing import Annotated

import typer

from duly.cli.common import Changing, Commands
from duly.cli.options import AnyTasks, AsJson, Reason
from duly.cli.output.format import listed
from duly.cli.output.terminal import note, show_result
from duly.cli.services import Services

commands = Commands()

Everything = Annotated[bool, typer.Option("--all", help="Every task.")]
WholeProject = Annotated[str | None, typer.Option(metavar="NAME", help="Every task of this project.")]


@commands.add("duly pause backup --reason 'disk swap'", "duly pause --project finance", kind=Changing)
def pause(
    ctx: typer.Context,
    tasks: AnyTasks = None,
    everything: Everything = False,
    project: WholeProject = None,
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """Stop schedules until they are resumed.

    Running jobs finish, and a task can still be run by hand.
    """
    _check_choice(ctx, tasks, everything, project)
    names = Services(ctx).pause.pause(*tasks or (), project=project, all=everything, reason=reason)
    _report(names, tasks, "Paused", "Paused already", as_json)


@commands.add("duly resume backup", "duly resume --all", kind=Changing)
def resume(
    ctx: typer.Context,
    tasks: AnyTasks = None,
    everything: Everything = False,
    project: WholeProject = None,
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """Let paused schedules go on from their next time.

    What came due during the pause is not made up.
    """
    _check_choice(ctx, tasks, everything, project)
    names = Services(ctx).pause.resume(*tasks or (), project=project, all=everything, reason=reason)
    _report(names, tasks, "Resumed", "Not paused", as_json)


def _check_choice(ctx: typer.Context, tasks: list[str] | None, everything: bool, project: str | None) -> None:
    if bool(tasks) + everything + (project is not None) != 1:
        ctx.fail("Give task names, or --project NAME, or --all: one of the three.")


def _report(changed: list[str], named: list[str] | None, done: str, unchanged: str, as_json: bool) -> None:
    show_result(changed, as_json, f"{done} {listed(changed)}." if changed else "Nothing to change.")
    if untouched := sorted({*(named or ())} - {*changed}):
        note(f"{unchanged}: {listed(untouched)}.")
