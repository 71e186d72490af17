import random

import pytest

from duly.errors import Forbidden, InvalidDefinition, Refused
from duly.model.permissions import Actor
from duly.service.facade import Service
from tests.support.world import window_of

LOAD = {"window": {"start": "2026-12-31", "max": "1d"}}
AFTER_LOAD = {"event": {"type": "succeeded", "tasks": ["load"]}}
SPAN = "2026-12-01", "2026-12-03"


def follower(of="load", **window):
    return {"window": {"follows": of, **window}}


def marks(world, *tasks):
    return [f"{world.watermark(task).watermark:%d %H:%M}" for task in tasks]


def chunks(world):
    done = reversed(world.runs(state="succeeded", limit=1000))
    return [f"{run.task} {run.window_start:%d %H}-{run.window_end:%d %H}" for run in done]


def catch_up(world, *tasks):
    for task in tasks:
        world.run(task)
        world.work()


def test_a_follower_stops_where_the_other_is_stuck_and_says_so(world):
    assert world.save(load=LOAD, report={**follower(), "schedule": AFTER_LOAD}).warnings == []
    world.run("load")
    world.finish(world.claim()).finish(world.claim(), "failed").work()
    assert chunks(world) == ["load 31 00-01 00", "report 31 00-01 00"]
    catch_up(world, "report")
    assert "It follows load, which has read through 2027-01-01T00:00" in world.runs("report")[0].message
    assert "It follows load" in world.preview("report").lines[0]
    catch_up(world, "load")
    assert marks(world, "load", "report") == ["04 10:00"] * 2


def test_the_slowest_of_several_counts_and_windows_stay_whole(world):
    world.save(a={"window": {"start": "*-15h"}}, b={"window": {}}, c=follower(["a", "b"], start="*-3d", align="1d"))
    catch_up(world, "c")
    assert marks(world, "c") == ["03 00:00"]


def test_a_rewind_takes_along_those_that_have_read_past_it(world):
    world.save(load=LOAD, daily=follower(align="1d"), last=follower("daily"), idle=follower())
    catch_up(world, "load", "daily", "last")
    moved = world.set_watermark("load", "2027-01-02 15:00", reason="late rows")
    assert [each.task for each in moved.followers] == ["daily", "last"]
    assert marks(world, "load", "daily", "last", "idle") == ["02 15:00", "02 00:00", "02 00:00", "31 00:00"]
    assert (world.audit("last")[0].action, world.audit("last")[0].reason) == ("rewind", "late rows")
    assert world.set_watermark("load", "*", skip_data=True).followers == []


@pytest.mark.parametrize("state", ["succeeded", "failed"])
def test_a_window_that_was_open_during_a_rewind_does_not_count(world, state):
    world.save(load=LOAD, report={**follower(), "retries": {"count": 1, "delay": "0s"}})
    catch_up(world, "load")
    world.run("report")
    claims = world.claim()
    world.set_watermark("load", "2027-01-02")
    if state == "succeeded":
        world.set_watermark("load", "*", skip_data=True)
    world.finish(claims, state).work()
    assert marks(world, "report") == ["31 00:00" if state == "succeeded" else "02 00:00"]


def test_a_follower_is_never_ahead_whatever_happens(sqlite_world):
    world, rng, held = sqlite_world, random.Random(7), []
    retries = {"retries": {"count": 1, "delay": "1h"}}
    world.save(load=LOAD, mid={**follower(max="9h", align="3h"), **retries}, last={**follower("mid"), **retries})
    for _ in range(300):
        world.after(f"{rng.randint(1, 90)}m").run(rng.choice(["load", "mid", "last"]))
        for claim in world.claim():
            held.append(claim)
            if followed := claim.task.window.follows:
                assert window_of(claim)[1] <= world.watermark(followed[0]).watermark
        if rng.random() < 0.1:
            task = rng.choice(["load", "mid"])
            world.set_watermark(task, world.watermark(task).watermark.replace(hour=0, minute=0))
        while held and rng.random() < 0.7:
            world.finish(held.pop(rng.randrange(len(held))), rng.choice(["succeeded", "succeeded", "failed"]))
        load, mid, last = (world.watermark(task).watermark for task in ("load", "mid", "last"))
        assert load >= mid >= last
    assert last > world.time("2027-01-10T00:00")


@pytest.mark.parametrize(
    ("tasks", "message"),
    [
        ({"a": follower("lod")}, "unknown task 'lod'"),
        ({"a": follower("b"), "b": {}}, "'b' has no window"),
        ({"load": {}}, "the window of 'report' follows this task"),
        ({"a": follower("a")}, "in a cycle"),
        ({"load": follower("report")}, "in a cycle"),
        ({"a": {"steps": [{"name": "s", "task": "report"}], "window": {}}}, "its step 'report' follows 'load'"),
    ],
)
def test_what_cannot_be_followed_is_refused(sqlite_world, tasks, message):
    sqlite_world.save(load=LOAD, report=follower())
    with pytest.raises(InvalidDefinition, match=message):
        sqlite_world.save(**tasks)


@pytest.mark.parametrize(
    "link",
    [
        {"schedule": AFTER_LOAD},
        {"when": {"succeeded": "load"}},
        {"schedule": {"event": {"type": "succeeded", "tasks": ["between"]}}},
    ],
)
def test_saving_warns_of_a_window_that_waits_for_another_and_does_not_follow_it(sqlite_world, link):
    world = sqlite_world
    assert world.save(load={}, between={"schedule": AFTER_LOAD}, report={"window": {}, **link}).warnings == []
    [warning] = world.save(load=LOAD).warnings
    assert "report" in warning
    assert warning.endswith("follows: load")
    [warning] = world.save(report={"window": {"lag": "1m"}, **link}).warnings
    assert warning.endswith("follows: load")
    [warning] = world.save(report={**follower(), **link}).warnings
    assert "duly watermark report --set 2026-12-31T00:00" in warning
    assert world.show("report").definition["window"] == {"follows": "load"}
    assert world.show("load").definition["window"] == LOAD["window"]


def test_a_forecast_knows_that_a_follower_has_nothing_to_read(sqlite_world):
    sqlite_world.save(load=LOAD, report={**follower(), "schedule": "0 12 * * *"})
    assert "empty_window" in sqlite_world.forecast(task="report").model_dump_json()


def test_a_backfill_takes_each_chunk_downstream_in_order(world):
    world.save(load=LOAD, a=follower(["load", "b"]), b=follower(), other={"window": {}, "schedule": AFTER_LOAD})
    assert [each.task for each in world.backfill("load", *SPAN, downstream=True).downstream] == ["b", "a"]
    world.work()
    assert chunks(world) == [f"{task} {day}" for day in ("01 00-02 00", "02 00-03 00") for task in ("load", "b", "a")]
    assert marks(world, "load", "a", "b") == ["31 00:00"] * 3
    world.backfill("load", *SPAN)
    assert world.work() == ["load"] * 2


@pytest.mark.parametrize("fails_at", range(4))
@pytest.mark.parametrize("resumed_by", ["command", "retry"])
def test_a_failure_stops_the_backfill_and_it_goes_on_from_there(world, fails_at, resumed_by):
    world.save(load=LOAD, report=follower())
    world.backfill("load", *SPAN, downstream=True)
    for _ in range(fails_at):
        world.finish(world.claim())
    assert len(world.work("failed")) == 1
    if resumed_by == "retry":
        world.retry(world.runs(state="failed")[0].id)
    else:
        first, second = (world.backfill("load", *SPAN, downstream=True) for _ in range(2))
        assert (first.resumed, first.run.id) == (True, second.run.id)
    world.work()
    assert chunks(world) == ["load 01 00-02 00", "report 01 00-02 00", "load 02 00-03 00", "report 02 00-03 00"]


def test_a_follower_keeps_its_whole_days_and_its_longest_window(world):
    world.save(load=LOAD, daily=follower(align="1d"), small=follower(max="12h"))
    world.backfill("load", "2026-12-01", "2026-12-02", chunk="12h", downstream=True)
    world.work()
    assert chunks(world)[:3] == ["load 01 00-01 12", "load 01 12-02 00", "daily 01 00-02 00"]
    world.backfill("load", "2026-12-05", "2026-12-06", downstream=True)
    world.work()
    assert chunks(world)[-2:] == ["small 05 00-05 12", "small 05 12-06 00"]


def test_a_follower_is_not_backfilled_past_the_other(world):
    world.save(load=LOAD, report=follower())
    with pytest.raises(Refused, match="report follows load, which has read only through 2026-12-31"):
        world.backfill("report", "2026-12-30", "2027-01-02")
    assert world.show("report").backfills == []
    world.backfill("load", "2026-12-30", "2027-01-02", downstream=True)
    assert world.work() == ["load", "report"] * 3


def test_a_follower_in_another_project_is_rewound_but_neither_named_nor_run(world):
    world.save(load=LOAD, report={**follower(), "project": "secret"})
    catch_up(world, "load", "report")
    limited = Service(world.store, world.settings, Actor("ann", "operator", frozenset({world.show("load").project})))
    assert limited.set_watermark("load", "2027-01-02").followers == []
    assert marks(world, "report") == ["02 00:00"]
    with pytest.raises(Forbidden):
        limited.backfill("load", *SPAN, downstream=True)
