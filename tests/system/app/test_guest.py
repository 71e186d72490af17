"""An embedded scheduler leaves its host program as it found it."""

import gc
import typing

import pytest

import duly
from tests.support.postgres import Postgres
from tests.support.user_programs import DULY, python, running, write
from tests.support.waiting import wait_for


@pytest.mark.postgres
def test_stop_returns_while_the_database_is_down_and_no_job_runs():
    with Postgres() as server:
        scheduler = duly.Scheduler(server.url(), lease="2s").start()
        server.stop("immediate")
        wait_for(lambda: "worker" in scheduler.health())
        assert scheduler.stop(30)


@pytest.mark.slow
def test_streams_and_logging_are_as_before_once_the_last_scheduler_has_stopped(tmp_path):
    program = """
        import logging, sys
        import duly

        def printed(scheduler):
            run = scheduler.wait(scheduler.run("job").id)
            return [line.text for line in scheduler.logs(run=run.id) if line.text in ("said", "logged")]

        before = sys.stdout, sys.stderr, logging.root.level, list(logging.root.handlers)
        first, second = duly.Scheduler("sqlite://"), duly.Scheduler("sqlite://")
        for each in first, second:
            each.task(lambda: print("said") or logging.getLogger("app").info("logged"), name="job", isolation="thread")
        with first:
            with second:
                assert len(printed(first)) == len(printed(second)) == 2
            assert sys.stdout is not before[0]
        assert (sys.stdout, sys.stderr, logging.root.level, logging.root.handlers) == before
        with first:
            assert len(printed(first)) == 2
            logging.basicConfig(level=logging.INFO, stream=sys.__stdout__, format="host: %(message)s", force=True)
        logging.info("still at the level that the host has set")
    """
    assert python(tmp_path, write(tmp_path / "host.py", program)) == "host: still at the level that the host has set\n"


@pytest.mark.slow
def test_the_first_start_logs_one_line(tmp_path):
    program = """
        import logging, sys
        import duly

        logging.basicConfig(level=logging.INFO, stream=sys.stdout, format="%(name)s: %(message)s")
        with duly.Scheduler("sqlite:///jobs.db"):
            pass
    """
    script = write(tmp_path / "host.py", program)
    assert python(tmp_path, script) == f"duly.store.database: Created the store at {tmp_path}/jobs.db.\n"
    assert python(tmp_path, script) == ""


@pytest.mark.slow
def test_jobs_that_use_the_scheduler_reach_the_store_that_is_served(make, tmp_path, store_url):
    program = """
        import duly

        scheduler = duly.Scheduler("sqlite:///own.db")

        @scheduler.task
        def in_child():
            return scheduler.runs("in_child")[0].state, duly.Scheduler("sqlite:///third.db").tasks()

        @scheduler.task(isolation="thread")
        def in_thread():
            return scheduler.runs("in_thread")[0].state, duly.Scheduler("sqlite:///third.db").tasks()
    """
    write(tmp_path / "program.py", program)
    client = make(store_url)
    with running(tmp_path, DULY, "serve", "--app", "program", "--db", store_url, "--roles", "worker"):
        wait_for(lambda: any(node.worker for node in client.nodes()))
        for name in "in_child", "in_thread":
            ended = client.wait(client.run(name).id, timeout=120)
            assert ended.result == ["running", []], ended.message
    assert not (tmp_path / "own.db").exists()


def test_reading_and_applying_never_touch_the_garbage_collector(make, tmp_path, monkeypatch):
    touched = []
    for name in "enable", "disable", "freeze", "set_threshold":
        monkeypatch.setattr(gc, name, lambda *_, name=name: touched.append(name))
    scheduler = make()
    scheduler.apply(write(tmp_path / "tasks.yaml", "tasks: {job: {command: date}}"))
    scheduler.import_files(write(tmp_path / "crontab", "0 3 * * * date"), format="crontab")
    assert len(scheduler.tasks()) == 2
    assert "date" in scheduler.export()
    assert touched == []


def test_type_checkers_are_told_of_every_setting():
    from duly.app.settings import SettingKeys

    assert typing.get_type_hints(SettingKeys).keys() == duly.Settings.model_fields.keys()
