import psycopg
import pytest

from duly.errors import StoreUnavailable
from tests.support.postgres import Postgres
from tests.support.waiting import wait_for
from tests.system.faults.site import HELD


@pytest.fixture
def pair(postgres):
    """A primary, and a standby that has each of its commits."""
    with Postgres() as primary, Postgres(standby_of=primary) as standby:
        primary.execute("ALTER SYSTEM SET synchronous_standby_names = '*'")
        primary.execute("ALTER SYSTEM SET synchronous_commit = remote_apply")
        primary.execute("SELECT pg_reload_conf()")
        with psycopg.connect(primary.url(), autocommit=True) as connection:
            wait_for(lambda: connection.execute("SELECT FROM pg_stat_replication WHERE sync_state = 'sync'").rowcount)
        yield primary, standby


def url_of(*servers):
    return f"postgresql://duly@{','.join(f'127.0.0.1:{server.port}' for server in servers)}/postgres"


@pytest.mark.parametrize("order", [1, -1], ids=["primary first", "standby first"])
def test_a_serving_node_follows_a_failover_and_loses_no_run(pair, site_at, order):
    primary, standby = pair
    site = site_at(url_of(*pair[::order]) + "?target_session_attrs=read-write")
    tick = {"cron": "* * * * * ?", "misfire": "run_all", "overlap": "allow"}
    site.save(long={"command": HELD}, tick={"command": "echo $DULY_DUE_AT >> ticks", "schedule": tick})
    node = site.serve()
    joined = site.view_of(node)
    site.run("long")
    site.holding("long")
    wait_for(lambda: site.lines("ticks"))

    primary.stop("immediate")
    # The first error may instead say that the primary is shutting down.
    wait_for(lambda: all(words in node.log for words in ("Connection refused", "session is read-only", "keeps trying")))
    standby.promote()
    before = len(site.lines("ticks"))
    wait_for(lambda: len(site.lines("ticks")) >= before + 3)
    site.release("long")

    run = site.ended("long")
    assert (run.state, run.attempt, len(site.lines("long.pids"))) == ("succeeded", 1, 1)
    assert site.view_of(node).id == joined.id
    runs = site.caught_up("tick")
    assert {run.state for run in runs} == {"succeeded"}
    ticks = sorted(instant.timestamp() for instant in site.instants("ticks") if instant <= runs[-1].due_at)
    assert ticks == [ticks[0] + n for n in range(len(runs))]
    assert "Traceback" not in node.log


def test_a_write_to_a_standby_says_how_to_reach_the_primary(pair, site_at):
    site_at(pair[0].url()).save(job={"command": "true"})
    with pytest.raises(StoreUnavailable, match="add target_session_attrs=read-write"):
        site_at(url_of(*pair[::-1])).run("job")
