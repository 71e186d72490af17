"""The store against what the documentation of its databases and drivers says can happen."""

import signal
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from random import Random

import psycopg
import pytest
import sqlalchemy as sa

from duly.app.node import Node
from duly.engine.heartbeat import Heartbeat
from duly.engine.maintenance.rescuer import Rescuer
from duly.errors import BadValue, Refused, StoreUnavailable
from duly.model.settings import Settings
from duly.store import meta, nodes
from duly.store.database import Store
from duly.store.definitions import tasks
from duly.store.dialects import sqlite_ipc
from duly.store.dialects.base import CommitInDoubt
from duly.store.dialects.postgres import MAX_CONNECTIONS
from tests.support.proxy import RUN_MARKERS
from tests.support.waiting import wait_for

FREEZES_WHILE_WRITING = """
import os, signal, sys
from duly.store.database import Store
with Store(sys.argv[1]).write():
    print(flush=True)
    os.kill(os.getpid(), signal.SIGSTOP)
"""


@pytest.fixture
def store(proxy, postgres_store_url):
    """Behind the proxy. To it, a reply is late after one second."""
    with closing(Store(proxy.before(postgres_store_url), longest_idle=4)) as made:
        made.open()
        yield made


def mark(store, name):
    with store.read() as tx:
        return meta.read(tx, name)


def test_pooled_connections_that_fell_silent_are_replaced_unnoticed(store, proxy):
    with store.read(), store.read(), store.read():
        pass
    assert proxy.stall() == 3
    with store.write() as tx:
        meta.write(tx, "a", "1")
    assert mark(store, "a") == "1"


def test_a_statement_that_gets_no_reply_fails(store, proxy):
    with pytest.raises(StoreUnavailable, match="no reply for") as failure, store.write() as tx:
        proxy.stall()
        meta.write(tx, "a", "1")
    assert not isinstance(failure.value, CommitInDoubt)
    assert mark(store, "a") is None


def test_a_statement_that_the_server_works_on_is_waited_for(store):
    with store.write() as tx:
        assert tx.query("SELECT 1 FROM pg_sleep(2.2)") == [(1,)]


def test_a_listener_that_fell_silent_is_replaced(store, proxy, monkeypatch):
    monkeypatch.setattr("duly.store.dialects.postgres_listener._PING_AFTER_TIMEOUTS", 0.1)
    monkeypatch.setattr("duly.store.dialects.postgres_listener.RECONNECT_SECONDS", 0)
    woken = threading.Event()
    with store.listening({"work": woken.set}):
        assert woken.wait(60)
        woken.clear()
        proxy.stall()
        assert woken.wait(60)


def test_a_commit_whose_reply_is_lost_is_not_called_a_failure(store, proxy):
    proxy.lose_reply_to_commit(b"duly_meta")
    with pytest.raises(CommitInDoubt, match="may or may not have been made"), store.write() as tx:
        meta.write(tx, "a", "1")
    assert mark(store, "a") == "1"


def test_the_reply_is_also_lost_after_a_statement_that_was_prepared_earlier(store, proxy):
    def write():
        with store.write() as tx:
            store.dialect.query(tx.raw, "DELETE FROM duly_meta WHERE name = %(name)s", {"name": "a"})

    write()
    proxy.lose_reply_to_commit(b"DELETE FROM duly_meta")
    with pytest.raises(CommitInDoubt):
        write()


def test_a_run_starts_and_ends_once_though_the_replies_to_its_commits_are_lost(
    site_at, postgres_store_url, store, proxy
):
    site = site_at(postgres_store_url)
    site.save(job={"command": "echo started >> trail; echo said", "schedule": {"once": True}})
    traps = {marker: proxy.lose_reply_to_commit(marker) for marker in (*RUN_MARKERS, b"INSERT INTO duly_logs")}
    node = Node(store, Settings(), ["scheduler", "worker"])
    node.start()
    try:
        run = site.ended("job")
    finally:
        node.stop()
    assert [marker for marker, triggered in traps.items() if not triggered.wait(10)] == []
    assert (run.state, run.attempt, site.lines("trail"), len(site.runs())) == ("succeeded", 1, ["started"], 1)
    assert [line.text for line in site.logs(run=run.id)].count("said") == 1


def test_the_heartbeat_does_not_wait_for_a_busy_pool(store):
    heartbeat = Heartbeat(store, Settings(), ["worker"])
    with ExitStack() as busy:
        for _ in range(MAX_CONNECTIONS):
            busy.enter_context(store.read())
        heartbeat.step()
    assert heartbeat.state == "active"


def test_the_pool_keeps_its_bound_after_a_failure(store, proxy):
    with ExitStack() as busy:
        for _ in range(MAX_CONNECTIONS - 1):
            busy.enter_context(store.read())
        with pytest.raises(StoreUnavailable), store.read() as tx:
            tx.query("SELECT pg_terminate_backend(pg_backend_pid())")
        busy.enter_context(store.read())
        assert store.dialect.engine.pool.checkedout() == MAX_CONNECTIONS


def test_a_node_frozen_in_the_middle_of_a_result_loses_its_locks(postgres_store_url):
    with closing(Store(postgres_store_url, longest_idle=0.5)) as store, closing(Store(postgres_store_url)) as other:
        frozen = psycopg.connect(postgres_store_url, application_name="duly")
        frozen.execute("INSERT INTO duly_meta VALUES ('a', 'frozen')")
        frozen.pgconn.send_query(b"SELECT repeat('x', 1000) FROM generate_series(1, 100000)")  # and never reads
        rescuer = Rescuer(store, Settings())

        def write():
            with other.write() as tx:
                meta.write(tx, "a", "free")

        def rescue():
            with suppress(StoreUnavailable):  # on a busy machine, its own half second may run out
                rescuer.step()
            return writing.done()

        with ThreadPoolExecutor(1) as thread, closing(frozen):
            writing = thread.submit(write)
            wait_for(rescue, "the row to come free")
        assert mark(other, "a") == "free"


def test_a_large_change_may_think_for_longer_than_a_frozen_node_may(postgres_store_url):
    with closing(Store(postgres_store_url, longest_idle=0.3)) as store:
        store.open()
        with pytest.raises(StoreUnavailable), store.write() as tx:
            time.sleep(0.6)
            meta.write(tx, "a", "1")
    names = [f"task{n}" for n in range(100_000)]  # also more than the protocol takes as bound values
    with closing(Store(postgres_store_url)) as store, store.write() as tx:
        assert tasks.named(tx, names, lock=True) == {}
        assert tx.query("SHOW idle_in_transaction_session_timeout") == [("210s",)]


def test_a_value_past_a_limit_is_not_taken_for_an_outage(store):
    with pytest.raises(sa.exc.OperationalError, match="index row"), store.write() as tx:
        meta.write(tx, Random(1).randbytes(3000).hex(), "too long for the index")


def test_a_swallowed_error_does_not_pass_for_a_commit(store):
    with pytest.raises(RuntimeError, match="swallowed"), store.write() as tx:
        meta.write(tx, "a", "1")
        with pytest.raises(psycopg.DataError):
            tx.query("SELECT 1 / 0")


def test_commits_are_durable_on_a_server_that_is_set_otherwise(postgres_store_url):
    with closing(Store(f"{postgres_store_url}?options=-c%20synchronous_commit%3Doff")) as store:
        with store.write() as tx:
            assert tx.query("SHOW synchronous_commit") == [("on",)]
        with store.read() as tx:
            assert tx.query("SHOW synchronous_commit") == [("off",)]


def test_a_database_that_cannot_hold_all_text_is_refused(postgres):
    name = postgres.create_database("template0 ENCODING 'LATIN1'")
    with closing(Store(postgres.url(name))) as store, pytest.raises(Refused, match=r"LATIN1.*UTF8"):
        store.open()
    postgres.drop_database(name)


def test_a_schema_name_that_would_be_cut_short_is_refused(postgres):
    with pytest.raises(BadValue, match="63 bytes"):
        Store(postgres.url(), schema="é" * 32)


def test_an_old_sqlite_is_named(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    with pytest.raises(Refused, match=r"3\.38 or later"):
        Store("sqlite://")


def test_the_callers_own_error_is_not_blamed_on_the_store(store_url):
    with closing(Store(store_url)) as store, pytest.raises(FileNotFoundError), store.write():
        raise FileNotFoundError


def test_a_writer_names_the_frozen_process_that_it_waits_for(sqlite_store_url, caplog, monkeypatch):
    monkeypatch.setattr(sqlite_ipc, "WARN_AFTER_SECONDS", 0.3)

    def write():
        with closing(Store(sqlite_store_url)) as store, store.write() as tx:
            meta.write(tx, "a", "1")

    command = [sys.executable, "-c", FREEZES_WHILE_WRITING, sqlite_store_url]
    with ThreadPoolExecutor(1) as thread, subprocess.Popen(command, stdout=subprocess.PIPE) as frozen:
        try:
            frozen.stdout.readline()
            writing = thread.submit(write)
            wait_for(lambda: "Waiting to write" in caplog.text)
        finally:
            frozen.send_signal(signal.SIGKILL)
    writing.result()
    assert (f"kill -CONT {frozen.pid}" if Path("/proc/locks").exists() else "resume it") in caplog.text


@pytest.mark.parametrize("writers", [1, 3])
def test_writers_name_another_program_that_locks_the_sqlite_file(sqlite_store_url, caplog, monkeypatch, writers):
    monkeypatch.setattr(sqlite_ipc, "WARN_AFTER_SECONDS", 0.3)
    locks = "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.execute('BEGIN IMMEDIATE'); print(); input()"

    def write():
        with closing(Store(sqlite_store_url)) as store, store.write() as tx:
            meta.write(tx, "a", "1")

    command = [sys.executable, "-uc", locks, sqlite_store_url.removeprefix("sqlite:///")]
    with (
        ThreadPoolExecutor(writers) as threads,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other,
    ):
        other.stdout.readline()
        writing = [threads.submit(write) for _ in range(writers)]
        wait_for(lambda: len(caplog.messages) >= writers)
        said = list(caplog.messages)
        other.communicate(b"\n")
    assert [each.result() for each in writing] == [None] * writers
    blamed = f"another program (process {other.pid}, " if Path("/proc/locks").exists() else "another program"
    assert all(blamed in message for message in said), said


def test_a_busy_writer_cannot_pass_one_that_waits_for_the_sqlite_file(sqlite_store_url):
    order = []

    def write(name):
        with store.write():
            order.append(name)

    with closing(Store(sqlite_store_url)) as store, ThreadPoolExecutor(1) as thread:
        for _ in range(10):
            with store.write():
                waiting = thread.submit(write, "waited")
                wait_for(lambda: store.dialect._signals._waits._since, "the other writer to wait")
            write("busy")
            waiting.result()
    assert order == ["waited", "busy"] * 10


def test_a_drain_and_the_link_to_the_worker_outlast_lost_leases(world):
    service = Heartbeat(world.store, world.settings.model_copy(update={"machine": "far"}), ["scheduler"])
    service.step()
    worker = Heartbeat(world.store, world.settings, ["worker"], service=service.id)
    worker.step()
    world.drain(service.id)
    for each in service, worker, service:
        each.step()
        with world.store.write() as tx:
            nodes.set_state(tx, [each.id], "lost")
        each.step()
        each.step()
        [view] = [view for view in world.nodes() if view.id == service.id]
        assert (view.worker, view.state) == (worker.id, "draining")
    assert worker.state == "draining"
