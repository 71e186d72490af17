"""The commands `pause`, `pauses` and `resume`."""

from typing import TYPE_CHECKING, Annotated

import typer

from duly.cli.common import Changing, Commands
from duly.cli.context import services, shared_flag, usage_error
from duly.cli.options import AnyTask, AnyTasks, Project, Reason, option
from duly.cli.output.format import Clock, joined, listed
from duly.cli.output.tables import Cell, show_list
from duly.cli.output.terminal import has_keyboard, note, show_result, warn
from duly.text import plural

if TYPE_CHECKING:
    from duly.service.tasks.timed_pauses import TimedPause

commands = Commands()

Everything = Annotated[bool, option("--all", "Every task.")]
WholeProject = Annotated[str | None, option("--project NAME", "Every task of this project.")]


@commands.add(
    "duly pause backup --reason 'disk swap'", "duly pause --project finance --from 22:00 --for 4h", kind=Changing
)
def pause(
    tasks: AnyTasks = None,
    everything: Everything = False,
    project: WholeProject = None,
    reason: Reason = None,
    start: Annotated[str | None, option("--from TIME", "Start the pause at this time instead of now.")] = None,
    until: Annotated[str | None, option("--until TIME", "Resume automatically at this time.")] = None,
    duration: Annotated[str | None, option("--for LENGTH", "Resume automatically after this long, such as 2h.")] = None,
    hold_all: Annotated[
        bool, option("--hold-all", "Also hold runs that people or programs queue, including delayed runs.")
    ] = False,
) -> None:
    """Pause tasks until you resume them, or for a set time.

    Running jobs finish. You can still run a paused task by hand, unless you pass --hold-all. If all the tasks have the
    same time zone, times are read in that zone.
    """
    _check_choice(tasks, everything, project)
    if (start, until, duration) != (None, None, None):
        planned = services.timed_pauses.plan(
            tasks or (),
            project=project,
            all=everything,
            reason=reason,
            start=start,
            until=until,
            duration=duration,
            hold_all=hold_all,
        )
        _report_timed(planned, "Paused", {*(tasks or ())}, "Has this pause already")
        return
    changed, own_pauses = services.pause.pause_and_report(
        tasks or (), project=project, all=everything, reason=reason, hold_all=hold_all
    )
    restated = [each.name for each in own_pauses]
    sentences = [f"Paused {listed(changed)}{', holding all runs' * hold_all}."] if changed else []
    if restated:
        has = (
            "were paused already, and now have a pause of their"
            if restated[1:]
            else "was paused already, and now has a pause of its"
        )
        sentences.append(f"{listed(restated)} {has} own: {reason}")
    _report(changed, sentences, {*(tasks or ())} - {*changed, *restated}, "Paused already")


@commands.add("duly pauses", "duly pauses --project finance")
def pauses(task: AnyTask = None, project: Project = None) -> None:
    """List the current and planned timed pauses."""
    found = services.timed_pauses.timed_pauses(task, project=project)
    show_list(found, _row, "There is no timed pause. `duly list --state paused` shows the paused tasks.")


@commands.add("duly resume backup", "duly resume --all", "duly resume --all --planned", kind=Changing)
def resume(
    tasks: AnyTasks = None,
    everything: Everything = False,
    project: WholeProject = None,
    reason: Reason = None,
    keep_own: Annotated[bool, option("--keep-own", "Do not resume tasks that were paused individually.")] = False,
    planned: Annotated[bool, option("--planned", "Cancel planned pauses instead of ending current ones.")] = False,
) -> None:
    """Resume paused tasks, from their next due time.

    Occurrences that were due during the pause do not run. With --all or --project, the command lists the tasks that
    were paused individually. In a terminal, it asks whether to resume those too.
    """
    _check_choice(tasks, everything, project)
    if planned:
        if keep_own:
            usage_error("--keep-own is for current pauses, and --planned for future ones. Pass one of them.")
        gone = services.timed_pauses.cancel_pauses(*(tasks or ()), project=project, all=everything, reason=reason)
        _report_timed(gone, "Cancelled the pause of", {*(tasks or ())}, "No pause is planned")
        return
    if not (tasks or keep_own or shared_flag("yes")) and has_keyboard():
        keep_own = _wants_to_keep_own(project)
    resumed = services.pause.resume_and_report(
        tasks or (), project=project, all=everything, reason=reason, keep_own=keep_own
    )
    sentences = [f"Resumed {listed(resumed.changed)}."] if resumed.changed else []
    _report(resumed.changed, sentences, {*(tasks or ())} - {*resumed.changed}, "Not paused")
    for each in resumed.own_pauses:
        if keep_own:
            note(f"{each.name} is still paused (by {joined(each.paused_by, each.pause_reason, by=': ')}).")
        else:
            warn(f"Also resumed {each.describe()}")
    _note_planned({*(tasks or ())} or None, project, {each.name for each in resumed.own_pauses if keep_own})


def _note_planned(tasks: set[str] | None, project: str | None, kept: set[str]) -> None:
    from duly.service.tasks.timed_pauses import grouped

    found = services.timed_pauses.timed_pauses(project=project)
    for names, each in grouped([it for it in found if it.task not in kept and (tasks is None or it.task in tasks)]):
        note(f"A pause of {names} is still planned {each.describe()}. Pass --planned to cancel it.")


def _report_timed(found: "list[TimedPause]", done: str, named: set[str], why: str) -> None:
    from duly.service.tasks.timed_pauses import grouped

    changed = list(dict.fromkeys(each.task for each in found))
    _report(changed, [f"{done} {names} {each.describe()}." for names, each in grouped(found)], named - {*changed}, why)


def _row(pause: "TimedPause", clock: Clock) -> dict[str, Cell]:
    until = clock(pause.ends_at) if pause.ends_at else "a resume"
    return {
        "task": pause.task,
        "from": clock(pause.begins_at),
        "until": until,
        "holds": "all runs" if pause.holds_all else None,
        "by": pause.paused_by,
        "reason": pause.reason,
    }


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
