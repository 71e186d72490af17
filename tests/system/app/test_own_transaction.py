"""`connection=`: a run that commits or rolls back with the application's own transaction."""

import asyncio
import sqlite3
from contextlib import closing
from datetime import timedelta

import psycopg
import pytest
import sqlalchemy as sa
from psycopg.rows import dict_row

import duly
from tests.support.app_connections import KINDS, connect
from tests.support.waiting import wait_for

LATER = timedelta(days=3)


def remind(user_id=0):
    return user_id


def with_task(scheduler):
    scheduler.task(remind, isolation="thread")
    return scheduler


@pytest.fixture(params=KINDS)
def app(request, store_url):
    with connect(request.param, store_url) as connected:
        yield connected


def test_runs_are_queued_moved_and_cancelled_with_the_commit_and_not_with_a_rollback(make, store_url, app):
    scheduler = with_task(make(store_url))
    for key in "moved", "cancelled":
        scheduler.run(remind, key=key, due=LATER)

    def change():
        scheduler.run(remind, key="new", params={"user_id": "50% :off"}, due=LATER, connection=app.connection)
        scheduler.run_many(
            remind,
            [{"key": "new"}, {"key": "bulk", "due": LATER}, {"key": "b", "due": LATER}],
            connection=app.connection,
        )
        scheduler.run(remind, key="moved", due=timedelta(0), replace=True, connection=app.connection)
        scheduler.cancel(key="cancelled", connection=app.connection)

    def seen():
        return {run.key: run.not_before is not None for run in scheduler.runs(state="queued")}

    before = seen()
    change()
    assert seen() == before
    app.rollback()
    assert (seen(), len(scheduler.audit("remind"))) == (before, 3)
    change()
    app.commit()
    assert seen() == {"new": True, "bulk": True, "b": True, "moved": False}
    assert scheduler.show_run(scheduler.runs(key="new")[0].id).params == {"user_id": "50% :off"}


def test_a_worker_wakes_on_the_commit(make, store_url):
    scheduler = with_task(make(store_url, poll="1h", lease="5h")).start()
    scheduler.wait(scheduler.run(remind).id, timeout=60)
    with connect("session", store_url) as app:
        run = scheduler.run(remind, connection=app.connection)
        app.commit()
    wait_for(lambda: scheduler.show_run(run.id).state == "succeeded")


def test_an_open_transaction_holds_up_no_other_run_and_no_edit(make, postgres_store_url):
    scheduler = with_task(make(postgres_store_url)).start()
    for key in "moved", "cancelled":
        scheduler.run(remind, key=key, due=LATER)
    with psycopg.connect(postgres_store_url) as connection:
        early = scheduler.run(remind, key="new", connection=connection)
        scheduler.run(remind, key="moved", replace=True, connection=connection)
        scheduler.cancel(key="cancelled", connection=connection)
        assert scheduler.wait(scheduler.run(remind, key="other").id, timeout=60).state == "succeeded"
        assert scheduler.pause("remind") == scheduler.resume("remind") == ["remind"]
        assert scheduler.define({"tasks": {"more": {"command": "true"}}}).changes
    assert scheduler.wait(early.id, timeout=60).state == "succeeded"


def test_a_refused_bulk_leaves_nothing_in_a_transaction_that_goes_on(make, store_url):
    scheduler = with_task(make(store_url))
    scheduler.define({"tasks": {"other": {"command": "true"}}})
    scheduler.run("other", key="taken")
    with connect("session", store_url) as app:
        with pytest.raises(duly.Refused):
            scheduler.run_many(remind, [{"key": "good"}, {"key": "taken"}], connection=app.connection)
        scheduler.run(remind, key="later", connection=app.connection)
        app.commit()
    assert [run.key for run in scheduler.runs("remind")] == ["later"]


def test_a_connection_in_autocommit_commits_at_once(make, store_url):
    scheduler = with_task(make(store_url))
    engine = sa.create_engine(store_url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    with engine.connect() as connection:
        queued = scheduler.run_many(remind, [{}, {}], connection=connection)
        assert [run.id for run in reversed(scheduler.runs())] == [run.id for run in queued]


def test_the_stores_schema_is_found_and_the_applications_settings_stay(make, postgres_url):
    scheduler = with_task(make(postgres_url, db_schema="Jobs of ours"))
    with psycopg.connect(postgres_url, row_factory=dict_row, cursor_factory=psycopg.RawCursor) as connection:
        connection.execute("SET search_path = tenant, public")
        settings = connection.execute("SELECT name, setting FROM pg_settings").fetchall()
        scheduler.run_many(remind, [{"key": str(number)} for number in range(1500)], connection=connection)
        with pytest.raises(duly.NotFound):
            scheduler.run("missing", connection=connection)
        assert connection.execute("SELECT name, setting FROM pg_settings").fetchall() == settings
    assert scheduler.runs(key="1499")


def test_a_connection_to_another_database_is_refused_even_if_that_has_a_store(
    make, postgres_store_url, sqlite_store_url, postgres_url, tmp_path
):
    others = [postgres_url, f"sqlite:///{tmp_path}/other.db"]
    for url in others:
        with_task(make(url)).apply_declared()
    for home in postgres_store_url, sqlite_store_url, "sqlite://":
        scheduler = with_task(make(home))
        for url in others:
            for kind in "session", "driver":
                with connect(kind, url) as app, pytest.raises(duly.BadValue, match="another database"):
                    scheduler.run(remind, connection=app.connection)
    with pytest.raises(duly.BadValue, match=r"cannot be a sqlalchemy.*Engine"):
        scheduler.run(remind, connection=sa.create_engine("sqlite://"))


def test_a_database_error_is_the_one_that_the_applications_library_raises(make, postgres_store_url):
    scheduler = with_task(make(postgres_store_url))
    with psycopg.connect(postgres_store_url) as first, psycopg.connect(postgres_store_url) as second:
        scheduler.run(remind, key="k", connection=first)
        second.execute("SET lock_timeout = 50")
        with pytest.raises(psycopg.errors.LockNotAvailable):
            scheduler.run(remind, key="k", connection=second)


def test_on_sqlite_the_first_run_saves_the_tasks_within_the_open_transaction(make, sqlite_store_url, tmp_path):
    scheduler = with_task(make(sqlite_store_url))
    with connect("driver", sqlite_store_url) as app:
        for end in app.rollback, app.commit:
            app.connection.execute("BEGIN IMMEDIATE")
            scheduler.run(remind, connection=app.connection)
            end()
    assert len(scheduler.runs("remind")) == 1
    with closing(sqlite3.connect(tmp_path / "new.db")) as connection:
        connection.execute("BEGIN IMMEDIATE")
        with pytest.raises(duly.Refused, match="when the program starts"):
            with_task(make(f"sqlite:///{tmp_path}/new.db")).run(remind, connection=connection)


@pytest.mark.parametrize("driver", ["asyncpg", "psycopg"])
def test_the_recipe_for_an_async_session(make, postgres_store_url, driver):
    from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

    scheduler = with_task(make(postgres_store_url))

    def change(sync):
        scheduler.run(remind, key="a:b", params={"user_id": "50%"}, due=LATER, connection=sync)
        scheduler.run_many(
            remind, [{"key": "b"}, {"key": "a:b", "due": LATER}, {"key": "c"}], replace=True, connection=sync
        )
        scheduler.cancel(key="c", connection=sync)

    async def application():
        engine = create_async_engine(postgres_store_url.replace("://", f"+{driver}://"), poolclass=sa.NullPool)
        async with AsyncSession(engine) as session:
            with pytest.raises(duly.BadValue, match="run_sync"):
                scheduler.run(remind, connection=session)
            await session.run_sync(change)
            await session.rollback()
            assert scheduler.runs() == []
            await session.run_sync(change)
            await session.commit()

    asyncio.run(application())
    assert {run.key: run.state for run in scheduler.runs()} == {"a:b": "queued", "b": "queued", "c": "cancelled"}


def test_a_tenants_schema_map_does_not_move_the_stores_tables(make, postgres_url):
    scheduler = with_task(make(postgres_url))
    engine = sa.create_engine(sa.make_url(postgres_url).set(drivername="postgresql+psycopg"), poolclass=sa.NullPool)
    with engine.execution_options(schema_translate_map={None: "tenant"}).begin() as connection:
        scheduler.run(remind, key="a", connection=connection)
        scheduler.run(remind, key="a", due=LATER, replace=True, connection=connection)
        scheduler.run_many(remind, [{"key": "b"}], connection=connection)
        scheduler.cancel(key="b", connection=connection)
    assert {run.key: run.state for run in scheduler.runs()} == {"a": "queued", "b": "cancelled"}


def test_a_psycopg2_connection_may_give_its_rows_as_dicts(make, postgres_url):
    import psycopg2.extras

    scheduler = with_task(make(postgres_url))
    url = sa.make_url(postgres_url).set(drivername="postgresql").render_as_string(hide_password=False)
    with closing(psycopg2.connect(url, cursor_factory=psycopg2.extras.RealDictCursor)) as connection, connection:
        scheduler.run(remind, key="a", connection=connection)
    assert [run.key for run in scheduler.runs()] == ["a"]


def test_a_run_that_an_open_transaction_holds_is_not_about_to_start(postgres_url, make):
    scheduler = with_task(make(postgres_url))
    run = scheduler.run(remind, key="a")
    with connect("session", postgres_url) as app:
        scheduler.cancel(key="a", connection=app.connection)
        assert "an open transaction that holds it" in scheduler.start().show_run(run.id).waiting
        app.rollback()
    assert scheduler.stop(30)
