import logging
import os
import subprocess
import sys
import threading
import venv

import psutil
import pytest

from duly.execution.actions.python.call import why_not_importable
from duly.execution.process import pool
from duly.model.secrets import verbatim
from duly.timing.instants import HOUR, MINUTE
from tests.support.declared import IN_THREAD, program_with
from tests.support.rig import NOON, WINDOW, Rig, is_gone
from tests.support.waiting import wait_for


@pytest.fixture(params=["process", "thread"])
def call(request, rig, monkeypatch):
    """Starts the function `job` of some source, under each isolation."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(logging.root, "level", logging.INFO)

    def call(source, facts=None, **keys):
        rig.write("the_jobs.py", source)
        return rig.start(facts, python="the_jobs:job", isolation=request.param, **keys)

    yield call
    sys.modules.pop("the_jobs", None)


def test_a_function_gets_the_parameters_that_it_names(call):
    assert call("def job(a, b=2): return [a, b]", params={"a": 1, "other": 3}).wait().result == [1, 2]


def test_an_async_function_is_awaited(call):
    source = "import asyncio\nasync def job(**params):\n await asyncio.sleep(0)\n return params"
    assert call(source, params={"a": 1}).wait().result == {"a": 1}


def test_the_context_tells_the_facts_of_the_run(call, rig):
    rig.connections["plant"] = "sqlite:///plant.db"
    source = """
        def job(ctx):
            times = [str(ctx.due_at.astimezone(ctx.timezone)), str(ctx.window.start)]
            return [ctx.task, ctx.attempt, *times, ctx.previous_result, ctx.cause, ctx.connection_url("plant")]
    """
    assert call(source, {"window": WINDOW, "previous_result": 7, "cause": {"task": "a"}}).wait().result == [
        *("job", 1, "2027-01-01 13:00:00+01:00", "2027-01-01 11:00:00+00:00"),
        *(7, {"task": "a"}, f"sqlite:///{rig.folder}/plant.db"),
    ]


def test_prints_and_logging_land_in_order_with_their_levels(call):
    source = """
        import logging, sys
        def job(ctx):
            print("one")
            logging.getLogger(__name__).info("%s", "two")
            print("three", file=sys.stderr)
            logging.error("four")
            ctx.log.notice("five")
            ctx.log.debug("six")
            ctx.log.trace("seven")
            print("eight", end="")
    """
    run = call(source).wait()
    assert run.texts == ["one", "two", "three", "four", "five", "six", "seven", "eight"]
    levels = [line.level for line in run.lines]
    assert levels == ["info", "info", "warning", "error", "notice", "debug", "trace", "info"]


def test_an_exception_fails_the_run_with_a_masked_traceback(call, monkeypatch):
    monkeypatch.setenv("KEY", "opensesame")
    run = call("def job(key): raise KeyError(key + ' at ftp://me:pass@host')", params={"key": "${env:KEY}"}).wait()
    assert (*run.ending, run.outcome.message) == ("failed", "exception", "KeyError: '*** at ftp://me:***@host'")
    assert "the_jobs.py" in run.texts[1]
    assert "opensesame" not in "".join(run.texts)


def test_a_failed_import_fails_the_run_and_a_mended_one_is_picked_up(call):
    run = call("import no_such_package").wait()
    assert run.outcome.message == "ModuleNotFoundError: No module named 'no_such_package'"
    assert "Traceback (most recent call last):" in run.texts
    assert call("def job(): return 'mended'").wait().result == "mended"


@pytest.mark.parametrize("value", ["object()", "float('nan')", "'x' * 70_000"])
def test_a_result_that_cannot_be_kept_is_dropped_with_a_warning(call, value):
    run = call(f"def job(): return {value}").wait()
    assert run.result is None
    assert [line.level for line in run.lines] == ["warning"]


@pytest.mark.parametrize(("code", "ending"), [(0, ("succeeded", None)), (3, ("failed", "exit_code"))])
def test_sys_exit_counts_as_for_a_command(call, code, ending):
    assert call(f"import sys\ndef job(): sys.exit({code})").wait().ending == ending


def test_counts_add_up_and_the_latest_progress_shows_live(call):
    source = """
        def job(ctx):
            for _ in range(3):
                with ctx.reading():
                    ctx.count(read=2, written=1)
            ctx.progress(1, 4)
            ctx.sleep(600)
    """
    run = call(source)
    wait_for(lambda: run.measures and run.measures[-1].progress == 0.25)
    measures = run.cancel().outcome.measures
    assert (measures.rows_read, measures.rows_written, measures.errors) == (6, 3, None)
    assert measures.read_time is not None
    assert run.ending == ("cancelled", "by_hand")


def test_a_cancel_reaches_an_async_function(call):
    source = """
        import asyncio
        async def job():
            try:
                print("waiting")
                await asyncio.sleep(600)
            finally:
                print("tidied")
    """
    run = call(source)
    wait_for(lambda: run.texts)
    assert run.cancel().ending == ("cancelled", "by_hand")
    assert run.texts == ["waiting", "tidied"]


def test_positions_count_only_on_success_and_notes_outlive_an_attempt(call):
    source = """
        def job(ctx):
            ctx.position("idle")
            ctx.set_position("busy", ctx.position("busy").replace(minute=30))
            if not ctx.note("seen"):
                ctx.save_note("seen", True)
                raise OSError
    """
    facts = {"window": WINDOW, "lookback": MINUTE, "positions": {"busy": NOON - 2 * HOUR}}
    run = call(source, facts).wait()
    assert (run.outcome.state, run.outcome.positions) == ("failed", None)
    assert run.again().outcome.positions == {"idle": WINDOW[0] + MINUTE, "busy": NOON - 90 * MINUTE}


def test_parameters_by_hand_reach_a_function_unresolved_and_open_no_secret(call, monkeypatch):
    monkeypatch.setenv("KEY", "opensesame")
    source = "def job(ctx, url): return ctx.connection_url(url)[::-1]"
    assert call(source, {"params": verbatim({"url": "db://${env:KEY}"})}).wait().result[::-1] == "db://${env:KEY}"


def test_a_huge_log_message_is_capped_like_any_output(call):
    run = call("def job(ctx): ctx.log.error('first' + 'x' * 10**7 + 'last')").wait()
    assert (run.texts[0][:5], run.texts[-1][-4:], run.lines[-1].level) == ("first", "last", "error")
    assert sum(map(len, run.texts)) <= 1024 * 1024 + 100


def test_setup_is_called_once(call):
    source = "calls = []\ndef prepare(): calls.append(1)\ndef job(): return len(calls)"
    assert [call(source, setup="the_jobs:prepare").wait().result for _ in range(2)] == [1, 1]


def test_a_child_is_reused_until_a_reload(rig):
    rig.write("jobs.py", "import os\ndef job(): return [os.getpid(), 'old']")
    pid, _ = rig.run(python="jobs:job").result
    rig.write("jobs.py", "import os\ndef job(): return [os.getpid(), 'newer']")
    assert rig.run(python="jobs:job").result == [pid, "old"]
    rig.launcher.reload()
    assert rig.run(python="jobs:job").result[1] == "newer"
    wait_for(lambda: is_gone(pid))


def test_a_busy_child_finishes_before_a_reload_replaces_it(rig):
    source = """
        import os, time
        def job():
            print("begun")
            while not os.path.exists("go"):
                time.sleep(0.01)
            return os.getpid()
    """
    rig.write("jobs.py", source)
    run = rig.start(python="jobs:job")
    wait_for(lambda: run.texts)
    rig.launcher.reload()
    rig.write("go")
    assert run.wait().result != rig.run(python="jobs:job").result


def test_an_idle_child_is_reaped(rig, monkeypatch):
    monkeypatch.setattr("duly.execution.process.pool.IDLE_SECONDS", 0.05)
    pid = rig.run(python="os:getpid").result
    wait_for(lambda: not psutil.pid_exists(pid))


def test_a_child_that_died_while_idle_costs_no_run(rig):
    psutil.Process(pid := rig.run(python="os:getpid").result).kill()
    wait_for(lambda: is_gone(pid))
    assert rig.run(python="os:getpid").result != pid


@pytest.mark.parametrize("crash", ["os._exit(0)", "os.kill(os.getpid(), 9)"])
def test_a_crash_fails_only_its_own_run(rig, crash):
    rig.write("jobs.py", f"import os\ndef crash(): {crash}\ndef job(): return 1")
    assert rig.run(python="jobs:crash").ending == ("failed", "crashed")
    assert rig.run(python="jobs:job").result == 1


@pytest.mark.slow
def test_a_timeout_kills_a_function_that_will_not_stop_and_its_children(rig):
    source = """
        import os, subprocess, time
        def job():
            print(os.getpid(), subprocess.Popen(["sleep", "600"], start_new_session=True).pid)
            while True:
                try:
                    time.sleep(600)
                except BaseException:
                    print("ignored")
    """
    rig.write("jobs.py", source)
    rig.run(python="os:getpid")  # so that the time is not spent on starting a child
    run = rig.run(python="jobs:job", timeout="1.5s")
    assert (*run.ending, run.texts[1]) == ("failed", "timeout", "ignored")
    assert all(is_gone(int(pid)) for pid in run.texts[0].split())


def test_modules_of_one_name_in_two_folders_do_not_mix(rig):
    for name in "ab":
        rig.write(f"{name}/jobs.py", f"def job(): return {name!r}")
    assert [rig.run(python="jobs:job", folder=str(rig.folder / name)).result for name in "aba"] == list("aba")


def test_threads_refuse_a_second_module_of_one_name(rig, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in "ab":
        rig.write(f"{name}/twin.py", f"def job(): return {name!r}")
    first, second = (rig.run(python="twin:job", isolation="thread", folder=str(rig.folder / name)) for name in "ab")
    del sys.modules["twin"]
    assert first.result == "a"
    assert "already knows another module 'twin'" in second.outcome.message


def test_env_and_cwd_of_one_call_never_reach_another(rig):
    source = """
        import os
        AT_IMPORT = os.environ.get("A")
        def job(): return [AT_IMPORT, os.environ.get("LEFT"), os.path.basename(os.getcwd())]
        def litter(): os.environ["LEFT"] = "x"; os.chdir("/")
    """
    rig.write("jobs.py", source)
    rig.write("inner/mark")
    assert rig.run(python="jobs:job", env={"A": "1"}, cwd="inner").result == ["1", None, "inner"]
    rig.run(python="jobs:litter")
    assert rig.run(python="jobs:job").result == [None, None, rig.folder.name]


def test_output_of_subprocesses_and_forks_is_captured(rig):
    source = """
        import logging, multiprocessing, os
        def square(n):
            print("forked")
            return n * n
        def job():
            os.system("echo from a shell")
            logging.debug("ours")
            with multiprocessing.get_context("fork").Pool(2) as pool:
                return pool.map(square, [2, 3])
    """
    rig.write("jobs.py", source)
    run = rig.run(python="jobs:job")
    assert (run.result, sorted(run.texts)) == ([4, 9], ["forked", "forked", "from a shell", "ours"])


def test_a_fork_that_is_terminated_at_once_ends(rig):
    source = """
        import os, signal, time
        def terminate():
            if not (pid := os.fork()):
                time.sleep(1)
                os._exit(0)
            os.kill(pid, signal.SIGTERM)
            return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        def job(): return [terminate() for _ in range(10)]
    """
    rig.write("jobs.py", source)
    assert rig.run(python="jobs:job").result == [-15] * 10


def test_another_environment_needs_no_duly(rig):
    venv.create(rig.folder / "other", symlinks=True)
    source = """
        import importlib.util, sys
        import duly
        def job(ctx):
            return [sys.prefix, importlib.util.find_spec("pydantic") is None, ctx.task]
    """
    rig.write("jobs.py", source)
    assert rig.run(python="jobs:job", interpreter="other").result == [str(rig.folder / "other"), True, "job"]
    assert rig.run(python="jobs:job", interpreter="missing/python").ending == ("failed", "could_not_start")


def test_a_registered_function_is_called_directly_in_a_thread(tmp_path):
    with Rig(tmp_path, program=program_with(lambda: os.getpid())) as rig:
        assert rig.run(**IN_THREAD).result == os.getpid()


def test_threads_keep_their_prints_apart_from_each_other_and_from_the_program(tmp_path, capsys):
    together = threading.Barrier(3)

    def job(word):
        together.wait()
        print(word)

    with Rig(tmp_path, program=program_with(job)) as rig:
        runs = [rig.start(**IN_THREAD, params={"word": word}) for word in "ab"]
        job("the program")
        assert [run.wait().texts for run in runs] == [["a"], ["b"]]
    assert capsys.readouterr().out == "the program\n"


SCRIPT = """
    import os, pathlib, sys
    from tests.support.rig import Rig
    from duly.app.import_guard import in_warm_child

    def job():
        return [__name__, in_warm_child()]

    def linger():
        pathlib.Path("warm").write_text(str(os.getpid()))
        os.system("sleep 600 & echo $! > grandchild; wait")

    if __name__ == "__main__":
        with Rig(pathlib.Path.cwd()) as rig:
            print(rig.run(python="__main__:job").result, in_warm_child(), flush=True)
            rig.start(python="__main__:linger")
            detach = "import os,time; os.setsid(); print(os.getpid(), flush=True); time.sleep(600)"
            rig.run(command=f"trap '' TERM; echo $$ > shell; ({sys.executable} -c '{detach}' > daemon &); sleep 600")
"""


@pytest.mark.slow
def test_a_script_runs_its_own_functions_and_its_jobs_die_with_it(rig, pytestconfig):
    script = rig.write("script.py", SCRIPT)
    env = {**os.environ, "PYTHONPATH": str(pytestconfig.rootpath)}
    with subprocess.Popen([sys.executable, script], cwd=rig.folder, env=env, stdout=subprocess.PIPE) as worker:
        try:
            assert worker.stdout.readline() == b"['__duly_main__', True] False\n"
            pids = [rig.pid(name) for name in ("warm", "grandchild", "shell", "daemon")]
            pids += [child.pid for child in psutil.Process(worker.pid).children()]
        finally:
            worker.kill()
    wait_for(lambda: all(map(is_gone, pids)), "the guard to end the jobs, and itself")


def test_closing_leaves_no_process_and_no_descriptor(tmp_path):
    us = psutil.Process()
    children, descriptors = set(us.children()), us.num_fds()
    with Rig(tmp_path) as rig:
        for keys in ({"python": "os:getpid"}, {"command": "cat", "stdin": "x"}, {"command": ["no-such-program"]}):
            rig.run(**keys)
    assert set(us.children()) <= children
    assert us.num_fds() <= descriptors


def test_functions_that_a_child_cannot_import_are_told_apart():
    def nested(): ...

    assert why_not_importable(is_gone) is None
    assert "lambda" in why_not_importable(lambda: None)
    assert "inside another function" in why_not_importable(nested)
    source = "from duly.execution.actions.python.call import *\ndef f(): ...\nprint(why_not_importable(f))"
    assert b"interactive" in subprocess.check_output([sys.executable, "-c", source])


def test_more_children_than_cores_all_get_their_start(rig, monkeypatch):
    monkeypatch.setattr(pool, "_STARTS_AT_ONCE", 1)
    source = """
        import os, pathlib, time
        def job():
            pathlib.Path(f"{os.getpid()}.here").touch()
            while len(list(pathlib.Path().glob("*.here"))) < 4:
                time.sleep(0.01)
            return os.getpid()
    """
    rig.write("meeting.py", source)
    runs = [rig.start(python="meeting:job") for _ in range(4)]
    assert len({run.wait().result for run in runs}) == 4
