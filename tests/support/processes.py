"""Real `duly serve` processes, and a way to find all that they started."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

import psutil

ROOT = Path(__file__).parents[2]
_OWNER = "NODE_UNDER_TEST"


def is_alive(process: psutil.Process | int) -> bool:
    try:
        found = psutil.Process(process) if isinstance(process, int) else process
        return found.is_running() and found.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def send(process: psutil.Process, number: signal.Signals) -> bool:
    """Send a signal; false if the process is gone. psutil makes sure that its id has not been reused."""
    with suppress(psutil.NoSuchProcess):
        if is_alive(process):
            process.send_signal(number)
            return True
    return False


def with_hooks(**variables: str) -> dict[str, str]:
    """The variables that make Python processes load chaos/hooks, which shifts their clock or disables a guard."""
    path = [str(ROOT / "chaos" / "hooks"), str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {"PYTHONPATH": os.pathsep.join(path), **variables}


class NodeProcess:
    """One machine's service, over all its restarts. Settings are given by name, as in `lease="2s"`."""

    def __init__(
        self,
        url: str,
        folder: Path,
        name: str = "node",
        *,
        env: Mapping[str, str] | None = None,
        launcher: Sequence[str] = (),
        python: str | Path = sys.executable,
        **settings: object,
    ) -> None:
        self.name = name
        self._folder = folder
        self._log = folder / f"{name}.log"
        self._program = [*launcher, python]
        self._service: subprocess.Popen[bytes] | None = None
        given = {"database_url": url, "config": os.devnull, "machine": name, "roles": "scheduler,worker", **settings}
        self._env = {key: value for key, value in os.environ.items() if not key.startswith("DULY_")}
        self._env |= {f"DULY_{key.upper()}": str(value) for key, value in given.items()}
        self._env |= {_OWNER: str(self._log), "TMPDIR": str(folder), **(env or {})}
        self._env.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of the many starts would compile Duly again
        self._log.touch()

    def start(self, *files: Path) -> "NodeProcess":
        command = [
            *self._program,
            "-c",
            "from duly.cli import main; main()",
            "serve",
            *map(str, files),
        ]
        self._service = subprocess.Popen(
            command,
            cwd=self._folder,
            env=self._env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,  # not a file, which a limit on file size would reach
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self.service = psutil.Process(self._service.pid)
        threading.Thread(target=self._copy_log, args=(self._service.stdout,), daemon=True).start()
        return self

    def use_store(self, url: str) -> None:
        """Set the store's URL for the next start."""
        self._env["DULY_DATABASE_URL"] = url

    def _copy_log(self, pipe: IO[bytes]) -> None:
        with pipe, suppress(FileNotFoundError), self._log.open("ab", buffering=0) as log:
            log.writelines(pipe)

    @property
    def log(self) -> str:
        return self._log.read_text()

    @property
    def status(self) -> int | None:
        """The service's exit status, once it has one."""
        return self._service.poll() if self._service else None

    def worker(self) -> psutil.Process | None:
        """The current service's worker process."""
        with suppress(psutil.Error):
            return next((child for child in self.service.children() if is_alive(child)), None)
        return None

    def kill_service(self) -> bool:
        was_alive = send(self.service, signal.SIGKILL)
        if self._service:
            self._service.wait()
        return was_alive

    def terminate(self) -> None:
        send(self.service, signal.SIGTERM)

    def processes(self) -> list[psutil.Process]:
        """All descendants of its services, orphans too. They are found by a variable that they inherit."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get(_OWNER) == str(self._log) and is_alive(process):
                    found.append(process)
        return found

    def close(self) -> None:
        while left := self.processes():
            for process in left:
                send(process, signal.SIGKILL)
        if self._service:
            self.kill_service()
