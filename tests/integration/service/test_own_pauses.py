import pytest
import sqlalchemy as sa


@pytest.fixture(autouse=True)
def tasks(world):
    world.save(**{name: {"schedule": "@hourly", "project": "x" if name < "c" else "y"} for name in "abc"})


def own(world, **scope):
    return {each.name: each.pause_reason for each in world.own_pauses(**scope)}


def test_resuming_all_logs_an_earlier_pause_below_the_level_that_python_prints(world, caplog):
    caplog.set_level("INFO", "duly.service")
    world.pause("a", reason="do not resume")
    world.pause(all=True, reason="maintenance")
    assert world.resume(all=True) == ["a", "b", "c"]
    assert [(each.levelname, each.message) for each in caplog.records] == [
        ("INFO", "Also resumed a, paused by tester: do not resume")
    ]


def test_a_reason_given_during_a_pause_of_all_is_kept(world):
    world.pause(all=True, reason="maintenance")
    assert world.pause("b", reason="broken") == []
    world.pause("b", reason="a second reason")
    assert world.resume(all=True, keep_own=True) == ["a", "c"]
    assert own(world) == {"b": "broken"}


def test_a_projects_pause_is_its_own_beside_all_but_not_beside_the_project(world):
    world.pause("a", reason="broken")
    world.pause(project="x", reason="audit")
    world.pause(all=True)
    assert own(world) == {"a": "broken", "b": "audit"}
    assert own(world, project="x") == {"a": "broken"}
    assert own(world, project="y") == {}


def test_a_pause_with_no_reason_counts_only_beside_a_wider_one(world):
    world.save(imported={"schedule": {"cron": "@daily", "paused": True}})
    world.pause("a")
    assert own(world) == {}
    world.pause(all=True)
    assert list(own(world)) == ["a", "imported"]


def test_a_pause_that_has_ended_does_not_count(world):
    world.pause("a", reason="broken")
    world.resume("a")
    world.pause(all=True, reason="broken")
    assert own(world) == {}


def pause_as_released(world, *names, **choice):
    """The release recorded no detail with a pause."""
    world.after("1s").pause(*names, **choice)
    with world.store.write() as tx:
        tx.execute(sa.text("UPDATE duly_audit SET detail = NULL WHERE action = 'pause'"))


def test_the_releases_pause_of_all_is_no_tasks_own(world):
    pause_as_released(world, "a", reason="do not resume")
    pause_as_released(world, all=True, reason="maintenance")
    world.after("1s").save(later={"schedule": "@hourly"})
    trail = world.audit()
    assert (own(world), world.audit()) == ({"a": "do not resume"}, trail)
    assert world.resume(all=True, keep_own=True) == ["b", "c"]


def test_a_released_pause_of_all_that_met_only_one_task_cannot_be_told_from_its_own(world):
    pause_as_released(world, "a", reason="broken")
    pause_as_released(world, "b", reason="broken too")
    pause_as_released(world, all=True, reason="maintenance")
    assert own(world) == {"a": "broken", "b": "broken too", "c": "maintenance"}


def test_the_releases_pause_of_a_project_is_its_own_only_beside_all(world):
    pause_as_released(world, project="x", reason="audit")
    assert own(world) == {"a": "audit", "b": "audit"}
    assert world.resume(project="x", keep_own=True) == ["a", "b"]


def test_the_releases_pause_of_some_tasks_by_name_is_their_own(world):
    pause_as_released(world, "a", "c", reason="broken")
    assert own(world) == {"a": "broken", "c": "broken"}


def test_naming_every_task_is_not_taken_for_a_pause_of_all(world):
    world.pause("a", "b", "c", reason="broken")
    assert world.resume(all=True, keep_own=True) == []
