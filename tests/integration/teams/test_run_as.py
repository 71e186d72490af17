"""What a task under `run_as` gets of the worker, and what is refused because it cannot be confined."""

import os
import pwd
import sys
from contextlib import closing

import pytest

from tests.support.teams import needs_root
from tests.support.triggers import Watcher
from tests.support.world import World

pytestmark = needs_root


@pytest.fixture
def world(sqlite_world):
    return sqlite_world


def run(world, team, limits=None, shared=None, **keys):
    shared = {"projects": {"web": limits or team.limits}, **(shared or {})}
    world.save(shared, job={"project": "web", "folder": str(team.folder), **keys})
    return finish(world)


def finish(world):
    started = world.run("job")
    world.work(really=True)
    return world.show_run(started.id)


def output(world):
    return [line.text for line in world.logs("job") if line.level == "info"]


def test_a_command_has_the_account_and_none_of_the_workers_variables(world, web, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "of-the-store")
    ended = run(world, web, command="id -u > out; id -G >> out; env >> out", env={"OWN": "${env:WEB_WORD}"})
    assert ended.state == "succeeded"
    uid, groups, *lines = (web.folder / "out").read_text().splitlines()
    entry, variables = pwd.getpwnam(web.account), dict(line.split("=", 1) for line in lines)
    assert (int(uid), {*map(int, groups.split())}) == (entry.pw_uid, {*os.getgrouplist(web.account, entry.pw_gid)})
    assert (variables["OWN"], variables["HOME"], variables["DULY_TASK"]) == (web.word, entry.pw_dir, "job")
    others = {name for name in variables if not name.startswith("DULY_")} - {"_", "SHLVL"}
    assert others == {"PATH", "HOME", "USER", "LOGNAME", "PWD", "OWN"}
    assert not any("store" in name.lower() or "database" in name.lower() for name in variables)


def test_a_function_has_the_account_and_cannot_become_root_again(world, web, public_python, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "of-the-store")
    uids, groups, variables = run(world, web, python="jobs:identity").result
    assert {*uids} == {pwd.getpwnam(web.account).pw_uid} and 0 not in groups
    assert {*variables} - {"LC_CTYPE", "__CF_USER_TEXT_ENCODING"} == {
        "PATH",
        "HOME",
        "USER",
        "LOGNAME",
        "DULY_JOB_MARK",
    }


def test_a_child_of_a_project_without_limits_is_not_used_again(world, web, public_python):
    assert run(world, web, {"description": "none yet"}, python="jobs:identity").result[0][0] == 0
    assert run(world, web, python="jobs:identity").result[0][0] != 0


def test_a_task_without_a_folder_starts_at_home_and_not_where_the_worker_is(world, web):
    home = os.path.realpath(pwd.getpwnam(web.account).pw_dir)
    ended = run(world, web, command='echo "\\"$(pwd -P)\\"" > "$DULY_OUTPUT_FILE"', folder=None)
    assert ended.result == home
    assert run(world, web, command='echo "\\"$(pwd -P)\\"" > "$DULY_OUTPUT_FILE"', cwd="~").result == home


@pytest.mark.parametrize("path", ["{store}", "/proc/{pid}/environ", "/proc/{pid}/cwd/pyproject.toml"])
def test_neither_the_store_nor_the_worker_can_be_read(world, web, path):
    path = path.format(store=world.store.dialect.path, pid=os.getpid())
    assert run(world, web, command=["cat", path]).reason == "exit_code"
    assert "cannot be resolved" in run(world, web, command=["echo", f"${{file:{path}}}"]).message


def test_a_store_that_the_account_could_open_stops_its_runs(public, web):
    with closing(World(f"sqlite:///{public}/store.db")) as world:
        assert run(world, web, command="true").state == "succeeded"
        (public / "store.db").chmod(0o644)
        assert f"who can open {public}/store.db and so reach the store" in finish(world).message
        (public / "store.db").chmod(0o600)
        public.chmod(0o777)
        assert f"who can replace what is in {public}" in finish(world).message


def test_a_listed_connection_keeps_secrets_that_the_project_cannot_read(world, web, finance, public_python):
    (hidden := finance.folder / "place").write_text(f"{web.folder}/data.db")
    shared = {"connections": {"web-db": f"sqlite:///${{file:{hidden}}}"}}
    assert run(world, web, None, shared, python="jobs:query", params={"connection": "web-db"}).result == web.word


def test_a_relative_file_in_a_connection_is_read_as_the_account(world, web, finance, public_python):
    (web.folder / "place").symlink_to(finance.file)
    shared = {"connections": {"web-db": "sqlite:///${file:place}"}}
    ended = run(world, web, None, shared, python="jobs:query", params={"connection": "web-db"})
    assert "Permission denied" in ended.message


def test_a_pipe_as_a_secret_holds_nothing_up(world, web):
    os.mkfifo(web.folder / "pipe")
    assert "is not a plain file" in run(world, web, command="echo ${file:pipe}").message


def test_a_script_that_the_account_cannot_read_is_not_quoted(world, web, finance):
    script = finance.write("script", "#!/secret-interpreter\n")
    ended = run(world, web, command=str(script))
    assert ended.exit_code in (126, 127) and "secret-interpreter" not in ended.message


def test_what_a_function_prints_logs_counts_and_raises_arrives(world, web, public_python):
    web.write(
        "noisy.py",
        "import sys\ndef go(ctx):\n    sys.stdout.buffer.write(b'caf\\xc3\\xa9\\n'); sys.stdout.flush()\n"
        "    ctx.log.info('x' * 70_000)\n    ctx.count(read=3); ctx.progress(1, 2)\n"
        "    ctx.save_note('k', {'a': [1]}); assert ctx.note('k') == {'a': [1]}\n"
        "    with ctx.reading(): raise KeyError('gone\\udcff')\n",
    )
    ended = run(world, web, python="noisy:go")
    assert (ended.reason, ended.rows_read) == ("exception", 3) and "KeyError" in ended.message
    assert "café" in output(world)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("ctx._worker.ask('__reduce__')", "a job cannot ask for '__reduce__'"),
        ("ctx._worker.log('loud', 'x'); ctx.sleep(30)", "not valid"),
        ("ctx._worker.measure({'progress': 'half'}); ctx.sleep(30)", "not valid"),
        ("os.write(ctx._worker._channel.fd, b'\\0\\0\\0\\1N'); ctx.sleep(30)", "not valid"),
        ("os.write(ctx._worker._channel.fd, b'\\xff' * 8); ctx.sleep(30)", "not valid"),
    ],
)
def test_the_worker_acts_on_no_message_that_is_not_valid(world, web, public_python, code, words):
    web.write("odd.py", f"import os\ndef go(ctx):\n    {code}\n")
    ended = run(world, web, python="odd:go")
    assert ended.state == "failed" and words in ended.message


def test_a_python_that_the_account_cannot_run_is_named(world, web, tmp_path, monkeypatch):
    (python := tmp_path / "python").write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    python.chmod(0o700)
    monkeypatch.setattr(sys, "executable", str(python))
    message = run(world, web, python="jobs:identity").message
    assert "daemon may not use" in message and "where every account can read them" in message


def test_an_unknown_account_runs_nothing(world, web):
    ended = run(world, web, {"run_as": "no-such-account"}, command="touch ran")
    assert "runs as no-such-account, but this machine has no user" in ended.message
    assert not (web.folder / "ran").exists()


def test_a_worker_that_is_not_root_runs_nothing(world, web, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: pwd.getpwnam(web.account).pw_uid)
    assert "needs a node that runs as root" in run(world, web, command="true").message


def test_a_watch_follows_new_limits(world, web, finance):
    world.save(job={"project": "web", "schedule": {"file": f"{finance.folder}/in/*"}, "folder": str(web.folder)})
    look = Watcher(world).settle()
    world.save({"projects": {"web": web.limits}})
    (finance.folder / "in" / "second").touch()
    look.settle()
    world.work(really=True)
    assert "Permission denied" in world.why("job").text
    assert [(each.state, each.reason) for each in world.runs("job")] == [("failed", "could_not_start")]


@pytest.mark.parametrize("pattern", ["*/in/*", "**/word-of-*", "*/word"])
def test_a_glob_warns_of_a_folder_below_it_that_it_cannot_read(world, web, finance, public, pattern):
    ended = run(world, web, command='cat "$DULY_ITEM"', for_each=f"{public}/{pattern}")
    assert (ended.state, ended.reason) == ("succeeded", "warning") and web.word in output(world)
    assert f"cannot read {finance.folder} (Permission denied)" in ended.message


def test_a_condition_that_waits_says_that_it_cannot_read_its_folder(world, web, finance):
    waiting = run(world, web, command="true", when={"file_exists": f"{finance.folder}/*", "wait": "1h"})
    assert waiting.state == "queued" and any("Permission denied" in line.text for line in world.logs("job"))
