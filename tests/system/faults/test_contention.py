"""Other transactions in PostgreSQL: a client that keeps rows locked, and one that deadlocks with a command."""

import ast
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

import duly.service
from duly.errors import StoreUnavailable
from tests.support.waiting import wait_for
from tests.system.faults.site import HELD


@pytest.fixture
def site(postgres_store_url, site_at):
    return site_at(postgres_store_url)


@pytest.fixture
def client(postgres_store_url):
    with psycopg.connect(postgres_store_url, application_name="a-report") as connection:
        yield connection
        connection.rollback()


def count(url, sql):
    with psycopg.connect(url) as connection:
        return connection.execute(sql).fetchone()[0]


@pytest.mark.parametrize(
    "rows", ["duly_runs WHERE task = 'held'", "duly_task_status WHERE task = 'held'", "duly_tasks WHERE name = 'held'"]
)
def test_a_locked_row_keeps_back_only_its_own_run_and_is_named(site, client, rows):
    pause = {"failures_in_a_row": {"limit": 1, "then": "pause"}}
    site.save(held={"command": f"{HELD}; echo last words; false", "expect": pause}, other={"command": "true"})
    node = site.serve(concurrency=1)
    site.run("held")
    run = site.holding("held")
    client.execute(f"SELECT FROM {rows} FOR UPDATE")
    site.release("held")
    site.run("other")
    assert site.ended("other").state == "succeeded"

    holder = f"pid {client.info.backend_pid} (user {client.info.user}, application a-report"
    wait_for(lambda: f"An update of run {run.id} is delayed, since the session with {holder}" in node.log)
    assert [holder in finding.cause for finding in site.doctor() if finding.check == "store_locked"] == [True]
    assert site.latest("held").state == "running"

    client.rollback()
    assert (site.ended("held").state, site.ended("held").attempt, len(site.lines("held.pids"))) == ("failed", 1, 1)
    assert [line.text for line in site.logs(run=run.id)].count("last words") == 1
    assert site.pause("held") == []
    assert "store_locked" not in [finding.check for finding in site.doctor()]


def test_a_locked_run_that_is_to_be_replaced_holds_up_no_other_schedule(site, client):
    every_second = {"every": "1s", "overlap": "replace"}
    site.save(held={"command": HELD, "schedule": every_second}, other={"command": "true", "schedule": every_second})
    site.serve()
    locked = wait_for(lambda: client.execute(_RUNNING_HELD).fetchone())[0]
    before = len(site.runs("other", state="succeeded"))
    wait_for(lambda: len(site.runs("other", state="succeeded")) >= before + 3)
    client.rollback()
    assert wait_for(lambda: (run := site.show_run(locked)).ended_at and run).reason == "replaced"


_RUNNING_HELD = "SELECT id FROM duly_runs WHERE task = 'held' AND state = 'running' FOR UPDATE"


def test_a_command_that_cannot_get_its_row_names_the_holder(site, client, monkeypatch):
    monkeypatch.setattr("duly.service.transactions.GIVE_UP_AFTER", 0.1)
    site.save(job={"command": "true"})
    run = site.run("job")
    client.execute("SELECT FROM duly_runs FOR UPDATE")
    with pytest.raises(StoreUnavailable, match=rf"pid {client.info.backend_pid} .*a-report.*Nothing was changed"):
        site.cancel(run.id)
    assert site.latest("job").state == "queued"


def test_a_command_that_is_a_deadlocks_victim_is_run_again(site, client, postgres_store_url, monkeypatch, caplog):
    monkeypatch.setattr("duly.service.context.LOCK_TIMEOUT", 60)
    caplog.set_level("DEBUG", "duly.service.transactions")
    site.save(a={"command": "true"}, b={"command": "true"})
    client.execute("SET deadlock_timeout = '1h'")  # so that the server picks the command
    waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
    with psycopg.connect(postgres_store_url) as gate, ThreadPoolExecutor(2) as threads:
        gate.execute("SELECT FROM duly_tasks WHERE name = 'a' FOR UPDATE")
        client.execute("SELECT FROM duly_tasks WHERE name = 'b' FOR UPDATE")
        paused = threads.submit(site.pause, "a", "b")
        wait_for(lambda: count(postgres_store_url, waiting) == 1)
        crossing = threads.submit(client.execute, "SELECT FROM duly_tasks WHERE name = 'a' FOR UPDATE")
        wait_for(lambda: count(postgres_store_url, waiting) == 2)
        gate.rollback()
        crossing.result(60)
        client.rollback()
        assert paused.result(60) == ["a", "b"]
    assert "deadlocked" in caplog.text
    assert [event.action for event in site.audit() if event.name == "a"].count("pause") == 1


def test_every_service_method_that_writes_is_retried():
    trees = [ast.parse(path.read_text()) for path in Path(duly.service.__file__).parent.rglob("*.py")]
    methods = [node for tree in trees for each in tree.body if isinstance(each, ast.ClassDef) for node in each.body]
    writing = [node for node in methods if isinstance(node, ast.FunctionDef) and "self.ctx.write(" in ast.unparse(node)]
    assert len(writing) > 30
    undecorated = [node for node in writing if "retried" not in map(ast.unparse, node.decorator_list)]
    # That one writes only in an application's own transaction, which Duly cannot run again.
    assert [node.name for node in undecorated if "retry(" not in ast.unparse(node)] == ["apply_program_within"]
