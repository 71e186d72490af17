import random
from datetime import timedelta

import pytest

from duly.errors import BadValue, NotFound
from duly.model.permissions import Actor
from duly.model.runs.outcome import Measures
from duly.store.runs import progress
from duly.store.runs.progress import LogRow
from tests.support.world import World


def line(claim, number, at, text, level="info", step=None):
    order = claim.run
    return LogRow(
        order.id, order.fencing_token, number, order.attempt, order.task, order.project, at, level, text, step
    )


def say(world, claim, number, text, ago=0, **more):
    with world.store.write() as tx:
        progress.add_lines(tx, [line(claim, number, tx.now - ago, text, **more)])


def start(world, task):
    world.run(task)
    return world.claim()[0]


def texts(views):
    return [view.text for view in views]


def test_a_real_command_s_output_stands_between_its_derived_lines(world):
    world.save(hello={"command": "echo one; echo two"})
    run = world.run("hello").id
    world.work(really=True)
    expected = ["Completed in 0 ms", "two", "one", "Started"]
    assert texts(world.logs()) == texts(world.logs("hello")) == texts(world.logs(run=run)) == expected


def test_every_attempt_is_framed_and_keeps_its_cursors(world):
    world.save(flaky={})
    claim = start(world, "flaky")
    say(world, claim, 1, "Started the pump")
    world.after("2s").finish(claim, "failed")
    before = world.logs()
    world.retry(claim.run.id)
    world.work()
    assert texts(world.logs())[:2] == ["Completed in 0 ms", "Started attempt 2"]
    assert world.logs()[2:] == before
    assert texts(before) == ["Failed after 2000 ms (exit_code): It exited with 1.", "Started the pump", "Started"]


def test_lines_are_filtered_by_level_step_text_and_time(world):
    world.save(job={})
    claim = start(world, "job")
    say(world.at("10:01"), claim, 1, "Größe: 100%", step="load")
    say(world.at("10:02"), claim, 2, "detail", level="debug")
    world.at("10:03").finish(claim, "failed", message="The Pump is dry.")
    failed = "Failed after 180000 ms (exit_code): The Pump is dry."
    for scope in ({}, {"task": "job"}, {"run": claim.run.id}):
        assert texts(world.logs(**scope)) == [failed, "Größe: 100%", "Started"]
        assert texts(world.logs(**scope, levels="Debug, error")) == [failed, "detail"]
        assert len(world.logs(**scope, levels="all")) == 4
        assert texts(world.logs(**scope, step="load")) == texts(world.logs(**scope, text="%")) == ["Größe: 100%"]
        assert texts(world.logs(**scope, text="CODE): the pump")) == [failed]
        assert texts(world.logs(**scope, text="start")) == ["Started"]
        assert texts(world.logs(**scope, since=world.time("10:01"), until=world.time("10:02"))) == ["Größe: 100%"]


def test_missed_occurrences_and_counted_errors_have_their_lines(world):
    world.save(tick={"schedule": "* * * * *"})
    world.at("10:05:30").tick()
    world.finish(world.claim(), measures=Measures(errors=3))
    assert texts(world.logs(levels="warning"))[0].startswith("Missed (")
    assert texts(world.logs(levels="error")) == ["Completed in 0 ms; counted 3 errors"]


@pytest.mark.slow
def test_paging_and_following_give_every_line_once(world):
    chance = random.Random(5)
    world.save(**{name: {"retries": {"count": 1, "delay": "1s"}} for name in "abcd"})
    follower, followed, running = world.log_follower(), [], []
    for number in range(120):
        world.after(timedelta(milliseconds=chance.choice([0, 0, 100, 900])))
        move = chance.random()
        if move < 0.25:
            world.run(chance.choice("abcd"))
        elif move < 0.45 and running:
            say(world, chance.choice(running), number, f"line {number}")
        elif move < 0.75 and running:
            world.finish(running.pop(chance.randrange(len(running))), chance.choice(["succeeded", "failed", "failed"]))
        elif move < 0.85 and (failed := world.runs(state="failed")):
            world.retry(failed[0].id)
        running += world.claim()
        if chance.random() < 0.2:
            followed += follower.poll()
    followed += follower.poll()
    by_run = [view for run in world.runs(limit=1000) for view in world.logs(run=run.id)]
    whole = world.logs(limit=1000)
    assert len(whole) > 80
    assert sorted(map(repr, whole)) == sorted(map(repr, by_run)) == sorted(map(repr, followed))
    assert [view.at for view in whole] == sorted((view.at for view in whole), reverse=True)
    assert world.logs(limit=5, offset=11) == whole[11:16]
    for task, text in ((None, ""), ("a", ""), (None, "attempt 2"), (None, "00 ms")):
        paged = world.logs(task, text=text, limit=4)
        while page := world.logs(task, text=text, limit=4, before=paged[-1].cursor):
            paged += page
        assert paged == [view for view in whole if task in (None, view.task) and text in view.text]


def test_a_follower_gets_a_line_that_arrives_late(world):
    world.save(job={})
    claim = start(world, "job")
    say(world.after("5m"), claim, 1, "on time")
    follower = world.log_follower("job", tail=1)
    assert texts(follower.poll()) == ["on time"]
    say(world, claim, 2, "from the outage", ago=240_000_000)
    assert texts(follower.poll()) == ["from the outage"]
    assert follower.poll() == []


def test_a_follower_gets_a_line_whose_id_commits_out_of_order(postgres_url):
    world = World(postgres_url)
    world.save(job={})
    claim = start(world, "job")
    follower = world.log_follower()
    with world.store.write() as slow:
        progress.add_lines(slow, [line(claim, 1, slow.now, "slow")])
        say(world, claim, 2, "quick")
        assert texts(follower.poll()) == ["quick"]
        latecomer = world.log_follower()
    assert texts(follower.poll()) == texts(latecomer.poll()) == ["slow"]
    world.close()


def test_one_run_is_polled_by_cursor_and_followed_to_its_end(world):
    world.save(job={})
    claim = start(world, "job")
    run = claim.run.id
    lines, cursor = world.follow_logs(run=run, tail=10), world.logs(run=run)[0].cursor
    say(world, claim, 1, "one")
    say(world, claim, 2, "two")
    world.finish(claim)
    assert texts(world.logs(run=run, after=cursor, limit=2)) == ["two", "one"]
    assert texts(lines) == ["Started", "one", "two", "Completed in 0 ms"]


def test_people_see_only_the_lines_of_their_projects(world):
    world.save(ours={"project": "shop"}, theirs={})
    guest = world.acting_as(Actor("guest", "viewer", frozenset({"shop"})))
    follower = guest.log_follower()
    for task in ("ours", "theirs"):
        say(world, claim := start(world, task), 1, "hello")
    assert [view.task for view in (*guest.logs(), *follower.poll())] == ["ours"] * 4
    for scope in ({"task": "theirs"}, {"run": claim.run.id}):
        with pytest.raises(NotFound):
            guest.logs(**scope)


@pytest.mark.parametrize("bad", [{"levels": "eror"}, {"before": "x"}, {"after": "1_1_1_1_1"}, {"limit": 0}])
def test_a_bad_filter_is_refused(sqlite_world, bad):
    with pytest.raises(BadValue):
        sqlite_world.logs(**bad)
