"""What a job's process starts with, and why a script could not start."""

import errno
import os
import signal
import sys

import pytest

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
root_only = pytest.mark.skipif(os.geteuid() != 0, reason="only root can switch accounts")


@pytest.fixture
def ignored_signals():
    numbers = signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM
    before = [signal.signal(number, signal.SIG_IGN) for number in numbers]
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    yield
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    for number, handler in zip(numbers, before, strict=True):
        signal.signal(number, handler)


@linux_only
@pytest.mark.parametrize("keys", [{}, pytest.param({"user": "nobody", "cwd": "/"}, marks=root_only)])
def test_a_command_inherits_no_ignored_or_blocked_signal(ignored_signals, rig, keys):
    run = rig.run(command=["grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"], **keys)
    # The C library keeps the signals from 32 on for itself.
    assert [int(line.split()[1], 16) % 2**31 for line in run.texts] == [0, 0]


def test_a_function_inherits_no_ignored_or_blocked_signal(ignored_signals, rig):
    rig.write(
        "jobs.py",
        """
        from signal import *
        def look():
            return getsignal(SIGHUP), getsignal(SIGINT) is default_int_handler, list(pthread_sigmask(SIG_BLOCK, []))
        """,
    )
    assert rig.run(python="jobs:look").result == [signal.SIG_DFL, True, []]


@root_only
def test_another_user_can_open_the_standard_streams_by_name(rig):
    command = "echo out > /dev/stdout && echo err > /dev/stderr && cat /dev/stdin"
    run = rig.run(command=command, user="nobody", cwd="/", stdin="in")
    assert run.ending == ("succeeded", None)
    assert sorted((line.level, line.text) for line in run.lines) == [
        ("info", "in"),
        ("info", "out"),
        ("warning", "err"),
    ]


def script(rig, content):
    (path := rig.folder / "job.sh").write_bytes(content)
    path.chmod(0o755)


@pytest.mark.parametrize(
    "command", [["./job.sh"], "./job.sh now", "cd . && X=1 ./job.sh | cat >&2; exit 127", ["job.sh"]]
)
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"#!/bin/sh\r\necho hi\r\n", "job.sh has Windows line endings (CRLF)"),
        (b"#!/usr/bin/env sh\r\necho hi\r\n", "job.sh has Windows line endings (CRLF)"),
        (b"#!/no/python2\n", "names the interpreter /no/python2, which does not exist"),
    ],
)
def test_a_broken_first_line_is_named(rig, command, content, cause):
    script(rig, content)
    outcome = rig.run(command=command, env={"PATH": f"{rig.folder}:{os.defpath}"}).outcome
    assert outcome.state == "failed"
    assert cause in outcome.message


@pytest.mark.parametrize(
    ("command", "content", "cause"),
    [
        ("sh job.sh", b"set -e\r\ntrue\r\n", "CRLF"),
        ("./job.sh", b"#!/bin/sh -e\r\ntrue\r\n", "CRLF"),
        (["./job.sh"], b"\xef\xbb\xbf#!/bin/sh\n", "byte order mark"),
        (["./job.sh"], b"echo hi\n", "needs a first line such as #!/bin/sh"),
    ],
)
def test_other_faults_of_a_script_are_named(rig, command, content, cause):
    script(rig, content)
    assert cause in rig.run(command=command).outcome.message


def test_a_script_is_not_blamed_for_another_failure(rig):
    script(rig, b"#!/bin/sh\r\n")
    assert rig.run(command="cat job.sh; exit 3").outcome.message == "exit code 3"
    assert rig.run(command=["./absent.sh"]).outcome.message == "./absent.sh: No such file or directory"
    assert "CRLF" not in rig.run(command=["./job.sh"], cwd="absent").outcome.message


def test_a_failed_measurement_ends_no_job(rig, monkeypatch):
    def fail(_):
        (rig.folder / "measured").touch()
        raise OSError(errno.EMFILE, "Too many open files", "/proc")

    monkeypatch.setattr("duly.execution.process.process.session_memory", fail)
    assert rig.run(command="until [ -e measured ]; do sleep 0.05; done").ending == ("succeeded", None)
