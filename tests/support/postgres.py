"""A throw-away PostgreSQL server."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.support.waiting import need


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def find_programs():
    """The folder of initdb and pg_ctl, or None. Debian keeps them off the PATH."""
    if initdb := shutil.which("initdb"):
        return Path(initdb).resolve().parent
    return max(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: float(path.parent.name), default=None)


class Postgres:
    """A server in a temporary folder. `durable=False` turns fsync off, which only a crash of the machine could show.

    In a network `namespace`, it listens on that one's address, and `url` goes through its Unix socket.
    """

    def __init__(self, durable=False, standby_of=None, namespace=None):
        self.programs = need(find_programs(), "PostgreSQL")
        self.folder = Path(tempfile.mkdtemp(prefix="duly-pg-"))
        self.data = self.folder / "data"
        self.port = free_port()
        self.user = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        self._durable = durable
        self._namespace = namespace
        self._host = namespace.address if namespace else "127.0.0.1"
        self._numbers = itertools.count()
        if self.user:
            shutil.chown(self.folder, self.user)
        if standby_of:
            self._call("pg_basebackup", "-d", standby_of.url(), "--write-recovery-conf", "--checkpoint=fast", "-N")
        else:
            self._call("initdb", "--auth=trust", "--username=duly", "--encoding=UTF8", "--locale=C", "--no-sync")
        if namespace:
            (self.data / "pg_hba.conf").write_text("local all all trust\nhost all all samenet trust\n")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        if (self.data / "postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-p {self.port} -h {self._host} -k {self.folder}" + ("" if self._durable else " -F")
        self._call("pg_ctl", "start", "--wait", "--log", str(self.folder / "log"), "--options", options)

    def stop(self, mode="fast"):
        self._call("pg_ctl", "stop", "--wait", "--mode", mode)

    def promote(self):
        self._call("pg_ctl", "promote", "--wait")

    def url(self, database="postgres"):
        if self._namespace:
            return f"postgresql://duly@/{database}?host={self.folder}&port={self.port}"
        return self.network_url(database)

    def network_url(self, database="postgres"):
        return f"postgresql://duly@{self._host}:{self.port}/{database}"

    def create_database(self, template="template1"):
        name = f"test_{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return name

    def drop_database(self, name):
        self.execute(f"DROP DATABASE {name} WITH (FORCE)")

    def execute(self, statement):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(statement)

    def _call(self, program, *arguments):
        command = [self.programs / program, *arguments, "-D", self.data]
        user = self.user
        if self._namespace:  # only root may enter it
            command, user = [*self._namespace.launcher, "setpriv", f"--reuid={user}", *command], None
        done = subprocess.run(command, user=user, cwd=self.folder, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{program} failed: {done.stdout}{done.stderr}")
