"""Two teams on one machine. Each has an account of the system, a folder, a variable, a connection and a task."""

import os
import pwd
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest

import duly

ACCOUNTS = {"web": "daemon", "finance": "nobody"}
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other accounts")

JOBS = """
import os, sqlite3

def read(path):
    return open(path).read()

def variable(name):
    return os.environ[name]

def query(ctx, connection):
    path = ctx.connection_url(connection).removeprefix("sqlite:///")
    return sqlite3.connect(path).execute("select word from words").fetchone()[0]

def identity():
    return [os.getresuid() if hasattr(os, "getresuid") else [os.getuid()], os.getgroups(), sorted(os.environ)]
"""


class Team(NamedTuple):
    name: str
    account: str
    folder: Path
    """Only its account can enter it."""
    word: str
    """The team's secret. Its variable, its file and its database hold it, and it is the name of a file in `in`."""

    @property
    def variable(self):
        return f"{self.name.upper()}_WORD"

    @property
    def file(self):
        return str(self.folder / "word")

    @property
    def connection(self):
        return f"{self.name}-db"

    @property
    def task(self):
        return f"{self.name}-job"

    @property
    def limits(self):
        return {"run_as": self.account, "secrets": [f"{self.name.upper()}_*"], "connections": [self.connection]}

    def write(self, name, text):
        (path := self.folder / name).write_text(text)
        path.chmod(0o600)
        shutil.chown(path, self.account)
        return path


@contextmanager
def public_folder():
    """Pytest's own folders are closed to other accounts."""
    with tempfile.TemporaryDirectory(prefix="duly-teams-") as name:
        Path(name).chmod(0o755)
        yield Path(name).resolve()


def make_team(base, name, monkeypatch):
    team = Team(name, ACCOUNTS[name], base / name, f"word-of-{name}")
    (team.folder / "in").mkdir(parents=True)
    for file in ("word", f"in/{team.word}"):
        (team.folder / file).write_text(team.word)
    (team.folder / "jobs.py").write_text(JOBS)
    with closing(sqlite3.connect(team.folder / "data.db")) as database:
        database.executescript(f"create table words (word text); insert into words values ('{team.word}')")
    for path in (team.folder, *team.folder.rglob("*")):
        shutil.chown(path, team.account)
    team.folder.chmod(0o700)
    monkeypatch.setenv(team.variable, team.word)
    return team


def python_for_all(folder):
    """Return a Python with our packages that other accounts can run, or None. Ours may be under /root."""
    if _runs_as_nobody(sys.executable):
        return sys.executable
    version = "python{}.{}".format(*sys.version_info)
    if not (system := shutil.which(version, path="/usr/local/bin:/usr/bin")):
        return None
    (packages := folder / "lib" / version / "site-packages").mkdir(parents=True)
    (packages / "ours.pth").write_text("\n".join(path for path in sys.path if path.endswith("site-packages")))
    (folder / "pyvenv.cfg").write_text(f"home = {Path(system).parent}\n")
    (python := folder / "bin" / "python").parent.mkdir()
    python.symlink_to(system)
    return str(python) if _runs_as_nobody(python) else None


def _runs_as_nobody(python):
    nobody = pwd.getpwnam("nobody")
    argv = [python, "-c", f"import pydantic; open({duly.__file__!r})"]
    try:
        options = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": [], "cwd": "/", "env": {}}
        return subprocess.run(argv, capture_output=True, check=False, **options).returncode == 0
    except PermissionError:
        return False
