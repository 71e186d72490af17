import csv
import io
import json

import pytest

from duly.errors import BadValue, Forbidden, InvalidDefinition
from duly.model.permissions import Actor
from tests.support.world import World

SHARED = {
    "calendars": {"work": {"weekdays": ["mon", "tue"]}, "unused": {"weekdays": ["sun"]}},
    "connections": {"dw": "postgresql://etl:${env:DW_PASSWORD}@db/dw"},
    "channels": {"ops": {"url": "json://localhost/token"}},
    "projects": {"shop": {"serial": True}},
    "timetables": {"night": {"period": "1d", "turnaround": "06:00", "entries": [{"task": "other", "at": "22:00"}]}},
}
TASKS = {
    "load": {"sql": {"connection": "dw", "run": "select 1"}, "schedule": {"cron": "@daily", "calendar": "work"}},
    "report": {
        "command": "curl https://me:hunter2@example.com",
        "description": "=Größe",
        "project": "shop",
        "notify": "ops",
        "schedule": {"event": {"type": "succeeded", "tasks": ["load"]}},
    },
    "other": {"command": ["true"], "schedule": "every 10s"},
}
CRONTAB = "CONTENT_TYPE=text/plain\n# Nightly\n30 2 * * * /usr/bin/backup {}\n"


@pytest.fixture
def full(world):
    world.define({**SHARED, "tasks": TASKS})
    return world


@pytest.fixture
def elsewhere(tmp_path):
    other = World(f"sqlite:///{tmp_path}/elsewhere.db")
    yield other
    other.close()


def outline(text):
    return {section: list(named) for section, named in json.loads(text).items()}


def written(path, text):
    path.write_bytes(text.encode())
    return path


def test_an_export_holds_all_that_its_tasks_depend_on_and_no_resolved_secret(full, monkeypatch):
    monkeypatch.setenv("DW_PASSWORD", "s3cret")
    text = full.export("report", format="json")
    assert outline(text) == {
        "calendars": ["work"],
        "connections": ["dw"],
        "channels": ["ops"],
        "projects": ["shop"],
        "tasks": ["load", "report"],
    }
    assert "${env:DW_PASSWORD}" in text
    assert outline(full.export(format="json"))["calendars"] == ["unused", "work"]


@pytest.mark.parametrize("format", ["yaml", "json", "csv"])
def test_export_import_and_export_gives_the_same_bytes_in_another_zone(full, elsewhere, tmp_path, monkeypatch, format):
    full.import_text(CRONTAB.format("a"), "crontab")
    full.import_text("tasks: {nowhere: {command: pwd}}", "yaml")
    full.save(draft=True, idea={"schedule": {"cron": "@daily", "calendar": "work"}})
    text = full.export(format=format)
    monkeypatch.setattr("tzlocal.get_localzone_name", lambda: "Asia/Tokyo")
    elsewhere.import_files(written(tmp_path / f"all.{format}", text))
    assert elsewhere.export(format=format) == text
    assert (elsewhere.show("idea").state, elsewhere.show("load").source) == ("paused", "import")


def test_files_come_in_any_order_and_may_repeat_what_they_share(full, elsewhere, tmp_path):
    user = written(tmp_path / "user.toml", '[tasks.last]\nsteps = [{name = "a", task = "report"}]')
    report = written(tmp_path / "report.csv", full.export("report", format="csv"))
    elsewhere.import_files(user, report, written(tmp_path / "load.yaml", full.export("load")))
    assert [task.name for task in elsewhere.tasks()] == ["last", "load", "report"]
    assert elsewhere.show("last").definition["folder"] == str(tmp_path)


def test_a_faulty_or_dry_import_changes_nothing(world, tmp_path):
    good = written(tmp_path / "good.yaml", "tasks:\n  a: {command: x}")
    with pytest.raises(InvalidDefinition, match=r"good.yaml:2 defines it differently"):
        world.import_files(good, written(tmp_path / "rival.yaml", "tasks: {a: {command: y}}"))
    with pytest.raises(InvalidDefinition, match=r"gone\.csv: the file cannot be read"):
        world.import_files(good, tmp_path / "gone.csv")
    with pytest.raises(BadValue, match="--format"):
        world.import_files(good, tmp_path / "crontab")
    assert [change.name for change in world.import_files(good, dry_run=True).changes] == ["a"]
    assert world.tasks() == []


def test_an_import_replaces_another_source_only_when_told_to(full):
    with pytest.raises(InvalidDefinition, match="--overwrite"):
        full.import_text("name;command\nother;false", label="Tasks.CSV")
    full.import_text("name;command\nother;false", "csv", overwrite=True)
    assert full.show("other").definition["command"] == "false"


def test_a_crontab_converts_to_a_task_file_that_applies(sqlite_world, tmp_path):
    warnings = []
    text = sqlite_world.convert(written(tmp_path / "cron", CRONTAB.format("")), "crontab", on_warning=warnings.append)
    assert text.startswith(f"# {warnings[0]}\n")
    assert "cron:1: CONTENT_TYPE" in warnings[0]
    assert sqlite_world.tasks() == []
    assert [change.paused for change in sqlite_world.apply(written(tmp_path / "tasks.yaml", text)).changes] == [True]


def test_people_export_only_what_they_may_see(full):
    viewer = full.acting_as(Actor("vi", "viewer"))
    assert outline(viewer.export(format="json")).keys() == {"calendars", "projects", "tasks", "timetables"}
    assert "hunter2" not in viewer.export()
    limited = full.acting_as(Actor("ed", "editor", frozenset({"shop"})))
    assert outline(limited.export("report", format="json")) == {"projects": ["shop"], "tasks": ["report"]}
    assert outline(limited.export(format="json"))["tasks"] == ["report"]
    with pytest.raises(Forbidden):
        viewer.import_text("tasks: {}", "yaml", dry_run=True)


def test_runs_export_as_a_table_with_no_formula(world):
    world.save(job={})
    world.run("job")
    world.finish(world.claim(), "failed", message="=1+1")
    (row,) = csv.DictReader(io.StringIO(world.export_runs("job", state="failed").removeprefix("\ufeff")))
    assert (row["id"], row["state"], row["message"]) == ("1", "failed", "'=1+1")
    assert row["due_at"] == "2027-01-04T10:00:00+00:00"
