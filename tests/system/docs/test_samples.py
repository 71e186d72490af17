"""The manual's Python runs, and its walks go as it says."""

import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.command_line import Duly
from tests.system.docs.manual import ROOT, Page, blocks


@pytest.fixture
def duly(sqlite_store_url, tmp_path, monkeypatch):
    monkeypatch.setenv("DULY_DATABASE_URL", sqlite_store_url)
    monkeypatch.chdir(tmp_path)
    return Duly(tmp_path)


@pytest.mark.parametrize("block", blocks("python"), ids=str)
def test_a_python_sample_runs(block, tmp_path):
    (tmp_path / "sample.py").write_text(block.text)
    done = subprocess.run([sys.executable, "sample.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr


def follow(duly, name, before=lambda line: None):
    """Save the page's files and type its commands. Where it serves a file, that is only applied."""
    page = Page(ROOT / name)
    page.save_files(duly.folder)
    for line in (line for block in page.blocks("sh") for line in block.text.splitlines()):
        before(line)
        program, *words = shlex.split(line, comments=True)
        if program == "touch":
            (duly.folder / words[0]).touch()
        elif program == "duly" and words[0] == "serve":
            duly("apply", *words[1:])
        elif program == "duly":
            duly(*words, status=int("exits with 1" in line))


def test_the_readmes_tasks_run(duly):
    follow(duly, "README.md")
    assert "Hello from run 1" in duly("run", "hello", "--wait").stdout
    duly("run", "disk-space", "--wait")


def test_getting_started(duly, monkeypatch):
    monkeypatch.delenv("SMTP_PASSWORD", raising=False)  # without it, nothing is sent to the page's mail server
    follow(duly, "docs/getting-started.md")
    assert "tasks.yaml has 9 lines" in duly("logs", "count-lines").stdout
    assert [alert["kind"] for alert in duly.json("alerts", "--task", "prices")] == ["recovery", "failure"]
    assert "SMTP_PASSWORD" in duly("alerts", "--undelivered").stdout


def test_data_jobs(duly):
    def edit_before_the_draft(line):
        if line.startswith("duly apply") and "--draft" in line:
            path = duly.folder / "tasks.yaml"
            path.write_text(path.read_text().replace("lag: 1m", "lag: 2m"))

    with closing(sqlite3.connect("plant.db")) as plant, plant:
        plant.execute("create table readings (ts timestamp, age integer)")
        rows = [((datetime.now(UTC) - timedelta(days=age, hours=12)).isoformat(), age) for age in range(12)]
        plant.executemany("insert into readings values (?, ?)", rows)
    follow(duly, "docs/guides/data-jobs.md", edit_before_the_draft)
    with closing(sqlite3.connect("warehouse.db")) as warehouse:
        days = [day for (day,) in warehouse.execute("select age from readings order by age")]
    assert days == [0, 1, 2, 7, 8, 9]


def test_the_function_of_the_tasks_page_runs_as_its_task(duly):
    page = Page(ROOT / "docs/concepts/tasks.md")
    page.save_files(duly.folder)
    (duly.folder / "tasks.yaml").write_text(
        next(block.text for block in page.blocks("yaml") if "python:" in block.text)
    )
    (duly.folder / "sales").mkdir()
    (duly.folder / "sales" / "south-01.csv").touch()
    duly("apply", "tasks.yaml")
    duly("run", "report", "--wait")
    assert '{"files": 1}' in duly("show", "--run", 1).stdout
