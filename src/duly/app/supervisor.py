"""Keeps a service's worker process alive."""

import json
import logging
import os
import subprocess
import sys
import time
from contextlib import suppress

from duly.model.node_store import NodeStore
from duly.model.settings import Settings

log = logging.getLogger(__name__)
_LONGEST_PAUSE = 30.0
_STABLE_AFTER = 10.0


class WorkerSupervisor:
    """Starts the worker process, and restarts it with a backoff when it ends."""

    def __init__(self, settings: Settings, app: str | None, replaces: str | None = None) -> None:
        self._replaces = replaces
        self._settings = settings
        self._app = app
        self._process: subprocess.Popen[bytes] | None = None
        self._started_at = 0.0
        self._start_at = 0.0
        self._pause = 0.0

    def keep_alive(self, service: str) -> None:
        now = time.monotonic()
        if self._process and (status := self._process.poll()) is not None:
            self.ask_to_stop()
            self._process = None
            self._pause = 0 if now - self._started_at > _STABLE_AFTER else min(self._pause * 2 + 0.25, _LONGEST_PAUSE)
            self._start_at = now + self._pause
            log.warning("The worker process ended with status %d. Starting another.", status)
        if self._process is None and now >= self._start_at:
            self._start(service)

    def ask_to_stop(self) -> None:
        """Close the worker's standard input, upon which it finishes its jobs and exits."""
        if self._process and self._process.stdin:
            with suppress(BrokenPipeError):
                self._process.stdin.close()

    def has_exited(self) -> bool:
        return self._process is None or self._process.poll() is not None

    def health(self) -> dict[str, str]:
        return {"worker": "its process is not running"} if self.has_exited() else {}

    def _start(self, service: str) -> None:
        self._started_at = time.monotonic()
        command = [sys.executable, "-P", "-m", "duly.app.worker_process"]
        # For the jobs that run in the worker's threads, and the program that it imports for them.
        store = NodeStore.of(self._settings.database_url or "", self._settings.db_schema, self._replaces)
        variables = os.environ | store.inheriting().as_variable()
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, env=variables, start_new_session=True)
        # Through the pipe, since the store's URL must show neither in `ps` nor in a job's environment.
        instructions = {
            "settings": self._settings.to_data(),
            "app": self._app,
            "service": service,
            "replaces": self._replaces,
        }
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps(instructions).encode() + b"\n")
            self._process.stdin.flush()
