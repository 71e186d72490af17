"""A URL leads the store and a data action where it leads psql."""

import os
import subprocess
from contextlib import closing
from urllib.parse import quote

import pytest

from duly.errors import BadValue, StoreUnavailable
from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.sql import connections
from duly.model.secrets import hide_password
from duly.store.database import Store
from tests.support.actions import Runner
from tests.support.postgres import Postgres, free_port

WHERE = """
    SELECT concat_ws(' ', current_user, current_database(), inet_server_port(), current_setting('work_mem'),
        current_setting('statement_timeout') = '7s')
"""
PASSWORDS = {"ann": "s3cr+t", "bo@corp": "s3cr/t?x", "cy": "s3cr@t#1", "di": "12/s3cr", "ed": "s3cr t%zz"}


@pytest.fixture(scope="module")
def server(postgres):
    """A server that asks all users but `duly` for their password."""
    with Postgres() as made:
        made.execute('CREATE DATABASE "my app"')
        for user, password in PASSWORDS.items():
            made.execute(f"""CREATE ROLE "{user}" LOGIN SUPERUSER PASSWORD '{password}'""")
        made.stop()
        (made.data / "pg_hba.conf").write_text("local all all trust\nhost all duly all trust\nhost all all all md5\n")
        made.start()
        yield made


@pytest.fixture
def fill(server, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)
    port, closed = server.port, free_port()
    services = f"[app]\nhost=127.0.0.1,127.0.0.1\nport={closed},{port}\nuser=ann\npassword=s3cr+t\ndbname=my app\n"
    (tmp_path / "services").write_text(services)
    monkeypatch.setenv("PGSERVICEFILE", str(tmp_path / "services"))
    places = {"up": f"127.0.0.1:{port}", "down": f"127.0.0.1:{closed}", "port": port, "closed": closed}
    return lambda url: url.format(**places, folder=server.folder, encoded=quote(str(server.folder), safe=""))


def by_psql(server, url):
    command = [server.programs / "psql", "-XAtw", "-c", WHERE, url]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def by_store(url):
    with closing(Store(url)) as store, store.write() as tx:
        return tx.raw.execute(WHERE).fetchone()[0]


def by_action(url, folder):
    ctx = Runner(folder).context()
    with connections.reading(connections.resolve_url(url, ctx), ctx) as connection:
        return connection.exec_driver_sql(WHERE).scalar()


@pytest.mark.parametrize(
    "url",
    [
        "postgres://duly@{up}/my%20app",
        "postgresql://duly@{down},{up}/postgres?target_session_attrs=read-write",
        "postgresql://duly@[::1]:{closed},{up}/postgres?target_session_attrs=prefer-standby",
        "postgresql://duly@127.0.0.1,127.0.0.1/postgres?port={port}",
        "postgresql://duly@{encoded}:{port}/postgres",
        "postgresql://duly@{down},{encoded}:{port}/postgres",
        "postgresql://duly@:{port}/postgres?host={folder}",
        "postgresql:///postgres?host={folder}&port={port}&user=duly",
        "postgresql://nobody@{down}/none?user=duly&port={port}&dbname=postgres&",
        "postgresql://duly@/postgres?hostaddr=127.0.0.1&port={port}",
        "postgresql://{up}/postgres?user=ann&password=s3cr+t",
        "postgresql://{up}/postgres?user=bo@corp&password=s3cr/t?x",
        "postgresql://cy:s3cr%40t%231@{up}/postgres?sslmode=require&sslmode=disable",
        "postgresql://duly@{up}/postgres?options=-c%20work_mem%3D7MB%20-c%20statement_timeout%3D7s",
        "postgresql://?service=app",
        "postgresql:///postgres?service=app&user=duly",
    ],
)
def test_a_url_leads_where_it_leads_psql(server, fill, url, tmp_path):
    assert by_store(fill(url)) == by_action(fill(url), tmp_path) == by_psql(server, fill(url))


def test_a_service_wins_over_the_environment(server, fill, monkeypatch, tmp_path):
    monkeypatch.setenv("PGHOST", str(tmp_path))
    monkeypatch.setenv("PGPORT", fill("{closed},{closed},{closed}"))
    url = "postgresql://?service=app"
    assert by_store(url) == by_action(url, tmp_path) == by_psql(server, url)


@pytest.mark.parametrize(
    ("url", "user", "settings"),
    [
        ("postgresql+psycopg://duly@{up}/postgres?options=-c+work_mem%3D7MB", "duly", "7MB f"),
        ("postgresql://duly@{up}/postgres?options=-c+work_mem%3D7MB+-c+statement_timeout=7s", "duly", "7MB t"),
        ("postgresql://duly@{up}/postgres?options=-cwork_mem=7MB&sslmode=", "duly", "7MB f"),
        ("postgresql://duly@/postgres?host={down}&host={up}", "duly", "4MB f"),
        ("postgresql://duly@/postgres?host={up}", "duly", "4MB f"),
        ("postgresql://bo@corp:s3cr/t?x@{up}/postgres", "bo@corp", "4MB f"),
        ("postgresql://cy:s3cr@t#1@{up}/postgres", "cy", "4MB f"),
        ("postgresql://di:12/s3cr@{up}/postgres", "di", "4MB f"),
        ("postgresql://ed:s3cr t%zz@{up}/postgres", "ed", "4MB f"),
    ],
)
def test_spellings_that_psql_refuses_work_too(server, fill, url, user, settings, tmp_path):
    assert by_store(fill(url)) == by_action(fill(url), tmp_path) == f"{user} postgres {server.port} {settings}"
    assert "s3cr" not in hide_password(fill(url))


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("@{up}/postgres?sslmod=require", "no connection option 'sslmod'. Did you mean 'sslmode'?"),
        ("@{up}/postgres?sslmode=always", "invalid sslmode value"),
        ("@{up}/postgres?sslmode", "has no value"),
        ("@{up}/postgres?ssl=true", "does not support SSL"),
        ("@{up}/postgres?connect_timeout=soon", "number of seconds"),
        ("@{up}/postgres?connect_timeout=inf", "number of seconds"),
        ("@{up}/postgres?keepalives_idle=x", "keepalives_idle"),
        ("@{up}/postgres?client_encoding=x", "client_encoding"),
        ("@{up}/postgres?target_session_attrs=master", "target_session_attrs"),
        ("@{up},{down}/postgres?target_session_attrs=standby", "not in hot standby mode"),
        ("@{up}/postgres?service=none", 'service "none" not found'),
        ("@{up}/postgres?port=1,2", "hosts and ports differ"),
        ("@{up}/post%00gres", "%00"),
        ("@{up}/post%ffgres", "UTF-8"),
        ("@127.0.0.1:x/postgres", "a port must be a number"),
        ("@127.0.0.1:99999/postgres", "a port must be a number"),
        ("@[::1/postgres", "a host cannot be read"),
        ("@a..b/postgres", "label empty"),
        ("@s3cr/s3cr@{up}/postgres", "where the password ends"),
        ("x@{up}/postgres?sslpassword=s3cr", "password authentication failed"),
    ],
)
def test_a_bad_url_gets_a_message_without_its_password(fill, rest, cause, tmp_path):
    url = fill(f"postgresql://ann:s3cr+t{rest}")
    with pytest.raises((BadValue, StoreUnavailable)) as of_store:
        by_store(url)
    with pytest.raises(ActionFailed) as of_action:
        by_action(url, tmp_path)
    for message in str(of_store.value), str(of_action.value):
        assert cause in message
        assert "s3cr" not in message + hide_password(url)
