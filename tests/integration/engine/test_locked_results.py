"""A worker goes on claiming while other transactions hold the rows of its runs."""

import time
from unittest.mock import Mock

import psycopg
import pytest

from duly.engine.worker.result_buffer import JobUpdate, ResultBuffer
from duly.model.runs.outcome import Outcome
from duly.store.dialects.base import Contention
from tests.support.waiting import wait_for
from tests.support.world import World


def test_results_that_are_locked_one_after_another_leave_room_for_claims(postgres_store_url):
    world, buffer = World(postgres_store_url), ResultBuffer()
    world.save(a={}, b={})
    runs = [world.run(task) for task in "ab"]

    def step():
        with world.store.write(lock_timeout=0.01) as tx:
            buffer.write(tx, tx.now)
        buffer.written()

    first, second = (JobUpdate(claim, time.monotonic(), Outcome()) for claim in world.claim())
    with psycopg.connect(postgres_store_url) as client:
        client.execute("SELECT 1 FROM duly_runs FOR UPDATE")
        buffer.add(first)
        with pytest.raises(Contention):
            step()
        buffer.write_separately(world.store)
        buffer.add(second)
        step()  # the worker claims in this transaction, so the second result must not fail it too
        assert buffer
    buffer.retry_postponed(world.store)
    step()
    assert [world.show_run(run.id).state for run in runs] == ["succeeded"] * 2
    world.close()


@pytest.mark.parametrize(
    ("obstacle", "odd_one", "transactions"),
    [(None, ("succeeded", None), 2), ("lock", ("running", None), 2), ("bad value", ("failed", "not_recorded"), 14)],
)
def test_one_run_that_cannot_be_written_costs_the_others_few_transactions(
    postgres_store_url, monkeypatch, obstacle, odd_one, transactions
):
    world, buffer = World(postgres_store_url), ResultBuffer()
    world.save(**{f"job-{n}": {"schedule": "once"} for n in range(64)})
    claims = world.tick().claim()
    odd = claims[40].run.id
    for claim in claims:
        code = 2**40 if obstacle == "bad value" and claim.run.id == odd else 0
        buffer.add(JobUpdate(claim, time.monotonic(), Outcome(exit_code=code)))
    with psycopg.connect(postgres_store_url) as client:
        if obstacle == "lock":
            client.execute("SELECT FROM duly_runs WHERE id = %s FOR UPDATE", (odd,))
        with pytest.raises((Contention, psycopg.DataError)), world.store.write(lock_timeout=0.01) as tx:
            buffer.write(tx, tx.now)
            raise Contention("The claim in the same transaction has met a lock.")
        write = Mock(wraps=world.store.write)
        monkeypatch.setattr(world.store, "write", write)
        buffer.write_separately(world.store)
        assert write.call_count == transactions
        with world.store.write() as tx:
            buffer.write(tx, tx.now)
    found = {run.id: (run.state, run.reason) for run in world.runs(limit=100)}
    assert found == {claim.run.id: ("succeeded", None) for claim in claims} | {odd: odd_one}
    world.close()


def test_many_locked_runs_cost_one_transaction_to_find_and_one_to_check_again(postgres_store_url, monkeypatch):
    world, buffer = World(postgres_store_url), ResultBuffer()
    world.save(**{f"job-{n}": {"schedule": "once"} for n in range(64)})
    for claim in world.tick().claim():
        buffer.add(JobUpdate(claim, time.monotonic(), Outcome()))
    with psycopg.connect(postgres_store_url) as client:
        client.execute("SELECT FROM duly_runs FOR UPDATE")
        with pytest.raises(Contention), world.store.write(lock_timeout=0.01) as tx:
            buffer.write(tx, tx.now)
        monkeypatch.setattr(world.store, "write", write := Mock(wraps=world.store.write))
        buffer.write_separately(world.store)
        buffer.retry_postponed(world.store)
        assert (write.call_count, buffer.postponed_results) == (2, 64)
    wait_for(lambda: buffer.retry_postponed(world.store) or not buffer.postponed_results)
    assert len(world.runs(state="succeeded", limit=100)) == 64
    world.close()
