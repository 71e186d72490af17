"""An early claim gives what firing and claiming would give, or else leaves the occurrence to them."""

import threading
from datetime import timedelta

import pytest

from duly.engine.scheduler import SchedulerStep
from duly.store.definitions import tasks
from duly.store.runs import runs
from duly.transitions.runs.claim import reclaim
from duly.transitions.runs.early_claim import claim_early

HOURLY = {"schedule": "30 * * * *"}
JUST_BEFORE = "10:29:59.995"


def early(world, limit=10, worker=None):
    """Return the claims, and whether the scheduler is woken."""
    with world.store.write() as tx:
        claimed = claim_early(tx, tx.now, (worker or world.worker).claimant, limit)
    return (claimed.claims if claimed else []), "schedule" in tx.topics


def stored(world, claim):
    with world.store.read() as tx:
        return runs.get(tx, claim.run.id), tasks.schedule_cursor(tasks.get(tx, claim.run.task))


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"params": {"region": "south"}, "priority": 3, "project": "shop", "category": "etl", "host": "here"},
        {"schedule": {"cron": "30 * * * *", "timezone": "Pacific/Kiritimati", "overlap": "allow"}},
        {"schedule": {"every": "1h", "start": "2027-01-04T10:30:00Z", "overlap": "replace"}},
        {"steps": [{"name": "one", "command": "true"}], "retries": 2},
    ],
    ids=str,
)
def test_it_stores_and_hands_out_what_the_scheduler_and_a_claim_would(world, keys):
    world.save(first=HOURLY | keys, second=HOURLY | keys)
    for task in ("first", "second"):
        world.run(task)
    world.finish(world.claim(), result={"rows": 7})
    with world.at(JUST_BEFORE).store.write() as tx:
        tasks.update(tx, ["second"], next_due=tx.now + 60_000)  # out of the early claim's sight
    (ours,), woke = early(world)
    (theirs,) = world.at("10:30:00.1").tick().claim()
    (our_row, our_cursor), (their_row, their_cursor) = stored(world, ours), stored(world, theirs)
    assert ours.run._replace(id=theirs.run.id, task="second") == theirs.run
    assert our_row._replace(id=their_row.id, task="second", started_at=their_row.started_at) == their_row
    assert (our_row.started_at, our_cursor, woke) == (our_row.due_at, their_cursor, False)
    with world.store.write() as tx:
        assert reclaim(tx, [ours.run.id])[0].run == ours.run


@pytest.mark.parametrize(
    ("shared", "keys"),
    [
        ({}, {"locks": ["db"]}),
        ({}, {"concurrency": 2}),
        ({}, {"window": {"start": "2027-01-01"}}),
        ({}, {"when": [{"file_exists": "/"}]}),
        ({}, {"host": "there"}),
        ({}, {"external": True}),
        ({"projects": {"shop": {"serial": True}}}, {"project": "shop"}),
        ({"projects": {"shop": {"hosts": ["there"]}}}, {"project": "shop"}),
        ({"calendars": {"shop": {"weekdays": ["tue"]}}}, {"schedule": {"cron": "30 * * * *", "calendar": "shop"}}),
    ],
    ids=str,
)
def test_it_leaves_what_needs_a_decision_and_wakes_the_scheduler(world, shared, keys):
    world.save(shared, special=HOURLY | keys, plain=HOURLY)
    world.claim()
    claims, woke = early(world.at(JUST_BEFORE))
    assert ([claim.run.task for claim in claims], woke, world.runs("special")) == (["plain"], True, [])
    assert len(world.at("10:30").tick().runs("special")) == 1


def test_overlap_is_decided_at_the_due_time(world):
    world.save(job={"schedule": {"cron": "30 * * * *", "overlap": "skip"}})
    world.run("job")
    running = world.claim()
    assert early(world.at(JUST_BEFORE)) == ([], True)
    world.at("10:29:59.999").finish(running)
    assert world.at("10:30").work() == ["job"]


def test_priorities_decide_when_slots_are_short(world):
    world.save(low=HOURLY, high={**HOURLY, "priority": 5})
    assert early(world.at(JUST_BEFORE), limit=1) == ([], True)
    assert [claim.run.task for claim in world.at("10:30").tick().claim(1)] == ["high"]


@pytest.mark.parametrize("other", ["queued", "delayed", "timetable"])
def test_it_takes_no_slot_from_other_work_that_is_due_too(world, other):
    entries = {"timetables": {"night": {"entries": [{"task": "other", "at": "10:30"}]}}}
    world.save(entries if other == "timetable" else {}, job=HOURLY, other={})
    if other == "timetable":
        world.start_timetable("night")
    else:
        world.run("other", due=world.time("10:30") if other == "delayed" else None)
    assert early(world.tick().at(JUST_BEFORE)) == ([], True)


def test_a_worker_takes_only_what_it_serves(world):
    world.save(job={**HOURLY, "category": "etl"})
    other = world.add_worker(categories=("mail",))
    assert early(world.at(JUST_BEFORE), worker=other) == ([], True)
    world.drain(world.worker.id)
    assert early(world) == ([], True)


def test_nothing_is_claimed_more_than_ten_milliseconds_ahead_or_for_a_pause_that_begins_then(world):
    world.save(job=HOURLY)
    assert early(world.at("10:29:59.989")) == ([], False)
    world.pause("job", start=world.time("10:30"), until=world.time("11:00"))
    assert early(world.at(JUST_BEFORE))[0] == []
    assert world.at("10:30").work() == []


def test_an_edit_or_a_resume_before_the_due_time_does_not_double_the_occurrence(world):
    world.save(job=HOURLY)
    world.finish(early(world.at(JUST_BEFORE))[0])
    world.save(job={"schedule": "0,30 * * * *"})
    world.pause("job")
    world.resume("job")
    assert world.at("10:30:01").work() == []
    assert [(run.due_at, run.state) for run in world.runs("job")] == [(world.time("10:30"), "succeeded")]


def test_a_task_that_follows_the_start_does_not_run_before_the_due_time(world):
    world.save(job=HOURLY, follower={"schedule": {"event": {"type": "started_on_schedule", "tasks": ["job"]}}})
    early(world.at(JUST_BEFORE))
    assert world.work() == []
    assert world.at("10:30").work() == ["job", "follower"]


def test_workers_and_a_scheduler_that_race_start_each_occurrence_once(world):
    world.save(**{f"job-{number}": HOURLY for number in range(8)})
    workers = [world.add_worker() for _ in range(3)]
    for _ in range(5):
        world.at(world.now.replace(minute=30) + timedelta(hours=world.now.minute == 30))
        claims, scheduler = [], SchedulerStep(world.store, world.settings)
        threads = [
            threading.Thread(target=lambda it=it, to=claims: to.extend(early(world, worker=it)[0])) for it in workers
        ]
        threads.append(threading.Thread(target=scheduler.step))
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        claims += world.tick().claim()
        assert sorted(claim.run.task for claim in claims) == [f"job-{number}" for number in range(8)]
        world.finish(claims)


def test_a_scheduler_stands_back_while_a_worker_is_ahead_of_it_and_not_after_a_signal(world, monkeypatch):
    monkeypatch.setattr("duly.engine.scheduler.time.monotonic", lambda: world.now.timestamp())
    world.save(
        **{name: {"schedule": {"every": "1h", "start": f"2027-01-04T10:30:00.{at}Z"}} for name, at in ("a0", "b1")}
    )
    assert world.at("10:29:59.5").scheduler.step() == pytest.approx(0.5)
    assert len(early(world.at(JUST_BEFORE))[0]) == 1
    assert world.at("10:30").scheduler.step() == pytest.approx(0.1 + 0.25)
    assert world.at("10:30:00.09").scheduler.step() == pytest.approx(0.01)


def test_a_claim_that_read_the_time_just_before_a_run_was_due_does_not_date_its_start_earlier(world):
    world.save(job=HOURLY)
    world.at("10:30").tick()
    world.finish(world.at("10:29:59.9").claim())
    assert world.runs("job")[0].started_at == world.time("10:30")
