"""A worker starts children ahead of the runs that will need them."""

import os
import sys

import psutil
import pytest

from duly.engine.worker.warm_up import WarmUp
from duly.execution.process import sharing
from tests.support.waiting import wait_for

JOBS = """
import os
open("imported", "w").close()

def pids():
    return [os.getpid(), os.getppid()]
"""


@pytest.fixture
def spares(world):
    """Take a step, and return the ids of the warm children that have begun since the test did."""
    before, warm_up = set(psutil.Process().children()), WarmUp(world.store, world.settings, world.launcher)
    world.save(other={})
    warm_up.step()

    def step():
        warm_up.step()
        begun = set(psutil.Process().children()) - before
        # A command line is empty for a moment after `Popen` returns, until the kernel has finished the exec.
        return {child.pid for child in begun if "main" in wait_for(child.cmdline, "the child's command line")}

    step.of_a_new_worker = lambda: WarmUp(world.store, world.settings, world.launcher).step()
    return step


@pytest.fixture
def function(tmp_path):
    (tmp_path / "jobs.py").write_text(JOBS)
    return {"python": "jobs:pids", "folder": str(tmp_path), "schedule": "30 * * * *"}


def test_a_spare_starts_shortly_before_the_run_and_imports_nothing_of_the_users(world, spares, function, tmp_path):
    world.save(job=function)
    assert spares() == set()
    world.at("10:29:55")
    (spare,) = spares()
    assert spares() == {spare}
    assert not (tmp_path / "imported").exists()
    world.at("10:30").work(really=True)
    assert spare in world.show_run(1).result


def test_a_new_worker_starts_one_for_a_data_action_that_has_no_schedule(world, spares):
    world.save(job={"sql": {"connection": "sqlite://", "run": "SELECT 7"}})
    spares.of_a_new_worker()
    (spare,) = spares()
    world.run("job")
    world.work(really=True)
    assert (world.runs("job")[0].state, spares()) == ("succeeded", {spare})


@pytest.mark.parametrize(
    ("shared", "keys"),
    [
        ({}, {"host": "there"}),
        ({}, {"isolation": "thread"}),
        ({}, {"interpreter": sys.executable}),
        ({}, {"env": {"TOKEN": "${env:HOME}"}}),
        ({"projects": {"shop": {"connections": []}}}, {"project": "shop"}),
    ],
    ids=["host", "thread", "interpreter", "secret", "limits"],
)
def test_none_is_started_that_the_run_could_not_use(world, spares, function, shared, keys):
    world.save(shared, job=function | keys)
    world.at("10:29:55")
    assert spares() == set()


def test_many_tasks_of_one_function_share_a_child_from_the_first(world, spares, function, monkeypatch):
    monkeypatch.setattr(sharing, "MANY_TASKS", 3)
    world.save(**dict.fromkeys("abcd", function))
    world.at("10:29:55")
    spares()
    assert len(world.at("10:30").work(really=True)) == 4
    (pid,) = {world.show_run(run.id).result[0] for run in world.runs()}
    assert pid != os.getpid()
