"""The commands `apply`, `validate`, `deploy`, `discard`, `unschedule`, `schema`, `clone` and `delete`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from duly.cli.common import Changing, Command, Commands
from duly.cli.context import creates_store, needs_no_store, services
from duly.cli.options import DryRun, Overwrite, Reason, Task, Tasks, argument, option, pair, task_names, words
from duly.cli.output.format import backticked, joined, listed
from duly.cli.output.terminal import Styled, confirm, note, printed_json, say, show_json, show_result, state, warn
from duly.text import format_instant, plural

if TYPE_CHECKING:
    from duly.service.definitions.diff import Applied, Change

_KINDS = ("task", "calendar", "connection", "channel", "lock", "project", "timetable")
_MAX_ADDITIONS = 200
_SIGNS = {"add": "+", "change": "~", "remove": "-", "replan": "~"}
_DONE = {"add": "added", "change": "changed", "remove": "removed", "replan": "planned anew"}

commands = Commands()

Files = Annotated[list[Path], argument("FILE...", "Task files in YAML, TOML or JSON, or folders of them.")]
Prune = Annotated[bool, option("--prune", "Remove definitions that are no longer in these files and folders.")]
VarsFiles = Annotated[
    list[Path] | None, option("--vars FILE", "A file of variables. May be repeated; later files override earlier ones.")
]
Vars = Annotated[list[str] | None, option("--var K=V", "A variable. It overrides all files. May be repeated.")]


@commands.add("duly apply tasks.yaml --dry-run", "duly apply jobs --vars prod.yaml --prune", kind=Changing)
def apply(
    files: Files,
    dry_run: DryRun = False,
    draft: Annotated[bool, option("--draft", "Save the tasks without deploying them.")] = False,
    prune: Prune = False,
    vars_files: VarsFiles = None,
    var: Vars = None,
    overwrite: Overwrite = False,
    reason: Reason = None,
) -> None:
    """Make the store match task files, all or nothing."""
    creates_store()
    applied = services.definitions.apply(
        *files,
        dry_run=dry_run,
        draft=draft,
        prune=prune,
        overwrite=overwrite,
        reason=reason,
        **variables(vars_files, var),
    )
    show_applied(applied)


@commands.add("duly validate tasks.yaml", "duly validate jobs --vars prod.yaml")
def validate(
    files: Files,
    vars_files: VarsFiles = None,
    var: Vars = None,
    prune: Annotated[
        bool, option("--prune", "Has no effect here. `apply --dry-run` shows what would be removed.")
    ] = False,
) -> None:
    """Check task files, and list every error."""
    needs_no_store()
    checked = services.definitions.validate(*files, **variables(vars_files, var))
    found = ", ".join(plural(count, kind) for kind, count in checked.definitions.items())
    show_result(checked, f"Valid: {found or 'no definitions'}.")
    for warning in checked.warnings:
        warn(warning)


@commands.add("duly deploy report", "duly deploy report --revision 3", kind=Changing)
def deploy(
    tasks: Tasks,
    revision: Annotated[
        int | None, option("--revision N", "Roll back to this revision. `duly show --history` lists them.")
    ] = None,
    dry_run: DryRun = False,
    reason: Reason = None,
) -> None:
    """Deploy drafts, or roll back to an earlier revision."""
    show_applied(services.definitions.deploy(*tasks, revision=revision, dry_run=dry_run, reason=reason))


@commands.add("duly discard report", kind=Changing)
def discard(task: Task, reason: Reason = None) -> None:
    """Discard a task's draft. It stays in the history."""
    show_result(services.drafts.discard_draft(task, reason=reason), f"Discarded the draft of {task}.")


@commands.add("duly unschedule report", kind=Changing)
def unschedule(tasks: Tasks, reason: Reason = None) -> None:
    """Remove the schedules of tasks. You can still run them by hand."""
    show_applied(services.definitions.unschedule(*tasks, reason=reason))


@commands.add("duly schema > duly.schema.json", kind=Command)
def schema(as_json: Annotated[bool, option("--json", "The output is JSON either way.")] = True) -> None:
    """Print the JSON Schema of a task file, for editors."""
    from duly.formats.schema import json_schema

    show_json(json_schema())


@commands.add("duly clone report report-north", kind=Changing)
def clone(
    task: Task, new_name: Annotated[str, argument("NEW_NAME", "The copy's name.")], reason: Reason = None
) -> None:
    """Copy a task. The copy is paused."""
    applied = services.clone_delete.clone(task, new_name, reason=reason)
    show_applied(applied)
    for change in applied.changes:
        if change.schedule and not applied.draft:
            note(f"The copy is paused until {backticked('resume', change.name)}.")


@commands.add("duly delete old-report", "duly delete --kind calendar workdays --yes", kind=Changing)
def delete(
    names: Annotated[list[str], argument("NAME...", "What to delete.", task_names)],
    kind: Annotated[str, option("--kind KIND", f"One of {', '.join(_KINDS)}.", words(*_KINDS))] = "task",
    dry_run: DryRun = False,
    reason: Reason = None,
) -> None:
    """Delete tasks or other definitions that nothing depends on.

    Deleting a task also removes its watermark and its queued runs. Its history stays until it is pruned.
    """
    service = services.clone_delete
    applied = service.delete(*names, kind=kind, dry_run=True)
    if not dry_run:
        targets = [f"the {change.kind} {change.name}" for change in applied.changes if change.action == "remove"]
        along = ", with any watermark and queued runs" if applied.changes[0].kind == "task" else ""
        confirm(f"This deletes {listed(targets)} permanently{along}.")
        applied = service.delete(*names, kind=kind, reason=reason)
    show_applied(applied)


def variables(files: list[Path] | None, pairs: list[str] | None) -> dict[str, Any]:
    """Return `--vars` and `--var` as the keywords of the service's methods."""
    return {"vars_files": files or (), "vars": dict(pair(each, "--var") for each in pairs or ())}


def show_applied(applied: "Applied") -> None:
    """Print what an apply changed, and its warnings."""
    if not printed_json(applied):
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
        if change.action != "add" or applied.dry_run or counts["add"] <= _MAX_ADDITIONS:
            _show_change(change)
    if not applied.dry_run and counts["add"] > _MAX_ADDITIONS:
        say(state("add", f"+ {counts['add'] - _MAX_ADDITIONS:,} more"))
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
        for label, times in (("next times were", change.times_before), ("next times are ", change.times_after)):
            say(f"    {label} {', '.join(map(format_instant, times or ())) or 'none'}")
