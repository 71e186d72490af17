"""The files through which a command reads earlier results, and leaves its own result and measures."""

import errno
import json
import math
import os
import shutil
import stat
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from duly.execution.process import posix
from duly.execution.process.parent_handler import ChildRequestHandler
from duly.model.runs.outcome import LARGEST_RESULT
from duly.timing.instants import SECOND

MAX_READ = 16 * 1024 * 1024
_MAX_LINE = 4096
_ALIASES = {"read": "rows_read", "written": "rows_written"}
_UNITS = {"rows_read": 1, "rows_written": 1, "errors": 1, "read_time": SECOND, "write_time": SECOND}


class CommandFiles:
    """Names, reads and removes one command's files. None is created unless it has contents."""

    def __init__(self, handler: ChildRequestHandler, scratch: str, mark: str, account: posix.Account | None) -> None:
        self._handler, self._account = handler, account
        # Another account cannot enter our scratch folder.
        self._own_folder = tempfile.mkdtemp(prefix="duly-") if account and account.switch else None
        self._stem = f"{self._own_folder or scratch}/{mark}"
        self._existing: set[str] = set()
        self._offset = 0
        self._totals: dict[str, Any] = {}
        self._has_warned = False

    def prepare(self) -> dict[str, str]:
        """Write the input files, and return the variables that name all files."""
        scope = self._handler.scope
        job = scope.attempt.job
        variables = {"DULY_OUTPUT_FILE": f"{self._stem}.output", "DULY_METRICS_FILE": f"{self._stem}.metrics"}
        for name, value in (("PREVIOUS_RESULT", job.previous_result), ("CAUSE", job.cause), ("RESULTS", scope.results)):
            if value is not None:
                path = variables[f"DULY_{name}_FILE"] = f"{self._stem}.{name.lower()}"
                self._existing.add(path)
                Path(path).write_text(json.dumps(value, default=dict), "ascii")
        if self._account and self._own_folder:
            for path in (*self._existing, self._own_folder):
                os.chown(path, self._account.switch["user"], self._account.switch["group"])
        return variables

    def result(self) -> Any:
        """Read the command's result. The ValueError says what is wrong with it."""
        try:
            data = self._read("output", 0, 4 * LARGEST_RESULT + 1)
        except OSError as error:
            raise ValueError(f"cannot be read: {error.strerror}") from None
        if len(data) > 4 * LARGEST_RESULT:
            raise ValueError(f"is larger than {LARGEST_RESULT // 1024} KiB")
        return self._handler.scope.attempt.accept_result(data, self._handler.log) if data.strip() else None

    def read_metrics(self, *, final: bool = False) -> None:
        """Read the lines that were added to the metrics file since the last call."""
        try:
            data = self._read("metrics", self._offset, MAX_READ)
        except OSError as error:
            if final:
                self._handler.log("warning", f"DULY_METRICS_FILE cannot be read: {error.strerror}")
            return
        if not final:
            data = data[: data.rfind(b"\n") + 1]
        if not data:
            return
        self._offset += len(data)
        for line in data.decode("utf-8-sig", "replace").splitlines():
            try:
                self._parse_metrics(line.strip())
            except (ValueError, TypeError, KeyError, ArithmeticError, RecursionError):
                if not self._has_warned:
                    self._has_warned = True
                    keys = "read, written, errors, read_time, write_time and progress"
                    self._handler.log("warning", f"DULY_METRICS_FILE takes numbers for {keys}. Ignored: {line}")
        self._handler.measure(dict(self._totals))

    def remove(self) -> None:
        if self._own_folder:
            shutil.rmtree(self._own_folder, ignore_errors=True)
        for path in self._existing:
            with suppress(OSError):
                Path(path).unlink()

    def _parse_metrics(self, line: str) -> None:
        if len(line) > _MAX_LINE:
            raise ValueError(line)
        words = "=".join(map(str.strip, line.split("="))).replace(",", " ").split()
        pairs = json.loads(line) if line.startswith("{") else dict(word.split("=") for word in words)
        for key, value in pairs.items():
            if key.lower() == "progress":
                done, _, total = str(value).replace("%", "/100").partition("/")
                if math.isfinite(share := float(done) / float(total or 1)):
                    self._totals["progress"] = min(1.0, max(0.0, share))
            else:
                name = _ALIASES.get(key.lower(), key.lower())
                self._totals[name] = self._totals.get(name, 0) + round(float(value) * _UNITS[name])

    def _read(self, kind: str, offset: int, limit: int) -> bytes:
        """Read a plain file that the job left. Not a link, which would lend it our rights, nor a pipe: that hangs."""
        path = f"{self._stem}.{kind}"
        try:
            fd = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except OSError as error:
            if error.errno in (errno.EMFILE, errno.ENFILE) and os.path.lexists(path):
                raise
            return b""
        status, account = os.fstat(fd), self._account
        is_foreign = account and account.is_confined and status.st_uid != account.switch["user"]  # a hard link
        if not stat.S_ISREG(status.st_mode) or is_foreign:
            os.close(fd)
            return b""
        self._existing.add(path)
        with os.fdopen(fd, "rb") as file:
            file.seek(offset)
            return file.read(limit)
