"""Which of the runs that have ended leave work undone, and which only deserve a warning."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from duly.model.runs.overrides import MARKED
from duly.model.runs.state import FAILURES, RunState
from duly.store.definitions import revisions
from duly.store.history import report
from duly.store.history.report import EndedRuns
from duly.store.runs import runs
from duly.store.tables.definitions import TaskRecord
from duly.store.tables.runs import RunRecord
from duly.store.transaction import Tx
from duly.text import command_line, format_instant, plural, sentence
from duly.timing.instants import HOUR, Micros
from duly.transitions.alerts.unrepaired import file_names
from duly.transitions.report.items import Item

_MAX_FAILURES = 200
_MAX_SUCCESSES = 1000
_SAME_NIGHT = 12 * HOUR
_MANY_SUCCESSES = 10
_QUIET_SKIPS = frozenset(("calendar", "exit_code", "empty_window", "set_to_skip", "condition"))


def failures(tx: Tx, task: TaskRecord, since: Micros, groups: Sequence[EndedRuns]) -> Iterator[Item]:
    """Yield one item for a task's failed runs and one for its missed ones, and a warning for those made up for."""
    for state in FAILURES:
        if not (total := sum(each.occurrences for each in groups if each.state == state)):
            continue
        latest = report.latest(tx, task.name, task.project, [state], since, _MAX_FAILURES)
        own = {it for it in {run.revision for run in latest} if revisions.is_of_existing_task(tx, task.name, it)}
        found = [run for run in latest if run.revision in own]
        if former := [run for run in latest if run.revision not in own]:
            total -= sum(run.occurrences for run in former)
            if state == RunState.FAILED:
                yield of_deleted_task(task.name, former[0].id, len(former), f"An earlier task named {task.name}")
        undone = not_made_up_for(tx, task, found)
        if undone:
            is_cut = len(found) == _MAX_FAILURES and undone[-1] is found[-1]
            made_up = sum(run.occurrences for run in found) - sum(run.occurrences for run in undone)
            yield _undone(task, undone, total - made_up if is_cut else sum(run.occurrences for run in undone))
        elif found:
            what = f"failed {plural(total, 'time')}" if state == RunState.FAILED else f"missed {plural(total, 'run')}"
            text = f"{task.name} {what}, and has succeeded since. {_cause(task, found[0], total)}"
            yield Item("warning", task.name, text, command_line("show", "--run", found[0].id), found[0].id, total)


def of_deleted_task(name: str, last_id: int, count: int, subject: str) -> Item:
    """Return the warning for the failed runs of a task that no longer exists."""
    text = f"{subject} failed {plural(count, 'time')}, and has been deleted since."
    return Item("warning", name, text, command_line("show", "--run", last_id), last_id, count)


def marked_failed(tx: Tx, task: TaskRecord, marked: Sequence[RunRecord]) -> Iterator[Item]:
    """Yield an item for runs that ended before the report's span, and were marked failed within it."""
    if undone := not_made_up_for(tx, task, marked):
        yield _undone(task, undone, len(undone))


def not_made_up_for(tx: Tx, task: TaskRecord, found: Sequence[RunRecord]) -> list[RunRecord]:
    """Return those of the runs whose work no later success has done."""
    if not found:
        return []
    since = min(run.ended_at or 0 for run in found)
    successes: dict[object, list[RunRecord]] = {}
    usual = _usual_params(tx, task)
    for run in report.latest(tx, task.name, task.project, [RunState.SUCCEEDED], since, _MAX_SUCCESSES):
        for work in _work_of(run, usual):
            successes.setdefault(work, []).append(run)
    return [
        run
        for run in found
        if not any(_is_made_up_for(task, run, successes.get(work, [])) for work in _work_of(run, usual))
    ]


def _usual_params(tx: Tx, task: TaskRecord) -> dict[str, Any]:
    """Return the parameters that a run gets unless it is given others."""
    if (body := revisions.get(tx, task.name, task.revision or 0)) is None:
        return {}
    data = body.data()
    defaults = {name: spec.get("default") for name, spec in data.get("inputs", {}).items()}
    return {**defaults, **data.get("params", {})}


def _work_of(run: RunRecord, usual: Mapping[str, Any]) -> Sequence[object]:
    """Return keys for what a run works on. A success makes up only for runs with which it shares a key."""
    if run.origin == "webhook":
        return [run.id]
    subjects = file_names(run) or [repr(sorted({**usual, **(run.params or {})}.items()))]
    return [(run.key, run.options.backfill_id, subject) for subject in subjects]


def _is_made_up_for(task: TaskRecord, run: RunRecord, successes: Sequence[RunRecord]) -> bool:
    ended_at, last_due = run.ended_at or 0, run.last_due_at or run.occurrence
    later = [each for each in successes if (each.ended_at or 0) >= ended_at and each.occurrence >= last_due]
    if any(task.windowed or run.key or run.options.file or each.business_date == run.business_date for each in later):
        return True
    if run.occurrences > 1 and any(each.origin == "hand" for each in later):  # it can be neither retried nor marked
        return True
    # Only a task that runs many times a day does the work of one date in a run of the next.
    regular = [each for each in later if each.origin == run.origin and not each.options.fixed_date]
    if run.options.fixed_date or not regular:
        return False
    per_date = Counter(each.business_date for each in regular)
    return (
        min(each.occurrence for each in regular) - last_due < _SAME_NIGHT or max(per_date.values()) >= _MANY_SUCCESSES
    )


def _undone(task: TaskRecord, undone: Sequence[RunRecord], count: int) -> Item:
    run = undone[0]
    if task.report_within or run.reason == "bad_schedule":
        command = command_line("why", task.name)
    elif run.occurrences > 1:
        command = command_line("run", task.name)
    else:
        command = command_line("retry", run.id)
    if run.state == RunState.FAILED:
        head = f"{task.name} failed" + (f" {count:,} times" if count > 1 else "")
        return Item("failed", task.name, f"{head}. {_cause(task, run, count)}", command, run.id, count)
    text = f"{task.name} missed {'a run' if count == 1 else plural(count, 'run')}. {_cause(task, run, count)}"
    return Item("missed", task.name, text, command, run.id, count)


def _cause(task: TaskRecord, run: RunRecord, count: int) -> str:
    due = format_instant(run.last_due_at or run.due_at, task.timezone, short=True)
    subject = f"The last was run {run.id}" if count > 1 else f"Run {run.id}"
    return f"{subject}, due {due}: {sentence(run.message or run.reason or run.state)}"


def warnings(tx: Tx, task: TaskRecord, groups: Sequence[EndedRuns]) -> Iterator[Item]:
    """Yield the successes with a warning, the cancelled runs, and the skips that nobody has planned."""
    for group in groups:
        if group.state in FAILURES or (group.state == RunState.SUCCEEDED and group.reason in (None, MARKED)):
            continue
        if (group.state == RunState.SKIPPED and group.reason in _QUIET_SKIPS) or not (
            run := runs.get(tx, group.last_id)
        ):
            continue
        what = "succeeded with a warning" if group.state == RunState.SUCCEEDED else f"was {group.state}"
        yield warning(task, run, what, group.occurrences)


def warning(task: TaskRecord, run: RunRecord, what: str, count: int) -> Item:
    text = f"{task.name} {what}{f' {count:,} times' if count > 1 else ''}. {_cause(task, run, count)}"
    return Item("warning", task.name, text, command_line("show", "--run", run.id), run.id, count)
