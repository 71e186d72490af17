"""The orphan reaper: a process that outlives its worker just long enough to kill the worker's jobs.

The worker writes `+MARK` before it starts a process, `+MARK PID` afterwards, and `-MARK` once that has ended.
A last line of `.` means that the worker is closing.
"""

import os
import select
import shutil
import signal
import time

from duly.execution.process.process_tree import ProcessTree


def main(worker: str, scratch: str) -> None:
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    jobs: dict[str, int | None] = {}
    unread = b""
    while True:
        # A fork of the worker may hold the pipe open, so its end alone is not a reliable sign.
        is_orphan = os.getppid() != int(worker)
        if select.select([0], [], [], 0 if is_orphan else 0.5)[0]:
            if not (data := os.read(0, 1 << 20)):
                break
            *lines, unread = (unread + data).split(b"\n")
            for line in lines:
                mark, _, pid = line[1:].decode().partition(" ")
                if line.startswith(b"+"):
                    jobs[mark] = int(pid) if pid else None
                else:
                    jobs.pop(mark, None)
            if b"." in lines:
                break
            time.sleep(0.02)  # lets lines gather: waking for each would take a core from a burst of commands
        elif is_orphan:
            break
    if jobs:
        ProcessTree(jobs).kill()
    shutil.rmtree(scratch, ignore_errors=True)
