import json

import pytest
from jsonschema import Draft202012Validator

from duly.formats.export import write_definitions
from duly.formats.schema import json_schema
from duly.formats.yaml_reader import parse_yaml
from tests.support.bundles import SAMPLES, faults, read, sample


@pytest.fixture(scope="module")
def editor():
    schema = json.loads(json.dumps(json_schema()))
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def test_the_sample_and_its_export_are_accepted(editor):
    editor.validate(parse_yaml((SAMPLES / "tasks.yaml").read_text()).data)
    editor.validate(json.loads(write_definitions(sample(), "json")))


@pytest.mark.parametrize(
    "text",
    [
        "{$schema: x, x-anything: [1], defaults: , tasks: , locks: {a: , b: 2}, projects: {p: }}",
        "defaults: {retries: 3, notify: [a, b], overlap: queue, env: {PORT: 80}, timeout: 90}",
        "defaults: {host: web1, priority: 1, locks: db, expect: {success_every: 1d}, params: {a: 1}}",
        "{vars: {n: 2, d: mon}, locks: {a: '${var:n}'}, tasks: {a: {command: x, priority: '${var:n}'}}}",
        "{vars: {e: missed}, tasks: {a: {command: x, notify: {on: [failure, '${var:e}']}}}}",
        "vars: false",
        "tasks: {a: {command: true}}",
        "tasks: {a: {command: [sleep, 5], locks: db, window: true, when: {file_exists: x}, for_each: [1, 2]}}",
        "tasks: {a: {steps: [{task: b}, {name: c, command: x, needs: b}]}}",
        "tasks: {a: {command: x, schedule: {daily: true, at: 6:30}}}",
        "tasks: {a: {command: x, schedule: {weekly: [mon, fri], at: [6:30]}}}",
        "tasks: {a: {command: x, schedule: {monthly: last, repeat: 1h, between: 8:00-18:00}}}",
    ],
)
def test_short_forms_are_accepted_as_the_reader_accepts_them(editor, text):
    assert faults(read(text)) == []
    editor.validate(parse_yaml(text).data)


@pytest.mark.parametrize(
    "text",
    [
        "taks: {}",
        "defaults: {command: x}",
        "tasks: {a: {command: x, priority: high}}",
        "locks: {a: {capacty: 1}}",
        "tasks: {a: {comand: x}}",
        "tasks: {a: {command: x, schedule: {every: 1s, timzone: UTC}}}",
        "tasks: {a: {command: x, retries: {cont: 1}}}",
        "tasks: {a: {steps: [{command: x}]}}",
    ],
)
def test_what_the_reader_refuses_for_its_keys_is_refused(editor, text):
    assert faults(read(text))
    assert not editor.is_valid(parse_yaml(text).data)


def test_defaults_are_spelled_as_the_reader_takes_them():
    """An editor fills them in."""
    models = json_schema()["$defs"]
    window, retries = (
        {key: each["default"] for key, each in models[name]["properties"].items()} for name in ("WindowSpec", "Retries")
    )
    assert retries["delay"] == "10s"
    assert faults(read(json.dumps({"tasks": {"a": {"command": "x", "window": window, "retries": retries}}}))) == []
