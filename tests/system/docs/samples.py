"""Checks of a manual's samples. tests/compatibility applies them to the manual of the first release, too."""

import shlex
import sqlite3
import subprocess
import sys
import tomllib
from contextlib import closing
from datetime import UTC, datetime, timedelta

from duly.formats.sections import SECTIONS
from duly.formats.yaml_reader import parse_yaml
from duly.model.settings import Settings

ACTIONS = {"command", "ssh", "python", "sql", "copy", "http", "files", "celery", "steps"}
OTHER_PROGRAMS = ("scrape_configs:", "[project.entry-points")
# What the keys of one task may refer to. A whole file must stand on its own.
SURROUNDINGS = {
    "connections": dict.fromkeys(["plant", "warehouse", "ledger"], "sqlite:///data.db"),
    "tasks": {name: {"command": "true"} for name in ("import", "load")},
}


def check_definitions(block, world, folder):
    """A YAML or TOML block is a whole task file, some keys of one task, or a settings file."""
    if block.language == "toml":
        keys = tomllib.loads(block.text)
    else:
        document = parse_yaml(block.text)
        assert not document.errors, block
        keys = document.data
    if block.language == "toml" and keys.keys() <= Settings.model_fields.keys():
        Settings.model_validate(keys)
    elif keys.keys() & SECTIONS.keys():
        path = folder / f"tasks.{block.language}"
        path.write_text(block.text)
        assert world.apply(path).changes, block
    else:
        action = {} if keys.keys() & ACTIONS else {"command": "true"}
        tasks = {**SURROUNDINGS["tasks"], "sample": {**action, **keys}}
        assert world.define({**SURROUNDINGS, "tasks": tasks}).changes, block


def check_table(block, world, folder):
    path = folder / "tasks.csv"
    path.write_text(block.text)
    world.import_files(path)
    assert len(world.tasks()) == len(block.text.splitlines()) - 1, block


def check_python(block, folder):
    (folder / "sample.py").write_text(block.text)
    done = subprocess.run([sys.executable, "sample.py"], cwd=folder, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), f"{block}\n{done.stderr}"


def follow(duly, page, before=lambda line: None):
    """Save the page's files and call its `duly` commands in this process. A file that it serves is only applied."""
    page.save_files(duly.folder)
    for line in page.commands():
        before(line)
        program, *words = shlex.split(line, comments=True)
        if program == "touch":
            (duly.folder / words[0]).touch()
        elif program == "duly" and words[0] == "serve":
            duly("apply", *words[1:])
        elif program == "duly":
            duly(*words, status=int("exits with 1" in line))


def check_readme(duly, page):
    follow(duly, page)
    assert "Hello from run 1" in duly("run", "hello", "--wait").stdout
    duly("run", "disk-space", "--wait")


def check_getting_started(duly, page):
    follow(duly, page)
    assert "tasks.yaml has 9 lines" in duly("logs", "count-lines").stdout
    assert [alert["kind"] for alert in duly.json("alerts", "--task", "prices")] == ["recovery", "failure"]
    assert "SMTP_PASSWORD" in duly("alerts", "--undelivered").stdout


def check_data_jobs(duly, page):
    def edit_before_the_draft(line):
        if line.startswith("duly apply") and "--draft" in line:
            path = duly.folder / "tasks.yaml"
            path.write_text(path.read_text().replace("lag: 1m", "lag: 2m"))

    with closing(sqlite3.connect(duly.folder / "plant.db")) as plant, plant:
        plant.execute("create table readings (ts timestamp, age integer)")
        rows = [((datetime.now(UTC) - timedelta(days=age, hours=12)).isoformat(), age) for age in range(12)]
        plant.executemany("insert into readings values (?, ?)", rows)
    follow(duly, page, edit_before_the_draft)
    with closing(sqlite3.connect(duly.folder / "warehouse.db")) as warehouse:
        days = [day for (day,) in warehouse.execute("select age from readings order by age")]
    assert days == [0, 1, 2, 7, 8, 9]


def check_function_as_task(duly, page):
    page.save_files(duly.folder)
    (duly.folder / "tasks.yaml").write_text(
        next(block.text for block in page.blocks("yaml") if "python:" in block.text)
    )
    (duly.folder / "sales").mkdir()
    (duly.folder / "sales" / "south-01.csv").touch()
    duly("apply", "tasks.yaml")
    duly("run", "report", "--wait")
    assert '{"files": 1}' in duly("show", "--run", 1).stdout


def walk(check, page, duly, monkeypatch):
    """Call one of the checks that follow a whole page."""
    monkeypatch.delenv("SMTP_PASSWORD", raising=False)  # without it, nothing is sent to the pages' mail server
    monkeypatch.chdir(duly.folder)
    check(duly, page)
