import gc
import hashlib
import sys
from datetime import timedelta

import pytest

from duly.formats.export import write_definitions
from duly.formats.schema import json_schema
from duly.formats.task_files import read_data, read_files
from duly.model.actions.plugins import installed_actions
from duly.model.bundle import Source
from duly.model.schedules.spec import ScheduleSpec
from duly.model.tasks.task import Task
from tests.support.bundles import SAMPLES, data_of, faults, read, sample, tasks_of


@pytest.mark.parametrize("format", ["yaml", "toml", "json"])
@pytest.mark.parametrize(
    "saved",
    [lambda data: data, lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"  \r\n")],
    ids=["clean", "windows"],
)
def test_every_format_gives_the_same_definitions(format, saved):
    definitions = data_of(read(saved((SAMPLES / f"tasks.{format}").read_bytes()), format))
    assert definitions == sample()
    assert definitions["lock"] == {"warehouse-db": {"capacity": 2}}
    assert definitions["connection"]["warehouse"] == {"url": "${env:WAREHOUSE_URL}"}
    assert definitions["calendar"]["norway"]["holidays"] == ["NO"]
    assert definitions["task"]["report"]["schedule"]["at"] == ["06:30", "18:30"]
    assert definitions["task"]["backup"]["description"] == "Sauvegarde de la société"


def test_a_file_is_the_source_and_the_folder_of_its_tasks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "jobs").mkdir()
    path = tmp_path / "jobs/Tasks.YML"
    path.write_text("tasks:\n  here: {command: x}\n  above: {command: x, folder: ../lib}\n")
    bundle = read_files(["jobs/Tasks.YML", path])
    (source,) = bundle.sources
    assert (source.key, source.label) == (f"file:{path}", "jobs/Tasks.YML")
    assert source.digest == hashlib.sha256(path.read_bytes()).hexdigest()
    assert [task["folder"] for task in tasks_of(bundle).values()] == [f"{tmp_path}/jobs", f"{tmp_path}/lib"]


def test_errors_of_several_files_are_gathered(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.yaml").write_text("tasks:\n  same: {command: x}\n")
    (tmp_path / "b.toml").write_text("\n\n[tasks.same]\ncommand = 'y'\n")
    (tmp_path / "c.txt").touch()
    assert faults(read_files(["a.yaml", "b.toml", "gone.yaml", "c.txt"])) == [
        "b.toml:3: tasks.same: this task is also defined at a.yaml:2. Keep one, or rename the other",
        "gone.yaml: there is no such file",
        "c.txt: the name of a task file ends in .yaml, .yml, .toml or .json, which decides its format. Rename it",
    ]


def test_values_that_end_as_text_keep_their_spelling():
    task = tasks_of(
        read("""
        x-env: &env {MODE: 010, VERSION: 1.10, DEBUG: True, PORT: 80, COUNTRY: NO, SWITCH: on, HEX: 0x1F}
        tasks:
          2027:
            command: [seq, 010, 1.10, +1, 1e3, true, ~]
            env: *env
            cwd: ~
            params: {rate: 1.10, flag: True, nothing: ~, postcode: 01234, day: 2027-01-05, env: 1.50}
        """)
    )["2027"]
    assert task["command"] == ["seq", "010", "1.10", "+1", "1e3", "true", "~"]
    assert list(task["env"].values()) == ["010", "1.10", "True", "80", "NO", "on", "0x1F"]
    assert task["cwd"] == "~"
    assert list(task["params"].values()) == [1.1, True, None, "01234", "2027-01-05", 1.5]


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("json", '{"tasks": {"a": {"command": "x", "env": {"V": 1.10}}}}'),
        ("toml", "tasks.a = {command = 'x', env = {V = 1.10}}"),
    ],
)
def test_a_version_number_keeps_its_spelling_in_other_formats(format, text):
    assert tasks_of(read(text, format))["a"]["env"] == {"V": "1.10"}


def test_own_keys_win_over_merged_ones_and_earlier_merges_over_later():
    tasks = tasks_of(
        read("""
        $schema: duly.json
        x-one: &one {command: one, priority: 1}
        x-two: &two {command: two, priority: 2, host: db}
        tasks:
          a: {priority: 3, <<: [*one, *two]}
        """)
    )
    assert tasks["a"] == {"command": "one", "priority": 3, "host": "db"}


def test_empty_sections_and_bodies_are_fine():
    bundle = read("---\ndefaults:\nchannels: []\nlocks: {db: }\ntasks:\n  a: {command: x, env: , window: false}\n---\n")
    assert data_of(bundle) == {"lock": {"db": {}}, "task": {"a": {"command": "x"}}}


@pytest.mark.parametrize("format", ["yaml", "toml", "json"])
def test_an_empty_file_is_a_warning(format):
    bundle = read("\n", format)
    assert (data_of(bundle), list(map(str, bundle.warnings))) == ({}, [f"tasks.{format}: the file defines nothing"])


def test_python_values_may_be_definitions():
    tasks = {
        "whole": Task(command="x", project="default"),
        "parts": {"command": ("a", 1), "timeout": timedelta(minutes=1), "schedule": ScheduleSpec(every="10s")},
    }
    bundle = read_data(
        {"defaults": {"project": "p", "misfire": "skip"}, "tasks": tasks}, Source("program"), folder="/f"
    )
    assert tasks_of(bundle) == {
        "whole": {"command": "x", "folder": "/f"},
        "parts": {
            "command": ["a", "1"],
            "timeout": "1m",
            "schedule": {"every": "10s", "misfire": "skip"},
            "project": "p",
            "folder": "/f",
        },
    }


def test_the_collector_runs_again_after_a_refusal():
    assert read("a: [").problems
    assert gc.isenabled()


def test_defaults_fill_in_what_a_task_leaves_open():
    tasks = tasks_of(
        read("""
        defaults: {timezone: Asia/Tokyo, env: {A: a, B: b}, timeout: 1h, retries: 2, misfire: skip, overlap: allow}
        tasks:
          plain: {command: x, schedule: every 10s, env: {B: own}}
          own: {command: x, schedule: {every: 10s, misfire: run_once}, timeout: , retries: 0, timezone: UTC}
          windowed: {command: x, schedule: every 10s, window: true}
          threaded: {python: "m:f", isolation: Thread}
          stepped: {steps: [{name: a, python: "m:f", isolation: thread}]}
        """)
    )
    assert tasks["plain"] == {
        "command": "x",
        "env": {"A": "a", "B": "own"},
        "timeout": "1h",
        "retries": {"count": 2},
        "timezone": "Asia/Tokyo",
        "schedule": {"every": "10s", "misfire": "skip", "overlap": "allow"},
    }
    assert tasks["own"]["schedule"] == {"every": "10s", "overlap": "allow"}
    assert (tasks["own"]["retries"], tasks["own"]["timezone"]) == ({}, "UTC")
    assert tasks["windowed"]["schedule"] == {"every": "10s", "misfire": "skip"}
    assert [name for name, task in tasks.items() if "timeout" in task] == ["plain", "windowed"]
    assert "schedule" not in tasks["threaded"]


def test_a_bad_default_is_reported_once_at_its_own_line():
    bundle = read("tasks:\n  a: {command: x}\n  b: {command: x}\ndefaults:\n  project: p\n  timezone: Europe/Berln\n")
    assert faults(bundle) == [
        "tasks.yaml:6: defaults.timezone: unknown time zone 'Europe/Berln'. Did you mean 'Europe/Berlin'?"
    ]
    assert [entry.spec.project for entry in bundle.entries] == ["p", "p"]


@pytest.fixture
def greet_action(tmp_path, monkeypatch):
    (tmp_path / "greeting.py").write_text(
        "from duly.model.plugins import Action\n"
        "class Greet(Action):\n"
        "    whom: str\n"
        "    def describe(self): return self.whom\n"
        "    def run(self, ctx): return self.whom\n"
    )
    info = tmp_path / "greeting-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: greeting\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[duly.actions]\ngreet = greeting:Greet\n")
    monkeypatch.syspath_prepend(tmp_path)
    installed_actions.cache_clear()
    yield
    installed_actions.cache_clear()
    sys.modules.pop("greeting", None)


def test_the_options_of_an_added_action_are_checked(greet_action):
    bundle = read("tasks:\n  a:\n    steps:\n      - name: s\n        greet:\n          whon: you\n")
    assert faults(bundle) == ["tasks.yaml:6: tasks.a.steps.0.greet: unknown key 'whon'. Did you mean 'whom'?"]
    assert (bundle.entries, bundle.broken) == ([], {("task", "a")})


def test_an_added_action_is_exported_and_offered_under_its_own_key(greet_action):
    text = "tasks:\n  a:\n    greet:\n      whom: you\n"
    assert write_definitions(data_of(read(text)), "yaml") == text
    assert "greet" in json_schema()["$defs"]["Task"]["properties"]
