import pytest

from duly.errors import BadValue, Forbidden, NotFound, Refused
from duly.model.permissions import Actor

READER = {"schedule": "every 1h", "window": {"start": "*-1d"}}


def names(world):
    return [task.name for task in world.tasks()]


def test_a_clone_is_paused_and_has_a_watermark_of_its_own(world):
    world.save(reader=READER, plain={})
    world.work()
    world.at("10:30").clone("reader", "copy")
    world.clone("plain", "plain2")
    assert world.until("11:00", every="30m") == ["reader"]
    assert [world.show(name).state for name in ("copy", "plain2")] == ["paused", "paused"]
    assert world.show("copy").data_through == world.time("2027-01-03 10:30")
    world.resume("copy")
    assert world.until("11:30", every="30m") == ["copy"]


def test_a_clone_replaces_nothing(world):
    world.save(one={}, two={"command": "false"})
    with pytest.raises(Refused, match="'two' is taken"):
        world.clone("one", "two")
    with pytest.raises(BadValue):
        world.clone("one", "")
    assert world.show("two").definition["command"] == "false"


def test_a_deleted_task_keeps_its_history_and_loses_its_watermark(world):
    world.save(reader=READER)
    world.work()
    world.at("10:30").run("reader")
    assert world.delete("reader", dry_run=True).changes[0].action == "remove"
    assert names(world) == ["reader"]
    world.delete("reader", reason="obsolete")
    assert names(world) == []
    assert [run.state for run in world.runs("reader")] == ["cancelled", "succeeded"]
    assert (world.audit()[0].action, world.audit()[0].reason) == ("remove", "obsolete")
    world.save(reader=READER)
    assert world.show("reader").data_through == world.time("2027-01-03 10:30")


def test_delete_names_what_depends_on_a_task_and_deletes_all_or_nothing(world):
    world.save(first={}, alone={}, second={"schedule": {"event": {"type": "succeeded", "tasks": ["first"]}}})
    with pytest.raises(Refused, match="'first' cannot be deleted: it is used by task second"):
        world.delete("alone", "first")
    assert names(world) == ["alone", "first", "second"]
    world.delete("first", "second")
    assert names(world) == ["alone"]


@pytest.mark.parametrize(
    ("kind", "spec", "use"),
    [
        ("calendar", {"weekdays": ["mon"]}, {"schedule": {"cron": "@daily", "calendar": "it"}}),
        ("connection", "sqlite://", {"sql": {"connection": "it", "run": "select 1"}}),
        ("channel", {"url": "json://localhost/"}, {"notify": "it"}),
        ("lock", {"capacity": 2}, {"locks": ["it"]}),
        ("project", {"serial": True}, {"project": "it"}),
    ],
)
def test_a_shared_definition_goes_only_after_its_users(sqlite_world, kind, spec, use):
    world = sqlite_world
    world.save({f"{kind}s": {"it": spec}}, user=use)
    with pytest.raises(Refused, match="used by task user"):
        world.delete("it", kind=kind)
    world.delete("user")
    world.delete("it", kind=kind)
    with pytest.raises(NotFound, match=f"no {kind} 'it'"):
        world.delete("it", kind=kind)


def test_a_running_task_is_not_deleted(world):
    world.save(job={})
    run = world.run("job")
    world.claim()
    with pytest.raises(Refused, match=f"duly cancel {run.id}"):
        world.delete("job")


def test_deleting_keeps_to_roles_and_projects(sqlite_world):
    world = sqlite_world
    world.save({"locks": {"db": 2}}, ours={"project": "shop"}, secret={"steps": [{"name": "a", "task": "ours"}]})
    editor = world.acting_as(Actor("ed", "editor", frozenset({"shop"})))
    with pytest.raises(Refused, match="used by a task outside your projects"):
        editor.delete("ours")
    with pytest.raises(NotFound):
        editor.delete("secret")
    with pytest.raises(Forbidden):
        editor.delete("db", kind="lock")
    with pytest.raises(Forbidden):
        world.acting_as(Actor("op", "operator")).clone("ours", "copy")


def test_a_task_that_takes_a_deleted_one_s_name_alerts_on_its_first_failure(sqlite_world):
    world = sqlite_world
    for _ in range(2):
        world.save({"channels": {"default": {"event_log": True}}}, job={})
        world.run("job")
        world.work("failed")
        world.delete("job")
    assert [alert.kind for alert in world.alerts()] == ["failure", "failure"]


def test_a_dry_run_of_a_delete_counts_the_delayed_runs_that_it_would_cancel(world):
    world.define({"tasks": {"remind": {"command": "true"}}})
    world.run_many("remind", [{"due": "2030-01-01"}] * 3)
    assert world.delete("remind", dry_run=True).warnings == ["Deleting remind cancels 3 queued runs."]
