"""Runs an atomic task, in which all parts take effect or none does.

The run's outcome is decided at one point, which a note records. Before it, whoever comes next undoes what was begun.
After it, they report the success. Where SQL has to be committed, the note is written on both sides of the commit.
"""

from typing import Any

from duly.execution.steps.runner import Runner
from duly.execution.steps.transaction import Transaction
from duly.execution.steps.undo import discard_undo_data, undo_all
from duly.execution.steps.walk import walk
from duly.model.actions.base import shown_connection
from duly.model.runs.outcome import WARNING, Outcome
from duly.model.tasks.atomic import shared_connection

_DECISION = "duly:commit"


def run_atomic(runner: Runner, *, undo_only: bool) -> Outcome:
    """Undo what an earlier attempt left, run the task, and then commit it or undo it."""
    scope = runner.scope
    scope.atomic = True
    if connection := shared_connection(runner.task, runner.subtasks):
        runner.transaction = Transaction(connection, scope, runner.launcher)
    if (decision := scope.attempt.notes.get(_DECISION)) and (outcome := _recover(runner, decision)):
        return outcome
    if failure := undo_all(runner):
        return failure
    if undo_only:
        return Outcome("failed", "worker_lost", "the worker was lost, and what the run had done is undone")
    try:
        outcome = _run_work(runner)
        if outcome.state == "succeeded":
            outcome = runner.store.check_expectations(scope.attempt.measures) or _commit(runner, outcome)
    finally:
        if runner.transaction:
            runner.transaction.close()
    if outcome.state == "succeeded" or outcome.reason == "undo_failed":
        return outcome
    outcome.result = outcome.positions = None
    if failure := undo_all(runner):
        return scope.failed("undo_failed", f"{failure.message}. Before that: {outcome.message or outcome.state}")
    if (measures := scope.attempt.measures) and measures.rows_written:
        measures.rows_written = 0  # they are rolled back or undone
    return outcome


def _run_work(runner: Runner) -> Outcome:
    task, progress = runner.task, runner.progress
    if task.steps or task.for_each:
        return walk(runner, task, runner.scope)
    part = progress.add_waiting(None, None)
    progress.begin(part)
    progress.flush()
    outcome = walk(runner, task, runner.scope)
    progress.end(part, outcome)
    progress.flush()
    return outcome


def _commit(runner: Runner, outcome: Outcome) -> Outcome:
    attempt, transaction = runner.scope.attempt, runner.transaction
    window = list(runner.scope.window or ())
    decision: dict[str, Any] = {"result": outcome.result, "positions": outcome.positions, "window": window}
    if outcome.reason == WARNING:
        decision["warning"] = outcome.message
    if transaction and transaction.has_begun:
        decision |= {"is_sure": False, "receipt": transaction.txid()}
        attempt.save_note(_DECISION, decision)
        commit = transaction.commit()
        if commit.state != "succeeded":
            transaction.close()
            failure = runner.scope.failed(commit.reason or "exception", commit.message or "the commit failed")
            return _recover(runner, decision, failure) or failure
    attempt.save_note(_DECISION, decision | {"is_sure": True})
    discard_undo_data(runner)
    return outcome


def _recover(runner: Runner, decision: dict[str, Any], failure: Outcome | None = None) -> Outcome | None:
    """Finish a commit that was begun earlier. Returns None if the work has to be done again."""
    scope, transaction = runner.scope, runner.transaction
    if not decision["is_sure"] and transaction:
        was_committed = transaction.was_committed(decision["receipt"], failure)
        if was_committed is None:
            return scope.failed(
                "undo_failed",
                f"the commit on {shown_connection(transaction.connection)} was interrupted, "
                "and may or may not have taken"
                " effect. So nothing was undone or repeated. Check the data, then start a new run if one is needed",
            )
        if not was_committed:
            scope.attempt.save_note(_DECISION, None)
            return None
    discard_undo_data(runner)
    if decision["window"] == list(scope.window or ()):
        warning = decision.get("warning")
        return Outcome(
            "succeeded", warning and WARNING, warning, result=decision["result"], positions=decision["positions"]
        )
    for part in runner.progress.everything():  # that window's work stands, and this one's has yet to be done
        runner.progress.add_waiting(part.step, part.item, part.value)
    runner.progress.flush()
    scope.attempt.save_note(_DECISION, None)
    return None
