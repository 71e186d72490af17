import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from duly.app import migrate_store
from duly.app.migrate_store import copy_store
from duly.engine.maintenance.trend_rollup import TrendAggregator
from duly.errors import BadValue, NotFound, Refused, StoreUnavailable
from duly.model.runs.outcome import Measures
from duly.store.database import Store
from duly.store.tables import whole_schema
from tests.support.world import World


@pytest.fixture
def source(sqlite_world):
    world = sqlite_world
    reader = {"schedule": "*/5 * * * *", "window": {"start": "*-1d"}, "description": "Größe\t\\N 😀"}
    world.save({"locks": {"db": 2}}, reader=reader, talk={"command": r"printf 'a\\b\tc\n\\.\n'"})
    world.run("talk")
    world.work(really=True)
    world.finish(world.at("10:05").tick().claim(), "failed", measures=Measures(rows_read=3, progress=0.1))
    TrendAggregator(world.store).step()
    world.cancel(world.run("talk").id)
    world.purge(keep=0, state="cancelled")
    world.worker.leave()
    world.workers.clear()
    return world


def dump(world):
    with closing(sqlite3.connect(world.store.dialect.path)) as raw:
        return list(raw.iterdump())


def task_count(url, schema=None):
    with closing(Store(url, schema=schema)) as store, store.read() as tx:
        return tx.query("SELECT count(*) FROM duly_tasks")[0][0]


def test_a_copied_installation_carries_on_where_the_source_stood(source, postgres_url):
    before = dump(source)
    copied = copy_store(source.store.url, postgres_url)
    assert copied.tables.keys() == whole_schema().tables.keys()
    assert copied.tables["duly_tasks"] == 2
    assert dump(source) == before
    with closing(World(postgres_url).at(source.now)) as target:
        for ask in (World.export, World.runs, World.logs, World.tasks, World.audit, lambda it: it.trends("reader")):
            assert ask(target) == ask(source)
        assert target.run("talk").id == source.run("talk").id
        assert target.at("10:10").work() == ["talk", "reader"]


def test_a_target_that_holds_data_is_refused_but_another_schema_is_not(source, postgres_url):
    copy_store(source.store.url, postgres_url)
    with pytest.raises(Refused, match="already contains data"):
        copy_store(source.store.url, postgres_url)
    copy_store(source.store.url, postgres_url, schema="Second")
    assert task_count(postgres_url, "Second") == 2


def test_a_source_that_a_node_serves_is_refused(source, postgres_url):
    source.at(datetime.now(UTC)).add_worker()
    with pytest.raises(Refused, match="Nodes still serve the source"):
        copy_store(source.store.url, postgres_url)


def test_a_write_during_the_copy_takes_it_back(source, postgres_url, monkeypatch):
    def copy_table(old, new, table, real=migrate_store.copy_table):
        if table.name == "duly_tasks":
            source.pause("reader")
        return real(old, new, table)

    monkeypatch.setattr(migrate_store, "copy_table", copy_table)
    with pytest.raises(Refused, match="changed during the copy"):
        copy_store(source.store.url, postgres_url)
    assert task_count(postgres_url) == 0


def test_a_row_that_arrives_changed_takes_the_copy_back(source, postgres_url):
    with closing(Store(postgres_url)) as store, store.write() as tx:
        tx.query("ALTER TABLE duly_runs ALTER progress TYPE numeric(3, 0)")
    with pytest.raises(Refused, match="duly_runs reads back differently"):
        copy_store(source.store.url, postgres_url)
    assert task_count(postgres_url) == 0


def test_what_is_no_store_is_refused_and_left_as_it_is(tmp_path, postgres_url):
    path = tmp_path / "other.db"
    with pytest.raises(NotFound):
        copy_store(f"sqlite:///{path}", postgres_url)
    path.touch(exist_ok=False)
    with pytest.raises(Refused, match="not a store of this version"):
        copy_store(f"sqlite:///{path}", postgres_url)
    assert path.read_bytes() == b""
    path.write_text("a letter " * 100)
    with pytest.raises(StoreUnavailable, match="not a SQLite database"):
        copy_store(f"sqlite:///{path}", postgres_url)
    with pytest.raises(BadValue, match="from SQLite to PostgreSQL"):
        copy_store(postgres_url, f"sqlite:///{path}")
