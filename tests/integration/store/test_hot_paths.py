"""Creating, claiming and finishing cost a batch a few statements, and read no history."""

import pytest
import sqlalchemy as sa

from duly.engine.scheduler import tick
from duly.model.runs.outcome import Outcome
from duly.store.definitions import tasks
from duly.store.runs import new_runs, queue
from duly.store.runs.new_runs import OptionalRunFields, RunTrigger
from duly.transitions.runs import rescue
from duly.transitions.runs.claim import claim_runs
from duly.transitions.runs.finish import AttemptResult, finish_attempts
from tests.support.effort import effort


def one_round(world, tx):
    tick(tx, tx.now)
    claims = claim_runs(tx, tx.now, world.worker.claimant, 500).claims
    queue.running_on(tx, world.worker.id)
    rescue.rescue_runs(tx, tx.now, 0)
    finish_attempts(tx, tx.now, [AttemptResult(claim, Outcome()) for claim in claims])
    return len(claims)


def save_minutely(world, count):
    world.save(**{f"task-{number}": {"schedule": "* * * * *"} for number in range(count)})
    world.work()


@pytest.mark.slow
@pytest.mark.parametrize(("late", "most"), [("1m", 22), ("3m", 28)])
def test_a_batch_costs_the_same_few_statements_whatever_its_size(world, monkeypatch, late, most):
    seen = []
    real = world.store.dialect.query
    monkeypatch.setattr(world.store.dialect, "query", lambda *given: seen.append(1) or real(*given))
    sa.event.listen(world.store.dialect.engine, "before_cursor_execute", lambda *_: seen.append(1))
    counts = []
    for size in (2, 200):
        save_minutely(world, size)
        world.after(late).work()  # the first miss raises an alert for each task; later ones are quiet
        with world.after(late).store.write() as tx:
            seen.clear()
            assert one_round(world, tx) == size
            counts.append(len(seen))
    assert counts[0] == counts[1] <= most


def effort_of_a_round(world):
    with world.after("1m").store.write() as tx, effort(tx) as counted:
        one_round(world, tx)
    return counted.spent


def test_the_hot_queries_read_neither_history_nor_idle_tasks(world):
    save_minutely(world, 20)
    without = effort_of_a_round(world)
    world.save(**{f"idle-{number}": {"schedule": "0 0 1 1 *"} for number in range(2000)})
    with world.store.write() as tx:
        templates = [
            tasks.run_template(row) for row in tasks.named(tx, [f"task-{number}" for number in range(20)]).values()
        ]
        old = [(RunTrigger("hand", None, at, at, at), OptionalRunFields("succeeded", ended_at=at)) for at in range(500)]
        new_runs.add_many(tx, [(template, *each) for template in templates for each in old])
    world.after("1m").work()
    assert 0 < effort_of_a_round(world) < 2 * without
