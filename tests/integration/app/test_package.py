import inspect
import pydoc
import re
import subprocess
import sys

import pytest

import duly
from tests.support.user_programs import python, write


def test_importing_duly_and_naming_context_needs_only_the_standard_library(tmp_path):
    program = """
        import sys
        before = set(sys.modules)
        import duly
        duly.Context, duly.Window, duly.DulyError
        loaded = {name.partition(".")[0] for name in set(sys.modules) - before}
        print({name for name in loaded - sys.stdlib_module_names if not name.startswith("_")})
    """
    assert python(tmp_path, write(tmp_path / "script.py", program)) == "{'duly'}\n"


def test_every_public_name_is_what_it_says():
    names = [name for name in duly.__all__ if name != "__version__"]
    assert [getattr(duly, name).__name__ for name in names] == names


def test_the_scheduler_hides_nothing_of_the_service_by_accident():
    from duly.service.facade import Service

    own = {*vars(duly.Scheduler), *vars(duly.Scheduler("sqlite://"))}
    assert {name for name in own if hasattr(Service, name) and not name.startswith("__")} == {
        "acting_as",
        "define",
        "run",
        "run_many",
    }


def test_the_methods_of_the_facade_are_ordinary_ones():
    class Counting(duly.Scheduler):
        calls = 0

        def pause(self, *names, **keys):
            self.calls += 1
            return super().pause(*names, **keys)

    scheduler = Counting("sqlite://")
    scheduler.define(definitions={"tasks": {"job": {"command": "true"}}})
    other = scheduler.acting_as(duly.Actor("ann"))
    assert (other.pause("job"), other.calls, type(other)) == (["job"], 1, Counting)
    assert scheduler.show(task="job").paused_by == "ann" != scheduler.actor.name
    assert list(inspect.signature(scheduler.cancel).parameters) == ["run_id", "reason", "key", "connection"]
    assert "Cancel a run" in pydoc.render_doc(duly.Scheduler)


@pytest.mark.slow
def test_mypy_sees_the_types_from_a_users_program(tmp_path):
    program = """
        from datetime import UTC, datetime
        from typing import assert_type
        import duly

        scheduler = duly.Scheduler("sqlite://", concurrency=2)
        nightly = duly.Schedule(cron="30 2 * * *")

        @scheduler.task(schedule=nightly, retries=3)
        def poll(ctx: duly.Context) -> int:
            assert_type(ctx.window, duly.Window | None)
            assert_type(ctx.window_start, datetime)
            return ctx.attempt

        @scheduler.task
        def bare(region: str) -> str:
            return region

        with scheduler as started:
            assert_type(started.wait(started.run("poll").id), duly.RunDetail)
        assert_type(bare("south"), str)
        assert_type(nightly.next_after(datetime.now(UTC)), datetime | None)
        bare(1)  # wrong
        assert_type(scheduler.cancel(1, reason="no need"), duly.RunView)
        scheduler.cancel(1, reson="no need")  # wrong
        duly.Sheduler  # wrong
        duly.Scheduler(concurency=2)  # wrong
        with duly.testing.simulate(scheduler) as sim:
            assert_type(sim.advance("1h"), list[duly.RunDetail])
            poll(duly.testing.context())
        duly.Schedule(evry="1h")  # wrong
        scheduler.task(isolation="threads")  # wrong
    """
    script = write(tmp_path / "program.py", program)
    # Following Duly's dependencies would take ten times as long.
    write(tmp_path / "mypy.ini", "[mypy]", "follow_imports = skip", "[mypy-duly.*]", "follow_imports = silent")
    command = [sys.executable, "-m", "mypy", "--strict", script.name]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    wrong = {number for number, line in enumerate(script.read_text().splitlines(), 1) if line.endswith("# wrong")}
    assert set(map(int, re.findall(r":(\d+): error", report))) == wrong, report
