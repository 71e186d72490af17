"""The commands `pause` and `resume`."""

from typing import Annotated

import typer

from duly.cli.common import Changing, Commands
from duly.cli.context import services, shared_flag, usage_error
from duly.cli.options import AnyTasks, Reason, option
from duly.cli.output.format import listed
from duly.cli.output.terminal import has_keyboard, note, show_result, warn
from duly.text import plural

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
    changed, own_pauses = services.pause.pause_and_report(tasks or (), project=project, all=everything, reason=reason)
    restated = [each.name for each in own_pauses]
    sentences = [f"Paused {listed(changed)}."] if changed else []
    if restated:
        has = (
            "were paused already, and now have a pause of their"
            if restated[1:]
            else "was paused already, and now has a pause of its"
        )
        sentences.append(f"{listed(restated)} {has} own: {reason}")
    _report(changed, sentences, {*(tasks or ())} - {*changed, *restated}, "Paused already")


@commands.add("duly resume backup", "duly resume --all", kind=Changing)
def resume(
    tasks: AnyTasks = None,
    everything: Everything = False,
    project: WholeProject = None,
    reason: Reason = None,
    keep_own: Annotated[bool, option("--keep-own", "Leave the tasks that have a pause of their own.")] = False,
) -> None:
    """Let paused schedules go on from their next time.

    What came due during the pause is not made up. With --all or --project, it names the tasks that have a pause of
    their own, and at a terminal asks about them.
    """
    _check_choice(tasks, everything, project)
    if not (tasks or keep_own or shared_flag("yes")) and has_keyboard():
        keep_own = _wants_to_keep_own(project)
    resumed = services.pause.resume_and_report(
        tasks or (), project=project, all=everything, reason=reason, keep_own=keep_own
    )
    sentences = [f"Resumed {listed(resumed.changed)}."] if resumed.changed else []
    _report(resumed.changed, sentences, {*(tasks or ())} - {*resumed.changed}, "Not paused")
    for each in resumed.own_pauses:
        note(f"Left {each.describe()}") if keep_own else warn(f"Also resumed {each.describe()}")


def _wants_to_keep_own(project: str | None) -> bool:
    if not (own := services.pause.own_pauses(project=project)):
        return False
    note(f"{plural(len(own), 'task has a pause of its', 'tasks have a pause of their')} own:")
    for each in own:
        note(f"  {each.describe()}")
    return not typer.confirm(f"Resume {'them' if own[1:] else 'it'} too?", err=True)


def _check_choice(tasks: list[str] | None, everything: bool, project: str | None) -> None:
    if bool(tasks) + everything + (project is not None) != 1:
        usage_error("Give task names, or --project NAME, or --all: one of the three.")


def _report(changed: list[str], sentences: list[str], untouched: set[str], why: str) -> None:
    show_result(changed, "\n".join(sentences) or "Nothing to change.")
    if untouched:
        note(f"{why}: {listed(sorted(untouched))}.")
