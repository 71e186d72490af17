"""The commands `pause` and `resume`."""

from typing import Annotated

from duly.cli.common import Changing, Commands
from duly.cli.context import services, usage_error
from duly.cli.options import AnyTasks, Reason, option
from duly.cli.output.format import listed
from duly.cli.output.terminal import note, show_result

commands = Commands()

Everything = Annotated[bool, option("--all", "Every task.")]
WholeProject = Annotated[str | None, option("--project NAME", "Every task of this project.")]


@commands.add("duly pause backup --reason 'disk swap'", "duly pause --project finance", kind=Changing)
def pause(
    tasks: AnyTasks = None, everything: Everything = False, project: WholeProject = None, reason: Reason = None
) -> None:
    """Stop schedules until they are resumed.

    Running jobs finish, and a task can still be run by hand.
    """
    _check_choice(tasks, everything, project)
    names = services.pause.pause(*tasks or (), project=project, all=everything, reason=reason)
    _report(names, tasks, "Paused", "Paused already")


@commands.add("duly resume backup", "duly resume --all", kind=Changing)
def resume(
    tasks: AnyTasks = None, everything: Everything = False, project: WholeProject = None, reason: Reason = None
) -> None:
    """Let paused schedules go on from their next time.

    What came due during the pause is not made up.
    """
    _check_choice(tasks, everything, project)
    names = services.pause.resume(*tasks or (), project=project, all=everything, reason=reason)
    _report(names, tasks, "Resumed", "Not paused")


def _check_choice(tasks: list[str] | None, everything: bool, project: str | None) -> None:
    if bool(tasks) + everything + (project is not None) != 1:
        usage_error("Give task names, or --project NAME, or --all: one of the three.")


def _report(changed: list[str], named: list[str] | None, done: str, unchanged: str) -> None:
    show_result(changed, f"{done} {listed(changed)}." if changed else "Nothing to change.")
    if untouched := sorted({*(named or ())} - {*changed}):
        note(f"{unchanged}: {listed(untouched)}.")
