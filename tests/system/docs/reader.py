"""Follows a page as its reader would: saves its files, and types its commands into a real shell."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from datetime import datetime
from pathlib import Path

from chaos.clock import Clock
from duly.model.settings import Settings
from duly.service.facade import Service
from duly.store.database import Store
from tests.support.postgres import free_port
from tests.support.processes import NodeProcess, with_hooks
from tests.support.waiting import wait_for

# Runs one command, and saves the variables that it leaves for the next.
_SHELL = 'set -a -o pipefail; eval "$1"; set -- $? "$2" "$3"; "$3" -Sc "$SAVE_VARIABLES" > "$2"; exit $1'
_SAVE_VARIABLES = "import json, os; print(json.dumps(dict(os.environ)))"
_LEADS_ELSEWHERE = re.compile(r"^(PG|GIT_)|_(proxy|PROXY)$")  # to the developer's own servers and repositories
_PORTS = re.compile(r"\b(8470|5000)\b")


class Reader:
    """Works in the folder `work`, in UTC. Free ports replace the page's, and `edits` replace other text."""

    def __init__(self, page, base, edits=None):
        self.page = page
        self.folder = base / "work"
        self._typed = set()
        self._base = base
        self._stack = ExitStack()
        self._ports = {"8470": free_port(), "5000": free_port()}
        self._edits = edits or {}
        self._clock = Clock(base / "clock")
        self.console = f"http://127.0.0.1:{self._ports['8470']}"
        self.env = {name: value for name, value in os.environ.items() if not _LEADS_ELSEWHERE.search(name)}
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)  # or each command would compile Duly again
        self.env |= {
            "PATH": os.pathsep.join([str(base / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]),
            "TZ": "UTC",
            "COLUMNS": "200",
            "DULY_PORT": str(self._ports["8470"]),
            "SAVE_VARIABLES": _SAVE_VARIABLES,
        }
        (base / "bin").mkdir()
        page.save_files(self.folder, self._edited)

    def close(self):
        self._stack.close()

    def add_program(self, name, text):
        """Put a program on the PATH, before any real one of that name."""
        (path := self._base / "bin" / name).write_text(text)
        path.chmod(0o755)

    def set_clock(self, instant):
        """Move the clock of Duly's processes, from where it runs on. Call it once before the first command."""
        # With the usual lease, the node would look dead after each move.
        self.env |= with_hooks(CHAOS_CLOCK=self._clock.path, DULY_LEASE="30d")
        self._clock.set(datetime.fromisoformat(f"{instant}Z").timestamp() - time.time())

    def follow(self, heading, only=slice(None)):
        """Type the commands under a heading, and return their output. A comment may say that one `exits with 1`."""
        commands = self.page.commands(heading)[only]
        assert commands, f"{self.page} has no such commands under {heading!r}"
        self._typed.update(commands)
        return "".join(self.type(each, status=int("exits with 1" in each)) for each in commands)

    def type(self, command, status=0):
        """Run a command, and return its output. A server is left running."""
        command = self._edited(command)
        if command.startswith("duly serve"):
            return self._serve(shlex.split(command, comments=True)[2:])
        if command.startswith("flask run"):
            return self._start_web_application(shlex.split(command))
        variables = self._base / "variables.json"
        output = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        words = ["bash", "-c", _SHELL, "bash", command, variables, sys.executable]
        done = subprocess.run(words, cwd=self.folder, env=self.env, **output)
        assert done.returncode == status, f"{command}\n{done.stdout}"
        self.env = json.loads(variables.read_text())
        return done.stdout

    def assert_all_typed(self):
        assert [command for command in self.page.commands() if command not in self._typed] == []

    def store(self, url=None):
        """Open the store, to look at the outcome."""
        store = self._stack.enter_context(closing(Store(url or self.env["DULY_DATABASE_URL"], clock=self._clock.now)))
        return Service(store, Settings())

    def _edited(self, text):
        for old, new in self._edits.items():
            text = text.replace(old, new)
        return _PORTS.sub(lambda port: str(self._ports[port[0]]), text)

    def _serve(self, arguments):
        url = self.env.get("DULY_DATABASE_URL", "")
        self.node = NodeProcess(url, self.folder, env=self.env, roles="scheduler,worker,web")
        self._stack.callback(self.node.close)
        self.node.start(*arguments)
        wait_for(lambda: self.console in self.node.log or self.node.status is not None, "the node to start")
        assert self.node.status is None, self.node.log
        return self.node.log

    def _start_web_application(self, words):
        log = self._base / "application.log"
        with log.open("w") as output:
            process = subprocess.Popen(words, cwd=self.folder, env=self.env, stdout=output, stderr=output)
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        wait_for(lambda: "Running on" in log.read_text() or process.poll() is not None, "the application to start")
        assert process.poll() is None, log.read_text()
        return log.read_text()
