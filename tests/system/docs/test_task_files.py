"""Each YAML and TOML block of the manual is a whole task file, some keys of one task, or a settings file."""

import tomllib

import pytest

from duly.formats.sections import SECTIONS
from duly.formats.yaml_reader import parse_yaml
from duly.model.settings import Settings
from tests.system.docs.manual import blocks

ACTIONS = {"command", "ssh", "python", "sql", "copy", "http", "files", "celery", "steps"}
OTHER_PROGRAMS = ("scrape_configs:", "[project.entry-points")
# What the keys of one task may refer to. A whole file must stand on its own.
SURROUNDINGS = {
    "connections": dict.fromkeys(["plant", "warehouse", "ledger"], "sqlite:///data.db"),
    "tasks": {name: {"command": "true"} for name in ("import", "load")},
}


@pytest.mark.parametrize(
    "block", [block for block in blocks("yaml", "toml") if not block.text.startswith(OTHER_PROGRAMS)], ids=str
)
def test_it_is_valid(block, sqlite_world, tmp_path):
    if block.language == "toml":
        keys = tomllib.loads(block.text)
    else:
        document = parse_yaml(block.text)
        assert not document.errors
        keys = document.data
    if block.language == "toml" and keys.keys() <= Settings.model_fields.keys():
        Settings.model_validate(keys)
    elif keys.keys() & SECTIONS.keys():
        path = tmp_path / f"tasks.{block.language}"
        path.write_text(block.text)
        assert sqlite_world.apply(path).changes
    else:
        action = {} if keys.keys() & ACTIONS else {"command": "true"}
        tasks = {**SURROUNDINGS["tasks"], "sample": {**action, **keys}}
        assert sqlite_world.define({**SURROUNDINGS, "tasks": tasks}).changes


@pytest.mark.parametrize("block", blocks("csv"), ids=str)
def test_a_table_is_imported(block, sqlite_world, tmp_path):
    path = tmp_path / "tasks.csv"
    path.write_text(block.text)
    sqlite_world.import_files(path)
    assert len(sqlite_world.tasks()) == len(block.text.splitlines()) - 1
