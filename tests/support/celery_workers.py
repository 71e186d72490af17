"""A real Redis and a real Celery worker. Import the `fleet` fixture into a test module to use them."""

import signal
import subprocess
import sys
import uuid
from contextlib import contextmanager, suppress

import pytest
import redis

from tests.support.postgres import free_port
from tests.support.waiting import need_program, wait_for

TASKS = """
import os, pathlib, time
from celery import Celery

app = Celery(broker={url!r}, backend={url!r})

@app.task(name="echo")
def echo(*args, **keywords):
    return [args, keywords]

@app.task(name="fail")
def fail():
    raise ValueError("no such region")

@app.task(name="hold")
def hold(folder, **_):
    with open(pathlib.Path(folder, "starts"), "a") as starts:
        print(os.getpid(), file=starts)
    while not pathlib.Path(folder, "release").exists():
        time.sleep(0.02)
    return "released"
"""


class Fleet:
    """Its tasks: `echo`, `fail`, and `hold(folder)`, which adds its pid to `starts` there and waits for `release`."""

    def __init__(self, url, folder):
        self.url, self.folder = url, folder
        self.redis = redis.Redis.from_url(url)

    def answers(self):
        with suppress(redis.ConnectionError):
            return self.redis.ping()

    @contextmanager
    def worker(self, pool="prefork"):
        (self.folder / "fleet_tasks.py").write_text(TASKS.format(url=self.url))
        command = [sys.executable, "-m", "celery", "-A", "fleet_tasks", "worker", "-c", "2", "-l", "info", "-P", pool]
        name = f"{pool}@{uuid.uuid4().hex[:6]}"
        log = self.folder / f"{name}.log"
        with _running([*command, "-n", name, "--without-mingle", "--without-gossip"], self.folder, log) as process:
            wait_for(lambda: " ready." in log.read_text(), "the Celery worker")
            yield process

    @staticmethod
    def starts(folder):
        return list(map(int, (folder / "starts").read_text().split())) if (folder / "starts").exists() else []


@contextmanager
def _running(command, folder, log):
    with log.open("w") as output, subprocess.Popen(command, cwd=folder, stdout=output, stderr=output) as process:
        try:
            yield process
        finally:
            # On TERM, Celery would wait for its tasks.
            process.send_signal(signal.SIGQUIT if "celery" in command else signal.SIGTERM)


@contextmanager
def fleet_without_workers(folder):
    server = [need_program("redis-server"), "--bind", "127.0.0.1", "--save", ""]
    port = free_port()
    fleet = Fleet(f"redis://127.0.0.1:{port}/0", folder)
    with _running([*server, "--port", str(port)], folder, folder / "redis.log"):
        wait_for(fleet.answers, "Redis")
        yield fleet


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with fleet_without_workers(tmp_path_factory.mktemp("fleet")) as fleet, fleet.worker():
        yield fleet
