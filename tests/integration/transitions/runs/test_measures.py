import pytest

from duly.engine.maintenance.trend_rollup import TrendAggregator
from duly.engine.worker.result_buffer import JobUpdate, ResultBuffer
from duly.model.runs.outcome import Measures

COUNT = 'echo "written={}" >> "$DULY_METRICS_FILE"'
THIRD_TIME = 'test "$DULY_ATTEMPT" -ge 3'
STEPS = [{"name": "a", "command": COUNT.format(100)}, {"name": "b", "command": f"{COUNT.format(1)}; {THIRD_TIME}"}]
RETRIES = {"retries": {"count": 1, "delay": "0s"}}


@pytest.mark.parametrize(
    ("keys", "written", "in_all"),
    [
        ({"steps": STEPS, "expect": {"rows_written": {"limit": 100, "then": "fail"}}}, 103, 103),
        ({"for_each": [1, 3], "command": f'test "$DULY_ATTEMPT" -ge "$DULY_ITEM" && {COUNT.format(50)}'}, 100, 100),
        ({"command": f"{COUNT.format(7)}; {THIRD_TIME}"}, 7, 21),
        ({"steps": [{**step, "undo": {"command": "true"}} for step in STEPS], "atomic": True}, 101, 303),
    ],
)
def test_a_run_counts_all_the_attempts_whose_work_it_goes_on_from(world, keys, written, in_all):
    world.save(job={**keys, **RETRIES})
    run = world.run("job")
    world.work(really=True)
    world.retry(run.id)
    world.work(really=True)
    [run] = world.runs("job")
    assert (run.state, run.attempt, run.rows_written) == ("succeeded", 3, written)
    TrendAggregator(world.store).step()
    assert sum(point.written or 0 for point in world.trends("job").points) == in_all


def test_the_totals_show_between_attempts_and_during_one_and_outlast_a_lost_worker(world):
    world.save(job={"steps": STEPS, "retries": {"count": 2, "delay": "0s"}})
    world.run("job")
    world.finish(world.claim(), "failed", measures=Measures(rows_read=10, peak_memory=900))
    assert world.runs("job")[0].rows_read == 10
    (claim,), buffer = world.claim(), ResultBuffer()
    buffer.add(JobUpdate(claim, 0, Measures(rows_read=5, peak_memory=200)))
    with world.store.write() as tx:
        buffer.write(tx, tx.now)
    assert (world.runs("job")[0].rows_read, world.runs("job")[0].peak_memory) == (15, 200)
    world.finish(claim, "failed", reason="worker_lost")
    world.finish(world.claim(), measures=Measures(rows_read=1, peak_memory=100))
    assert (world.runs("job")[0].rows_read, world.runs("job")[0].peak_memory) == (16, 900)


def test_a_retry_with_another_window_counts_from_nothing(world):
    world.save(job={"steps": STEPS, "window": {"start": "*-1h"}})
    run = world.run("job")
    world.finish(world.claim(), "failed", measures=Measures(rows_read=10))
    world.set_watermark("job", "*-2h")
    world.retry(run.id)
    world.finish(world.claim(), measures=Measures(rows_read=20))
    assert world.runs("job")[0].rows_read == 20
