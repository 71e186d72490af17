import pytest

from duly.errors import InvalidDefinition
from duly.model.tasks import nesting


def chain(depth):
    packages = {f"level-{n}": {"steps": [{"task": f"level-{n - 1}"}]} for n in range(1, depth + 1)}
    return {"level-0": {"command": "echo reached"}, **packages}


def test_packages_nested_to_the_limit_run(world):
    world.save(**chain(100))
    started = world.run("level-100")
    world.work(really=True)
    assert world.show_run(started.id).state == "succeeded"
    assert "reached" in [line.text for line in world.logs(run=started.id)]


def test_deeper_nesting_is_refused_at_once_or_a_level_at_a_time(sqlite_world):
    with pytest.raises(InvalidDefinition, match=r"level-101: .* limit of 100 levels"):
        sqlite_world.save(**chain(1000))
    assert sqlite_world.tasks() == []
    sqlite_world.save(**chain(100))
    with pytest.raises(InvalidDefinition, match=r"level-100: .* limit of 100 levels"):
        sqlite_world.save(**{"level-0": {"steps": [{"task": "below"}]}}, below={})


def test_a_large_package_inside_many_is_refused(sqlite_world):
    members = {f"member-{n}": {} for n in range(400)}
    users = {f"user-{n}": {"steps": [{"task": "large"}]} for n in range(400)}
    with pytest.raises(InvalidDefinition, match="limit of 100,000 tasks through other packages"):
        sqlite_world.save(**members, **users, large={"steps": [{"task": name} for name in members]})


def test_packages_that_were_stored_past_the_limit_can_still_be_edited(sqlite_world, monkeypatch):
    sqlite_world.save(**chain(3))
    monkeypatch.setattr(nesting, "MAX_DEPTH", 2)
    sqlite_world.save(**{name: {**keys, "priority": 1} for name, keys in chain(3).items()})
    assert sqlite_world.show("level-3").revision == 2
