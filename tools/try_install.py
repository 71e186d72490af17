"""Installs Duly into a fresh environment outside the checkout, and serves the quickstart example from there."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PATIENCE = 120  # seconds
COMMAND_TASK, PYTHON_TASK = "hello", "disk-space"


class Failure(Exception):
    pass


class Trial:
    """A folder with its own environment, store and copy of the example."""

    def __init__(self, folder: Path, programs: Path) -> None:
        self.folder = folder
        self.programs = programs
        self.log = folder / "serve.log"
        # PYTHONPATH could lend the checkout's files to a wheel that lacks them.
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("DULY_", "PYTHON"))}
        self.env |= {"DULY_DATABASE_URL": f"sqlite:///{folder}/duly.db", "DULY_CONFIG": os.devnull}

    def call(self, *words: str | Path) -> str:
        done = subprocess.run(words, cwd=self.folder, env=self.env, capture_output=True, text=True)
        if done.returncode:
            command = " ".join(map(str, words))
            raise Failure(f"`{command}` exited with {done.returncode}:\n{done.stdout}{done.stderr}")
        return done.stdout

    def build_wheel(self) -> Path:
        """By way of the source archive, so that what either leaves out is missed."""
        self.call(sys.executable, "-m", "build", "--outdir", self.folder / "dist", ROOT)
        return next((self.folder / "dist").glob("*.whl"))

    def install(self, requirement: str | Path) -> None:
        self.call(sys.executable, "-m", "venv", self.programs.parent)
        self.call(self.programs / "pip", "install", "--no-compile", "-c", ROOT / "constraints.txt", requirement)

    def serve_and_check(self) -> None:
        example = shutil.copytree(ROOT / "examples" / "quickstart", self.folder / "example")
        with self._serving(example / "tasks.yaml") as node:
            address = self._wait(node, "the console's address", self._address)
            for task in (COMMAND_TASK, PYTHON_TASK):
                self._wait(node, f"a success of {task}", lambda task=task: self._successes(task))
            self._check_console(address)
            if failed := json.loads(self.call(self.programs / "duly", "runs", "--state", "failed", "--json")):
                raise Failure(f"A run of {failed[0]['task']} failed: {failed[0]['message']}")
        if node.returncode:
            raise Failure(f"`duly serve` exited with {node.returncode} on SIGTERM:\n{self.log.read_text()}")

    @contextmanager
    def _serving(self, tasks: Path) -> Iterator[subprocess.Popen[bytes]]:
        command = [self.programs / "duly", "serve", tasks, "--port", "0"]
        with self.log.open("wb") as log:
            node = subprocess.Popen(command, cwd=self.folder, env=self.env, stdout=log, stderr=log)
        try:
            yield node
        finally:
            node.terminate()
            try:
                node.wait(PATIENCE)
            except subprocess.TimeoutExpired:
                node.kill()
                node.wait()

    def _wait(self, node: subprocess.Popen[bytes], what: str, look: Callable[[], str | list]) -> str | list:
        deadline = time.monotonic() + PATIENCE
        while not (found := look()):
            if node.poll() is not None or time.monotonic() > deadline:
                raise Failure(f"Waited in vain for {what}. The node wrote:\n{self.log.read_text()}")
            time.sleep(0.1)
        return found

    def _address(self) -> str:
        found = re.search(r"(http://127\.0\.0\.1:\d+)\D", self.log.read_text())
        return found[1] if found else ""

    def _successes(self, task: str) -> list:
        return json.loads(self.call(self.programs / "duly", "runs", task, "--state", "succeeded", "--json"))

    def _check_console(self, address: str) -> None:
        if (health := json.loads(_fetch(f"{address}/healthz")))["status"] != "ok":
            raise Failure(f"/healthz answered {health}")
        assets = re.findall(r'(?:href|src)="(/static/[^"]+)"', _fetch(f"{address}/login"))
        if not assets:
            raise Failure("The login page names no static file.")
        for path in assets:
            if not _fetch(address + path):
                raise Failure(f"{path} is empty.")


def _fetch(url: str) -> str:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(url, timeout=PATIENCE) as answer:
            return answer.read().decode()
    except urllib.error.URLError as error:
        raise Failure(f"{url} did not answer as it should: {error}") from None


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.try_install", description=__doc__)
    parser.add_argument("--git", action="store_true", help="install the last commit by its git URL, not the wheel")
    from_git = parser.parse_args().git
    with tempfile.TemporaryDirectory(prefix="duly-install-") as name:
        trial = Trial(Path(name), Path(name, "venv", "bin"))
        try:
            requirement = f"git+{ROOT.as_uri()}" if from_git else trial.build_wheel()
            print(f"Installing {requirement}", flush=True)
            trial.install(requirement)
            trial.serve_and_check()
        except Failure as failure:
            sys.exit(str(failure))
    print("A command and a Python function ran, the console answered, and the node stopped cleanly.")


if __name__ == "__main__":
    main()
