import json

import pytest

import duly
from tests.support.user_programs import python, write

JOBS = """
    import asyncio, contextvars, os
    import duly

    scheduler = duly.Scheduler("sqlite:///jobs.db")
    tenant = contextvars.ContextVar("tenant")

    def plain():
        return [tenant.get(), os.getpid()]

    async def waiting():
        await asyncio.sleep(0)
        return plain()

    for isolation in "process", "thread":
        scheduler.task(plain, name=f"plain-{isolation}", isolation=isolation)
    for isolation in "process", "thread", "loop":
        scheduler.task(waiting, name=f"async-{isolation}", isolation=isolation)
"""
MAIN = """
    import asyncio, json, os
    from jobs import scheduler, tenant

    @scheduler.middleware
    def outer(ctx, call):
        token = tenant.set(ctx.task)
        try:
            return ["outer", os.getpid(), *call()]
        finally:
            tenant.reset(token)

    @scheduler.middleware
    async def inner(ctx, call):
        return ["inner", *await call()]

    async def main():
        async with scheduler:
            runs = [await asyncio.to_thread(scheduler.wait, scheduler.run(name).id) for name in scheduler.declared]
        print(json.dumps([os.getpid(), {run.task: run.result or run.message for run in runs}]))

    if __name__ == "__main__":
        asyncio.run(main())
"""


@pytest.mark.slow
def test_middleware_of_another_module_wraps_each_kind_of_function_in_its_own_process(tmp_path):
    write(tmp_path / "jobs.py", JOBS)
    host, results = json.loads(python(tmp_path, write(tmp_path / "main.py", MAIN)))
    assert len(results) == 5
    for task, result in results.items():
        pid = result[-1]
        assert result == ["outer", pid, "inner", task, pid]
        assert (pid != host) == task.endswith("process")


def test_middleware_sees_each_attempt_and_its_exception(make):
    scheduler, seen = make(), []

    @scheduler.middleware
    def watch(ctx, call):
        try:
            return call()
        except ZeroDivisionError:
            seen.append(ctx.attempt)
            raise

    scheduler.task(lambda: 1 / 0, name="job", isolation="thread", retries={"count": 1, "delay": "0.01s"})
    assert scheduler.wait(scheduler.run("job").id).state == "failed"
    assert seen == [1, 2]


def test_the_log_says_so_when_middleware_never_calls_the_function(make):
    scheduler = make()
    scheduler.middleware(lambda ctx, call: None)
    scheduler.task(lambda: None, name="job", isolation="thread")
    run = scheduler.wait(scheduler.run("job").id)
    assert any("was not called" in line.text for line in scheduler.logs(run=run.id))


def test_middleware_that_cannot_work_is_refused_where_it_is_declared(make):
    before, after = make(), make()
    before.middleware(lambda ctx, call: call())
    after.task(json.dumps)
    for declare in lambda: before.task(json.dumps), lambda: after.middleware(lambda ctx, call: call()):
        with pytest.raises(duly.BadValue, match="child process, which cannot import the middleware"):
            declare()
    with pytest.raises(duly.BadValue, match=r"\(ctx, call\)"):
        make().middleware(lambda call: call())
    with make() as started, pytest.raises(duly.Refused, match="before start"):
        started.middleware(lambda ctx, call: call())
