"""`duly.testing`."""

import asyncio
import os
import sys
import threading
from datetime import UTC, date, datetime, timedelta

import psycopg
import pytest

import duly
from tests.support.app_connections import connect

START = datetime(2027, 1, 4, 9, tzinfo=UTC)


def send_mail(to):
    raise AssertionError("this would really send")


def remind(to="ann"):
    send_mail(to)
    return os.getpid(), threading.get_ident()


@pytest.fixture
def scheduler(make, tmp_path):
    scheduler = make(f"sqlite:///{tmp_path}/real.db")
    scheduler.task(remind, retries={"count": 1, "delay": "10m"}, timeout="1m")
    yield scheduler
    assert scheduler.tasks() == []
    assert not (tmp_path / "real.db").exists()


@pytest.fixture
def sent(monkeypatch):
    monkeypatch.setattr(sys.modules[__name__], "send_mail", (mails := []).append)
    return mails


def test_a_job_runs_in_the_tests_own_thread_when_the_clock_reaches_it(scheduler, sent):
    support = scheduler.acting_as(duly.Actor("support"))
    with duly.testing.simulate(scheduler, at=START) as sim:
        support.run(remind, due=timedelta(days=3))
        assert (sim.advance("71h"), sent) == ([], [])
        (run,) = sim.advance("1d")
        assert (run.started_at, sim.now) == (START + timedelta(days=3), START + timedelta(hours=95))
        assert (run.result, sent) == ([os.getpid(), threading.get_ident()], ["ann"])


def test_schedules_retries_events_and_alerts_follow_the_real_rules(scheduler):
    seen = []

    @scheduler.task(schedule={"cron": "0 12 * * mon,wed", "timezone": "Europe/Berlin"}, isolation="thread", host="far")
    def report(ctx):
        seen.append(f"{ctx.due_at:%a %H:%M}")
        scheduler.run(remind)

    on_failure = {"event": {"type": "failed", "tasks": "remind"}}
    scheduler.task(lambda: seen.append(f"{sim.now:%H:%M}"), name="tell", schedule=on_failure, isolation="thread")
    with duly.testing.simulate(scheduler, at="2027-01-04 09:00") as sim:
        scheduler.define({"channels": {"default": {"mail": "mailto://localhost?to=ops@example.com"}}})
        runs = sim.advance(to="2027-01-07")
        assert [(alert.kind, alert.state) for alert in scheduler.alerts()][-1] == ("failure", "pending")
    assert seen == ["Mon 11:00", "11:10", "Wed 11:00", "11:10"]
    assert (runs[1].attempt, runs[1].message) == (2, "AssertionError: this would really send")


def test_starting_and_waiting_move_no_time_and_start_no_node(scheduler, sent):
    threads, stdout = threading.active_count(), sys.stdout
    with duly.testing.simulate(scheduler) as sim, scheduler:
        assert (scheduler.is_running, scheduler.health(), threading.active_count() <= threads) == (True, {}, True)
        later, now = scheduler.run(remind, due=timedelta(seconds=1)), scheduler.run(remind, params={"to": "bo"})
        assert sent == []
        assert (scheduler.wait(now.id).state, sent) == ("succeeded", ["bo"])
        with pytest.raises(TimeoutError, match="advance"):
            scheduler.wait(later.id)
    assert sys.stdout is stdout
    with pytest.raises(duly.Refused, match="within its `with` block"):
        sim.advance("1s")


def test_a_scheduler_that_is_running_or_simulated_is_refused(make):
    running, simulated = make(), make()
    for scheduler, state in (running, running), (simulated, duly.testing.simulate(simulated)):
        with state, pytest.raises(duly.Refused), duly.testing.simulate(scheduler):
            pass


def test_async_functions_run_in_a_plain_test_and_in_an_async_one(scheduler):
    @scheduler.task(isolation="loop")
    async def which_loop():
        return id(asyncio.get_running_loop())

    def run_it():
        scheduler.run(which_loop)
        return sim.advance()[0].result

    async def test():
        own = id(asyncio.get_running_loop())
        assert run_it() not in (None, own)
        async with scheduler:
            assert await asyncio.to_thread(run_it) == own
            with pytest.raises(duly.Refused, match="to_thread"):
                sim.advance()

    with duly.testing.simulate(scheduler) as sim:
        assert run_it()
        asyncio.run(test())


@pytest.mark.parametrize("kind", ["session", "connection", "driver"])
def test_what_a_transaction_rolls_back_does_not_run(scheduler, sent, postgres_url, kind):
    def queue(to):
        scheduler.run(remind, params={"to": to}, key=to, connection=app.connection)

    with duly.testing.simulate(scheduler) as sim:
        scheduler.run(remind, params={"to": "kept"}, key="kept")
        with connect(kind, postgres_url) as app:
            queue("rolled back")
            scheduler.cancel(key="kept", connection=app.connection)
            app.rollback()
            queue("committed")
            savepoint = (
                app.connection.transaction
                if isinstance(app.connection, psycopg.Connection)
                else app.connection.begin_nested
            )
            with pytest.raises(OSError), savepoint():
                with savepoint():
                    queue("in a savepoint")
                raise OSError
            assert [run.key for run in scheduler.runs()] == ["committed", "kept"]
            app.commit()
            queue("left open")
        sim.advance()
    assert sent == ["kept", "committed"]


def test_a_context_gives_a_function_what_the_test_chose_and_keeps_what_it_reports():
    ctx = duly.testing.context(
        params={"text": "${env:HOME}"},
        window=("2027-01-04 00:30", "2027-01-04 01:30"),
        timezone="Europe/Berlin",
        positions={"orders": 7},
        connections={"shop": "postgresql://shop/orders"},
    )
    assert isinstance(ctx, duly.Context)
    assert (ctx.window_start, ctx.due_at) == (datetime(2027, 1, 3, 23, 30, tzinfo=UTC), ctx.window_end)
    assert (ctx.business_date, ctx.params) == (date(2027, 1, 4), {"text": "${env:HOME}"})
    ctx.set_position("orders", ctx.position("orders") + 1)
    ctx.save_note("seen", [1])
    ctx.count(read=2)
    ctx.log.warning("%d left", 3)
    assert (ctx.position("orders"), ctx.note("seen"), ctx.connection_url("shop")) == (
        8,
        [1],
        "postgresql://shop/orders",
    )
    assert (ctx.counts["read"], ctx.logged, ctx.sleep(3600)) == (2, [("warning", "3 left")], False)
    ctx.cancel()
    assert ctx.cancelled


def test_a_task_without_a_window_is_told_so():
    with pytest.raises(duly.BadValue, match="has no window"):
        _ = duly.testing.context().window_start
