import sys
from datetime import datetime
from urllib.parse import urlsplit

import httpx
import psycopg

import duly
from tests.support.examples import copy_of
from tests.support.postgres import free_port
from tests.support.user_programs import lines, python, running
from tests.support.waiting import wait_for


def assert_each_ran_once(observer, witnessed):
    runs = observer.runs("measure", limit=1000)
    assert len(witnessed) == len(set(witnessed)) >= 3
    assert sorted(witnessed) == sorted(run.due_at for run in runs if run.state == "succeeded")
    assert not [run for run in runs if run.state in ("failed", "running")]
    span = max(run.last_due_at or run.due_at for run in runs) - min(run.due_at for run in runs)
    assert sum(run.count for run in runs) == span.total_seconds() + 1
    assert observer.nodes() == []
    observer.stop()


def test_django_under_four_gunicorn_workers_reminds_and_runs_each_occurrence_once(tmp_path, postgres_url):
    site, port, url = copy_of("django-site", tmp_path), free_port(), urlsplit(postgres_url)
    database = {"PGHOST": url.hostname, "PGPORT": str(url.port), "PGUSER": url.username, "PGDATABASE": url.path[1:]}
    python(site, "manage.py", "migrate", **database)
    observer = duly.Scheduler(postgres_url)
    assert observer.tasks() == []
    command = [sys.executable, "-m", "gunicorn", "shop.wsgi", "--workers", "4", "--bind", f"127.0.0.1:{port}"]
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=30)
    with running(site, *command, **database, REMIND_AFTER_DAYS="0", HOME=str(site), XDG_RUNTIME_DIR=str(site)), client:
        wait_for(lambda: len(observer.nodes()) == 4)
        assert client.post("/carts/ann@example.com").json()["items"] == 1
        wait_for(lambda: observer.runs(key="cart:1", state="succeeded"))
        before = len(observer.runs(state="succeeded"))
        wait_for(lambda: len(observer.runs(state="succeeded")) >= before + 3)
        page = client.get("/").json()
        assert (page["nodes"], page["health"]) == (4, {})
    assert ["To: ann@example.com" in lines(mail) for mail in (site / "sent").iterdir()] == [True]
    with psycopg.connect(postgres_url) as shop:
        assert_each_ran_once(observer, [due_at for (due_at,) in shop.execute("select due_at from shop_reading")])


def test_fastapi_under_two_uvicorn_workers_reminds_and_runs_each_occurrence_once(tmp_path):
    site, port = copy_of("fastapi-app", tmp_path), free_port()
    python(site, "database.py")
    observer = duly.Scheduler(f"sqlite:///{site}/app.db")
    command = [sys.executable, "-m", "uvicorn", "main:app", "--workers", "2", "--port", str(port)]
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=30)
    with running(site, *command, REMIND_AFTER_DAYS="0"), client:
        wait_for(lambda: len(observer.nodes()) == 2 and len(lines(site / "load.csv")) >= 3)
        assert client.post("/users/ann@example.com").status_code == 201
        wait_for(lambda: observer.runs("remind", state="succeeded"))
        assert client.post("/users/ann@example.com").status_code == 409
        run_id = client.post("/reports").json()["id"]
        assert wait_for(lambda: client.get(f"/runs/{run_id}").json()["result"])["readings"] >= 3
        assert client.get("/runs/999999").status_code == 404
    assert (len(observer.runs("remind")), lines(site / "sent.csv")) == (
        1,
        ["ann@example.com,Please confirm your address"],
    )
    assert_each_ran_once(observer, [datetime.fromisoformat(line.split(",")[0]) for line in lines(site / "load.csv")])


def test_the_examples_own_tests_pass_and_touch_no_store(tmp_path, tmp_path_factory):
    options = ("-p", "no:cacheprovider", f"--basetemp={tmp_path_factory.mktemp('nested')}")
    assert "4 passed" in python(copy_of("fastapi-app", tmp_path), "-m", "pytest", *options)
    python(copy_of("django-site", tmp_path), "manage.py", "test", "shop.tests")
    assert [*tmp_path.rglob("*.db"), *tmp_path.rglob("sent*")] == []
