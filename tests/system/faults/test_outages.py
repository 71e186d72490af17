import os
import resource
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from duly.errors import StoreUnavailable
from duly.store import meta
from duly.store.database import Store
from tests.support.postgres import Postgres
from tests.support.processes import is_alive
from tests.support.waiting import need_program, wait_for
from tests.system.faults.site import HELD

CALLER = """
import sys, duly
for n in range(15):
    scheduler = duly.Scheduler(sys.argv[1])
    name = f"task{sys.argv[2]}"
    scheduler.define({"tasks": {name: {"command": "true", "params": {"n": n}, "schedule": "every 1s"}}})
    scheduler.run(name), scheduler.pause(name), scheduler.runs(), scheduler.resume(name)
    scheduler.stop()
"""


@pytest.fixture
def own_server(postgres):
    with Postgres() as server:
        yield server


@pytest.fixture
def sqlite_site(site_at, sqlite_store_url):
    return site_at(sqlite_store_url)


def test_a_node_outlasts_a_database_that_is_away_at_its_start_and_during_a_job(site_at, own_server, tmp_path):
    own_server.stop()
    site = site_at(own_server.url())
    (tmp_path / "tasks.json").write_text(f'{{"tasks": {{"long": {{"command": "{HELD}; echo done"}}}}}}')
    node = site.serve(tmp_path / "tasks.json", lease="5s")
    wait_for(lambda: "Connection refused. Check the server and the URL." in node.log)
    own_server.start()
    site.view_of(node)
    site.run("long")
    site.holding("long")

    own_server.stop("immediate")
    site.release("long")
    wait_for(lambda: not is_alive(int(site.lines("long.pids")[0])) and "keeps trying" in node.log)
    own_server.start()
    run = site.ended("long")
    assert (run.state, run.attempt) == ("succeeded", 1)
    assert [line.text for line in site.logs(run=run.id)].count("done") == 1
    wait_for(lambda: "The store works again." in node.log)

    own_server.stop("immediate")
    node.terminate()
    wait_for(lambda: node.status == 0 and not node.processes(), "the idle node to end without its store")
    assert "Traceback" not in node.log


def test_many_callers_and_nodes_share_a_new_sqlite_file_without_an_error(site_at, tmp_path):
    site = site_at(f"sqlite:///{tmp_path}/new/store.db")
    nodes = [site.serve(), site.serve(roles="worker")]
    command = [sys.executable, "-c", CALLER, site.url]
    callers = [subprocess.Popen([*command, str(n)], stderr=subprocess.PIPE, text=True) for n in range(4)]
    said = [caller.communicate()[1] for caller in callers]
    assert [caller.returncode for caller in callers] == [0] * 4, said
    wait_for(lambda: sum(run.origin == "hand" for run in site.runs(state="succeeded", limit=1000)) == 60)
    assert not [text for text in (*said, *(node.log for node in nodes)) if "locked" in text or "ERROR" in text]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux can limit a running process")
def test_a_result_waits_out_a_disk_that_takes_nothing_more(sqlite_site):
    site = sqlite_site
    site.save(long={"command": HELD})
    site.run("long")
    node = site.serve()
    site.holding("long")
    processes = node.service, node.worker()
    for process in processes:
        process.rlimit(resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    site.release("long")
    wait_for(lambda: not is_alive(int(site.lines("long.pids")[0])) and "Check its free space" in node.log)
    assert site.latest("long").state == "running"
    for process in processes:
        process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    assert site.ended("long").state == "succeeded"
    assert "Traceback" not in node.log


def test_a_full_file_refuses_the_whole_change(sqlite_store_url):
    with closing(Store(sqlite_store_url)) as store:
        with pytest.raises(StoreUnavailable, match="the disk is full"), store.write() as tx:
            tx.query("PRAGMA max_page_count = 1")
            meta.write(tx, "small", "x")
            meta.write(tx, "large", "x" * 10**6)
        with store.write() as tx:
            assert meta.read(tx, "small") is None
            meta.write(tx, "large", "x" * 10**6)


def test_a_node_waits_for_a_damaged_and_then_read_only_file_to_be_mended(sqlite_site):
    site, path = sqlite_site, sqlite_site.store.dialect.path
    site.save(job={"command": "true"})
    site.run("job")
    site.store.close()
    whole = path.read_bytes()
    path.write_bytes(b"\xff" * 100 + whole[100:])
    as_a_user = ()
    if os.geteuid() == 0:  # root may write to anything, until it gives that up
        as_a_user = [need_program("setpriv"), "--bounding-set=-dac_override"]
    node = site.serve(launcher=as_a_user)
    wait_for(lambda: "the file is damaged" in node.log)
    assert path.read_bytes()[100:] == whole[100:]

    backup = path.with_name("backup")
    backup.write_bytes(whole)
    backup.chmod(0o444)
    backup.replace(path)
    wait_for(lambda: "it is read-only" in node.log)
    for file in path.parent.glob(f"{path.name}*"):
        file.chmod(0o755)
    assert site.ended("job").state == "succeeded"
    assert "Traceback" not in node.log


def test_a_file_that_vanishes_is_not_replaced_by_an_empty_one(sqlite_store_url):
    with closing(Store(sqlite_store_url)) as store:
        store.open()
        store.close()
        path = store.dialect.path
        away = path.rename(path.with_name("away"))
        with pytest.raises(StoreUnavailable, match="Check that it is there"), store.read():
            pass
        assert not path.exists()
        away.rename(path)
        with store.write() as tx:
            meta.write(tx, "back", "yes")


def test_a_restored_copy_is_put_back_into_wal_mode(sqlite_store_url, tmp_path):
    with closing(sqlite3.connect(Path(sqlite_store_url.removeprefix("sqlite:///")))) as original:
        original.execute("VACUUM INTO ?", [str(tmp_path / "copy #1.db")])
    with closing(Store(f"sqlite:///{tmp_path}/copy #1.db")) as store, store.read() as tx:
        assert tx.query("PRAGMA journal_mode") == [("wal",)]
