import csv
import io
import subprocess

import pytest

from tests.support.command_line import row

NIGHTLY = {"command": "echo one", "schedule": "30 2 * * *"}
CRONTAB = "# Dump the shop\n30 2 * * * /usr/bin/pg_dump shop\n"


@pytest.mark.slow
def test_export_import_and_export_again_gives_the_same_bytes(duly, tmp_path):
    duly.save({"locks": {"disk": {}}}, Übung={**NIGHTLY, "locks": ["disk"]}, other=NIGHTLY)
    for format in ("yaml", "json", "csv"):
        other = f"sqlite:///{tmp_path}/{format}.db"
        duly("export", "Übung", "--output", f"out.{format}")
        duly("import", f"out.{format}", "--db", other)
        again = duly("export", "--format", format, "--db", other).stdout_bytes
        assert again == (tmp_path / f"out.{format}").read_bytes()
    assert duly.json("export")["tasks"].keys() == {"Übung", "other"}


def test_a_file_that_cannot_be_written_is_refused_in_words(duly):
    assert "No such file or directory" in duly("export", "--output", "absent/out.yaml", status=1).stderr


def test_a_crontab_from_standard_input_begins_paused(duly):
    duly("import", "-", "--format", "crontab", "--dry-run", input=CRONTAB)
    assert duly.json("list") == []
    assert "duly resume" in duly("import", "-", "--format", "crontab", input=CRONTAB).stderr
    assert [task["state"] for task in duly.json("list")] == ["paused"]


def test_output_writes_a_task_file_instead_and_asks_before_replacing_one(duly, tmp_path):
    (tmp_path / "my.cron").write_text(CRONTAB)
    words = "import", "my.cron", "--format", "crontab", "--output", "moved.yaml"
    assert "No node" not in duly(*words).stderr
    assert duly.json("list") == []
    assert duly.json("validate", "moved.yaml")["definitions"] == {"task": 1}
    assert "--yes" in duly(*words, status=1).stderr


@pytest.mark.slow
def test_converting_standard_input_calls_it_stdin_and_says_what_is_next(duly):
    with duly.process("import", "-", "--format", "crontab", "--output", "moved.yaml", stdin=subprocess.PIPE) as process:
        said = process.communicate(CRONTAB + "0 3 * * * tar cf backup-$(date +%F).tar data\n")[1]
    assert "Warning: stdin:3" in said
    assert "The store is unchanged. Review the file" in said


def test_runs_as_csv(duly):
    duly.save(backup=NIGHTLY)
    duly("run", "backup", "--wait")
    text = duly("runs", "--format", "csv").stdout_bytes.decode("utf-8-sig")
    assert [(run["task"], run["state"]) for run in csv.DictReader(io.StringIO(text))] == [("backup", "succeeded")]


def test_a_clone_is_paused(duly):
    duly.save(backup=NIGHTLY)
    duly("clone", "backup", "spare")
    assert row(duly("list").stdout, "spare")[1] == "paused"


def test_delete_needs_a_yes_and_names_what_depends_on_the_thing(duly):
    duly.save({"locks": {"disk": {}}}, backup={**NIGHTLY, "locks": ["disk"]})
    assert "task backup" in duly("delete", "--kind", "lock", "disk", "--yes", status=1).stderr
    assert "--yes" in duly("delete", "backup", status=1).stderr
    duly("delete", "backup", "--dry-run")
    assert len(duly.json("list")) == 1
    duly("delete", "backup", "--yes")
    assert duly.json("list") == []


@pytest.mark.slow
def test_a_terminal_is_asked(duly):
    duly.save(backup=NIGHTLY)
    status, shown = duly.on_terminal("delete", "backup", typed="n\n")
    assert (status, "This deletes the task backup" in shown, len(duly.json("list"))) == (1, True, 1)
    assert (duly.on_terminal("delete", "backup", typed="y\n")[0], duly.json("list")) == (0, [])


def test_purge_counts_asks_and_spares_the_last_result(duly):
    duly.save(backup=NIGHTLY)
    for _ in range(3):
        duly("run", "backup", "--wait")
    assert duly("purge").stdout.startswith("Removed 0 runs")
    assert duly.json("purge", "--keep", 1, "--dry-run")["runs"] == 2
    assert "--yes" in duly("purge", "--keep", 1, status=1).stderr
    duly("purge", "--keep", 1, "--yes")
    assert [run["id"] for run in duly.json("runs")] == [3]


def test_a_backup_is_a_store(duly, tmp_path):
    duly.save(backup=NIGHTLY)
    duly("db", "backup", "copy.db")
    assert duly.json("list", "--db", f"sqlite:///{tmp_path}/copy.db") == duly.json("list")


def test_db_copy_moves_into_a_schema(duly, sqlite_store_url, postgres_url):
    duly.save(backup=NIGHTLY)
    duly("db", "copy", sqlite_store_url, postgres_url, "--db-schema", "jobs")
    assert duly.json("list", "--db", postgres_url, "--db-schema", "jobs") == duly.json("list")


def test_a_crontab_takes_a_host_a_project_and_a_prefix(duly, tmp_path):
    (path := tmp_path / "web1.cron").write_text("@daily backup\n")
    place = "--host", "web1", "--project", "shop", "--prefix", "w1"
    written = duly.json("import", path, *place, "--output", "-")["tasks"]
    duly("import", path, *place)
    for task in written["w1-backup"], duly.json("show", "w1-backup")["definition"]:
        assert (task["host"], task["project"]) == ("web1", "shop")
