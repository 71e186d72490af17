import sqlite3
from contextlib import closing

import pytest

from duly import Scheduler


@pytest.fixture
def nowhere(duly, tmp_path, monkeypatch):
    """The folder of a store that does not exist."""
    monkeypatch.setenv("DULY_DATABASE_URL", f"sqlite:///{tmp_path}/nowhere/duly.db")
    return tmp_path / "nowhere"


@pytest.mark.parametrize("line", ["list", "runs", "nodes", "alerts", "audit", "lock", "user", "timetable"])
def test_a_list_of_a_missing_store_is_empty_and_says_so(duly, nowhere, line):
    result = duly(line, "--json")
    assert result.stdout == "[]\n"
    assert f"There is no store at {nowhere}/duly.db" in result.stderr
    assert not nowhere.exists()


@pytest.mark.parametrize("line", ["show a", "why a", "doctor", "export", "export -o out.yaml", "db backup b.db"])
def test_what_needs_a_store_fails_without_one(duly, nowhere, tmp_path, line):
    assert duly(*line.split(), status=1).output.count(f"There is no store at {nowhere}/duly.db") == 1
    assert [path.name for path in tmp_path.iterdir()] == ["store.db"]


@pytest.mark.parametrize(
    ("line", "status"), [("run a", 1), ("cancel 1", 1), ("channel test a", 1), ("pause --all", 0), ("reload", 0)]
)
def test_a_change_to_what_is_stored_creates_no_store(duly, nowhere, line, status):
    assert f"There is no store at {nowhere}/duly.db" in duly(*line.split(), status=status).stderr
    assert not nowhere.exists()


def test_a_token_or_an_import_can_come_first(duly, nowhere, tmp_path):
    duly("token", "create", "a", "--role", "viewer")
    assert [each["name"] for each in duly.json("token")] == ["a"]
    duly("import", duly.file(b={"command": "true"}), "--db", "sqlite:///other.db")
    assert [each["name"] for each in duly.json("list", "--db", "sqlite:///other.db")] == ["b"]


def test_checking_a_file_creates_no_store_and_applying_it_does(duly, nowhere):
    file = duly.file(a={"command": "true", "schedule": "@daily"})
    assert duly("validate", file).stderr == ""
    duly("apply", file, "--dry-run")
    duly("forecast")
    duly("purge", "--dry-run")
    assert not nowhere.exists()
    assert "no store" not in duly("apply", file).stderr
    assert [task["name"] for task in duly.json("list")] == ["a"]


def test_another_programs_database_gets_no_tables_and_no_backup(duly, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as shop:
        shop.execute("CREATE TABLE orders (id)")
        duly("runs", "--db", "sqlite:///shop.db")
        duly("db", "backup", "b.db", "--db", "sqlite:///shop.db", status=1)
        assert shop.execute("SELECT name FROM sqlite_master").fetchall() == [("orders",)]


def test_reading_creates_no_tables_and_no_schema_in_postgres(duly, postgres_url):
    import psycopg

    assert "There is no store" in duly("runs", "--db", postgres_url).stderr
    assert "(schema jbos)" in duly("runs", "--db", postgres_url, "--db-schema", "jbos").stderr
    with psycopg.connect(postgres_url) as connection:
        assert not connection.execute("SELECT 1 FROM pg_tables WHERE tablename LIKE 'duly%'").fetchall()
        assert not connection.execute("SELECT 1 FROM pg_namespace WHERE nspname = 'jbos'").fetchall()


def test_a_program_that_read_too_early_sees_the_store_once_it_exists(duly, nowhere):
    scheduler = Scheduler()
    assert (scheduler.tasks(), nowhere.exists()) == ([], False)
    duly.save(a={"command": "true"})
    assert [task.name for task in scheduler.tasks()] == ["a"]
    scheduler.stop()
