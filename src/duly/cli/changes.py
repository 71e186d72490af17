"""Showing what an apply changes."""

from collections import Counter
from typing import TYPE_CHECKING

from duly.cli.terminal import Styled, note, say, show_json, state, warn
from duly.cli.wording import Clock, counted, joined, moment

if TYPE_CHECKING:
    from duly.service.changes import Applied, Change

_MOST_ADDITIONS = 200
_SIGNS = {"add": "+", "change": "~", "remove": "-", "replan": "~"}
_DONE = {"add": "added", "change": "changed", "remove": "removed", "replan": "planned anew"}


def show_applied(applied: "Applied", as_json: bool = False) -> None:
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
        say(f"Nothing to change: {counted(applied.unchanged, 'definition')} unchanged.")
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
        start = f"next run {moment(change.next_run)}" if change.next_run else ""
    plan = joined(change.schedule, start, by="; ")
    say(state(change.action, f"{_SIGNS[change.action]} {change.kind} {change.name}"), plan and f": {plan}")
    show_diff(change.diff or "")
    if change.times_before != change.times_after:
        clock = Clock()
        for label, times in (("next times were", change.times_before), ("next times are ", change.times_after)):
            say(f"    {label} {', '.join(map(clock, times or ())) or 'none'}")
