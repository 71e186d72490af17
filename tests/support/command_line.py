"""The command line, called in this process or as a real one."""

import fcntl
import json
import os
import pty
import re
import struct
import subprocess
import sys
import termios
from contextlib import contextmanager, suppress
from functools import cache
from unittest import mock

import yaml
from typer.main import get_command
from typer.testing import CliRunner

from duly.cli import app

_command_of = cache(get_command)  # Typer would build every command anew for each call


class Duly:
    """`duly("list")` runs a command and checks its exit status. A traceback fails the test."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *words, status=0, input=None):
        arguments = list(map(str, words))
        with mock.patch("typer.testing._get_command", _command_of):
            result = CliRunner().invoke(app, arguments, input=input, catch_exceptions=False, prog_name="duly")
        assert result.exit_code == status, result.output
        return result

    def json(self, *words, **how):
        return json.loads(self(*words, "--json", **how).stdout)

    def file(self, shared=None, /, **tasks):
        path = self.folder / "tasks.yaml"
        path.write_text(yaml.safe_dump({"defaults": {"timezone": "UTC"}, **(shared or {}), "tasks": tasks}))
        return path

    def save(self, shared=None, /, **tasks):
        return self("apply", self.file(shared, **tasks))

    @contextmanager
    def process(self, *words, **how):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-m", "duly", *map(str, words)], **{**pipes, **how}) as process:
            try:
                yield process
            finally:
                process.terminate()

    def on_terminal(self, *words, columns=80, typed="", **variables):
        """The exit status, and all that a terminal of that width receives."""
        ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        env = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "NO_COLOR")}
        env |= {"TERM": "xterm", **variables}
        shown = b""
        with self.process(*words, stdin=theirs, stdout=theirs, stderr=theirs, env=env) as process:
            os.close(theirs)
            os.write(ours, typed.encode())
            with suppress(OSError):  # Linux signals the end with EIO
                while chunk := os.read(ours, 65536):
                    shown += chunk
            os.close(ours)
            return process.wait(), shown.decode().replace("\r\n", "\n")


def without_colour(text):
    return re.sub(r"\x1b\[[0-9;]*m", "", text)


def row(output, first):
    """The cells of the table's row that begins with `first`."""
    rows = [re.split(r" {2,}", line.strip()) for line in output.splitlines()]
    return next(cells for cells in rows if cells[0] == str(first))
