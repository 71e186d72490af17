import re
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.script import ScriptDirectory

from duly.errors import BadValue, Refused
from duly.store import meta, migrate
from duly.store.database import Store
from duly.store.definitions import tasks
from duly.store.sql import Param
from duly.store.tables import whole_schema


@pytest.fixture
def store(store_url):
    with closing(Store(store_url)) as opened:
        yield opened


def test_the_migrations_build_the_schema_that_the_code_describes(store):
    with store.write() as tx:
        migrated = schema_of(tx)
        whole_schema().drop_all(tx.connection)
        whole_schema().create_all(tx.connection)
        assert migrated == schema_of(tx)
    assert len(migrated) > len(whole_schema().tables)


def schema_of(tx):
    if tx.dialect.name == "sqlite":
        # ALTER TABLE leaves its mark on a table's text, so tables are compared by their parts.
        columns = """
            SELECT m.name, c.name, c.type, c."notnull", c.dflt_value, c.pk, l.wr, m.sql LIKE '%AUTOINCREMENT%'
            FROM sqlite_master m, pragma_table_info(m.name) c, pragma_table_list(m.name) l WHERE m.type = 'table'
        """
        texts = [sql for (sql,) in tx.query("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL")]
        checks = [check for sql in texts for check in re.findall(r"CONSTRAINT \w+ CHECK .*?END\)", sql)]
        return sorted([*map(repr, tx.query(columns)), *checks, *(sql for sql in texts if " INDEX " in sql)])
    columns = """
        SELECT concat_ws(' ', table_name, column_name, data_type, is_nullable, column_default, collation_name)
        FROM information_schema.columns WHERE table_schema = 'public'
    """
    indexes = "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'"
    checks = "SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conname LIKE 'duly%'"
    return sorted(tx.query(f"{columns} UNION ALL {indexes} UNION ALL {checks}"))


def test_the_list_of_formats_is_that_of_the_migrations():
    scripts = ScriptDirectory(Path(migrate.__file__).with_name("migrations"))
    assert tuple(script.revision for script in scripts.walk_revisions())[::-1] == migrate.REVISIONS


@pytest.mark.slow
def test_processes_may_open_a_new_store_together(database_url):
    code = "import sys; from duly.store.database import Store; print(); input(); Store(sys.argv[1]).open()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    processes = [subprocess.Popen([sys.executable, "-uc", code, database_url], **pipes) for _ in range(3)]
    for process in processes:
        process.stdout.readline()
    with ThreadPoolExecutor(3) as pool:
        errors = list(pool.map(lambda process: process.communicate(b"\n")[1], processes))
    assert (errors, [process.returncode for process in processes]) == ([b""] * 3, [0] * 3)


def test_a_store_from_a_newer_version_is_refused_untouched(store):
    with store.write() as tx:
        tx.query("UPDATE duly_version SET version_num = '9999'")
    with closing(Store(store.url)) as newer, pytest.raises(Refused, match="newer Duly"):
        newer.open()
    with store.read() as tx:
        assert tx.query("SELECT version_num FROM duly_version") == [("9999",)]


def test_an_error_takes_the_whole_transaction_back(store):
    with pytest.raises(ZeroDivisionError), store.write() as tx:
        meta.write(tx, "by core", "x")
        tx.query("INSERT INTO duly_meta VALUES ('by hand', 'x')")
        raise ZeroDivisionError
    with store.read() as tx:
        assert tx.value(sa.text("SELECT count(*) FROM duly_meta")) == 0


def test_sql_reaches_the_driver_as_it_is_written(store):
    cast = "'7'::int" if store.dialect.name == "postgresql" else "7"
    with store.read() as tx:
        assert tx.query(f"SELECT '12:30', '100%', {cast}") == [("12:30", "100%", 7)]
        assert tx.prepared(lambda: sa.select(sa.literal("12:30 100%"), Param("n")), n=7) == [("12:30 100%", 7)]


def test_a_list_longer_than_any_limit_on_bound_values_is_one_value(store):
    with store.read() as tx:
        assert tasks.named(tx, [str(number) for number in range(70_000)]) == {}


def test_a_commit_wakes_a_listener_on_another_connection(store):
    woken = threading.Event()
    with closing(Store(store.url)) as other, other.listening({"work": woken.set}):
        woken.wait(1 if store.dialect.name == "postgresql" else 0)  # it wakes once on connecting
        woken.clear()
        with store.write() as tx:
            tx.signal("work")
        assert woken.wait(30)


def test_a_new_sqlite_store_is_private_and_durable(tmp_path):
    with closing(Store(f"sqlite:///{tmp_path}/new/duly.db")) as store, store.write() as tx:
        assert (tx.query("PRAGMA journal_mode"), tx.query("PRAGMA synchronous")) == ([("wal",)], [(2,)])
    assert stat.S_IMODE((tmp_path / "new/duly.db").stat().st_mode) == 0o600


@pytest.mark.parametrize("url", ["", "duly.db", "mysql://user@host/db"])
def test_a_url_that_is_no_store_is_refused_with_examples(url):
    with pytest.raises(BadValue, match="sqlite:///"):
        Store(url)


def test_a_url_with_a_bad_port_is_refused_with_the_cause():
    with pytest.raises(BadValue, match="a port must be a number"):
        Store("postgresql://host:port/db")
