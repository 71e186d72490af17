import os
import shutil
import sqlite3
import sys
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import httpx

import duly
from tests.support.postgres import free_port
from tests.support.user_programs import lines, python, running
from tests.support.waiting import wait_for

EXAMPLES = Path(__file__).parents[3] / "examples"


def copy_of(name, tmp_path):
    return shutil.copytree(EXAMPLES / name, tmp_path / name, ignore=shutil.ignore_patterns("*.db*", "*.csv"))


def assert_each_ran_once(observer, witnessed):
    runs = observer.runs("measure", limit=1000)
    assert len(witnessed) == len(set(witnessed)) >= 3
    assert sorted(witnessed) == sorted(run.due_at for run in runs if run.state == "succeeded")
    assert not [run for run in runs if run.state in ("failed", "running")]
    span = max(run.last_due_at or run.due_at for run in runs) - min(run.due_at for run in runs)
    assert sum(run.count for run in runs) == span.total_seconds() + 1
    assert observer.nodes() == []
    observer.stop()


def test_django_under_four_gunicorn_workers_runs_each_occurrence_once(tmp_path, postgres_url):
    site, port = copy_of("django-site", tmp_path), free_port()
    python(site, "manage.py", "migrate")
    assert not Path(os.environ["DULY_DATABASE_URL"].removeprefix("sqlite:///")).exists()
    observer = duly.Scheduler(postgres_url)
    command = [sys.executable, "-m", "gunicorn", "shop.wsgi", "--workers", "4", "--bind", f"127.0.0.1:{port}"]
    with running(site, *command, DULY_DATABASE_URL=postgres_url, HOME=str(site), XDG_RUNTIME_DIR=str(site)):
        wait_for(lambda: len(observer.nodes()) == 4)
        before = len(observer.runs(state="succeeded"))
        wait_for(lambda: len(observer.runs(state="succeeded")) >= before + 3)
        page = httpx.get(f"http://127.0.0.1:{port}/", trust_env=False, timeout=30).json()
        assert (page["nodes"], page["health"]) == (4, {})
    with closing(sqlite3.connect(site / "shop.db")) as shop:
        rows = shop.execute("select due_at from shop_reading").fetchall()
    assert_each_ran_once(observer, [datetime.fromisoformat(text).replace(tzinfo=UTC) for (text,) in rows])


def test_fastapi_under_two_uvicorn_workers_runs_each_occurrence_once(tmp_path):
    site, port = copy_of("fastapi-app", tmp_path), free_port()
    observer = duly.Scheduler()
    command = [sys.executable, "-m", "uvicorn", "main:app", "--workers", "2", "--port", str(port)]
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=30)
    with running(site, *command), client:
        wait_for(lambda: len(observer.nodes()) == 2 and len(lines(site / "load.csv")) >= 3)
        run_id = client.post("/reports").json()["id"]
        assert wait_for(lambda: client.get(f"/runs/{run_id}").json()["result"])["readings"] >= 3
        assert client.get("/runs/999999").status_code == 404
    assert_each_ran_once(observer, [datetime.fromisoformat(line.split(",")[0]) for line in lines(site / "load.csv")])
