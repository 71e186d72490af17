import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

import duly
from tests.support.user_programs import DULY, lines, python, running, write
from tests.support.waiting import wait_for

HEAD = """
    import asyncio, os, sys, time
    from pathlib import Path
    import duly

    scheduler = duly.Scheduler()

    def note(name, text="."):
        with open(name, "a") as file:
            print(text, file=file)

    def until(condition):
        while not condition():
            time.sleep(0.02)
"""
SAMPLE = """
    import time
    import duly

    scheduler = duly.Scheduler("sqlite:///jobs.db")

    @scheduler.task(schedule="every 10s", window={"start": "*-1d"})
    def poll(ctx: duly.Context) -> None:
        ctx.count(read=120, written=120)

    def work():
        print("body", file=open("trace", "a"))
        while not scheduler.runs("poll", state="ended"):
            time.sleep(0.02)
"""
AFTER = 'print("after", file=open("trace", "a"))'


@pytest.mark.parametrize(
    "ending",
    [
        f"if __name__ == '__main__':\n    with scheduler:\n        work()\n    {AFTER}",
        f"with scheduler:\n    work()\n{AFTER}",
        f"scheduler.start()\nwork()\n{AFTER}",
        f"scheduler.wait(scheduler.run('poll').id)\nwork()\n{AFTER}",
    ],
    ids=["guarded", "with", "start", "run"],
)
def test_a_script_does_its_own_work_once_with_or_without_a_guard(tmp_path, ending):
    python(tmp_path, write(tmp_path / "script.py", SAMPLE, ending))
    (run,) = duly.Scheduler(f"sqlite:///{tmp_path}/jobs.db").runs("poll", state="ended")
    assert (run.state, run.message, run.rows_read) == ("succeeded", None, 120)
    assert lines(tmp_path / "trace") == ["body", "after"]


def test_a_child_loads_the_store_only_for_a_job_that_uses_it(tmp_path, store_url):
    jobs = """
        @scheduler.task
        async def light():
            await asyncio.sleep(0)
            return [name for name in ("sqlalchemy", "pydantic") if name in sys.modules]

        @scheduler.task()
        def chain():
            return [isinstance(scheduler, duly.Scheduler), scheduler.run("light").task, len(scheduler.nodes())]

        scheduler.start()
    """
    write(tmp_path / "jobs.py", HEAD, jobs)
    main = "from jobs import scheduler as s\nfor name in 'light', 'chain': print(s.wait(s.run(name).id).result)"
    assert python(tmp_path, "-c", main, DULY_DATABASE_URL=store_url) == "[]\n[True, 'light', 1]\n"


def test_a_script_that_never_stops_its_scheduler_finishes_its_jobs(tmp_path):
    program = """
        @scheduler.task
        def late():
            note("done")

        def afterwards():
            threading.main_thread().join()
            scheduler.run("late")
            until(lambda: scheduler.runs(state="running,ended"))

        scheduler.start()
        threading.Thread(target=afterwards).start()
    """
    python(tmp_path, write(tmp_path / "script.py", "import threading", HEAD, program))
    assert [(run.state, run.message) for run in duly.Scheduler().runs()] == [("succeeded", None)]


def test_a_subclass_keeps_its_methods_in_a_child(tmp_path):
    program = """
        class Ours(duly.Scheduler):
            def tasks(self):
                return [task.name for task in super().tasks()]

        ours = Ours("sqlite:///ours.db")

        @ours.task
        def look():
            return ours.tasks()

        print(ours.wait(ours.run("look").id).result)
    """
    assert python(tmp_path, write(tmp_path / "script.py", HEAD, program)) == "['look']\n"


def test_processes_that_start_together_on_a_fresh_store_run_each_occurrence_once(tmp_path, database_url):
    program = """
        @scheduler.task(schedule={"every": "1s", "overlap": "allow"}, isolation="thread")
        def tick(ctx):
            note("ticks", ctx.due_at)

        note("ready")
        until(Path("go").exists)
        scheduler.serve()
    """
    script = write(tmp_path / "script.py", HEAD, program)
    observer = duly.Scheduler(database_url)
    with ExitStack() as stack:
        processes = [
            stack.enter_context(running(tmp_path, sys.executable, script, DULY_DATABASE_URL=database_url))
            for _ in range(3)
        ]
        wait_for(lambda: len(lines(tmp_path / "ready")) == 3)
        (tmp_path / "go").touch()
        wait_for(lambda: len(lines(tmp_path / "ticks")) >= 2 and len(observer.nodes()) == 3)
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert sorted(lines(tmp_path / "ticks")) == sorted(str(run.due_at) for run in observer.runs(state="succeeded"))
    assert len(set(lines(tmp_path / "ticks"))) == len(lines(tmp_path / "ticks"))
    assert len(observer.history("tick")) == 1
    assert lines(tmp_path / "output.log") == []
    observer.stop()


@pytest.mark.parametrize("patient", [True, False], ids=["one signal", "two"])
def test_serve_waits_for_its_jobs_until_a_second_signal(tmp_path, patient):
    program = """
        @scheduler.task(schedule="every 1h")
        def slow():
            note("began")
            until(Path("go").exists)

        scheduler.serve()
    """
    with running(tmp_path, sys.executable, write(tmp_path / "script.py", HEAD, program)) as process:
        wait_for((tmp_path / "began").exists)
        process.send_signal(signal.SIGINT)
        wait_for(lambda: "Signal again" in (tmp_path / "output.log").read_text())
        (tmp_path / "go").touch() if patient else process.terminate()
        assert process.wait(30) == 0
    assert [run.state for run in duly.Scheduler().runs()] == ["succeeded" if patient else "running"]


def test_a_fork_has_a_node_of_its_own_and_leaves_its_parents_alone(tmp_path, store_url):
    program = """
        @scheduler.task(isolation="thread")
        def whose():
            return os.getpid()

        def fork(work):
            if not (pid := os.fork()):
                work()
                sys.exit()
            assert os.waitpid(pid, 0)[1] == 0

        def work():
            assert not scheduler.is_running
            with scheduler:
                assert scheduler.wait(scheduler.run("whose").id).result == os.getpid()

        scheduler.apply_declared()
        fork(work)
        with scheduler:
            fork(scheduler.stop)
            print(scheduler.wait(scheduler.run("whose").id).result == os.getpid(), scheduler.health())
    """
    assert python(tmp_path, write(tmp_path / "script.py", HEAD, program), DULY_DATABASE_URL=store_url) == "True {}\n"


def test_serve_app_runs_a_module_that_starts_itself_and_reload_brings_new_code(tmp_path):
    program = """
        @scheduler.task
        def version():
            return "old"

        scheduler.start()
    """
    module = write(tmp_path / "jobs.py", HEAD, program)
    observer = duly.Scheduler()
    with running(tmp_path, DULY, "serve", "--app", "jobs:scheduler", "--roles", "scheduler,worker") as process:
        wait_for(lambda: observer.live_roles() == {"scheduler", "worker"})
        assert len(observer.nodes(all=True)) == 1
        assert observer.wait(observer.run("version").id).result == "old"
        module.write_text(module.read_text().replace('"old"', '"newer"'))
        assert observer.wait(observer.run("version").id).result == "old"
        subprocess.run([DULY, "reload"], check=True)
        wait_for(lambda: observer.wait(observer.run("version").id).result == "newer")
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("reference", "ending", "message"),
    [
        ("absent:scheduler", "", "No module named 'absent'"),
        (":scheduler", "", "names no module"),
        ("user_jobs.py:note", "", "Write --app user_jobs:scheduler."),
        ("user_jobs", "scheduler.serve()", "user_jobs.py:16: Duly imports this module"),
        ("user_jobs", "with scheduler: note('body')", "if __name__"),
    ],
)
def test_an_app_that_cannot_be_served_says_why(tmp_path, monkeypatch, reference, ending, message):
    from duly.app.app_loader import load_program

    write(tmp_path / "user_jobs.py", HEAD, ending)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(duly.DulyError) as refusal:
        load_program(reference)
    sys.modules.pop("user_jobs", None)
    assert message in str(refusal.value)
    assert not (tmp_path / "default.db").exists()
