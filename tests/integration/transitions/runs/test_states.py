"""The states of a run, and the moves between them that the code and the schema allow."""

import pytest
import sqlalchemy as sa

from duly.model.runs.outcome import Outcome
from duly.store.runs import runs
from duly.transitions.runs.claimed import RunEnd
from duly.transitions.runs.end import end_runs
from duly.transitions.runs.retry import requeue


@pytest.mark.parametrize("change", ["state = 'done', ended_at = 1", "state = 'failed'", "ended_at = 1"])
def test_the_schema_refuses_an_unknown_state_and_an_end_without_its_time(world, change):
    world.save(job={})
    run = world.run("job")
    with pytest.raises(sa.exc.IntegrityError, match="duly_runs_state"), world.store.write() as tx:
        tx.execute(sa.text(f"UPDATE duly_runs SET {change}"))
    assert world.show_run(run.id).state == "queued"


def test_a_run_cannot_succeed_without_starting(sqlite_world):
    sqlite_world.save(job={})
    run = sqlite_world.run("job")
    with pytest.raises(RuntimeError, match="from queued to succeeded"), sqlite_world.store.write() as tx:
        end_runs(tx, tx.now, [RunEnd(runs.get(tx, run.id), Outcome(), tx.now)])


def test_only_an_ended_run_is_queued_again(sqlite_world):
    sqlite_world.save(job={})
    run = sqlite_world.run("job")
    with pytest.raises(RuntimeError, match="from queued to queued"), sqlite_world.store.write() as tx:
        requeue(tx, runs.get(tx, run.id), runs.get(tx, run.id))


def test_a_view_holds_its_state_as_plain_text(sqlite_world):
    sqlite_world.save(job={})
    assert repr(sqlite_world.run("job").model_dump()["state"]) == "'queued'"
