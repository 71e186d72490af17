"""Debian's cron as an oracle. It runs in namespaces of its own, with its own /etc, spool, mailer and clock."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.support.waiting import need, need_program, wait_for

FAKETIME = next(Path("/usr/lib").glob("*/faketime/libfaketime.so.1"), None)
_UNSHARE = ["unshare", "--mount", "--net", "--pid", "--fork", "--kill-child"]
# Each place where cron looks for crontabs is covered before it starts, and it does not start if one cannot be.
_START = """
set -e
mount -t tmpfs none /run
mount -t tmpfs none /dev/shm  # libfaketime leaves files there
mount -t tmpfs none /var/spool
mkdir -p /var/spool/cron/crontabs
mount --bind sbin /usr/sbin
mount --bind etc /etc
export LD_PRELOAD="$0" FAKETIME_TIMESTAMP_FILE="$PWD/clock" FAKETIME_NO_CACHE=1
exec /usr/sbin/cron -f
"""


def _need_cron():
    """Return the path of Debian's cron, or skip the test where it cannot run."""
    need(Path("/etc/debian_version").exists(), "Debian")
    need(FAKETIME, "libfaketime")
    program = need_program("cron")
    if os.geteuid() or subprocess.run([*_UNSHARE, "true"], capture_output=True, check=False).returncode:
        pytest.skip("cron runs in namespaces of its own, which need root")
    return program


class Cron:
    """A daemon whose clock stands still, except in `run_minute`."""

    def __init__(self):
        program = _need_cron()
        self.folder = Path(tempfile.mkdtemp(prefix="duly-cron-"))
        self.folder.chmod(0o777)
        for name in ("etc/cron.d", "etc/pam.d", "sbin"):
            (self.folder / name).mkdir(parents=True)
        for name in ("passwd", "group"):
            shutil.copy(f"/etc/{name}", self.folder / "etc")
        shutil.copy(program, self.folder / "sbin")
        permits = "".join(f"{kind} required pam_permit.so\n" for kind in ("auth", "account", "session"))
        self._write("etc/pam.d/cron", permits)
        self._write("etc/crontab", f"* * * * * root cp {self.folder}/clock {self.folder}/ticked\n")
        self._write("sbin/sendmail", f'#!/bin/sh\n{{ echo "$@"; cat; }} > {self.folder}/mail.$$\n', 0o755)
        self._write("clock", "2026-01-01 00:00:59")
        self._process = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._process and self._process.poll() is None:
            self._daemon.kill()  # and with it all else in its namespace
            self._process.wait()
        shutil.rmtree(self.folder)

    def add(self, name, text):
        """Add a file to cron.d. One bad line makes cron ignore the whole file, so give each case its own."""
        self._write(f"etc/cron.d/{name}", text)

    def run_minute(self, minute):
        """Run the jobs of this minute in UTC to their end. Within three hours of the last, cron would catch up."""
        if self._process is None:
            self._start()
        stamp = f"{minute:%Y-%m-%d %H:%M}:59"
        self._write("clock", stamp)
        ticked = self.folder / "ticked"

        def has_ticked():
            if self._is_idle():  # at another moment, the signal can deadlock it
                self._daemon.send_signal(signal.SIGHUP)  # which ends its sleep
            return ticked.exists() and ticked.read_text() == stamp

        wait_for(has_ticked)
        wait_for(self._is_idle)

    def mails(self):
        return [path.read_text() for path in self.folder.glob("mail.*")]

    def _start(self):
        command = [*_UNSHARE, "sh", "-c", _START, FAKETIME]
        self._process = subprocess.Popen(command, cwd=self.folder, env={"PATH": "/usr/bin:/bin", "TZ": "UTC"})
        (self._daemon,) = wait_for(psutil.Process(self._process.pid).children)
        wait_for(lambda: self._daemon.name() == "cron" and self._is_idle())

    def _is_idle(self):
        return "nanosleep" in Path(f"/proc/{self._daemon.pid}/wchan").read_text() and not self._daemon.children()

    def _write(self, name, text, mode=0o644):
        draft = self.folder / "draft"
        draft.write_bytes(text.encode())
        draft.chmod(mode)
        draft.replace(self.folder / name)
