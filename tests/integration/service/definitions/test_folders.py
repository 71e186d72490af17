"""A folder of task files is one source, and takes each environment's variables."""

import os
import shutil

import pytest

from duly.errors import InvalidDefinition


class Tree:
    def __init__(self, path):
        self.path = path

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text)
        return self.path / name

    def task(self, name, task):
        return self.write(name, f"tasks:\n  {task}: {{command: 'true', schedule: every 1h, timezone: UTC}}\n")


@pytest.fixture
def tree(tmp_path):
    made = Tree(tmp_path / "jobs")
    made.task("a.yaml", "a")
    made.write("team/b.toml", "[locks]\ndb = 2\n[tasks.b]\ncommand = 'true'\nlocks = 'db'\n")
    return made


def names(world):
    return [task.name for task in world.tasks()]


def changes(applied):
    return [(change.action, change.name) for change in applied.changes]


def test_files_refer_to_each_other_and_keep_their_own_folders(sqlite_world, tree):
    tree.write("0.json", '{"tasks": {"first": {"steps": [{"task": "b"}]}}}')
    assert sqlite_world.validate(tree.path).definitions == {"task": 3, "lock": 1}
    assert sqlite_world.apply(tree.path, tree.path / "a.yaml").warnings == []
    assert sqlite_world.show("b").definition["folder"] == str(tree.path / "team")


def test_a_deleted_file_is_warned_of_and_then_pruned(world, tree, tmp_path):
    world.apply(Tree(tmp_path / "jobs-old").task("c.yaml", "neighbour"), tree.task(".local/d.yaml", "hidden"))
    world.apply(tree.path)
    shutil.rmtree(tree.path / "team")
    kept = world.apply(tree.path)
    assert (kept.changes, kept.warnings) == (
        [],
        ["These tasks are no longer in any file, and stay as they are: b. Pass --prune to remove them."],
    )
    assert sorted(changes(world.apply(tree.path, prune=True, dry_run=True))) == [("remove", "b"), ("remove", "db")]
    assert "b" in names(world)
    world.apply(tree.path, prune=True)
    assert (names(world), world.definitions("lock")) == (["a", "hidden", "neighbour"], [])


def test_a_renamed_file_keeps_its_tasks_and_their_pauses(world, tree):
    world.apply(tree.path)
    world.pause("a")
    (tree.path / "a.yaml").rename(tree.path / "z.yaml")
    assert world.apply(tree.path, prune=True).changes == []
    assert (world.show("a").source, world.next_run("a")) == (f"file:{tree.path}/z.yaml", None)
    (tree.path / "z.yaml").rename(tree.path / "team/y.yaml")
    assert changes(world.apply(tree.path)) == [("change", "a")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tasks: [", "a.yaml:"),
        ("taks:\n  a: {sql: x}\n", "Did you mean 'tasks'?"),
        ("a: {command: x}\n", "It belongs under 'tasks'"),
        ("tasks:\n  b: {command: x}\n", "also defined at"),
        (None, "there is no such file"),
    ],
)
def test_nothing_is_pruned_for_a_broken_file(sqlite_world, tree, text, message):
    sqlite_world.apply(tree.path)
    (tree.path / "a.yaml").unlink()
    tree.write("a.yaml", text) if text else (tree.path / "a.yaml").symlink_to("nowhere")
    with pytest.raises(InvalidDefinition, match=message):
        sqlite_world.apply(tree.path, prune=True)
    assert names(sqlite_world) == ["a", "b"]


def test_nothing_is_pruned_for_a_folder_that_cannot_be_read(sqlite_world, tree, monkeypatch):
    sqlite_world.apply(tree.path)
    scandir = os.scandir

    def refuse(path):  # root may read any real one
        if str(path).endswith("team"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse)
    with pytest.raises(InvalidDefinition, match="team: the folder cannot be read: permission denied"):
        sqlite_world.apply(tree.path, prune=True)


def test_an_empty_folder_prunes_nothing_until_it_holds_an_empty_file(sqlite_world, tree):
    sqlite_world.apply(tree.path)
    shutil.rmtree(tree.path)
    tree.path.mkdir()
    with pytest.raises(InvalidDefinition, match="holds no task file"):
        sqlite_world.apply(tree.path, prune=True)
    tree.write("none.yaml", "")
    sqlite_world.apply(tree.path, prune=True)
    assert names(sqlite_world) == []


def test_what_is_no_task_file_is_left_out(sqlite_world, tree):
    for name in (".git/x.json", "node_modules/x/x.json", "venv/lib/x.json", "venv/pyvenv.cfg", "notes.txt"):
        tree.write(name, "{{")
    tree.write("pyproject.toml", "[tool.ruff]\nfix = true\n")
    tree.write("rows.json", "[1, 2]")
    tree.write("test.yaml", "db_host: test\nproject: web\n")
    (tree.path / "team/up").symlink_to(tree.path)
    applied = sqlite_world.apply(tree.path, vars_files=tree.write("prod.yaml", "db_host: prod\n"))
    ignored = ", ".join(str(tree.path / name) for name in ("pyproject.toml", "rows.json", "test.yaml"))
    assert applied.warnings == [f"Ignored, with no section such as 'tasks': {ignored}."]
    assert names(sqlite_world) == ["a", "b"]


def test_a_python_project_file_is_no_misspelt_task_file(sqlite_world, tree):
    tree.write("pyproject.toml", '[project]\nname = "jobs"\n')
    assert "pyproject.toml" in sqlite_world.apply(tree.path).warnings[0]


def test_a_restart_prunes_deleted_files_only_and_takes_one_back_that_returns(world, tree):
    world.apply_changed(tree.path)
    text = (tree.path / "a.yaml").read_text()
    (tree.path / "a.yaml").unlink()
    applied = world.apply_changed(tree.path, prune=True)
    assert (changes(applied), applied.warnings) == ([("remove", "a")], [])
    tree.write("a.yaml", text)
    assert changes(world.apply_changed(tree.path, prune=True)) == [("add", "a")]


def test_a_restart_applies_the_files_whose_variables_have_changed(world, tree):
    tree.write("c.yaml", "vars: {db: localhost}\ntasks: {c: {command: 'load ${var:db}'}}")
    world.apply(tree.path, vars={"db": "db1"})
    world.unschedule("a")
    assert world.apply_changed(tree.path, vars={"db": "db1"}).changes == []
    assert changes(world.apply_changed(tree.path, vars={"db": "db2"})) == [("change", "c")]
    assert world.show("c").definition["command"] == "load db2"
    assert world.apply_changed(tree.path).warnings == [
        f"Last applied with values from --vars or --var, and now with none: {tree.path}/c.yaml."
    ]


def test_variables_of_one_file_do_not_reach_another(sqlite_world, tree):
    tree.write("dev.yaml", "vars: {db: dev}")
    tree.write("c.yaml", "tasks: {c: {command: 'load ${var:db}'}}")
    with pytest.raises(InvalidDefinition, match=r"c\.yaml:1: tasks\.c\.command: unknown variable 'db'"):
        sqlite_world.apply(tree.path)


def test_a_program_has_variables_too_and_the_editor_keeps_such_text(sqlite_world):
    sqlite_world.define({"vars": {"a": 1, "b": 2}, "tasks": {"t": {"command": "x ${var:a}${var:b}"}}})
    assert sqlite_world.show("t").definition["command"] == "x 12"
    sqlite_world.save_task("text", {"command": "echo ${var:a}"}, version=None)
    assert sqlite_world.show("text").definition["command"] == "echo ${var:a}"


def missing(world):
    return [finding.cause for finding in world.doctor() if finding.check == "missing_file"]


def test_doctor_names_the_tasks_of_deleted_files_until_they_are_pruned(world, tree):
    world.apply(tree.path)
    world.save(by_program={})
    assert missing(world) == []
    tree.task("kept.yaml", "kept")
    (tree.path / "a.yaml").unlink()
    shutil.rmtree(tree.path / "team")
    assert missing(world) == [
        f"The task file of these tasks no longer exists: a ({tree.path}/a.yaml), b ({tree.path}/team/b.toml)."
    ]
    world.apply(tree.path, prune=True)
    assert missing(world) == []


def test_doctor_does_not_judge_files_that_may_be_on_another_machine(world, tree):
    world.apply(tree.path)
    shutil.rmtree(tree.path)
    assert bool(missing(world)) == (world.store.dialect.path is not None)


@pytest.mark.parametrize("cause", ["link's target is missing", "no section such as 'tasks'", "virtual environment"])
def test_nothing_is_pruned_for_a_source_that_is_there_and_not_read(sqlite_world, tree, tmp_path, cause):
    file = Tree(tmp_path / "share").task("c.yaml", "c")
    (tree.path / "sub").symlink_to(file.parent)
    sqlite_world.apply(tree.path)
    if "link" in cause:
        file.parent.rename(tmp_path / "unmounted")
    elif "section" in cause:
        file.write_text(file.read_text().replace("tasks:", "jobs:"))
    else:
        file.with_name("pyvenv.cfg").touch()
    with pytest.raises(InvalidDefinition, match=f"{cause}.*, but c came from it"):
        sqlite_world.apply(tree.path, prune=True)
    assert "c came from it" in sqlite_world.apply(tree.path).warnings[-1]
    (tree.path / "sub").unlink()
    assert changes(sqlite_world.apply(tree.path, prune=True)) == [("remove", "c")]


def test_crontabs_that_were_converted_one_by_one_apply_together(sqlite_world, tree):
    for host, more in ("web1", ""), ("web2", ""), ("web3", ",b@example.com"):
        crontab = tree.write("a.cron", f"MAILTO=a@example.com{more}\n@daily backup\n")
        tree.write(f"{host}.yaml", sqlite_world.convert(crontab, host=host, prefix=host))
    sqlite_world.apply(tree.path)
    (tree.path / "web1.yaml").unlink()
    assert changes(sqlite_world.apply(tree.path, prune=True)) == [("remove", "web1-backup")]
    assert len(sqlite_world.definitions("channel")) == 2
    tree.write("z.yaml", "locks: {db: 3}")
    with pytest.raises(InvalidDefinition, match="this lock is also defined at"):
        sqlite_world.apply(tree.path)
