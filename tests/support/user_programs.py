"""Users' programs, written to a folder and run as processes of their own."""

import os
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path

DULY = str(Path(sys.executable).with_name("duly"))


def write(path, *parts):
    path.write_text("\n".join(map(textwrap.dedent, parts)))
    return path


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def python(folder, *arguments, **variables):
    """Run Python, check that it exits with 0, and return what it printed."""
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@contextmanager
def running(folder, *command, **variables):
    """Run a command in the background. Its output goes to output.log, and is shown if the test fails."""
    with (folder / "output.log").open("a") as log:
        process = subprocess.Popen(command, cwd=folder, env=os.environ | variables, stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(30)
        finally:
            process.kill()
            print((folder / "output.log").read_text())
