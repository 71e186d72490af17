"""On PostgreSQL, a worker with many slots records one batch of results while it claims the next."""

import threading
from collections import Counter
from types import SimpleNamespace

import psycopg
import pytest

from duly.engine.worker import loop
from duly.engine.worker.loop import Worker
from duly.engine.worker.parallel_write import ParallelWrite
from duly.engine.worker.result_buffer import ResultBuffer
from duly.store.dialects.base import CommitInDoubt, Contention
from tests.support.waiting import wait_for
from tests.support.world import World

SLOTS, TASKS = 128, 300
calls = []


def job(ctx):
    calls.append(ctx.run_id)


@pytest.fixture
def world(postgres_store_url, monkeypatch):
    """Has two runs of each task queued. The second must wait for the first."""
    monkeypatch.setattr("duly.engine.worker.batching.WAIT", 60)  # each batch ends whole, however slow the machine
    world = World(postgres_store_url, concurrency=SLOTS, poll="1h", lease="1h")
    schedule = {"every": "1h", "misfire": "run_all", "overlap": "queue"}
    task = {"python": f"{__name__}:job", "isolation": "thread", "schedule": schedule}
    world.save(**{f"job-{n}": task for n in range(TASKS)})
    world.at("11:00").tick()
    calls.clear()
    yield world
    world.close()


@pytest.fixture
def drain(world, monkeypatch):
    """Step a worker until every run has ended. `before` is called ahead of each parallel write."""
    worker = Worker(world.store, world.settings, world.worker, world.launcher)

    def count(condition):
        with world.store.read() as tx:
            return tx.query(f"SELECT count(*) FROM duly_runs WHERE {condition}")[0][0]

    def drain(before=lambda: None, on_contention=None):
        writes = []

        def start(*arguments):
            before()
            writes.append(ParallelWrite(*arguments))
            return writes[-1]

        def step():
            try:
                worker.step()
            except Contention:
                on_contention()
            assert count("state = 'running'") <= SLOTS
            return not count("ended_at IS NULL") and not worker.load

        monkeypatch.setattr(loop, "ParallelWrite", start)
        wait_for(step)
        assert count("state = 'succeeded' AND attempt = 1") == 2 * TASKS
        assert Counter(calls) == dict.fromkeys(range(1, 2 * TASKS + 1), 1)
        return [len(write.wait()) for write in writes]

    yield drain
    worker.close()


def test_each_run_happens_once_and_within_the_slots(drain):
    assert sum(drain()) > TASKS / 2


@pytest.mark.parametrize("is_committed", [False, True])
def test_results_are_written_again_when_the_second_connection_is_lost(world, drain, monkeypatch, is_committed):
    commit = world.store.dialect.commit

    def lose_connection(raw, topics):
        is_parallel = threading.current_thread().name == "duly-results"
        if is_committed or not is_parallel:
            commit(raw, topics)
        if is_parallel:
            raise CommitInDoubt

    monkeypatch.setattr(world.store.dialect, "commit", lose_connection)
    assert set(drain()) == {0}


def test_a_locked_row_is_left_to_the_loop_which_postpones_only_that_run(world, drain, postgres_store_url, monkeypatch):
    postponed, write_separately = [], ResultBuffer.write_separately

    def spy(buffer, store):
        write_separately(buffer, store)
        postponed.append(buffer.postponed_results)

    monkeypatch.setattr(ResultBuffer, "write_separately", spy)
    with psycopg.connect(postgres_store_url) as client:

        def lock_once():
            if not postponed:
                client.execute("SELECT FROM duly_runs WHERE state = 'running' LIMIT 1 FOR UPDATE")

        written = drain(before=lock_once, on_contention=client.rollback)
    assert (written[0], postponed) == (0, [1])


def test_the_worker_claims_again_for_what_was_unblocked_after_its_claim(world, monkeypatch):
    world.delete(*(f"job-{n}" for n in range(SLOTS // 2, TASKS)))
    worker = Worker(world.store, world.settings, world.worker, world.launcher)

    def after_the_claim(*arguments):
        return SimpleNamespace(wait=lambda: ParallelWrite(*arguments).wait())

    monkeypatch.setattr(loop, "ParallelWrite", after_the_claim)
    worker.step()
    wait_for(lambda: not worker._batch.is_open())
    assert worker.step() <= 0
    assert worker.load == 0
    worker.step()
    assert worker.load == SLOTS // 2
    wait_for(lambda: worker.step() and not worker.load)
    worker.close()
