"""All or nothing.

The run's fate is decided at one point, which a note records. Before it, whoever comes next undoes what was begun.
After it, they report the success. Where SQL has to be committed, the note is written on both sides of the commit.
"""

from typing import Any

from duly.execution.steps.runner import Runner
from duly.execution.steps.transaction import Transaction
from duly.execution.steps.undo import let_stand, undo_all
from duly.execution.steps.walk import walk
from duly.model.actions.base import shown_connection
from duly.model.runs.outcome import Outcome
from duly.model.tasks.atomic import shared_connection

_DECISION = "duly:commit"


def all_or_nothing(runner: Runner, *, undo_only: bool) -> Outcome:
    scope = runner.scope
    scope.atomic = True
    if connection := shared_connection(runner.task, runner.bundled):
        runner.transaction = Transaction(connection, scope, runner.launcher)
    if (decision := scope.attempt.note(_DECISION)) and (outcome := _follow_up(runner, decision)):
        return outcome
    if failure := undo_all(runner):
        return failure
    if undo_only:
        return Outcome("failed", "worker_lost", "the worker was lost, and what the run had done is undone")
    try:
        outcome = _work(runner)
        if outcome.state == "succeeded":
            outcome = runner.journal.check_expectations(scope.attempt.measures) or _commit(runner, outcome)
    finally:
        if runner.transaction:
            runner.transaction.close()
    if outcome.state == "succeeded" or outcome.reason == "undo_failed":
        return outcome
    outcome.result = outcome.positions = None
    if failure := undo_all(runner):
        return scope.failed("undo_failed", f"{failure.message}. Before that: {outcome.message or outcome.state}")
    return outcome


def _work(runner: Runner) -> Outcome:
    task, ledger = runner.task, runner.ledger
    if task.steps or task.for_each:
        return walk(runner, task, runner.scope)
    part = ledger.expect(None, None)
    ledger.begin(part)
    ledger.flush()
    outcome = walk(runner, task, runner.scope)
    ledger.end(part, outcome)
    ledger.flush()
    return outcome


def _commit(runner: Runner, outcome: Outcome) -> Outcome:
    attempt, transaction = runner.scope.attempt, runner.transaction
    decision: dict[str, Any] = {
        "result": outcome.result,
        "positions": outcome.positions,
        "window": list(runner.scope.window or ()),
        "is_sure": True,
    }
    if transaction and transaction.has_begun:
        decision |= {"is_sure": False, "receipt": transaction.receipt()}
        attempt.save_note(_DECISION, decision)
        commit = transaction.commit()
        if commit.state != "succeeded":
            transaction.close()
            failure = runner.scope.failed(commit.reason or "exception", commit.message or "the commit failed")
            return _follow_up(runner, decision, failure) or failure
    attempt.save_note(_DECISION, decision | {"is_sure": True})
    let_stand(runner)
    return outcome


def _follow_up(runner: Runner, decision: dict[str, Any], failure: Outcome | None = None) -> Outcome | None:
    """None where the work has to be done again."""
    scope, transaction = runner.scope, runner.transaction
    if not decision["is_sure"] and transaction:
        was_committed = transaction.was_committed(decision["receipt"], failure)
        if was_committed is None:
            return scope.failed(
                "undo_failed",
                f"the commit on {shown_connection(transaction.connection)} was cut short, and may or may not have taken"
                " effect. So nothing was undone or repeated. Look at the data, then start a new run if one is needed",
            )
        if not was_committed:
            scope.attempt.save_note(_DECISION, None)
            return None
    let_stand(runner)
    if decision["window"] == list(scope.window or ()):
        return Outcome(result=decision["result"], positions=decision["positions"])
    for part in runner.ledger.everything():  # that window's work stands, and this one's has yet to be done
        runner.ledger.expect(part.step, part.item, part.value)
    runner.ledger.flush()
    scope.attempt.save_note(_DECISION, None)
    return None
