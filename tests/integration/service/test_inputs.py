"""A task's inputs, from each front, and what a starter may do."""

import json
from datetime import date

import pytest

from duly.errors import BadValue, Forbidden, InvalidDefinition
from duly.model.permissions import Actor
from tests.support.api import Site, refusal
from tests.support.command_line import Duly

INPUTS = {
    "user": {"type": "text", "required": True, "pattern": "[a-z]+", "description": "The account to reset"},
    "days": {"type": "integer", "default": 7, "min": 1},
    "region": {"choices": ["north", "south"]},
}
ECHO = {"command": 'echo "\\"$DULY_PARAM_USER $DULY_PARAM_DAYS ${DULY_PARAM_REGION-unset}\\"" > "$DULY_OUTPUT_FILE"'}
RESET = {**ECHO, "inputs": INPUTS, "params": {"fixed": 1}}
ALL_WRONG = (
    "reset cannot start. It has no input 'usr'. Did you mean 'user'? The input 'user' (The account to reset) is "
    "required. The input 'days': 'banana' is not a whole number."
)


@pytest.fixture
def quick(sqlite_world):
    sqlite_world.save(reset=RESET)
    return sqlite_world


def result(world, task="reset"):
    world.work(really=True)
    run = world.show_run(world.runs(task)[0].id)
    return run.result if run.state == "succeeded" else (run.reason, run.message)


def invalid(world, shared=None, **tasks):
    with pytest.raises(InvalidDefinition) as raised:
        world.save(shared, **tasks)
    return str(raised.value)


def test_the_job_gets_typed_values_and_the_run_records_them(world):
    world.save(reset=RESET)
    started = world.run("reset", params={"user": " bob", "region": "North", "fixed": 2})
    assert world.show_run(started.id).params == {"user": "bob", "days": 7, "region": "north", "fixed": 2}
    assert (started.notes, result(world)) == ([], "bob 7 north")
    world.run("reset", params={"user": "bob", "days": "", "region": ""})
    assert result(world) == "bob 7 unset"


def test_every_front_refuses_with_all_that_is_wrong(quick, tmp_path, monkeypatch):
    wrong, client = {"usr": "bob", "days": "banana"}, Site(quick).client("operator")
    for start in (quick.run, quick.preview, lambda task, params: quick.run_many(task, [{"params": params}])):
        with pytest.raises(BadValue) as raised:
            start("reset", params=wrong)
        assert ALL_WRONG in str(raised.value)
    for headers in ({}, {"Idempotency-Key": "k"}):
        answer = client.post("/api/v1/tasks/reset/runs", json={"params": wrong}, headers=headers)
        assert (refusal(answer), answer.json()["error"]["message"]) == ((400, "bad_value"), ALL_WRONG)
    monkeypatch.setenv("DULY_DATABASE_URL", quick.settings.database_url)
    assert ALL_WRONG in Duly(tmp_path)("run", "reset", "-p", "usr=bob", "-p", "days=banana", status=1).stderr
    assert quick.runs() == []


def test_a_draft_is_checked_against_its_own_inputs(quick):
    quick.save(draft=True, reset={**ECHO, "inputs": {"day": "date"}})
    started = quick.run("reset", params={"day": date(2027, 1, 2)}, draft=True)
    assert quick.show_run(started.id).params == {"day": "2027-01-02"}


def test_a_file_keeps_text_as_it_is_typed(sqlite_world, tmp_path):
    world = sqlite_world
    (file := tmp_path / "tasks.yaml").write_text(
        "tasks:\n  job:\n    command: 'true'\n    inputs:\n      note:\n      version: {default: 1.10}\n"
        "      land: {choices: [NO, SE], default: null}\n      host: {type: number, default: 0.50, required: True}\n"
        "      day: {type: date, default: 2027-01-02}\n      dry: {default: false}\n      n: {default: 0}\n"
    )
    world.apply(file)
    params = world.show_run(world.run("job", params={"land": "no"}).id).params
    assert json.dumps(params, sort_keys=True) == (
        '{"day": "2027-01-02", "dry": false, "host": 0.5, "land": "NO", "n": 0, "version": "1.10"}'
    )
    for format in ("yaml", "json", "csv"):
        (exported := tmp_path / f"again.{format}").write_text(world.export(format=format))
        world.import_files(exported, overwrite=True)
        assert len(world.history("job")) == 1


def test_a_scheduled_run_gets_the_defaults_and_needs_them(world):
    assert "a schedule gives no value for the input 'user'" in invalid(world, reset={**RESET, "schedule": "@daily"})
    inputs = {**INPUTS, "user": {"required": True, "default": "al"}}
    world.save(reset={**ECHO, "schedule": "5 10 * * *", "inputs": inputs})
    assert result(world.at("10:05")) == "al 7 unset"


def test_a_name_is_an_input_or_a_parameter(quick):
    assert "'days' is in both" in invalid(quick, reset={**RESET, "params": {"days": 1}})


def test_a_timetables_entry_is_checked_on_saving_and_on_changing(quick):
    def night(**params):
        return {"timetables": {"night": {"entries": [{"task": "reset", "at": "10:05", "params": params}]}}}

    assert "timetables.night.entries.0: reset cannot start. It has no input 'usr'" in invalid(quick, night(usr="al"))
    quick.save(night(user="al"))
    assert "timetables.night.entries.0" in invalid(quick, reset={**ECHO, "inputs": {"other": "text"}})
    quick.start_timetable("night")
    for keep in (False, True):
        with pytest.raises(BadValue, match="0 is less than 1"):
            quick.set_timetable_entry("night", "reset", params={"days": "0"}, keep=keep)
    with pytest.raises(BadValue, match="does not match"):
        quick.set_timetable_entry("night", "reset", params={"user": "${env:HOME}"})
    quick.set_timetable_entry("night", "reset", params={"days": "03"})
    assert result(quick.at("10:05")) == "al 3 unset"


def test_a_step_gets_its_own_values_then_the_packages_then_the_defaults(quick):
    assert "steps.0: reset cannot start. The input 'user'" in invalid(quick, pack={"steps": [{"task": "reset"}]})
    step = {"task": "reset", "params": {"region": "SOUTH"}}
    quick.save(pack={"steps": [step], "inputs": {"user": {"required": True}}})
    quick.run("pack", params={"user": "al"})
    assert result(quick, "pack") == {"reset": "al 7 south"}
    quick.run("pack", params={"user": "A L"})
    assert "does not match the pattern" in result(quick, "pack")[1]


def test_a_step_whose_inputs_do_not_fit_has_the_earlier_ones_undone(quick, tmp_path):
    first = {"name": "first", "command": "touch made", "undo": {"command": "rm made"}}
    keys = {"atomic": True, "folder": str(tmp_path), "params": {"user": "A L"}}
    quick.save(reset={**RESET, "undo": {"command": "false"}}, pack={"steps": [first, {"task": "reset"}], **keys})
    quick.run("pack")
    assert "does not match the pattern" in result(quick, "pack")[1]
    assert not (tmp_path / "made").exists()


def test_a_reaction_and_a_backfill_cannot_give_a_value(quick):
    react = {"expect": {"max_runtime": {"limit": "1h", "then": {"run": "reset"}}}}
    assert "tasks.job.expect: reset cannot start" in invalid(quick, job=react)
    quick.save(reset={**RESET, "window": {}})
    with pytest.raises(BadValue, match="is required"):
        quick.backfill("reset", "*-2d", "*-1d")


def test_a_retry_on_a_revision_with_other_inputs_is_refused(quick):
    started = quick.run("reset", params={"user": "al"})
    quick.work("failed")
    quick.save(reset={**RESET, "inputs": {**INPUTS, "why": {"required": True}}})
    with pytest.raises(BadValue, match="'why' is required"):
        quick.retry(started.id, latest=True)
    quick.retry(started.id)
    assert result(quick) == "al 7 unset"


def test_an_entry_may_name_a_secret_or_escape_one(sqlite_world, monkeypatch):
    monkeypatch.setenv("DAYS", "12")
    entry = {"task": "reset", "at": "10:05", "params": {"user": "$${env:DAYS}", "days": "${env:DAYS}"}}
    inputs = {"user": "text", "days": "integer"}
    sqlite_world.save({"timetables": {"night": {"entries": [entry]}}}, reset={**ECHO, "inputs": inputs})
    sqlite_world.start_timetable("night")
    assert result(sqlite_world.at("10:05")) == "${env:DAYS} 12 unset"


def test_what_a_caller_types_names_no_secret(sqlite_world, monkeypatch):
    monkeypatch.setenv("HUSH", "a-secret")
    sqlite_world.save(reset={**ECHO, "inputs": {"user": "text", "days": {"default": 1}}})
    sqlite_world.run("reset", params={"user": "${env:HUSH}"})
    assert result(sqlite_world) == "${env:HUSH} 1 unset"
    with pytest.raises(BadValue, match="not a whole number"):
        sqlite_world.run("reset", params={"days": "${env:HUSH}"})


@pytest.mark.parametrize(
    ("task", "is_known"),
    [
        ({"params": {"user": None}}, True),
        ({"command": 'echo "${DULY_PARAM_USER:-}"'}, True),
        ({"sql": {"connection": "sqlite://", "run": "select :user"}}, True),
        ({"files": {"action": "copy", "folder": "in", "to": "out/{user}"}}, True),
        ({"steps": [{"name": "a", "command": "true", "params": {"user": "x"}}]}, True),
        ({"steps": [{"task": "inner"}]}, True),
        ({"command": "echo user", "params": {"users": 1}}, False),
    ],
)
def test_a_task_without_inputs_warns_of_a_parameter_that_it_does_not_have(sqlite_world, task, is_known):
    sqlite_world.save(job=task, inner={"params": {"user": "x"}})
    warning = "job has no parameter 'user', so it may have no effect. Did you mean 'users'?"
    assert sqlite_world.run("job", params={"user": "bob"}).notes == ([] if is_known else [warning])


@pytest.fixture
def desk(quick):
    return quick.acting_as(Actor("desk", "starter"))


@pytest.mark.parametrize(
    "more", [{"force": True}, {"draft": True}, {"due": "*+1h"}, {"business_date": "2027-01-01"}, {"key": "k"}], ids=str
)
def test_a_starter_gives_no_option(quick, desk, more):
    with pytest.raises(Forbidden):
        desk.run("reset", params={"user": "al"}, **more)
    assert quick.runs() == []


def test_a_starter_gives_only_inputs(quick, desk):
    quick.save(plain={"params": {"n": 1}}, load={"schedule": {"file": "/nowhere/*"}})
    for task, params in ("reset", {"user": "al", "fixed": 2}), ("plain", {"n": 2}), ("load", {"item": "/srv/x"}):
        with pytest.raises(Forbidden, match="is a starter"):
            desk.run(task, params=params)
    with pytest.raises(BadValue, match="Did you mean 'user'"):
        desk.run("reset", params={"usr": "al"})
    assert (desk.run("plain").state, desk.run("reset", params={"user": "al"}).state) == ("queued", "queued")


def test_a_starter_cancels_only_its_own_runs(world):
    world.save(reset=RESET)
    desk, other = (Site(world).client("starter", tasks=["reset"]) for _ in range(2))
    body = {"params": {"user": "al"}}
    own = desk.post("/api/v1/tasks/reset/runs", json=body, headers={"Idempotency-Key": "k"}).json()["id"]
    assert refusal(other.post(f"/api/v1/runs/{own}/cancel")) == (403, "forbidden")
    assert desk.post(f"/api/v1/runs/{own}/cancel").json()["state"] == "cancelled"
    assert refusal(desk.post(f"/api/v1/runs/{own}/retry")) == (403, "forbidden")
    latest = world.audit("reset")[:2]
    assert [(each.action, each.actor[:13]) for each in latest] == [
        ("cancel", "token:starter"),
        ("run", "token:starter"),
    ]
    world.retry(own)
    assert refusal(desk.post(f"/api/v1/runs/{own}/cancel")) == (403, "forbidden")
