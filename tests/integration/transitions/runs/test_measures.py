import json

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
        ({"steps": [{**step, "undo": {"command": "true"}} for step in STEPS], "atomic": True}, 101, 101),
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


@pytest.mark.parametrize(
    ("others", "rows"),
    [
        ([], 2),
        ([{"name": "again", "files": {"action": "copy", "folder": "in", "to": "in/spare"}}], 4),
        ([{"name": "load", "command": COUNT.format(5)}], 5),
        ([{"name": "load", "command": COUNT.format(0)}], 0),
        ([{"name": "dump", "command": "true"}], None),
        ([{"task": "load"}], 0),
    ],
)
@pytest.mark.parametrize("clear", [{"name": "clear", "files": {"action": "delete", "folder": "in"}}, {"task": "clear"}])
def test_files_count_as_rows_only_where_no_other_step_can_move_rows(sqlite_world, tmp_path, others, rows, clear):
    world = sqlite_world
    (tmp_path / "in").mkdir()
    for name in "ab":
        (tmp_path / "in" / name).touch()
    tasks = {
        "load": {"command": COUNT.format(0)},
        "clear": {"files": {"action": "delete", "folder": "in"}},
        "job": {"steps": [*others, clear], "expect": {"rows_written": {"limit": 1, "then": "fail"}}},
    }
    (tmp_path / "tasks.json").write_text(json.dumps({"tasks": tasks}))
    world.apply(tmp_path / "tasks.json")
    world.run("job")
    world.work(really=True)
    [run] = world.runs("job")
    assert (run.rows_written, run.reason) == (rows, None if rows else "rows_written")
    assert not (tmp_path / "in" / "a").exists()
