"""Warm children as forks of a template: one import serves many tasks, and the forks share nothing."""

import gzip
import logging
import signal
import sys
from pathlib import Path

import psutil
import pytest

from duly.execution.process import template, templates
from tests.support.rig import Rig, is_gone
from tests.support.waiting import wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

JOBS = """
import os, pathlib, time
with open("imports", "a") as counter:
    counter.write("x")

def job(do="None"):
    return eval(do)

def other():
    return "other"

def hold():
    pathlib.Path("held").write_text(str(os.getpid()))
    while not os.path.exists("go"):
        time.sleep(0.01)
    return "done"
"""


def start(rig, task, do="None", function="job", **keys):
    return rig.start({"task": task}, python=f"jobs:{function}", params={"do": do}, **keys)


def call(rig, task, do="None", function="job", **keys):
    return start(rig, task, do, function, **keys).wait().result


def imports(rig):
    return len((rig.folder / "imports").read_text())


def test_a_burst_of_tasks_imports_once_and_each_has_its_own_process(rig):
    rig.write("jobs.py", JOBS)
    runs = [start(rig, f"task{number}", "[os.getpid(), os.getsid(0)]") for number in range(40)]
    found = [run.wait().result for run in runs]
    assert len({pid for pid, session in found if pid == session}) == 40
    assert call(rig, "another", function="other") == "other"
    assert imports(rig) == 1


def test_ordinary_libraries_and_logging_leave_a_module_fit_for_forks(rig):
    ordinary = "import asyncio, httpx, logging, multiprocessing, pydantic, secrets, sqlalchemy\nlogging.info('hello')"
    rig.write("jobs.py", ordinary + JOBS)
    assert len({call(rig, task, "__import__('random').random()") for task in "abc"}) == 3
    assert imports(rig) == 1


UNSAFE = {
    "import sqlite3; x = sqlite3.connect('a.db'); x.execute('CREATE TABLE IF NOT EXISTS t (a)')": "connection open",
    "import socket; x = socket.socketpair()": "connection open",
    "import os; os.dup2(os.open(os.devnull, os.O_WRONLY), 9); os.dup2(9, 2); os.closerange(4, 10)": "connection open",
    "import threading, time; threading.Thread(target=time.sleep, args=[60], daemon=True).start()": "thread",
    "import _thread, time; _thread.start_new_thread(time.sleep, (60,))": "thread",
    "import os; os.posix_spawnp('true', ['true'], {})": "starts a process",
    "import signal; signal.alarm(600)": "timer",
    "import mmap; x = mmap.mmap(-1, 10)": "shared memory",
    "import random; x = random.Random()": "random",
    "import uuid; x = uuid.uuid4()": "random",
    "import secrets; x = secrets.token_hex()": "random",
    "import tempfile; x = tempfile.TemporaryDirectory()": "random",
    "import os; x = f'scratch-{os.getpid()}'": "process id",
}


@pytest.mark.parametrize(("source", "cause"), UNSAFE.items())
def test_what_forks_would_share_is_made_by_each_child(rig, caplog, source, cause):
    caplog.set_level(logging.INFO, "duly")
    rig.write("jobs.py", f"{source}\nIMPORTER = __import__('posix').getpid(){JOBS}")
    assert [call(rig, task, "IMPORTER == os.getpid()") for task in "abc"] == [True] * 3
    (message,) = caplog.messages
    assert cause in message


def test_what_pythons_own_start_opens_is_not_shared_either(rig):
    rig.write("site/sitecustomize.py", "import os, socket\nPAIR, OPENER = socket.socketpair(), os.getpid()")
    rig.write("jobs.py", "import sitecustomize" + JOBS)
    env = {"PYTHONPATH": str(rig.folder / "site")}
    assert [call(rig, task, "sitecustomize.OPENER == os.getpid()", env=env) for task in "abc"] == [True] * 3


def test_streams_that_the_import_kept_write_to_each_run(rig):
    rig.write("jobs.py", f"import sys\nOUT = sys.stdout\nprint('imported'){JOBS}")
    runs = [start(rig, task, f"[print({task!r}, file=OUT), os.system('echo {task}2')]").wait() for task in "ab"]
    assert [sorted(run.texts) for run in runs] == [["a", "a2", "imported"], ["b", "b2"]]


def test_a_crash_has_its_exit_code_and_spares_the_other_forks(rig):
    rig.write("jobs.py", JOBS)
    held = start(rig, "held", function="hold")
    rig.pid("held")
    assert start(rig, "a", "os._exit(7)").wait().outcome.exit_code == 7
    assert "signal 9" in start(rig, "b", "os.killpg(0, 9)").wait().outcome.message
    rig.write("go")
    assert (held.wait().result, imports(rig)) == ("done", 1)


def test_a_cancel_ends_the_daemon_of_its_own_fork_only(rig):
    daemon = """
def daemon(do):
    if not os.fork():
        os.setsid()
        if not os.fork():
            pathlib.Path(do).write_text(str(os.getpid()))
            time.sleep(60)
        os._exit(0)
    os.wait()
    time.sleep(60)
"""
    rig.write("jobs.py", JOBS + daemon)
    runs = {task: start(rig, task, task, "daemon") for task in "ab"}
    pids = {task: rig.pid(task) for task in "ab"}
    assert runs["a"].cancel().ending == ("cancelled", "by_hand")
    assert [is_gone(pids[task]) for task in "ab"] == [True, False]
    runs["b"].cancel()
    assert is_gone(pids["b"])


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP])
def test_a_template_that_dies_or_hangs_costs_no_run(rig, monkeypatch, number):
    monkeypatch.setattr(template, "_ANSWER_SECONDS", 1.0)
    rig.write("jobs.py", JOBS)
    held = start(rig, "held", function="hold")
    parent = psutil.Process(rig.pid("held")).parent()
    parent.send_signal(number)
    wait_for(lambda: parent.status() in (psutil.STATUS_ZOMBIE, psutil.STATUS_STOPPED))
    assert call(rig, "next", "1") == 1
    rig.write("go")
    assert held.wait().result == "done"


def test_an_import_that_hangs_for_one_task_does_not_hold_another(rig, monkeypatch):
    monkeypatch.setattr(templates, "IMPORT_WAIT", 0.2)
    rig.write("jobs.py", JOBS + "if os.path.getsize('imports') == 1:\n    hold()")
    stuck = start(rig, "stuck")
    pid = rig.pid("held")
    assert call(rig, "next", "1") == 1
    assert stuck.cancel().ending == ("cancelled", "by_hand")
    assert is_gone(pid)


def test_a_new_child_gets_changed_code(rig):
    rig.write("jobs.py", "import helper" + JOBS)
    for task in ("old", "newer"):
        rig.write("helper.py", f"WORD = {task!r}")
        assert call(rig, task, "helper.WORD") == task


def test_an_old_import_is_not_handed_out(rig, monkeypatch):
    rig.write("jobs.py", JOBS)
    call(rig, "a")
    monkeypatch.setattr(templates, "MAX_AGE", 0)
    call(rig, "b")
    assert imports(rig) == 2


def test_an_import_sees_the_folder_of_its_own_task(rig):
    rig.write("jobs.py", JOBS + "HERE = pathlib.Path.cwd().name")
    for task in "ab":
        rig.write(f"{task}/mark")
        assert call(rig, task, "HERE", cwd=task) == task


def test_forks_run_exit_handlers_and_flush_files_and_the_template_ends_with_them(tmp_path):
    with Rig(tmp_path) as rig:
        rig.write("jobs.py", JOBS + "import atexit\nKEPT = []\natexit.register(lambda: os.mkdir(KEPT[0]))")
        parent = call(rig, "a", "KEPT.append('a') or os.getppid()")
        call(rig, "b", "KEPT.extend(['b', open('unclosed', 'w')]) or KEPT[1].write('all')")
        rig.launcher.reload()
        wait_for(lambda: not psutil.pid_exists(parent))
    assert [(tmp_path / task).is_dir() for task in "ab"] == [True, True]
    assert (tmp_path / "unclosed").read_text() == "all"


BUFFER = """
import gzip
class Buffer:
    text = ""
    def __del__(self):
        with open("kept", "w") as file:
            file.write(self.text)
"""


@pytest.mark.parametrize(
    ("on_import", "do", "read"),
    [
        ("", "globals().setdefault('it', open('kept', 'w')).write('all')", Path.read_text),
        ("", "vars(os).setdefault('it', open('kept', 'w')).write('all')", Path.read_text),
        (
            "",
            "globals().setdefault('it', gzip.open('kept', 'wt')).write('all')",
            lambda it: gzip.decompress(it.read_bytes()).decode(),
        ),
        ("", "setattr(globals().setdefault('it', Buffer()), 'text', 'all')", Path.read_text),
        ("it = Buffer()", "setattr(it, 'text', 'all')", Path.read_text),
    ],
    ids=["file", "in a library", "gzip", "finalizer", "finalizer from the import"],
)
@pytest.mark.parametrize("forks", [True, False], ids=["fork", "new process"])
def test_a_child_finishes_what_a_job_has_kept_open(tmp_path, monkeypatch, on_import, do, read, forks):
    monkeypatch.setattr(templates, "_can_fork", lambda: forks)
    with Rig(tmp_path) as rig:
        rig.write("jobs.py", BUFFER + on_import + JOBS)
        _, child = call(rig, "a", f"[{do}, os.getpid()]")
        rig.launcher.reload()
        wait_for(lambda: not psutil.pid_exists(child))
    assert read(tmp_path / "kept") == "all"


def test_retired_forks_leave_no_zombies(rig, monkeypatch):
    monkeypatch.setattr("duly.execution.process.pool.MAX_IDLE", 1)
    rig.write("jobs.py", JOBS)
    (parent,) = {call(rig, f"task{number}", "os.getppid()") for number in range(10)}
    wait_for(lambda: len(psutil.Process(parent).children()) == 1)


def test_without_forks_each_task_starts_its_own_interpreter(rig, monkeypatch):
    monkeypatch.setattr(templates, "_can_fork", lambda: False)
    rig.write("jobs.py", JOBS)
    assert len({call(rig, task, "os.getpid()") for task in "aba"}) == imports(rig) == 2
