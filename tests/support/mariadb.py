"""A throw-away MariaDB server."""

import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pymysql

from tests.support.postgres import free_port
from tests.support.waiting import need_program, wait_for


class MariaDB:
    """A server in UTC, in a temporary folder. `durable=False` syncs nothing at a commit."""

    def __init__(self, durable=False):
        self._program = need_program("mariadbd")
        self.folder = Path(tempfile.mkdtemp(prefix="duly-mariadb-"))
        self.port = free_port()
        self._numbers = itertools.count()
        self._options = ["--no-defaults", f"--datadir={self.folder}/data", "--innodb-log-file-size=32M"]
        if os.geteuid() == 0:
            self._options.append("--user=root")
        if not durable:
            self._options += ["--innodb-flush-log-at-trx-commit=0", "--debug-no-sync"]

    def __enter__(self):
        install = ["mariadb-install-db", *self._options, "--auth-root-authentication-method=normal", "--skip-test-db"]
        done = subprocess.run(install, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"mariadb-install-db failed: {done.stdout}{done.stderr}")
        network = ["--bind-address=127.0.0.1", f"--port={self.port}", f"--socket={self.folder}/socket"]
        defaults = ["--character-set-server=utf8mb4", "--default-time-zone=+00:00"]
        with (self.folder / "log").open("w") as log:
            self._process = subprocess.Popen([self._program, *self._options, *network, *defaults], stderr=log)
        try:
            wait_for(self._answers, "MariaDB to start")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self.folder)

    def url(self, database):
        return f"mysql+pymysql://root@127.0.0.1:{self.port}/{database}"

    def connect(self, database=None):
        """A connection of the driver's own, which commits each statement."""
        return pymysql.connect(host="127.0.0.1", port=self.port, user="root", database=database, autocommit=True)

    def create_database(self):
        name = f"test_{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name}")
        return name

    def drop_database(self, name):
        self.execute(f"DROP DATABASE {name}")

    def execute(self, statement):
        with self.connect() as connection:
            connection.cursor().execute(statement)

    def _answers(self):
        if self._process.poll() is not None:
            raise RuntimeError(f"mariadbd ended: {(self.folder / 'log').read_text()}")
        try:
            self.execute("SELECT 1")
        except pymysql.OperationalError:
            return False
        return True
