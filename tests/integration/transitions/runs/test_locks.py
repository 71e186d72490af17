import pytest

from duly.errors import NotFound, Refused
from duly.store.definitions import tasks
from duly.store.runs import new_runs
from duly.store.runs.new_runs import RunTrigger

DUE = {"schedule": "0 10 * * *"}


def names(claims):
    return [claim.run.task for claim in claims]


def test_a_lock_is_shared_up_to_its_capacity(world):
    world.save({"locks": {"db": {"capacity": 2}}}, **{name: {**DUE, "locks": ["db"]} for name in "abc"})
    first = world.tick().claim()
    assert names(first) == ["a", "b"]
    (lock,) = world.locks()
    assert ([each.name for each in lock.holders], [each.name for each in lock.waiters]) == (["a", "b"], ["c"])
    assert names(world.finish(first[0]).claim()) == ["c"]


def test_a_run_takes_all_of_its_locks_or_none(world):
    world.save(a={**DUE, "locks": ["x"]}, b={**DUE, "locks": ["y", "x"]}, c={**DUE, "locks": ["y"]})
    assert names(world.tick().claim()) == ["a", "c"]


def test_if_busy_skip_records_who_held_the_lock(world):
    world.save(a={**DUE, "locks": ["db"]}, b={**DUE, "locks": [{"name": "db", "if_busy": "skip"}]})
    (holder,) = world.tick().claim()
    (skipped,) = world.runs("b")
    assert (skipped.state, skipped.reason) == ("skipped", "lock")
    assert f"run {holder.run.id} of a" in skipped.message


def test_a_waiting_exclusive_run_is_not_starved_by_shared_ones_of_higher_priority(world):
    reader = {"locks": ["db"], "priority": 9}
    writer = {"locks": [{"name": "db", "mode": "exclusive"}]}
    world.save({"locks": {"db": {"capacity": 5}}}, early=reader, late=reader, writer=writer)
    world.run("early")
    early = world.claim()
    world.run("writer")
    world.run("late")
    assert world.claim() == []
    exclusive = world.finish(early).claim()
    assert names(exclusive) == ["writer"]
    assert names(world.finish(exclusive).claim()) == ["late"]


def test_an_exclusive_run_that_no_worker_can_take_keeps_nobody_waiting(world):
    world.save(writer={"locks": [{"name": "db", "mode": "exclusive"}], "host": "gone"}, reader={"locks": ["db"]})
    world.run("writer")
    world.run("reader")
    assert names(world.claim()) == ["reader"]


def test_a_serial_project_runs_all_that_is_due_one_at_a_time_by_priority_and_name(world):
    members = {name: {**DUE, "project": "books", "priority": n} for name, n in {"c": 0, "z": 3, "a": 0}.items()}
    world.save({"projects": {"books": {"serial": True}}}, **members)
    order = []
    while claims := world.tick().claim():
        order.append(names(claims))
        world.finish(claims)
    assert order == [["z"], ["a"], ["c"]]


def test_force_passes_over_locks_and_serial_projects(world):
    both = {"project": "books", "locks": ["db"]}
    world.save({"projects": {"books": {"serial": True}}}, a={**DUE, **both}, b={**DUE, **both}, c=both)
    world.tick().claim()
    world.run("c", force=True)
    assert names(world.claim(1)) == ["c"]


def test_a_lock_held_by_hand_keeps_runs_off_until_it_is_freed(world):
    world.save({"locks": {"db": {"capacity": 3}}}, job={**DUE, "locks": ["db"]})
    assert world.hold_lock("db", reason="upgrade").holders[0].reason == "upgrade"
    assert world.work() == []
    with pytest.raises(Refused, match="already"):
        world.hold_lock("db")
    with pytest.raises(NotFound, match="Did you mean 'db'"):
        world.free_lock("dbs")
    world.free_lock("db")
    assert world.work() == ["job"]


def test_a_package_takes_the_locks_of_its_tasks_and_never_runs_beside_them(world):
    world.save(
        load={"locks": ["db"]},
        plain={},
        other={"locks": ["db"]},
        package={"steps": [{"task": "load"}, {"task": "plain"}]},
    )
    world.run("package")
    package = world.claim()
    for name in ("other", "plain"):
        world.run(name)
    assert world.claim() == []
    assert names(world.finish(package).claim()) == ["other", "plain"]


def test_a_package_runs_the_revisions_that_its_tasks_had_when_it_was_ordered(world, tmp_path):
    world.save(inner={"command": "echo old > seen", "cwd": str(tmp_path)}, package={"steps": [{"task": "inner"}]})
    run = world.run("package")
    world.save(inner={"command": "echo new > seen", "cwd": str(tmp_path)})
    world.work(really=True)
    assert (tmp_path / "seen").read_text() == "old\n"
    assert [(step.step, step.state) for step in world.show_run(run.id).steps] == [("inner", "succeeded")]


@pytest.mark.parametrize("blocked", [{"locks": ["db"], "schedule": {"cron": "0 0 1 1 *", "overlap": "allow"}}, {}])
def test_an_eligible_run_behind_ten_thousand_blocked_ones_starts_at_once(world, blocked):
    world.save(hog={**blocked, "priority": 5}, small={})
    with world.store.write() as tx:
        route = tasks.run_template(tasks.get(tx, "hog"))
        new_runs.add_plain(tx, [(route, RunTrigger("hand", None, tx.now, tx.now, tx.now))] * 10_001)
    assert names(world.claim(4)) == ["hog"]
    world.run("small")
    assert names(world.claim(1)) == ["small"]


def test_a_forced_run_that_is_retried_with_the_latest_revision_keeps_no_lock(world):
    world.save({"locks": {"db": 2}}, alone={"locks": [{"name": "db", "mode": "exclusive"}]}, shared={"locks": ["db"]})
    forced = world.run("alone", force=True)
    world.work("failed")
    world.retry(forced.id, latest=True)
    world.run("shared")
    assert world.work() == ["alone", "shared"]
    world.run("shared")
    assert world.work() == ["shared"]
