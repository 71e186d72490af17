import asyncio
import functools
import threading
from datetime import UTC, datetime, timedelta

import pytest

import duly
from tests.support.postgres import Postgres
from tests.support.waiting import wait_for


def threaded(scheduler, name, function=lambda: None, **keys):
    scheduler.task(function, name=name, isolation="thread", **keys)
    return scheduler


def test_making_a_scheduler_and_decorating_leave_no_trace(make, tmp_path):
    threads = threading.active_count()
    threaded(make(f"sqlite:///{tmp_path}/deep/jobs.db"), "tick", schedule="every 1s")
    assert list(tmp_path.iterdir()) == []
    assert threading.active_count() <= threads


def test_the_decorator_leaves_the_function_as_it_is_and_takes_its_summary(make):
    scheduler = make()

    @scheduler.task(isolation="thread")
    def double(number):
        """Twice as much.

        Details."""
        return 2 * number

    scheduler.apply_declared()
    assert double(2) == 4
    assert scheduler.show("double").description == "Twice as much."


def test_starting_again_changes_nothing(make, store_url):
    for _ in range(2):
        with threaded(make(store_url), "nightly", schedule="30 2 * * *") as scheduler:
            scheduler.start()
            assert len(scheduler.nodes()) == 1
            assert scheduler.health() == {}
    assert len(scheduler.history("nightly")) == len(scheduler.audit("nightly")) == 1
    assert scheduler.nodes() == []


def test_a_task_that_is_gone_is_reported_and_kept(make, sqlite_store_url, caplog):
    threaded(threaded(make(sqlite_store_url), "old"), "kept").apply_declared()
    with threaded(make(sqlite_store_url), "kept") as scheduler:
        assert {task.name for task in scheduler.tasks()} == {"kept", "old"}
    assert "does not declare: old." in caplog.text


def test_only_a_process_that_declared_a_task_claims_it(make, store_url):
    owner = threaded(make(store_url), "mine", lambda: "done", priority=10)
    with threaded(make(store_url), "other") as stranger:
        mine = owner.run("mine")
        assert stranger.wait(stranger.run("other").id).state == "succeeded"
        with pytest.raises(TimeoutError, match="still queued"):
            stranger.wait(mine.id, timeout=0.1)
        assert owner.wait(mine.id).result == "done"


def nested():
    return lambda: None


def generator():
    yield


def local_function():
    def inner(): ...

    return inner


@pytest.mark.parametrize("function", [nested(), local_function(), functools.partial(dict), threading.Event().is_set])
def test_a_function_that_a_child_cannot_import_needs_a_thread(make, function):
    scheduler = make()
    with pytest.raises(duly.BadValue, match=r"cannot import the task 'job'.*isolation='thread'"):
        scheduler.task(function, name="job")
    assert threaded(scheduler, "job", function).wait(scheduler.run("job").id).state == "succeeded"


@pytest.mark.parametrize(
    ("function", "keys", "message"),
    [
        (nested, {"shedule": "every 1s"}, "Did you mean 'schedule'?"),
        (nested, {"schedule": "61 * * * *"}, "61"),
        (nested, {"isolation": "thread", "timeout": "1m"}, "timeout"),
        (nested, {"name": ""}, "name"),
        (nested, {"name": "taken"}, "There is a task 'taken' already"),
        (nested(), {"isolation": "thread"}, "name="),
        (generator, {}, "yield"),
        ("every 10s", {}, "Name each key"),
    ],
)
def test_a_bad_declaration_fails_at_the_decorator(make, function, keys, message):
    scheduler = threaded(make(), "taken")
    with pytest.raises(ValueError) as refusal:
        scheduler.task(function, **keys)
    assert message in str(refusal.value)
    assert list(scheduler.declared) == ["taken"]


def test_declaring_after_the_start_is_refused(make):
    with make() as scheduler, pytest.raises(duly.Refused, match="before start"):
        threaded(scheduler, "late")


def test_a_schedule_brings_its_calendar(make, store_url):
    calendar = {"weekdays": "mon-fri", "closed": ["2099-01-05"]}
    schedule = duly.Schedule(cron="0 9 * * *", timezone="Europe/Berlin", calendar=calendar)
    scheduler = threaded(make(store_url), "report", schedule=schedule)
    scheduler.apply_declared()
    saturday = datetime(2099, 1, 3, tzinfo=UTC)
    tuesday = datetime(2099, 1, 6, 8, tzinfo=UTC)
    assert scheduler.next("report", after=saturday, count=1).times == [tuesday] == [schedule.next_after(saturday)]
    assert scheduler.apply_declared().changes == []
    scheduler.define({"tasks": {"defined": {"command": "true", "schedule": schedule}}})
    assert scheduler.next("defined", after=saturday, count=1).times == [tuesday]


def test_a_task_from_another_source_is_taken_over_only_on_request(make, tmp_path):
    (tmp_path / "tasks.yaml").write_text("tasks: {report: {command: date}}")
    scheduler = threaded(make(), "report", lambda: "mine")
    scheduler.apply(tmp_path / "tasks.yaml")
    with pytest.raises(duly.InvalidDefinition, match=r"tasks\.yaml"):
        scheduler.start()
    assert not scheduler.is_running
    scheduler.apply_declared(overwrite=True)
    assert scheduler.start().wait(scheduler.run("report").id).result == "mine"


def test_keys_take_python_values(make):
    scheduler = make()
    scheduler.task(nested, timeout=timedelta(minutes=2), schedule={"every": timedelta(seconds=90)}, window=True)
    assert scheduler.apply_declared().changes[0].schedule == duly.Schedule("every 90s").describe()


def test_run_and_wait_need_no_node_and_no_file(make):
    scheduler = make()

    @scheduler.task(isolation="thread", params={"number": 1})
    async def double(number, ctx):
        await asyncio.sleep(0)
        ctx.count(read=number)
        return 2 * number

    run = scheduler.wait(scheduler.run("double", params={"number": 21}).id)
    assert (run.state, run.result, run.rows_read) == ("succeeded", 42, 21)
    assert scheduler.nodes() == []
    assert make().tasks() == []


def test_wait_keeps_its_timeout_while_it_does_the_work_itself(make):
    release = threading.Event()
    scheduler = threaded(make(), "slow", lambda: release.wait(60))
    run = scheduler.run("slow")
    with pytest.raises(TimeoutError):
        scheduler.wait(run.id, timeout=0.3)
    assert scheduler.show_run(run.id).ended_at is None
    release.set()
    assert scheduler.wait(run.id).result is True


def test_a_job_that_outlasts_stop_goes_on_and_the_scheduler_can_start_again(make, store_url):
    release = threading.Event()
    scheduler = threaded(threaded(make(store_url), "slow", lambda: release.wait(60)), "quick").start()
    slow = scheduler.run("slow")
    wait_for(lambda: scheduler.runs("slow", state="running"))
    assert scheduler.stop(0) is False
    assert not scheduler.is_running
    quick = scheduler.start().run("quick")
    wait_for(lambda: scheduler.show_run(quick.id).state == "succeeded")
    release.set()
    assert scheduler.stop() is True
    assert scheduler.show_run(slow.id).result is True
    assert scheduler.nodes() == []


def test_serve_in_a_thread_ends_on_stop(make):
    scheduler = make()
    thread = threading.Thread(target=scheduler.serve)
    thread.start()
    wait_for(lambda: scheduler.is_running)
    scheduler.stop()
    thread.join(30)
    assert not thread.is_alive()


def test_async_with_runs_a_node(make):
    ran = threading.Event()

    async def main():
        async with threaded(make(), "tick", ran.set, schedule="every 1h"):
            return await asyncio.to_thread(ran.wait, 30)

    assert asyncio.run(main())


def test_a_store_that_is_away_at_the_start_is_waited_for(make):
    ran = threading.Event()
    with Postgres() as server:
        server.stop()
        with threaded(make(server.url()), "tick", ran.set, schedule="every 1h") as scheduler:
            assert str(server.port) in scheduler.health()["node"]
            server.start()
            assert ran.wait(30)
            wait_for(lambda: scheduler.health() == {})


def test_stopping_gives_up_on_a_store_that_is_away(make, tmp_path):
    (tmp_path / "folder").write_text("a file in the way")
    with make(f"sqlite:///{tmp_path}/folder/jobs.db") as scheduler:
        assert "cannot be used" in scheduler.health()["node"]
    wait_for(lambda: all(thread.name != "duly-start" for thread in threading.enumerate()))


def test_long_jobs_of_a_backlog_fill_the_whole_concurrency(make):
    six_at_once = threading.Barrier(6, timeout=30)
    scheduler = make(concurrency=6)
    for number in range(18):
        threaded(scheduler, f"job-{number}", lambda: six_at_once.wait())
    runs = [scheduler.run(name) for name in scheduler.declared]
    with scheduler:
        assert {scheduler.wait(run.id).state for run in runs} == {"succeeded"}
