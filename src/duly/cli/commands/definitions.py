"""The commands `apply`, `validate`, `deploy`, `unschedule`, `schema`, `clone` and `delete`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from duly.cli.common import Changing, Commands
from duly.cli.context import confirm
from duly.cli.options import AsJson, DryRun, Overwrite, Reason, Task, Tasks, task_names, words
from duly.cli.output.format import Clock, backticked, joined, listed
from duly.cli.output.terminal import Styled, note, say, show_json, show_result, state, warn
from duly.cli.services import Services
from duly.text import format_instant, plural

if TYPE_CHECKING:
    from duly.service.definitions.diff import Applied, Change

_KINDS = ("task", "calendar", "connection", "channel", "lock", "project", "timetable")
_MOST_ADDITIONS = 200
_SIGNS = {"add": "+", "change": "~", "remove": "-", "replan": "~"}
_DONE = {"add": "added", "change": "changed", "remove": "removed", "replan": "planned anew"}


commands = Commands()

Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="Task files in YAML, TOML or JSON.")]


@commands.add("duly apply tasks.yaml --dry-run", "duly apply tasks.yaml --prune", kind=Changing)
def apply(
    ctx: typer.Context,
    files: Files,
    dry_run: DryRun = False,
    draft: Annotated[bool, typer.Option("--draft", help="Save the tasks without deploying them.")] = False,
    prune: Annotated[bool, typer.Option("--prune", help="Remove what these files no longer define.")] = False,
    overwrite: Overwrite = False,
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """Make the store match task files, all or nothing."""
    applied = Services(ctx).definitions.apply(
        *files, dry_run=dry_run, draft=draft, prune=prune, overwrite=overwrite, reason=reason
    )
    show_applied(applied, as_json)


@commands.add("duly validate tasks.yaml")
def validate(ctx: typer.Context, files: Files, as_json: AsJson = False) -> None:
    """Check task files, and name every fault."""
    checked = Services(ctx).definitions.validate(*files)
    found = ", ".join(plural(count, kind) for kind, count in checked.definitions.items())
    show_result(checked, as_json, f"Valid: {found or 'no definitions'}.")
    for warning in checked.warnings:
        warn(warning)


@commands.add("duly deploy report", "duly deploy report --revision 3", kind=Changing)
def deploy(
    ctx: typer.Context,
    tasks: Tasks,
    revision: Annotated[
        int | None, typer.Option(metavar="N", help="Go back to this revision. `duly show --history` lists them.")
    ] = None,
    dry_run: DryRun = False,
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """Put drafts in force, or go back to an earlier revision."""
    show_applied(Services(ctx).definitions.deploy(*tasks, revision=revision, dry_run=dry_run, reason=reason), as_json)


@commands.add("duly unschedule report", kind=Changing)
def unschedule(ctx: typer.Context, tasks: Tasks, reason: Reason = None, as_json: AsJson = False) -> None:
    """Take tasks' schedules away. They can still be run by hand."""
    show_applied(Services(ctx).definitions.unschedule(*tasks, reason=reason), as_json)


@commands.add("duly schema > duly.schema.json")
def schema(as_json: Annotated[bool, typer.Option("--json", help="The output is JSON either way.")] = True) -> None:
    """Print the JSON Schema of a task file, for editors."""
    from duly.formats.schema import json_schema

    show_json(json_schema())


@commands.add("duly clone report report-north", kind=Changing)
def clone(
    ctx: typer.Context,
    task: Task,
    new_name: Annotated[str, typer.Argument(metavar="NEW_NAME", help="The copy's name.")],
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """Copy a task, paused."""
    applied = Services(ctx).clone_delete.clone(task, new_name, reason=reason)
    show_applied(applied, as_json)
    for change in applied.changes:
        if change.schedule and not applied.draft:
            note(f"The copy is paused until {backticked('resume', change.name)}.")


@commands.add("duly delete old-report", "duly delete --kind calendar workdays --yes", kind=Changing)
def delete(
    ctx: typer.Context,
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="What to delete.", autocompletion=task_names)],
    kind: Annotated[
        str, typer.Option("--kind", metavar="KIND", help=f"One of {', '.join(_KINDS)}.", autocompletion=words(*_KINDS))
    ] = "task",
    dry_run: DryRun = False,
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """Delete tasks or other definitions that nothing depends on.

    A task loses its watermark and its queued runs. Its history stays until it is pruned.
    """
    service = Services(ctx).clone_delete
    applied = service.delete(*names, kind=kind, dry_run=True)
    if not dry_run:
        targets = [f"the {change.kind} {change.name}" for change in applied.changes if change.action == "remove"]
        along = ", with any watermark and queued runs" if applied.changes[0].kind == "task" else ""
        confirm(ctx, f"This deletes {listed(targets)} for good{along}.")
        applied = service.delete(*names, kind=kind, reason=reason)
    show_applied(applied, as_json)


def show_applied(applied: "Applied", as_json: bool = False) -> None:
    """Print what an apply changed, and its warnings."""
    if as_json:
        show_json(applied)
    else:
        _show_changes(applied)
    for warning in applied.warnings:
        warn(warning)
    if applied.draft and not applied.dry_run and any(change.kind == "task" for change in applied.changes):
        note("Drafts do not run by schedule. Try one with `duly run TASK --draft`, then `duly deploy TASK`.")


def show_diff(diff: str) -> None:
    for line in diff.splitlines():
        say("    ", Styled(line, {"+": "green", "-": "red"}.get(line[:1], "dim")))


def _show_changes(applied: "Applied") -> None:
    counts: Counter[str] = Counter()
    for change in applied.changes:
        counts[change.action] += 1
        if change.action != "add" or applied.dry_run or counts["add"] <= _MOST_ADDITIONS:
            _show_change(change)
    if not applied.dry_run and counts["add"] > _MOST_ADDITIONS:
        say(state("add", f"+ {counts['add'] - _MOST_ADDITIONS:,} more"))
    if not counts:
        say(f"Nothing to change: {plural(applied.unchanged, 'definition')} unchanged.")
        return
    summary = joined(
        *(f"{counts[action]:,} {done}" for action, done in _DONE.items() if counts[action]),
        f"{applied.unchanged:,} unchanged" if applied.unchanged else None,
    )
    if applied.dry_run:
        say(f"Dry run, nothing saved: {summary}.")
    else:
        say(f"{'Saved as draft' if applied.draft else 'Applied'}: {summary}.")


def _show_change(change: "Change") -> None:
    if change.paused:
        start = "paused"
    elif change.starts_now:
        start = "starts now"
    else:
        start = f"next run {format_instant(change.next_run)}" if change.next_run else ""
    plan = joined(change.schedule, start, by="; ")
    say(state(change.action, f"{_SIGNS[change.action]} {change.kind} {change.name}"), plan and f": {plan}")
    show_diff(change.diff or "")
    if change.times_before != change.times_after:
        clock = Clock()
        for label, times in (("next times were", change.times_before), ("next times are ", change.times_after)):
            say(f"    {label} {', '.join(map(clock, times or ())) or 'none'}")
