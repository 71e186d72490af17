"""What holds for every command."""

import json
import shlex
import signal
import subprocess
import sys

import pytest
import typer

from duly import __version__
from duly.cli import app
from duly.cli.context import Services


def walk(command, path=()):
    yield path, command
    for name, child in getattr(command, "commands", {}).items():
        yield from walk(child, (*path, name))


COMMANDS = dict(walk(typer.main.get_command(app)))


def flags(path):
    return {name for param in COMMANDS[path].params for name in param.opts}


@pytest.mark.parametrize("path", COMMANDS, ids=" ".join)
def test_help_has_examples_that_parse(duly, path):
    page = duly(*path, "--help").stdout
    examples = [shlex.split(line) for line in page.rpartition("\nExample")[2].splitlines()[1:]]
    assert examples
    for words in examples:
        assert words[: len(path) + 1] == ["duly", *path]
        words = words[1 : next((index for index, word in enumerate(words) if word in "<>|"), None)]
        used = max((each for each in COMMANDS if list(each) == words[: len(each)]), key=len)
        COMMANDS[used].make_context("duly", words[len(used) :])


def test_every_option_and_argument_is_explained():
    assert [(path, param.name) for path, each in COMMANDS.items() for param in each.params if not param.help] == []


def test_every_command_takes_the_store_and_all_that_show_take_json():
    assert all({"--db", "--db-schema"} <= flags(path) for path in COMMANDS)
    leaves = [path for path, each in COMMANDS.items() if getattr(each, "invoke_without_command", True)]
    assert {" ".join(path) for path in leaves if "--json" not in flags(path)} <= {"serve", "demo"}


def test_commands_with_a_reason_or_a_dry_run_accept_yes():
    changing = [path for path in COMMANDS if flags(path) & {"--reason", "--dry-run"}]
    assert len(changing) > 10
    assert [path for path in changing if "--yes" not in flags(path)] == []


def test_each_lazy_service_is_the_class_that_its_annotation_names(monkeypatch):
    monkeypatch.setattr(Services, "context", None)
    services = Services()
    found = {name: type(getattr(services, name)).__name__ for name in Services.__annotations__}
    assert found == Services.__annotations__


def test_version(duly):
    assert duly("--version").stdout == f"duly {__version__}\n"


def test_db_counts_before_and_after_the_command_and_the_last_one_wins(duly, tmp_path):
    other = f"sqlite:///{tmp_path}/other.db"
    duly("--db", other, "apply", duly.file({"locks": {"disk": {}}}, backup={"command": "true"}))
    assert duly.json("list") == []
    assert len(duly.json("list", "--db", other)) == 1
    assert len(duly.json("--db", "sqlite://", "list", "--db", other)) == 1
    assert duly.json("lock", "--db", other, "hold", "disk")["name"] == "disk"


def test_db_schema_keeps_installations_apart(duly, postgres_url):
    duly("--db-schema", "one", "apply", duly.file(backup={"command": "true"}), "--db", postgres_url)
    assert len(duly.json("list", "--db", postgres_url, "--db-schema", "one")) == 1
    assert duly.json("list", "--db", postgres_url, "--db-schema", "two") == []


def test_a_refusal_goes_to_standard_error_and_exits_1(duly):
    duly.save(backup={"command": "true"})
    result = duly("show", "bakup", "--json", status=1)
    assert (result.stdout, result.stderr) == ("", "There is no task 'bakup'. Did you mean 'backup'?\n")


@pytest.mark.parametrize(
    "line",
    ["lisst", "run", "cancel x", "pause", "pause a --all", "show", "runs -n 0", "run a -p x", "run a --param-json x={"],
)
def test_wrong_usage_exits_2(duly, line):
    result = duly(*line.split(), status=2)
    assert not result.stdout
    assert "Error" in result.stderr


@pytest.mark.parametrize("words", ["cancel", "retry", "show --run", "logs --run", "runs -n", "logs -n", "audit -n"])
def test_a_huge_number_is_refused_in_words(duly, words):
    assert duly(*words.split(), 10**30, status=1).stderr


def test_a_change_warns_when_no_node_serves_and_a_look_does_not(duly):
    tasks = duly.file(backup={"command": "true"})
    assert duly("apply", tasks, "--dry-run").stderr == ""
    result = duly("apply", tasks, "--json", "--yes")
    assert "No node serves" in result.stderr
    assert json.loads(result.stdout)["changes"][0]["name"] == "backup"
    assert duly("list").stderr == ""


def test_the_warning_names_the_missing_role(duly, sqlite_store_url):
    from duly import Scheduler

    with Scheduler(sqlite_store_url, roles=["worker"]):
        assert "No scheduler serves" in duly.save(backup={"command": "true"}).stderr


@pytest.mark.parametrize(
    "command", ["list", "runs", "logs", "nodes", "lock", "audit", "alerts", "channel", "user", "token"]
)
def test_an_empty_list_explains_itself_and_is_an_empty_array(duly, command):
    result = duly(command)
    assert (result.stdout, bool(result.stderr)) == ("", True)
    assert duly.json(command) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "absent"),
    [
        (["--help"], {"sqlalchemy", "fastapi", "duly.web", "duly.store"}),
        (["next", "0 6 * * *"], {"sqlalchemy", "fastapi", "duly.web", "duly.store"}),
        (["list"], {"fastapi", "duly.web", "duly.engine", "duly.model.tasks.task", "alembic", "yaml"}),
    ],
)
def test_quick_commands_load_only_what_they_need(duly, words, absent):
    command = [sys.executable, "-X", "importtime", "-m", "duly", *words]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    loaded = {line.rpartition("|")[2].strip() for line in lines}
    assert "typer" in loaded
    assert not loaded & absent


def test_a_closed_pipe_ends_quietly(duly):
    with duly.process("next", "every 1s", "--count", 10_000) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == ""


@pytest.mark.slow
def test_ctrl_c_ends_following_quietly(duly):
    duly.save(backup={"command": "echo done"})
    duly("run", "backup", "--wait")
    with duly.process("logs", "--follow", "--json") as process:
        assert json.loads(process.stdout.readline())["text"] == "Started"
        process.send_signal(signal.SIGINT)
        assert (process.communicate()[1], process.returncode) == ("", 130)


def test_the_shell_completes_task_names_from_the_named_store(duly, tmp_path, monkeypatch):
    other = f"sqlite:///{tmp_path}/other.db"
    duly("apply", duly.file(backup={"command": "true"}, report={"command": "true"}), "--db", other)
    monkeypatch.setenv("_DULY_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_CWORD", "4")
    monkeypatch.setenv("COMP_WORDS", f"duly --db {other} run ba")
    assert duly().stdout.split() == ["backup"]
    monkeypatch.setenv("COMP_WORDS", "duly --db nonsense run ba")
    assert duly().output.strip() == ""
