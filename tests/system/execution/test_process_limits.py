"""A real node, started with a low limit on open files or under `nohup`."""

import signal
from contextlib import closing, contextmanager

import pytest

from duly import Scheduler
from tests.support.processes import NodeProcess
from tests.support.user_programs import lines
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow
ITEMS = 40
HOLD = "while [ ! -e release ]; do sleep 0.3; done"


@contextmanager
def serving(url, folder, launcher, **tasks):
    scheduler = Scheduler(url)
    scheduler.define({"tasks": {name: {"cwd": str(folder), **task} for name, task in tasks.items()}})
    with closing(NodeProcess(url, folder, launcher=launcher).start()) as node:
        wait_for(scheduler.nodes, "the node")
        yield scheduler, node
    scheduler.stop()


def crowd(url, folder, ulimit):
    fan = {"command": f"ulimit -Sn >> limits; {HOLD}", "for_each": {"items": list(range(ITEMS)), "parallel": ITEMS}}
    bystander = {"command": f'touch begun; {HOLD}; echo 7 > "$DULY_OUTPUT_FILE"'}
    launcher = ["sh", "-c", f'ulimit {ulimit} && exec "$@"', "sh"]
    return serving(url, folder, launcher, one=fan, two=fan, bystander=bystander)


def start_all(scheduler, folder):
    bystander = scheduler.run("bystander")
    wait_for((folder / "begun").exists)
    return [bystander, scheduler.run("one"), scheduler.run("two")]


def assert_all_succeed(scheduler, folder, runs):
    (folder / "release").touch()
    ended = [scheduler.wait(run.id, timeout=120) for run in runs]
    assert [(run.state, run.message) for run in ended] == [("succeeded", None)] * 3
    assert ended[0].result == 7
    assert lines(folder / "limits") == ["128"] * 2 * ITEMS


def test_the_soft_limit_holds_no_job_back_and_jobs_keep_it(sqlite_store_url, tmp_path):
    with crowd(sqlite_store_url, tmp_path, "-Sn 128") as (scheduler, _):
        runs = start_all(scheduler, tmp_path)
        wait_for(lambda: len(lines(tmp_path / "limits")) == 2 * ITEMS, "all items to run at once")
        assert_all_succeed(scheduler, tmp_path, runs)


def test_at_the_hard_limit_only_new_starts_wait(sqlite_store_url, tmp_path):
    with crowd(sqlite_store_url, tmp_path, "-n 128") as (scheduler, _):
        runs = start_all(scheduler, tmp_path)
        wait_for(lambda: any("limit of 128 open files" in line.text for line in scheduler.logs()), "the notice")
        assert_all_succeed(scheduler, tmp_path, runs)


def test_under_nohup_the_node_outlives_a_hangup_and_a_job_does_not(sqlite_store_url, tmp_path):
    with serving(sqlite_store_url, tmp_path, ["nohup"], job={"command": "kill -HUP $$"}) as (scheduler, node):
        for _ in range(2):
            run = scheduler.wait(scheduler.run("job").id, timeout=60)
            assert (run.reason, run.exit_code) == ("crashed", -signal.SIGHUP)
            worker = node.worker()
            worker.send_signal(signal.SIGHUP)
        assert worker.is_running()
