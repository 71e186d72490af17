from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import sqlalchemy as sa

from duly.engine.maintenance.trend_rollup import TrendAggregator
from duly.errors import BadValue, NotFound
from duly.model.history.trends import RANGES, Measured, hints
from duly.model.permissions import Actor
from duly.model.runs.outcome import Measures, Outcome
from duly.store.runs import results
from duly.store.tables.runs import samples
from duly.store.tables.trends import buckets
from duly.timing.instants import SECOND


def attempt(world, task, state="succeeded", took="2s", **measures):
    world.run(task)
    claims = world.claim()
    world.after(took).finish(claims, state, measures=Measures(**measures) if measures else None)


def roll_up(world):
    folder = TrendAggregator(world.store)
    while folder.step() < 1:
        pass


def count(world, table):
    with world.store.read() as tx:
        return tx.value(sa.select(sa.func.count()).select_from(table))


def busy(trend):
    return [point for point in trend.points if point.runs]


def test_a_point_sums_its_attempts_whether_or_not_they_are_folded(world):
    world.save(load={}, other={})
    attempt(world, "load", rows_read=10, rows_written=8, read_time=SECOND, errors=2)
    roll_up(world)
    attempt(world, "load", "failed", "4s", rows_read=5, read_time=2 * SECOND)
    attempt(world, "other")
    unfolded = [world.trends("load", name) for name in RANGES]
    roll_up(world)
    assert count(world, samples) == 0
    assert [world.trends("load", name) for name in RANGES] == unfolded
    for trend in unfolded:
        (point,) = busy(trend)
        assert (point.runs, point.read, point.written, point.errors) == (2, 15, 8, 3)
        assert (point.read_time, point.write_time, point.duration) == (1.5, None, 3.0)


def test_a_pause_is_a_gap_and_idle_time_is_not(world):
    world.save(tick={"schedule": "*/2 * * * *"})
    world.until("10:04:30", every="30s")
    world.pause("tick")
    world.at("10:08").resume("tick")
    world.until("10:10")
    world.at("10:11").pause("tick")
    trend = world.at("10:12").trends("tick", "1h")
    runs = {point.start.strftime("%H:%M"): point.runs for point in trend.points}
    assert [runs[at] for at in ("09:59", "10:02", "10:03", "10:04", "10:05", "10:07", "10:09", "10:12")] == [
        None, 1, 0, 1, None, None, 0, None,
    ]  # fmt: skip
    spans = [(pause.start, pause.end) for pause in trend.pauses]
    assert spans == [(world.time("10:04:30"), world.time("10:08")), (world.time("10:11"), None)]
    later = world.at("12:00").trends("tick", "10m")
    assert [(pause.start, pause.end) for pause in later.pauses] == [(later.start, None)]
    assert {point.runs for point in later.points} == {None}


def test_the_list_s_errors_agree_with_the_trend_in_every_range(world):
    world.save(old={}, new={}, fine={})
    for task, wait in (("old", "1s"), ("old", "10d"), ("old", "3d"), ("old", "5h"), ("new", "30m")):
        attempt(world, task, "failed")
        roll_up(world.after(wait))
    attempt(world, "new", errors=2)
    seen = []
    for name, each in RANGES.items():
        page = world.task_page(sort="-errors", errors_within=timedelta(microseconds=each.length)).items
        assert [task.errors for task in page] == [world.trends(task.name, name).errors for task in page]
        seen.append((page[0].name, page[0].errors))
    assert seen == [("new", 2), ("new", 3), ("new", 3), ("new", 3), ("old", 4)]


def test_several_aggregators_count_each_sample_once_and_wait_for_a_burst(world):
    world.save(a={}, b={})
    with world.store.write() as tx:
        results.add_samples(
            tx, [("ab"[n % 2], tx.now, 1, Outcome(measures=Measures(rows_read=2**62))) for n in range(3000)]
        )
    roll_up(world)
    assert count(world, samples) == 3000
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(roll_up, [world.after("2s")] * 3))
    assert count(world, samples) == 0
    assert [point.runs for task in "ab" for point in busy(world.trends(task, "30d"))] == [1500, 1500]


def test_buckets_go_once_no_range_shows_them(world):
    names = [f"t{n}" for n in range(1200)]
    with world.store.write() as tx:
        results.add_samples(tx, [(name, tx.now, 1, Outcome()) for name in names])
    left = []
    for wait in ("1m", "2h", "2d", "29d"):
        roll_up(world.after(wait))
        left.append(count(world, buckets))
    assert left == [3600, 2400, 1200, 0]


def test_trends_are_refused_for_an_unknown_range_or_an_unseen_task(sqlite_world):
    sqlite_world.save(job={})
    with pytest.raises(BadValue, match="10m, 1h, 24h, 7d, 30d"):
        sqlite_world.trends("job", "year")
    with pytest.raises(NotFound):
        sqlite_world.acting_as(Actor("guest", "viewer", frozenset({"shop"}))).trends("job")


def took(seconds, *measures):
    return Measured(seconds * SECOND, *measures)


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ([took(1, 9, 9, SECOND, 1)] * 20, []),
        ([took(1)] * 20, []),
        ([took(1, 9, None)] * 5, []),
        ([took(1, 9, 0)] * 2, []),
        ([took(1, 9, 0)] * 3, ["writes_nothing"]),
        ([took(1, 0, 0)] * 5 + [took(1, 9, 9)], ["finds_nothing"]),
        ([took(1, 0, 0)] * 4 + [took(1, 9, 9)], []),
        ([took(10, 9, 9, 9 * SECOND, SECOND)] * 3, ["slow_source"]),
        ([took(10, 9, 9, SECOND, 9 * SECOND)] * 3, ["slow_destination"]),
        ([took(10, 9, 9, 5 * SECOND, 4 * SECOND)] * 3, []),
        ([took(seconds) for seconds in range(40, 20, -1)], ["growing"]),
        ([took(500)] + [took(10)] * 19, []),
        ([took(61)] * 5, ["overrunning"]),
    ],
)
def test_hints_follow_from_the_measures(runs, expected):
    assert [kind for kind, _ in hints(runs, 60 * SECOND)] == expected


def test_hints_come_from_real_runs_and_the_schedule(world):
    world.save(slow={"schedule": "*/2 * * * *"})
    for _ in range(3):
        attempt(world, "slow", took="5m", rows_read=400, rows_written=0)
    assert [hint.text.partition(".")[0] for hint in world.hints("slow")] == [
        "The last 3 successful runs read 1,200 rows and wrote none",
        "Runs take 5m, and one is due every 2m",
    ]
