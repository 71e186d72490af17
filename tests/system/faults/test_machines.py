import subprocess
import tempfile
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psycopg
import pytest

from chaos.clock import Clock
from duly.store.dialects.postgres import MAX_CONNECTIONS
from tests.support.postgres import free_port
from tests.support.processes import with_hooks
from tests.support.waiting import need_program, wait_for
from tests.system.faults.site import HELD

PGBOUNCER = """
[databases]
* = host=127.0.0.1 port={server}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = trust
auth_file = users
admin_users = duly
pool_mode = transaction
default_pool_size = 2
"""


@pytest.fixture
def site(site_at, postgres_store_url):
    return site_at(postgres_store_url)


@pytest.fixture
def pgbouncer(postgres):
    """Its port."""
    program = need_program("pgbouncer")
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        Path(folder, "users").write_text('"duly" ""\n')
        Path(folder, "ini").write_text(PGBOUNCER.format(server=postgres.port, port=port))
        with subprocess.Popen([program, "-q", "ini"], cwd=folder, user=postgres.user) as process:
            try:
                wait_for(lambda: _answers(f"postgresql://duly@127.0.0.1:{port}/postgres"), "PgBouncer")
                yield port
            finally:
                process.kill()


def _answers(url):
    with suppress(psycopg.OperationalError), psycopg.connect(url):
        return True


def test_nodes_whose_clocks_are_minutes_off_start_nothing_early_and_rescue_nobody(site, tmp_path):
    site.save(long={"command": HELD})
    nodes = []
    for name, seconds in ("fast", 600), ("slow", -600):
        Clock(tmp_path / name).set(seconds)
        nodes.append(site.serve(lease="5s", env=with_hooks(CHAOS_CLOCK=str(tmp_path / name))))
    assert [round(site.view_of(node).clock_skew / 60) for node in nodes] == [10, -10]
    site.run("long")
    now = datetime.now(UTC)
    soon, later = (now + timedelta(seconds=seconds) for seconds in (7, 300))  # a whole lease passes before `soon`
    site.save(
        soon={"command": "date +%s > started", "schedule": {"once": True, "start": soon.isoformat()}},
        later={"command": "true", "schedule": {"once": True, "start": later.isoformat()}},
    )
    assert site.ended("soon").state == "succeeded"
    assert int(site.lines("started")[0]) >= int(soon.timestamp())
    assert site.runs("later") == []
    site.release("long")
    assert site.ended("long").state == "succeeded"
    assert [view.state for view in site.nodes(all=True)] == ["active", "active"]


def test_a_drained_node_finishes_its_runs_and_takes_no_more_even_with_a_new_worker(site):
    site.save(long={"command": HELD}, short={"command": "true"})
    site.run("long")
    drained = site.serve()
    site.holding("long")
    assert site.drain(drained.name).load == 1
    site.run("short")
    site.release("long")
    assert site.ended("long").state == "succeeded"
    before = drained.worker()
    before.kill()
    wait_for(lambda: drained.worker() not in (None, before))
    assert (site.view_of(drained).state, site.view_of(drained).load) == ("draining", 0)
    other = site.serve()
    assert site.node_of(site.ended("short")) is other


def test_work_goes_to_the_worker_of_its_category(site):
    site.save(
        **{name: {"command": "true", "category": name, "schedule": {"once": True}} for name in ("light", "heavy")}
    )
    site.serve(roles="scheduler")
    light = site.serve(roles="worker", categories="light")
    assert site.node_of(site.ended("light")) is light
    assert site.latest("heavy").state == "queued"
    general = site.serve(roles="worker")
    assert site.node_of(site.ended("heavy")) is general


def test_a_node_works_through_pgbouncer_in_a_schema_of_its_own(site_at, postgres, postgres_url, pgbouncer):
    site = site_at(postgres_url.replace(f":{postgres.port}/", f":{pgbouncer}/"), db_schema="Our jobs")
    node = site.serve(poll="1h", concurrency=30)
    site.view_of(node)
    wait_for(lambda: node.log.count("Polling instead") == 2, "both processes to notice the pooler")
    steps = [{"name": name, "command": "true"} for name in "abc"]  # each job's thread writes its steps
    site.save(**{f"t{n}": {"steps": steps, "schedule": {"once": True}} for n in range(30)})
    most = 0
    with psycopg.connect(f"postgresql://duly@127.0.0.1:{pgbouncer}/pgbouncer", autocommit=True) as console:
        deadline = time.monotonic() + 100
        while len(site.runs(state="succeeded", limit=100)) < 30 and time.monotonic() < deadline:
            most = max(most, len(node.worker().net_connections("tcp")))
        assert "transaction" in str(console.execute("SHOW POOLS", prepare=False).fetchall())
    assert len(site.runs(state="succeeded", limit=100)) == 30
    assert 0 < most <= MAX_CONNECTIONS + 2
    with psycopg.connect(site.url) as one, psycopg.connect(site.url) as other:
        for session in one, other:  # both of the pool's sessions, since each stays in its transaction
            assert session.execute("SELECT pg_listening_channels()").fetchall() == []
            assert session.execute("SHOW search_path").fetchall() == [('"$user", public',)]
        schemas = one.execute("SELECT DISTINCT schemaname FROM pg_tables WHERE tablename LIKE 'duly%'").fetchall()
    assert schemas == [("Our jobs",)]
