"""A worker goes on claiming while other transactions hold the rows of its runs."""

import time

import psycopg
import pytest

from duly.engine.worker.result_buffer import JobUpdate, ResultBuffer
from duly.model.runs.outcome import Outcome
from duly.store.dialects.base import Contention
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
