"""`isolation="loop"`: async functions on the loop that entered `async with scheduler`."""

import asyncio
import sys

import pytest

import duly


async def ended(scheduler, run):
    return await asyncio.to_thread(scheduler.wait, run.id, timeout=60)


def test_a_job_uses_the_applications_own_asyncpg_pool(make, postgres_url):
    import asyncpg

    scheduler, pools = make(), []

    @scheduler.task(isolation="loop")
    async def ask(number):
        print("asking")
        return await pools[0].fetchval("SELECT $1::int + 1", number)

    async def application():
        async with asyncpg.create_pool(postgres_url, min_size=1, max_size=1) as pool, scheduler:
            pools.append(pool)
            run = await ended(scheduler, scheduler.run("ask", params={"number": 41}))
            return run, await pool.fetchval("SELECT 7")

    run, afterwards = asyncio.run(application())
    assert (run.result, afterwards) == (42, 7)
    assert "asking" in [line.text for line in scheduler.logs(run=run.id)]


@pytest.mark.parametrize(
    ("timeout", "ending"),
    [("1h", ("cancelled", "cancelled")), ("0.3s", ("failed", "timeout"))],
    ids=["cancel", "timeout"],
)
def test_a_job_is_cancelled_and_its_run_ends_only_after_its_cleanup(make, timeout, ending):
    scheduler, began, tidied = make(), asyncio.Event(), []

    @scheduler.task(isolation="loop", timeout=timeout)
    async def slow():
        try:
            began.set()
            await asyncio.sleep(600)
        finally:
            await asyncio.sleep(0.2)
            tidied.append(True)

    async def application():
        async with scheduler:
            run = scheduler.run("slow")
            await began.wait()
            if timeout == "1h":
                scheduler.cancel(run.id)
            return await ended(scheduler, run), list(tidied)

    run, tidied_by_then = asyncio.run(application())
    assert ((run.state, run.reason), tidied_by_then) == (ending, [True])


def test_an_exit_in_a_job_fails_its_run_and_spares_the_loop(make):
    scheduler = make()

    @scheduler.task(isolation="loop")
    async def leave():
        sys.exit(3)

    async def application():
        async with scheduler:
            return await ended(scheduler, scheduler.run("leave"))

    assert asyncio.run(application()).exit_code == 3


def test_leaving_the_block_waits_for_the_job_and_calls_that_would_block_it_do_not(make):
    scheduler, began, release = make(), asyncio.Event(), asyncio.Event()

    @scheduler.task(isolation="loop")
    async def slow():
        began.set()
        return await release.wait()

    async def application():
        async with scheduler:
            run = scheduler.run("slow")
            await began.wait()
            with pytest.raises(duly.Refused, match=r"asyncio\.to_thread"):
                scheduler.wait(run.id)
            assert scheduler.stop() is False
            asyncio.get_running_loop().call_later(0.2, release.set)
        return scheduler.show_run(run.id)

    assert asyncio.run(application()).result is True


def test_a_process_without_a_loop_leaves_such_runs_to_one_that_has_it(make, caplog):
    scheduler = make()
    scheduler.task(lambda: None, name="plain", isolation="thread")

    @scheduler.task(isolation="loop", priority=9)
    async def mail():
        return "sent"

    async def application():
        async with scheduler:
            return await ended(scheduler, run)

    run = scheduler.run("mail")
    with scheduler:
        assert scheduler.wait(scheduler.run("plain").id).state == "succeeded"
        assert scheduler.show_run(run.id).state == "queued"
    assert "`async with scheduler`, and not here: mail." in caplog.text
    assert asyncio.run(application()).result == "sent"


def test_only_a_declared_async_function_may_use_the_loop(make):
    with pytest.raises(duly.BadValue, match="is not async"):
        make().task(lambda: None, name="plain", isolation="loop")
    with pytest.raises(duly.InvalidDefinition, match="that a program declares"):
        make().define({"tasks": {"file": {"python": "jobs:mail", "isolation": "loop"}}})


def test_declaring_an_async_function_for_a_thread_warns_of_its_own_loop(make, caplog):
    @make().task(isolation="thread")
    async def mail(): ...

    assert "'mail' has isolation='thread', so it gets an event loop of its own" in caplog.text


def test_a_node_whose_loop_was_closed_leaves_its_runs_to_one_with_a_loop(make, sqlite_store_url):
    scheduler = make(sqlite_store_url)
    scheduler.task(lambda: None, name="plain", isolation="thread")

    @scheduler.task(isolation="loop")
    async def answer():
        return 42

    loop = asyncio.new_event_loop()
    loop.run_until_complete(scheduler.__aenter__())
    loop.close()
    run = scheduler.run(answer)
    scheduler.wait(scheduler.run("plain").id, timeout=60)
    assert "event loop is closed" in scheduler.health()["loop"]
    assert "is running inside `async with scheduler`" in scheduler.show_run(run.id).waiting

    async def application():
        async with scheduler:
            return await ended(scheduler, run)

    assert asyncio.run(application()).result == 42
