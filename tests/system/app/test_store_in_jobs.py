"""`duly` and `Scheduler()` in a job open the node's store."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from duly import Scheduler
from duly.model.node_store import without_password
from tests.support.postgres import Postgres
from tests.support.user_programs import DULY, running, write
from tests.support.waiting import wait_for
from tests.system.docs.manual import blocks

PROGRAM = """
    import subprocess
    import duly

    scheduler = duly.Scheduler()

    def names():
        return [task.name for task in duly.Scheduler().tasks()]

    @scheduler.task
    def registered():
        return [task.name for task in scheduler.tasks()]

    @scheduler.task(isolation="thread")
    def threaded():
        assert "threaded" in subprocess.check_output(["duly", "list"], text=True)
        return [task.name for task in scheduler.tasks()]
"""


@pytest.fixture(autouse=True)
def no_default_store(private_settings, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", f"{Path(DULY).parent}:{os.environ['PATH']}")
    for name in "XDG_DATA_HOME", "XDG_CONFIG_HOME":
        monkeypatch.delenv(name, raising=False)
    yield
    assert not [*tmp_path.rglob("duly.db"), *tmp_path.rglob("default.db")]


def run(scheduler, **task):
    scheduler.define({"tasks": {"job": task}})
    ended = scheduler.wait(scheduler.run("job").id, timeout=120)
    scheduler.stop()
    return ended


def test_the_manuals_backup_copies_the_nodes_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (block,) = [block for block in blocks("yaml") if "duly db backup" in block.text]
    (tmp_path / "jobs").mkdir()
    scheduler = Scheduler("sqlite:///relative.db")
    scheduler.apply(write(tmp_path / "jobs" / "tasks.yaml", block.text))
    assert scheduler.wait(scheduler.run("backup-store").id, timeout=120).state == "succeeded"
    scheduler.stop()
    (copy,) = (tmp_path / "jobs" / "backups").iterdir()
    with closing(sqlite3.connect(copy)) as backup:
        assert backup.execute("SELECT name FROM duly_tasks").fetchall() == [("backup-store",)]


@pytest.mark.slow
def test_functions_use_the_store_of_the_flag_and_not_of_the_workers_variable(tmp_path, sqlite_store_url):
    write(tmp_path / "program.py", PROGRAM)
    file = write(tmp_path / "tasks.yaml", "tasks: {plain: {python: 'program:names'}}")
    everything = ["plain", "registered", "threaded"]
    client = Scheduler(sqlite_store_url)
    with running(tmp_path, DULY, "serve", file, "--app", "program", "--db", sqlite_store_url, "--roles", "worker"):
        wait_for(lambda: any(node.worker for node in client.nodes()))
        for name in everything:
            ended = client.wait(client.run(name).id, timeout=120)
            assert ended.result == everything, ended.message
    client.stop()


def test_a_thread_of_an_embedded_scheduler_uses_its_store_and_the_program_does_not(sqlite_store_url):
    scheduler = Scheduler(sqlite_store_url)
    scheduler.task(lambda: Scheduler().settings.database_url, name="job", isolation="thread")
    with scheduler:
        assert scheduler.wait(scheduler.run("job").id, timeout=60).result == sqlite_store_url
        assert Scheduler().settings.database_url.endswith("default.db")


@pytest.mark.slow
def test_a_settings_file_in_the_home_folder_does_not_lead_a_job_elsewhere(tmp_path, sqlite_store_url, monkeypatch):
    from duly.app.settings import settings_file

    monkeypatch.delenv("DULY_CONFIG")
    settings_file().parent.mkdir(parents=True)
    settings_file().write_text(f"database_url = 'sqlite:///{tmp_path}/default.db'")
    assert run(Scheduler(sqlite_store_url), command="duly show job").state == "succeeded"


@pytest.mark.slow
@pytest.mark.parametrize("how", ["duly list --db $OTHER", "DULY_DATABASE_URL=$OTHER duly list"])
def test_a_job_may_name_another_store(tmp_path, sqlite_store_url, how):
    command = f"{how} 2>&1 | grep 'no store at .*other.db'"
    ended = run(Scheduler(sqlite_store_url), command=command, env={"OTHER": f"sqlite:///{tmp_path}/other.db"})
    assert ended.state == "succeeded"


@pytest.mark.slow
def test_a_store_in_memory_is_refused_to_a_job():
    assert "keeps its store in memory" in run(Scheduler("sqlite://"), command="duly runs").message


@pytest.mark.postgres
def test_a_job_gets_the_schema_and_is_told_how_to_get_the_password(tmp_path, monkeypatch):
    server = Postgres()
    (server.data / "pg_hba.conf").write_text("host all app all scram-sha-256\nhost all duly all trust\n")
    with server:
        server.execute("CREATE ROLE app LOGIN SUPERUSER PASSWORD 'hunter2'")
        monkeypatch.setenv("DULY_DATABASE_URL", server.url().replace("//duly@", "//app:hunter2@"))
        scheduler = Scheduler(db_schema="jobs")
        refused = run(scheduler, command=f"env > {tmp_path}/env; duly show job 2> {tmp_path}/said")
        passed = run(scheduler, command="duly show job", env={"DULY_DATABASE_URL": "${env:DULY_DATABASE_URL}"})
    assert (refused.state, passed.state) == ("failed", "succeeded")
    assert 'env: {DULY_DATABASE_URL: "${env:DULY_DATABASE_URL}"}' in (tmp_path / "said").read_text()
    assert "hunter2" not in (tmp_path / "env").read_text()


@pytest.mark.parametrize(
    ("url", "told"),
    [
        ("postgresql://app:a/b#c?d@db/duly", "postgresql://app@db/duly"),
        ("postgresql+psycopg://app@azure:pw@db:5432/duly", "postgresql+psycopg://app@azure@db:5432/duly"),
        ("postgresql://app:pw@a:1,b:2/duly?sslmode=require", "postgresql://app@a:1,b:2/duly?sslmode=require"),
        ("postgresql://db:5432/duly?password=p@ss&user=app", "postgresql://db:5432/duly?user=app"),
        ("postgresql:///duly?user=app&password=pw&sslpassword=pw", "postgresql:///duly?user=app"),
        ("postgresql://app:p@ss@%2Frun%2Fpg:5433/duly", "postgresql://app@%2Frun%2Fpg:5433/duly"),
        ("postgresql://a:1,b:2/duly?user=ann@corp", "postgresql://a:1,b:2/duly?user=ann@corp"),
        ("postgresql://[::1]:5432/duly?user=ann@corp", "postgresql://[::1]:5432/duly?user=ann@corp"),
        ("sqlite:////srv/a:b@c.db", "sqlite:////srv/a:b@c.db"),
    ],
)
def test_no_form_of_password_is_told_to_a_job(url, told):
    assert without_password(url) == told
