import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from duly.execution.process.posix import MARK
from duly.execution.process.process_tree import ProcessTree
from tests.support.waiting import wait_for


@pytest.fixture
def start_job():
    started = []

    def start():
        mark = f"{os.getpid()}-{len(started)}"
        started.append(subprocess.Popen(["sleep", "600"], env={**os.environ, MARK: mark}, start_new_session=True))
        return started[-1], ProcessTree({mark: started[-1].pid})

    yield start
    for process in started:
        process.kill()
        process.wait()


def test_jobs_that_are_stopped_together_share_their_readings_of_the_process_table(start_job, monkeypatch):
    jobs, (bystander, _) = [start_job() for _ in range(40)], start_job()
    asked, readings, list_pids = [], [], psutil.pids

    def slow_listing():
        readings.append(wait_for(lambda: len(asked) == len(jobs), "every job to be stopped"))
        return list_pids()

    def stop(job):
        asked.append(job)
        job[1].terminate()

    monkeypatch.setattr(psutil, "pids", slow_listing)
    with ThreadPoolExecutor(len(jobs)) as threads:
        list(threads.map(stop, jobs))
    assert {process.wait(60) for process, _ in jobs} == {-signal.SIGTERM}
    assert bystander.poll() is None
    assert len(readings) <= len(jobs) / 4


def test_a_job_that_started_after_the_latest_reading_is_found(start_job):
    for _ in range(2):
        process, tree = start_job()
        tree.terminate()
        assert process.wait(60) == -signal.SIGTERM
