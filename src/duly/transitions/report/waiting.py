"""What is held up right now: approvals, blocked runs, triggers that do not work, and a missing scheduler."""

from collections.abc import Iterator

from duly.model.permissions import Visibility
from duly.store.definitions import tasks
from duly.store.history import report
from duly.store.tables.runs import RunRecord
from duly.store.transaction import Tx
from duly.store.triggers import status
from duly.text import abridged, command_line, format_micros, plural, sentence
from duly.timing.instants import HOUR, MINUTE, Micros
from duly.transitions.report.items import Item
from duly.transitions.runs.waits import WaitExplainer, WaitReason

GRACE = MINUTE
"""How long work may lack a scheduler or a worker, so that a restart is not a finding."""
LONG_WAIT = HOUR
"""From when a wait for a turn, a lock or a slot is a finding."""
_NEVER_ENDS_ALONE = ("no_worker", "draining", "no_scheduler")
_MAX_NAMES = 10
_PLANNED = ("approval", "paused", "condition", "retry", "not_yet", "starting", "waiting_for_ping")


def approvals(tx: Tx, visible: Visibility) -> Iterator[Item]:
    found = report.waiting_for_approval(tx, visible)
    known = tasks.named(tx, {run.task for run in found})
    for run in found:
        if (wait := run.approval) and (task := known.get(run.task)):
            text = f"{run.task} waits for {wait.describe(task.timezone)}"
            text += f": {sentence(wait.message)}" if wait.message else "."
            yield Item("approval", run.task, text, command_line("approve", run.id), run.id)


def held_retries(tx: Tx, visible: Visibility, explainer: WaitExplainer) -> Iterator[Item]:
    """A failure alerts only once its retries are spent, which a pause may keep from ever happening."""
    found = report.held_retries(tx, visible)
    reasons = explainer.of_all(found)
    for run in {run.task: run for run in found if reasons[run.id].cause == "paused"}.values():
        text = f"{run.task} failed, and its retry waits for {reasons[run.id].text}. Run {run.id}: "
        yield Item("failed", run.task, text + sentence(run.message or ""), command_line("resume", run.task), run.id)


def pauses(tx: Tx, visible: Visibility, since: Micros) -> Iterator[Item]:
    """A pause leaves no record of the times and events that it covers, so the report names the tasks."""
    found = report.paused_since(tx, visible, since)
    paused = [task.name for task in found if task.paused_at is not None]
    if paused:
        text = f"Paused, so not doing their work: {abridged(paused, _MAX_NAMES)}."
        yield Item("warning", paused[0], text, command_line("why", paused[0]), count=len(paused))
    if resumed := [task.name for task in found if task.paused_at is None]:
        text = f"Paused for part of this period, so anything due then did not run: {abridged(resumed, _MAX_NAMES)}."
        yield Item("warning", resumed[0], text, command_line("audit", resumed[0]), count=len(resumed))


def no_scheduler(tx: Tx, visible: Visibility, explainer: WaitExplainer) -> Iterator[Item]:
    if overdue := report.overdue_tasks(tx, visible, tx.now - GRACE):
        cause = "the scheduler has not processed it yet" if explainer.has_scheduler else "no scheduler is running"
        text = f"{overdue[0]} is due and has not been started: {cause}."
        command = command_line("doctor" if explainer.has_scheduler else "serve")
        yield Item("blocked", overdue[0], text, command, affected=overdue[1:])


def broken_triggers(tx: Tx, visible: Visibility) -> Iterator[Item]:
    broken = {name: each.problem for name, each in status.by_task(tx).items() if each.problem and each.node}
    for name, task in sorted(tasks.named(tx, broken).items()):
        if task.kind in ("file", "webhook") and task.paused_at is None and visible.covers(task.project, name):
            yield Item(
                "blocked", name, f"The trigger of {name} does not work. {broken[name]}", command_line("why", name)
            )


def blocked(tx: Tx, waiting: list[tuple[RunRecord, int]], explainer: WaitExplainer) -> list[Item]:
    """Return one item for each cause that holds runs up, under the task that has waited longest."""
    reasons = explainer.of_all([run for run, _ in waiting])
    found: dict[WaitReason, Item] = {}
    for run, count in sorted(waiting, key=lambda each: each[0].occurrence):
        reason = reasons[run.id]
        waited = tx.now - max(run.occurrence, run.not_before or 0, run.options.retried_at or 0)
        if reason.cause in _PLANNED or waited < (GRACE if reason.cause in _NEVER_ENDS_ALONE else LONG_WAIT):
            continue
        if item := found.get(reason):
            item.affected.append(run.task)
            item.count += count
        else:
            subject = f"Run {run.id} of {run.task}" + (f", the first of {plural(count, 'run')}," if count > 1 else "")
            text = f"{subject} was due {format_micros(tx.now - run.occurrence)} ago, and waits for {reason.text}."
            found[reason] = Item(
                "blocked", run.task, text, reason.command or command_line("why", run.task), run.id, count
            )
    return list(found.values())
