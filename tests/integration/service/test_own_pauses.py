import pytest


@pytest.fixture(autouse=True)
def tasks(world):
    world.save(**{name: {"schedule": "@hourly", "project": "x" if name < "c" else "y"} for name in "abc"})


def own(world, **scope):
    return {each.name: each.pause_reason for each in world.own_pauses(**scope)}


def test_resuming_all_warns_of_an_earlier_pause(world, caplog):
    world.pause("a", reason="do not resume")
    world.pause(all=True, reason="maintenance")
    assert world.resume(all=True) == ["a", "b", "c"]
    assert caplog.messages == ["Also resumed a, paused by tester: do not resume"]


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
