import pytest

from duly.errors import BadValue, Forbidden, NotFound, Refused
from duly.model.permissions import Actor
from duly.store.admin import audit
from duly.transitions.timetables.periods import holds_steps
from tests.support.timetables import night, states


def held(world, claim):
    with world.store.read() as tx:
        return holds_steps(tx, claim.run.options.timetable)


def test_reset_runs_a_missed_entry_at_once_and_an_ended_one_again(world):
    night(world)
    assert world.reset_timetable_entry("night", "early").state == "queued"
    assert world.work("failed") == ["early"]
    world.reset_timetable_entry("night", "early")
    assert world.work() == ["early"]
    assert [state for _, state, _, _ in world.history_of("early")] == ["missed", "failed", "succeeded"]
    with pytest.raises(Refused, match="duly timetable run night load"):
        world.reset_timetable_entry("night", "load")


def test_an_entry_that_is_started_early_does_not_start_again(world):
    night(world)
    assert world.run_timetable_entry("night", "load").started_by == "tester"
    assert world.until("23:00", every="1h") == ["load"]


def test_starting_an_entry_now_passes_over_its_conditions_but_not_its_locks(sqlite_world):
    world = sqlite_world
    world.save({"locks": {"books": {}}}, holder={"locks": ["books"]})
    night(world, tasks={"load": {"when": {"succeeded": "late", "wait": "2h"}, "locks": ["books"]}})
    assert world.at("22:00").work() == []
    world.run("holder")
    holder = world.claim()
    world.run_timetable_entry("night", "load")
    assert world.work() == []
    assert world.finish(holder).work() == ["load"]
    assert len(world.runs("load")) == 1


def test_set_changes_this_period_alone(world):
    night(world, [{"task": "load", "at": "22:00", "params": {"a": 1}}])
    changed = world.set_timetable_entry("night", "load", at="9 PM", params={"b": 2})
    assert (changed.at, changed.params) == ("21:00", {"a": 1, "b": 2})
    world.until("2027-01-05 23:00", every="1h")
    assert [at for at, *_ in world.history_of("load")] == ["21:00", "22:00"]
    assert [world.show_run(run.id).params for run in world.runs("load")] == [{"a": 1}, {"a": 1, "b": 2}]


def test_set_with_keep_changes_later_periods_too(world):
    night(world, [{"task": "load", "at": "22:00"}])
    world.set_timetable_entry("night", "load", at="21:00", keep=True)
    world.until("2027-01-05 23:00", every="1h")
    assert [at for at, *_ in world.history_of("load")] == ["21:00", "21:00"]


def test_keeping_a_later_time_does_not_run_an_entry_twice_in_one_period(sqlite_world):
    night(sqlite_world, [{"task": "load", "at": "22:00"}])
    sqlite_world.at("22:00").work()
    sqlite_world.set_timetable_entry("night", "load", at="23:00", keep=True)
    assert sqlite_world.until("2027-01-05 23:00", every="1h") == ["load"]


def test_a_missed_entry_can_be_moved_ahead_and_any_can_be_skipped(sqlite_world):
    world = sqlite_world
    night(world)
    assert world.set_timetable_entry("night", "early", at="11:00").state == "waiting"
    world.set_timetable_entry("night", "load", skip=True)
    assert world.until("23:00", every="1h") == ["early"]
    assert world.history_of("load") == [("22:00", "skipped", "set_to_skip", 1)]


@pytest.mark.parametrize(
    ("entry", "change", "error", "words"),
    [
        ("load", {"at": "09:00"}, Refused, "not a future time in this period"),
        ("load", {"at": "fri 09:00"}, BadValue, "not whole weeks"),
        ("load", {"at": "25:00", "keep": True}, BadValue, "not a time of day"),
        ("load", {"calendar": "nowhere"}, NotFound, "no calendar"),
        ("load", {"params": {"a=b": 1}}, BadValue, "a=b"),
        ("load", {}, BadValue, "nothing to change"),
        ("laod", {"skip": True, "keep": True}, NotFound, "Did you mean 'load'"),
    ],
)
def test_a_refused_change_changes_nothing(sqlite_world, entry, change, error, words):
    before = night(sqlite_world)
    with pytest.raises(error, match=words):
        sqlite_world.set_timetable_entry("night", entry, **change)
    assert sqlite_world.show_timetable("night") == before


def test_a_parameter_set_by_hand_never_names_a_secret(sqlite_world, tmp_path, monkeypatch):
    world, text = sqlite_world, "${env:TOKEN} $${env:TOKEN}"
    monkeypatch.setenv("TOKEN", "hunter22")
    echo = {"command": 'echo "$DULY_PARAM_X|$DULY_PARAM_OWN" >> $DULY_TASK', "cwd": str(tmp_path)}
    entries = [{"task": "load", "at": "22:00"}, {"task": "late", "at": "22:00", "params": {"own": "${env:TOKEN}"}}]
    night(world, entries, tasks={"load": echo, "late": echo})
    for entry in ("load", "late"):
        world.set_timetable_entry("night", entry, params={"x": text}, keep=True)
    for night_time in ("22:00", "2027-01-05 22:00"):
        world.at(night_time).work(really=True)
    assert (tmp_path / "load").read_text() == f"{text}|\n" * 2
    assert (tmp_path / "late").read_text() == f"{text}|hunter22\n" * 2


def test_resume_starts_what_came_due_during_the_suspension(world):
    night(world)
    world.suspend_timetable("night", reason="migration")
    assert world.at("23:00").work() == []
    assert states(world) == {"early": "missed", "load": "held", "late": "waiting"}
    world.resume_timetable("night")
    assert world.work() == ["load"]
    assert world.at("2027-01-05 02:00").work() == ["late"]


def test_a_suspension_outlasts_the_turnaround_and_what_it_held_is_recorded(world):
    night(world)
    world.suspend_timetable("night")
    assert world.until("2027-01-05 09:00", every="6h") == []
    assert world.history_of("load") == [("22:00", "skipped", "suspended", 1)]
    world.resume_timetable("night")
    assert world.work() == ["early"]


def test_a_recursive_suspension_holds_the_steps_of_its_own_runs(world):
    night(world)
    [claim] = world.at("22:00").tick().claim()
    world.suspend_timetable("night")
    assert not held(world, claim)
    world.suspend_timetable("night", recursive=True)
    assert held(world, claim)
    world.run_timetable_entry("night", "late")
    assert not held(world, world.claim()[0])
    world.resume_timetable("night")
    assert not held(world, claim)


def test_stop_ends_the_period_and_its_runs_go_on_alone(world):
    night(world)
    [claim] = world.at("22:00").tick().claim()
    world.suspend_timetable("night", recursive=True)
    stopped = world.stop_timetable("night")
    assert (stopped.state, stopped.period.state, stopped.period.closed_at) == ("stopped", "stopped", world.now)
    assert states(world) == {"early": "missed", "load": "running", "late": "cancelled"}
    world.after("1m").start_timetable("night")
    world.suspend_timetable("night", recursive=True)
    assert not held(world, claim)
    world.finish(claim).resume_timetable("night")
    assert world.until("2027-01-05 03:00", every="239m") == ["late"]
    assert states(world)["load"] == "succeeded"
    assert len(world.runs("load")) == 1


def test_removing_an_active_timetable_stops_it(world):
    night(world)
    world.delete("night", kind="timetable")
    assert world.at("22:00").work() == []
    assert world.timetables() == []
    assert world.timetable_periods("night")[0].state == "stopped"


def test_a_timetable_is_for_operators_who_see_all_of_its_tasks(sqlite_world):
    world = sqlite_world
    night(world, tasks={"late": {"project": "finance"}})
    partial = world.acting_as(Actor("pat", "admin", frozenset({"default"})))
    assert partial.timetables() == []
    with pytest.raises(NotFound):
        partial.stop_timetable("night")
    with pytest.raises(Forbidden):
        world.acting_as(Actor("vic", "viewer")).stop_timetable("night")
    world.acting_as(Actor("ola", "operator", frozenset({"default", "finance"}))).stop_timetable(
        "night", reason="moving"
    )
    with world.store.read() as tx:
        deed = audit.search(tx, kind="timetable")[0]
    assert (deed.actor, deed.action, deed.reason) == ("ola", "stop", "moving")
