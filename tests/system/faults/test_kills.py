import signal
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from random import Random

import psutil
import pytest

from tests.support.actions import Database
from tests.support.celery_workers import fleet as fleet
from tests.support.processes import is_alive, send
from tests.support.waiting import wait_for
from tests.system.faults.site import HELD

SECOND = timedelta(seconds=1)


def worker_of(run):
    """The process. It is one of the test's own, since nothing else knows the test's store."""
    return psutil.Process(int(run.worker.split("-")[-2]))


def test_a_service_killed_again_and_again_doubles_and_loses_nothing(site):
    site.save(tick={"command": "echo $DULY_DUE_AT >> ticks", "schedule": "every 1s"}, long={"command": HELD})
    site.run("long")
    nodes = site.serve_as_usual()
    long = site.holding("long")
    dice = Random(2)
    for _ in range(3):
        for node in nodes:
            site.view_of(node)
        seen = len(site.lines("ticks"))
        wait_for(lambda seen=seen: len(site.lines("ticks")) > seen, "one more tick")
        time.sleep(dice.random() / 2)  # a random point in the tick's second
        for node in nodes:
            assert node.kill_service()
            node.start()
    site.release("long")
    ended = site.ended("long")
    assert (ended.state, ended.attempt, ended.worker) == ("succeeded", 1, long.worker)

    for node in nodes:
        node.terminate()
    wait_for(lambda: not any(node.processes() for node in nodes), "all processes to end")
    runs = site.runs("tick", limit=1000)[::-1]
    assert sorted(site.instants("ticks")) == [run.due_at for run in runs if run.state == "succeeded"]
    assert {run.state for run in runs} <= {"succeeded", "missed", "skipped", "queued"}
    assert [run.due_at for run in runs[1:]] == [run.due_at + run.count * SECOND for run in runs[:-1]]


def test_a_killed_workers_run_is_lost_and_its_processes_are_gone(site):
    site.save(long={"command": f"setsid sleep 600 & echo $! >> long.pids; sleep 600 & echo $! >> long.pids; {HELD}"})
    for node in site.serve_as_usual(lease="4s"):
        site.view_of(node)
    site.run("long")
    wait_for(lambda: len(site.lines("long.pids")) == 3)
    run = site.latest("long")
    family = [psutil.Process(int(pid)) for pid in site.lines("long.pids")]
    worker_of(run).kill()

    lost = site.ended("long")
    assert (lost.state, lost.reason) == ("failed", "worker_lost")
    wait_for(lambda: not any(map(is_alive, family)), "the job's processes to end")
    assert site.view_of(site.node_of(run)).worker != run.worker
    site.release("long")
    site.retry(run.id)
    assert site.ended("long").state == "succeeded"


def test_on_sigterm_a_node_starts_nothing_more_and_waits_for_its_jobs(site):
    site.save(long={"command": HELD}, later={"command": "true"})
    site.run("long")
    node = site.serve()
    site.holding("long")
    node.terminate()
    wait_for(lambda: {view.state for view in site.nodes()} == {"leaving"} and not site.live_roles())
    site.run("later")
    assert node.status is None
    site.release("long")
    wait_for(lambda: node.status is not None and not node.processes(), "the node to end")
    assert (node.status, site.latest("long").state, site.latest("later").state) == (0, "succeeded", "queued")
    assert site.nodes() == []


@pytest.mark.parametrize(("store_url", "database_url"), [("sqlite",) * 2, ("postgres", "postgresql")], indirect=True)
def test_a_copy_killed_at_random_points_and_rewound_equals_its_source(site, database_url, tmp_path):
    start = datetime.now(UTC).replace(microsecond=0, tzinfo=None) - timedelta(minutes=41)
    rows = [(n, (start + n * SECOND / 4).isoformat(" "), f"reading {n}") for n in range(40 * 240)]
    with closing(sqlite3.connect(tmp_path / "source.db")) as source, source:
        source.execute("create table readings (n integer, at timestamp, text text)")
        source.executemany("insert into readings values (?, ?, ?)", rows)
    copy = {"from": f"sqlite:///{tmp_path}/source.db", "to": database_url, "source": "readings", "time_column": "at"}
    window = {"start": f"{start.isoformat()}Z", "max": "1m"}
    site.save(copy={"copy": copy, "window": window, "retries": {"count": 100, "delay": "1ms", "max_delay": "1ms"}})
    site.run("copy")
    node, dice = site.serve(lease="2s"), Random(4)

    def reached(minutes):
        return site.watermark("copy").watermark.replace(tzinfo=None) >= start + timedelta(minutes=minutes)

    for minutes in dice.randint(1, 10), dice.randint(15, 25):
        wait_for(lambda minutes=minutes: reached(minutes), "some chunks", timeout=100)
        time.sleep(dice.random() / 50)
        wait_for(node.worker).kill()
    wait_for(lambda: reached(41) and site.latest("copy").ended_at, "the last chunk", timeout=100)
    assert any(run.attempt > 1 for run in site.runs("copy", limit=1000))
    site.set_watermark("copy", (start + timedelta(minutes=30, seconds=20)).replace(tzinfo=UTC))
    site.run("copy")
    wait_for(lambda: reached(41), "the rewound chunks", timeout=100)
    copied = Database(database_url)("select n, at, text from readings order by n")
    assert [(n, datetime.fromisoformat(str(at)).isoformat(" "), text) for n, at, text in copied] == rows


def test_an_atomic_run_is_undone_by_another_worker_after_a_crash(site):
    steps = [
        {"name": name, "command": f"echo +{name} >> trail; {then}", "undo": {"command": f"echo -{name} >> trail"}}
        for name, then in (("a", "true"), ("b", HELD), ("c", "true"))
    ]
    site.save(move={"steps": steps, "atomic": True})
    site.view_of(site.serve(lease="4s"))
    site.run("move")
    run = site.holding("move")
    worker_of(run).kill()
    ended = site.ended("move")
    assert (ended.state, ended.reason) == ("failed", "worker_lost")
    assert ended.worker != run.worker
    assert site.lines("trail") == ["+a", "+b", "-b", "-a"]


def test_a_celery_task_outlives_a_killed_worker_and_a_stale_one(site_at, postgres_store_url, fleet, tmp_path):
    site = site_at(postgres_store_url)
    site.save(heavy={"celery": {"broker": fleet.url, "task": "hold"}, "params": {"folder": str(tmp_path)}})
    site.run("heavy")
    site.serve_as_usual(lease="3s")

    def follower_after(earlier):
        def found():
            run = site.latest("heavy")
            said = [line.text for line in site.logs(run=run.id) if line.attempt == run.attempt]
            is_following = run.state == "running" and any(text.startswith(("Sent", "Following")) for text in said)
            return is_following and run.attempt > earlier and run

        return wait_for(found, "a worker to follow the task")

    first = follower_after(0)
    worker_of(first).kill()
    second = follower_after(first.attempt)
    stale = worker_of(second)
    [its_job] = [child for child in stale.children() if "main" in child.cmdline()]
    send(stale, signal.SIGSTOP)
    follower_after(second.attempt)
    send(stale, signal.SIGCONT)
    wait_for(lambda: not is_alive(its_job), "the stale worker to end its job")
    (tmp_path / "release").touch()
    assert site.ended("heavy").state == "succeeded"
    assert len(fleet.starts(tmp_path)) == 1
