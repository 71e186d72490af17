"""No transaction grows with a backlog, and working one off in batches gives the same result as in one go."""

from collections import Counter
from datetime import timedelta
from itertools import pairwise

import pytest

from duly.model.runs.outcome import Outcome
from duly.store.runs import events
from duly.store.runs.events import Event
from duly.transitions.runs.finish import AttemptResult, finish_attempts
from tests.support.effort import efforts_of_writes
from tests.support.timetables import night, states

pytestmark = pytest.mark.slow

RUN_ALL = {"every": "1m", "misfire": "run_all", "catchup_limit": 100_000}


def rows(world, sql):
    with world.store.read() as tx:
        return [tuple(row) for row in tx.query(sql)]


def runs_by_state(world, task):
    return dict(rows(world, f"SELECT state, sum(occurrences) FROM duly_runs WHERE task = '{task}' GROUP BY state"))


def written_at_once(world, act, table="duly_runs"):
    """Call `act`, and return the most rows that one of its transactions added."""
    count = f"SELECT count(*) FROM {table}"
    counts, write = [rows(world, count)[0][0]], world.store.write

    def counting(**options):
        counts.append(rows(world, count)[0][0])
        return write(**options)

    world.store.write = counting
    act()
    del world.store.write
    counts.append(rows(world, count)[0][0])
    return max(after - before for before, after in pairwise(counts))


def raise_events(world, subscriber, upstreams):
    with world.store.write() as tx:
        events.add(tx, tx.now, [(subscriber, Event("succeeded", task, at)) for at, task in enumerate(upstreams, 1)])


def test_many_tasks_catch_up_in_batches(world):
    world.save(**{f"t{number:02}": {"schedule": RUN_ALL} for number in range(30)})
    world.work()
    assert written_at_once(world, world.after("200m").tick) <= 1200
    assert runs_by_state(world, "t00") == runs_by_state(world, "t29") == {"succeeded": 1, "queued": 200}


@pytest.mark.parametrize(("limit", "missed"), [(100_000, 0), (2500, 501), (1001, 2000)])
def test_one_long_catch_up_is_split_and_keeps_its_limit_and_order(world, limit, missed):
    world.save(job={"schedule": RUN_ALL | {"catchup_limit": limit}})
    world.work()
    start = world.now
    assert written_at_once(world, world.after("3001m").tick) <= 2000
    due = [run.due_at for run in reversed(world.runs("job", state="queued", limit=5000))]
    assert due == [start + timedelta(minutes=minute) for minute in range(missed + 1, 3002)]
    assert [run.count for run in world.runs("job", state="missed")] == [missed] * bool(missed)


def test_a_schedule_that_is_on_time_does_not_wait_for_a_catch_up(world):
    world.save(**{f"t{number:03}": {"schedule": RUN_ALL} for number in range(600)})
    world.after("100m").save(bystander={"schedule": {"every": "1s", "misfire": "run_all"}})
    world.scheduler.step()
    assert runs_by_state(world, "bystander") == {"queued": 1}
    assert runs_by_state(world, "t599") == {}


@pytest.mark.parametrize("then", ["tick", "resume"])
def test_a_pause_takes_effect_at_once_and_loses_nothing_that_was_due(world, then):
    world.save(job={"schedule": RUN_ALL})
    world.work()
    assert written_at_once(world.after("3000m"), lambda: world.pause("job")) <= 1000
    world.after("1h")
    assert world.claim() == []
    assert written_at_once(world, world.tick if then == "tick" else lambda: world.resume("job")) <= 2000
    assert runs_by_state(world.tick(), "job") == {"succeeded": 1, "queued": 3000}
    assert (world.next_run("job") is None) == (then == "tick")


def test_a_reaction_pauses_a_task_in_the_middle_of_its_catch_up(world):
    world.save(job={"schedule": RUN_ALL, "expect": {"failures_in_a_row": {"limit": 1, "then": "pause"}}})
    world.work()
    world.after("5000m").scheduler.step()
    (first,) = world.claim()
    assert written_at_once(world, lambda: world.finish(first, "failed")) <= 1000
    assert runs_by_state(world.after("1h").tick(), "job") == {"succeeded": 1, "failed": 1, "queued": 4999}


def test_an_edit_first_works_off_what_was_due_under_the_old_schedule(world):
    world.save(job={"schedule": RUN_ALL})
    world.work()
    assert written_at_once(world.after("3000m"), lambda: world.save(job={"schedule": "0 0 1 1 *"})) <= 1000
    assert rows(world, "SELECT revision, count(*) FROM duly_runs GROUP BY revision") == [(1, 3001)]
    assert [revision.number for revision in world.history("job")] == [2, 1]


def test_deleting_a_task_cancels_its_backlog_in_batches(world):
    largest = []
    for name, size in ("small", 1500), ("large", 6000):
        world.save(**{name: {"schedule": RUN_ALL}})
        world.after(f"{size}m").tick()
        with efforts_of_writes(world.store) as spent:
            world.delete(name)
        assert runs_by_state(world, name) == {"cancelled": size + 1}
        largest.append(max(spent))
    assert world.tasks() == []
    assert largest[1] < 2.5 * largest[0]


def test_firing_reads_no_more_of_a_tasks_backlog_than_its_limit(world):
    largest = []
    for name, size in ("small", 300), ("large", 3000):
        world.save(**{name: {"schedule": RUN_ALL}})
        world.after(f"{size}m").tick().after("1m").tick()
        with efforts_of_writes(world.after("1m").store) as spent:
            world.tick()
        assert world.runs(name, limit=1)[0].reason == "max_queued"
        largest.append(max(spent))
        world.pause(name)
    assert largest[1] < 1.5 * largest[0]


@pytest.mark.parametrize("keys", [{}, {"max_queued": 5}])
def test_events_are_delivered_in_order_with_linear_effort(world, keys):
    efforts = []
    for name, size in ("small", 800), ("large", 3200):
        world.save(up={}, **{name: {"schedule": {"event": {"type": "succeeded", "tasks": "up"}, **keys}}})
        raise_events(world, name, ["up"] * size)
        with efforts_of_writes(world.store) as spent:
            world.tick()
        efforts.append(spent)
        queued = keys.get("max_queued", size)
        causes = [run.cause["run_id"] for run in reversed(world.runs(name, state="queued", limit=5000))]
        assert causes == list(range(1, queued + 1))
        assert sum(run.count for run in world.runs(name, state="skipped")) == size - queued
    assert max(efforts[1]) < 1.5 * max(efforts[0])
    assert sum(efforts[1]) < 7 * sum(efforts[0])  # 16 times if it were quadratic


def test_one_subscribers_backlog_delays_no_other(world):
    after_up = {"schedule": {"event": {"type": "succeeded", "tasks": "up"}}}
    world.save(up={}, flooded=after_up, other=after_up)
    raise_events(world, "flooded", ["up"] * 2000)
    raise_events(world, "other", ["up"])
    world.scheduler.step()
    assert runs_by_state(world, "other") == {"queued": 1}
    assert runs_by_state(world, "flooded")["queued"] <= 200


def test_an_edit_first_delivers_the_events_that_wait(world):
    world.save(up={}, job={"schedule": {"event": {"type": "succeeded", "tasks": "up"}}})
    raise_events(world, "job", ["up"] * 700)
    assert written_at_once(world, lambda: world.save(job={"schedule": "0 0 1 1 *"})) <= 200
    assert runs_by_state(world, "job") == {"queued": 700}


def test_all_reads_the_parked_events_only_when_the_last_one_comes(world, monkeypatch):
    names = [f"up{number}" for number in range(120)]
    world.save(
        **{name: {} for name in names}, job={"schedule": {"event": {"type": "succeeded", "tasks": names, "all": True}}}
    )
    read, real = [], events.parked
    monkeypatch.setattr(events, "parked", lambda *given: read.extend(found := real(*given)) or found)
    for name in [names[0], *names]:
        assert world.runs("job") == []
        world.run(name)
        (claim,) = world.claim(1)
        with world.store.write() as tx:
            finish_attempts(tx, tx.now, [AttemptResult(claim, Outcome(result=name))])
        world.tick()
    (run,) = world.runs("job")
    assert run.cause["results"] == {name: name for name in names}
    assert len(read) == len(names)
    assert rows(world, "SELECT count(*) FROM duly_events") == [(0,)]


@pytest.mark.parametrize("command", ["stop_timetable", "suspend_timetable", "remove"])
def test_a_command_on_a_timetable_makes_up_an_outage_in_batches(world, command):
    night(world, [{"task": "load", "at": "+30s"}], period="1m", turnaround="00:00")
    world.after("100m")

    def act():
        world.delete("night", kind="timetable") if command == "remove" else getattr(world, command)("night")

    assert written_at_once(world, act) <= 20
    found = runs_by_state(world, "load")
    assert found["missed"] > 90
    assert sum(found.values()) == 100


def test_a_large_timetable_starts_resumes_and_catches_up_in_batches(world):
    hours = ("08:00", "11:00", "22:00")
    entries = [{"task": "load", "name": f"{at}-{n}".replace(":", ""), "at": at} for at in hours for n in range(200)]
    night(world, entries, start=False)
    assert written_at_once(world, lambda: world.start_timetable("night")) <= 150
    assert Counter(states(world).values()) == {"missed": 200, "waiting": 400}
    assert world.alerts() == []
    world.suspend_timetable("night")
    assert written_at_once(world.at("15:00"), lambda: world.resume_timetable("night")) <= 150
    assert Counter(states(world).values()) == {"missed": 200, "queued": 200, "waiting": 200}
    assert written_at_once(world, world.at("2027-01-05 07:00").tick) <= 150
    assert runs_by_state(world, "load") == {"missed": 400, "queued": 200}
    assert len(world.alerts(limit=500)) == 200


def large_timetable(world, size, prefix="e"):
    listed = [{"task": "last" if n == size - 1 else "job", "name": f"{prefix}{n}", "at": f"+{n}m"} for n in range(size)]
    world.save({"timetables": {"big": {"turnaround": "10:00", "entries": listed}}}, job={}, last={})


def half_opened(world):
    """Turn a large timetable around, and stop after the first transaction that writes entries of the new period."""
    large_timetable(world, 500)
    world.start_timetable("big")
    world.after("1d")
    while not rows(world, "SELECT 1 FROM duly_entries WHERE period_id = 2"):
        world.scheduler.step()
    assert rows(world, "SELECT count(*) < 500 FROM duly_entries WHERE period_id = 2") == [(True,)]


def test_a_large_timetable_starts_and_turns_around_in_batches(world):
    large_timetable(world, 1000)

    def two_periods():
        world.start_timetable("big")
        world.after("2d").tick()

    assert written_at_once(world, two_periods, "duly_entries") <= 320
    sql = "SELECT count(*), count(DISTINCT name), count(run_id) FROM duly_entries GROUP BY period_id ORDER BY period_id"
    assert rows(world, sql) == [(1000, 1000, 1000), (1000, 1000, 1000), (1000, 1000, 1)]


def test_a_period_that_is_half_written_is_shown_whole(world):
    half_opened(world)

    def shown():
        entries = [(it.name, it.due_at, it.at) for it in world.show_timetable("big").entries if not it.carried_from]
        return entries, world.next_run("last"), world.why("last").cause, world.why("last", at="18:19").cause

    before = shown()
    world.tick()
    assert before == shown()
    assert (len(before[0]), before[1]) == (500, world.time("18:19"))


def test_an_edit_does_not_mix_two_definitions_in_a_period_that_is_half_written(world):
    half_opened(world)
    large_timetable(world, 400, prefix="new")
    world.tick()
    written = rows(world, "SELECT name FROM duly_entries WHERE period_id = 2 ORDER BY due_at")
    assert written == [(f"e{n}",) for n in range(500)]


def test_the_statements_of_a_batch_do_not_grow_with_its_events_or_entries(world, monkeypatch):
    world.save(up={}, down={"schedule": {"event": {"type": "succeeded", "tasks": "up"}}})
    large_timetable(world, 100)
    world.start_timetable("big")
    raise_events(world, "down", ["up"] * 100)
    world.after("3h")
    statements, query = [], world.store.dialect.query
    monkeypatch.setattr(world.store.dialect, "query", lambda *given: statements.append(given[1]) or query(*given))
    world.scheduler.step()
    assert len(statements) < 50
    assert (runs_by_state(world, "down"), runs_by_state(world, "job")["missed"]) == ({"queued": 100}, 80)
