"""The steps of docs/upgrading.md, with real nodes of release 0.1.0 and of today."""

import time
from contextlib import closing, suppress
from datetime import datetime, timedelta
from itertools import pairwise

import pytest
import sqlalchemy as sa

import duly
from duly.store.database import Store
from duly.store.dialects.base import Contention
from duly.timing.instants import HOUR
from tests.support.command_line import Duly
from tests.support.waiting import wait_for
from tests.system.faults.site import Site

pytestmark = pytest.mark.slow

TASKS = """
defaults: {timezone: UTC}
locks: {gate: 1}
tasks:
  tick:
    command: echo "$DULY_DUE_AT" >> ticks
    schedule: {every: 1s, misfire: run_all, overlap: queue}
  letter:
    command: echo "$DULY_PARAM_TO" >> letters
    params: {to: nobody}
    locks: [gate]
  entry:
    command: echo "$DULY_DUE_AT" >> entries
timetables:
  batch: {period: 2s, grace: 1s, entries: [{task: entry, at: +1s}]}
"""
KEPT = [
    "id",
    "task",
    "state",
    "reason",
    "count",
    "attempt",
    "exit_code",
    "due_at",
    "started_at",
    "ended_at",
    "revision",
]


@pytest.fixture
def site(database_url, tmp_path, monkeypatch):
    """Today's version. It does not open the store before it is first used."""
    monkeypatch.setenv("DULY_DATABASE_URL", database_url)
    (tmp_path / "tasks.yaml").write_text(TASKS)
    with closing(Site(database_url, tmp_path)) as made:
        yield made


def serve_old(old_duly, site, **settings):
    site.started.append(node := old_duly.node(site.url, site.folder, **settings))
    return node.start(site.folder / "tasks.yaml")


def stop(node):
    node.terminate()
    wait_for(lambda: node.status is not None and not node.processes(), f"{node.name} to stop")
    assert node.status == 0


def kept(runs):
    return [[run[field] for field in KEPT] for run in runs]


def contents(url):
    """Every row of every table, read without Duly."""
    engine = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)
    with engine.connect() as connection:
        names = sa.inspect(connection).get_table_names()
        return {name: sorted(map(repr, connection.exec_driver_sql(f"SELECT * FROM {name}"))) for name in names}


def test_queued_runs_a_schedule_and_a_timetable_go_on_after_the_upgrade(old_duly, site):
    today = Duly(site.folder)
    old_node = serve_old(old_duly, site)
    wait_for(lambda: site.lines("ticks"), "the old node to work")
    old_duly("timetable", "start", "batch")
    old_duly("lock", "hold", "gate", "--reason", "upgrade")
    old_duly("run", "letter", "-p", "to=ann")
    old_duly("run", "letter", "-p", "to=bo")
    later = old_duly.json("run", "entry", "--due", "*+3d")
    wait_for(lambda: site.lines("entries"), "the old node to start an entry")
    assert "an older Duly still serves it" in today("list", status=1).stderr

    stop(old_node)
    before = old_duly.json("runs", "--limit", 1000)
    assert [run["state"] for run in before if run["task"] == "letter"] == ["queued", "queued"]
    if is_sqlite := site.url.startswith("sqlite"):
        old_duly("db", "backup", site.folder / "before-upgrade.db")
    entries_before = len(site.lines("entries"))

    assert kept(today.json("runs", "--limit", 1000)) == kept(before)
    new_node = site.serve(site.folder / "tasks.yaml")
    assert site.view_of(new_node).version == duly.__version__ != "0.1.0"
    upgraded_at = site.view_of(new_node).started_at
    wait_for(lambda: site.instants("ticks")[-1] > upgraded_at and len(site.lines("entries")) > entries_before)
    assert site.lines("letters") == []
    site.free_lock("gate")
    wait_for(lambda: len(site.lines("letters")) == 2)
    stop(new_node)

    assert site.lines("letters") == ["ann", "bo"]
    assert {second - first for first, second in pairwise(site.instants("ticks"))} == {timedelta(seconds=1)}
    assert len(set(site.lines("entries"))) == len(site.lines("entries"))
    records = sorted((run.due_at, run.count) for run in site.runs("entry", limit=1000) if run.id != later["id"])
    assert {(second - first) / count for (first, count), (second, _) in pairwise(records)} == {timedelta(seconds=2)}
    delayed = site.show_run(later["id"])
    assert (delayed.state, delayed.due_at) == ("queued", datetime.fromisoformat(later["due_at"]))
    assert {task.revision for task in site.tasks()} == {1}
    if is_sqlite:
        restored = old_duly.json("runs", "--limit", 1000, "--db", f"sqlite:///{site.folder}/before-upgrade.db")
        assert kept(restored) == kept(before)


def test_an_old_node_or_command_stops_at_an_upgraded_store_and_changes_nothing(old_duly, site):
    old_duly("apply", site.folder / "tasks.yaml")
    site.run("letter")
    before = contents(site.url)
    node = serve_old(old_duly, site)
    wait_for(lambda: node.status is not None and not node.processes() and node.log, "the old node to stop")
    assert node.status == 1
    for said in (node.log, old_duly("run", "letter", status=1).stderr):
        words = " ".join(said.split())
        assert "written by a newer Duly" in words and "Upgrade Duly to open it" in words and "Traceback" not in words
    assert (contents(site.url), site.lines("letters")) == (before, [])


def test_an_old_node_that_the_upgrade_took_for_dead_damages_nothing(old_duly, site):
    node = serve_old(old_duly, site)
    wait_for(lambda: site.lines("ticks"), "the old node to work")
    old_duly("pause", "tick")
    wait_for(lambda: not old_duly.json("runs", "--state", "running"))  # the pause may hold a queued run
    ticks = site.lines("ticks")

    def upgraded():
        """An hour from now the node's lease is over, as it would be if the node had been frozen or cut off."""
        with closing(Store(site.url, clock=lambda: time.time_ns() // 1000 + HOUR)) as store, suppress(Contention):
            store.open()
            return True

    wait_for(upgraded)
    site.run("letter")
    site.resume("tick")
    before = contents(site.url)
    wait_for(lambda: all(f"The {loop} loop will try again" in node.log for loop in ("scheduler", "worker")))
    stop(node)
    changed = {table for table, rows in contents(site.url).items() if rows != before[table]}
    assert changed <= {"duly_nodes", "duly_samples", "duly_buckets"}, "only its own row, and the trends of its runs"
    assert (site.lines("ticks"), site.lines("letters")) == (ticks, [])

    site.serve()
    wait_for(lambda: site.lines("letters") == ["nobody"] and len(site.lines("ticks")) > len(ticks))
