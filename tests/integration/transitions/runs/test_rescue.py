import pytest

from duly.engine.maintenance.rescuer import Rescuer
from duly.errors import StoreUnavailable
from duly.model.runs.outcome import Part
from duly.store.runs import progress


@pytest.fixture
def watch(world):
    """Lets that many seconds pass, with a rescuer that looks as often as a node's does."""
    rescuer = Rescuer(world.store, world.settings)

    def let_pass(seconds):
        rescuer.step()
        for _ in range(seconds // 3):
            world.after("3s")
            rescuer.step()

    let_pass.rescuer = rescuer
    return let_pass


def die(world):
    dead = world.worker
    world.workers.remove(dead)
    world.worker = world.add_worker()
    return dead


def test_a_dead_workers_run_fails_within_30s_and_its_lock_and_retry_follow(world, watch):
    world.save(job={"locks": ["db"], "retries": {"count": 1, "delay": "1m"}}, other={"locks": ["db"]})
    run = world.run("job")
    world.claim()
    world.run("other")
    dead = die(world)
    watch(12)
    assert world.claim() == []
    watch(9)
    attempt = world.show_run(run.id).attempts[0]
    assert (attempt.state, attempt.reason, attempt.worker) == ("failed", "worker_lost", dead.id)
    assert world.work() == ["other"]
    assert world.after("1m").work() == ["job"]


def test_life_is_judged_by_heartbeat_and_not_by_age(world, watch):
    world.save(job={})
    run = world.run("job")
    claims = world.claim()
    watch(60)
    world.after("2h")
    watch(60)
    world.finish(claims)
    assert (world.show_run(run.id).state, world.show_run(run.id).attempt) == ("succeeded", 1)


def test_after_a_sleep_or_an_outage_a_healthy_worker_gets_a_whole_lease_to_be_heard(world, watch):
    world.save(job={})
    run = world.run("job")
    world.claim()
    watch(30)
    world.workers.clear()
    world.after("10m")
    watch(12)
    assert world.show_run(run.id).state == "running"
    watch(6)
    assert world.show_run(run.id).reason == "worker_lost"


def test_a_failed_look_breaks_the_contact(world, watch, monkeypatch):
    world.save(job={})
    run = world.run("job")
    world.claim()
    die(world)
    watch(12)

    def away():
        raise StoreUnavailable("away")

    with monkeypatch.context() as patch, pytest.raises(StoreUnavailable):
        patch.setattr(world.store, "write", away)
        watch.rescuer.step()
    watch(12)
    assert world.show_run(run.id).state == "running"


def test_a_stale_worker_changes_nothing_and_comes_back_under_a_new_name(world, watch):
    world.save(job={"retries": {"count": 1, "delay": "0s"}, "locks": ["db"], "window": {"start": "*-1h"}}, idle={})
    run = world.run("job")
    stale_claim = world.claim()
    stale = die(world)
    watch(21)
    successor = world.claim()
    world.finish(stale_claim, result="stale")
    assert (world.show_run(run.id).state, world.watermark("job").watermark) == ("running", world.time("09:00"))
    assert len(world.locks()[0].holders) == 1
    world.run("idle")
    assert world.claim(worker=stale) == []
    old_name = stale.id
    stale.step()
    assert stale.id != old_name
    world.finish(successor, result="fresh")
    assert world.show_run(run.id).result == "fresh"


def test_a_result_written_twice_counts_once(world):
    world.save(job={"retries": 3})
    run = world.run("job")
    claims = world.claim()
    world.finish(claims, "failed").finish(claims, "failed")
    assert len(world.show_run(run.id).attempts) == 1


def test_a_lost_atomic_run_with_no_retries_gets_one_attempt_that_only_undoes(world, watch):
    world.save(job={"atomic": True, "undo": {"command": "true"}})
    run = world.run("job")
    world.claim()
    die(world)
    watch(21)
    (cleanup,) = world.claim()
    assert cleanup.run.options.undo_only
    world.perform(cleanup)
    assert (world.show_run(run.id).state, world.show_run(run.id).reason) == ("failed", "worker_lost")


def lose_in_first_step(world, watch):
    run = world.run("job")
    world.claim()
    with world.store.write() as tx:
        progress.save_parts(tx, run.id, [Part("a", "", "running", 1, 0), Part("b", "", "waiting", 1, 1)])
    die(world)
    watch(21)
    return run


def test_the_later_steps_of_a_lost_atomic_run_are_cancelled_once_it_is_undone(world, watch):
    steps = [{"name": name, "command": "true", "undo": {"command": "true"}} for name in "ab"]
    world.save(job={"atomic": True, "steps": steps})
    run = lose_in_first_step(world, watch)
    world.work(really=True)
    found = world.show_run(run.id)
    assert (found.state, found.steps[1].state) == ("failed", "cancelled")


def test_many_lost_runs_are_rescued_in_short_transactions_with_no_wait_between_them(world):
    world.save(**{f"job-{number}": {"retries": {"count": 1, "delay": "0s"}} for number in range(90)})
    for number in range(90):
        world.run(f"job-{number}")
    world.claim()
    die(world)
    rescuer = Rescuer(world.store, world.settings)
    for _ in range(10):
        world.after("3s")
        if rescuer.step() == 0:
            break
    # A connection that fails from here on cannot undo these.
    first = len(world.claim())
    assert 0 < first <= 25
    while rescuer.step() == 0:
        pass
    assert first + len(world.claim()) == 90


def test_a_cancelled_run_whose_worker_is_lost_says_that_the_job_was_not_seen_to_stop(world, watch):
    world.save(job={"retries": 1})
    run = world.run("job")
    world.claim()
    world.cancel(run.id, reason="wrong file")
    assert "It is being stopped. Cancelled by tester: wrong file." in world.why("job").text
    dead = die(world)
    watch(21)
    ended = world.show_run(run.id)
    assert (ended.state, ended.reason) == ("cancelled", "cancelled")
    lost = f"The worker {dead.id} stopped answering. How far the job came is not known."
    assert ended.message == f"Cancelled by tester: wrong file. {lost}"


@pytest.mark.parametrize(("retries", "expected"), [(0, ("failed", "cancelled")), (1, ("queued", "waiting"))])
def test_the_later_steps_of_a_lost_run_wait_only_if_it_is_retried(world, watch, retries, expected):
    world.save(job={"steps": [{"name": name, "command": "true"} for name in "ab"], "retries": retries})
    run = lose_in_first_step(world, watch)
    found = world.show_run(run.id)
    assert (found.state, found.steps[1].state) == expected
