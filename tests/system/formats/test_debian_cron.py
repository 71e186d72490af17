"""An imported crontab does what Debian's cron does with it, or the import warns on that line."""

import getpass
import os
import re
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from duly.formats.crontab.reader import read_crontab
from tests.support import cron
from tests.support.rig import Rig

SHOW_A = 'JOB printf "[\\%s]" "$A" >OUT'
LONGEST = "JOB >OUT echo a #".ljust(998 + len("JOB "), "x")
# What the job wrote under cron 3.0pl1-162 of Debian 12. The task writes the same.
SAME = {
    r"JOB printf '[\%s]' 'c\d' '\%' >OUT": r"[c\d][%]",
    "JOB >OUT echo a # b": "a\n",
    "JOB >OUT echo a\\": "a\\\n",
    "JOB >OUT echo a\\ ": "a \n",
    "JOB >OUT echo a%b": "a\n",
    "JOB A=1 printenv A >OUT": "1\n",
    "JOB cat >OUT": "",
    "JOB cat >OUT%": "",
    "JOB cat >OUT%%": "\n",
    "JOB cat >OUT% a%%b%": " a\n\nb\n",
    r"JOB cat >OUT%a\\b\c\%d%e\\%f\\\%g": "a\\\\b\\c%d\ne\\%f\\\\%g\n",
    "JOB echo $0 >OUT": "/bin/sh\n",
    "SHELL=/bin/bash\nJOB echo $0 >OUT": "/bin/bash\n",
    "HOME=/usr\nJOB echo $PWD $HOME >OUT": "/usr /usr\n",
    "HOME=/missing\nJOB echo $HOME >OUT": "/missing\n",
    "PATH=/bin:/opt\nJOB echo $PATH >OUT": "/bin:/opt\n",
    "* * * * * nobody echo $(id -un) $HOME >OUT": "nobody /nonexistent\n",
    LONGEST: "a\n",
    f'A=""\n{SHOW_A}': "[]",
    f" A = b c  \n{SHOW_A}": "[b c]",
    f"A=' b'\n{SHOW_A}": "[ b]",
    f'A=b"c"\n{SHOW_A}': '[b"c"]',
    f"'A' = \"b\"\n{SHOW_A}": "[b]",
    f"A==b\n{SHOW_A}": "[=b]",
    f"A=a\\\\b%c\n{SHOW_A}": "[a\\\\b%c]",
    f"A=1\nA=2\n{SHOW_A}\nA=3": "[2]",
}
# The first line gets a warning: what cron wrote (None if it ran nothing), what the task writes, and the warning.
WARNED = {
    r"JOB printf '[\%s]' 'a\\b' 'c\\\d' 'e\\\%f' >OUT": (r"[a\b][c\\d][e\%f]", r"[a\b][c\\d][e\%f]", "cronie keeps"),
    r"JOB >OUT echo a\\%b": ("a\\\n", "a\\\n", "cronie keeps"),
    f"A=b # c\n{SHOW_A}": ("[b # c]", "[b # c]", "part of A"),
    f"A=$HOME/~\n{SHOW_A}": ("[$HOME/~]", "[$HOME/~]", "does not expand"),
    "HOME=~/x\nJOB echo $HOME >OUT": ("~/x\n", "~/x\n", "cannot enter"),
    'MAILTO=""\nJOB echo "[${MAILTO-unset}]" >OUT': ("[]\n", "[]\n", "send no alert"),
    "USER=x\nJOB echo $USER >OUT": ("x\n", "x\n", "cronie does not let"),
    "LOGNAME=x\nJOB [ $LOGNAME = x ] || echo no >OUT": ("no\n", "no\n", "left out"),
    f"A=' b '\n{SHOW_A}": ("[ b]", "[ b ]", "drops the spaces"),
    f"A='\"b\"'\n{SHOW_A}": ("[b]", '["b"]', "inner quotes"),
    f"A=\n{SHOW_A}": (None, "[]", "ignores a whole crontab"),
    f"A='b'c'\n{SHOW_A}": (None, "[b'c]", "ignores a whole crontab"),
    f"{LONGEST}x": (None, "a\n", "ignores a whole crontab"),
    "-JOB >OUT echo a": (None, "a\n", "ignores a whole crontab"),
    "JOB -n >OUT echo a": (None, "a\n", "'-n'"),
    "RANDOM_DELAY=600\nJOB >OUT echo a": ("a\n", "a\n", "ignores RANDOM_DELAY"),
}
REFUSED = [f"{line}\n{SHOW_A}" for line in ("A='b", 'A="b" # c', "export A=b", "A B=c")]

# Between them, these minutes have every value of every time field.
MINUTES = [datetime(2027, 1, 1, tzinfo=UTC) + n * timedelta(days=6, hours=1, minutes=1) for n in range(61)]
# At how many of them cron ran the line.
SAME_TIMES = {
    "*/90 * * * *": 2,
    "007 * * * *": 1,
    "10-40/7,59 * * * *": 6,
    "* 9-17 * * *": 22,
    "* * * * 5-7": 25,
    "* * * * 0-7": 61,
    "* * * * sun-tue": 25,
    "* * * * MON,Wed": 19,
    "* * * * */2": 33,
    "* * * * 1-7/2": 36,
    "* * */2 * 1": 6,
    "* * 1-31 * 1": 61,
    "* * 1,15 * 1": 14,
    "* * 1,* * 1": 61,
    "* * *,1 * 1": 9,
    "* * * jan-dec/3 *": 22,
    "@daily": 1,
    "@hourly": 2,
    "TZ=Asia/Tokyo\n* 9 * * *": 3,
}
# The first line gets a warning, and the task runs at the times of another line.
OTHER_TIMES = {
    "* 22-10 * * *": (0, "* 22-23,0-10 * * *"),
    "* 22-10,12 * * *": (2, "* 22-23,0-10,12 * * *"),
    "50-10/5 * * * *": (0, "50,55,0,5,10 * * * *"),
    "* * * * mon-sun": (0, "* * * * 0-7"),
    "* * * * sat-sun": (0, "* * * * 6,7"),
    "* * * * 7-2": (0, "* * * * sun-tue"),
    "* * 25-5 * 1": (9, "* * 25-31,1-5 * 1"),
    "* * * nov-feb *": (0, "* * * 11,12,1,2 *"),
    "5/10 * * * *": (0, "5-59/10 * * * *"),
    "* * * * monday": (0, "* * * * 1"),
    "* * * march *": (0, "* * * 3 *"),
    "@DAILY": (0, "@daily"),
    "7~7 * * * *": (1, "007 * * * *"),
    "CRON_TZ=Asia/Tokyo\n* 9 * * *": (3, "* 0 * * *"),
}
REFUSED_TIMES = ["*/0 * * * *", "* 20-24 * * *", "0-60/15 * * * *", "* * 0 * *", "1,2, * * * *", "* * L * *"]


def filled(text, user="root"):
    return text.replace("JOB", f"* * * * * {user}") + "\n"


def imported(text):
    return read_crontab(filled(text, getpass.getuser()).encode(), label="crontab", system=True)


def shortened(text):
    return text[:60] + f"+{len(text)}"


def with_output(text, path):
    """Name the job's file. A command of a chosen length keeps that length."""
    return text.replace("OUT", str(path)).replace("x" * (len(str(path)) - len("OUT")), "", 1)


def contents(path):
    return path.read_text() if path.exists() else None


def written_by_task(text):
    """Import a crontab and run its job. Returns what that wrote, and the import's warnings."""
    if "nobody" in text and os.geteuid() != 0:
        pytest.skip("only root can change the user")
    with tempfile.TemporaryDirectory() as name, Rig(folder := Path(name)) as rig:
        folder.chmod(0o777)
        bundle = imported(with_output(text, folder / "out"))
        (entry,) = bundle.entries
        assert rig.run(**entry.spec.to_data()).outcome.state == "succeeded"
        return contents(folder / "out"), bundle.warnings


def minutes_of_task(bundle):
    (entry,) = bundle.entries
    schedule = entry.spec.schedule.model_copy(update={"timezone": entry.spec.timezone or "UTC"})
    timeline = schedule.timeline(saved_at=MINUTES[0] - timedelta(days=1), calendar=None, seed="")
    instants = {minute: int(minute.timestamp()) * 10**6 for minute in MINUTES}
    return [minute for minute, instant in instants.items() if timeline.next_open(instant - 1).due == instant]


@pytest.fixture
def daemon():
    with cron.Cron() as made:
        yield made


def test_cron_writes_what_is_recorded_here(daemon):
    recorded = SAME | {text: found[0] for text, found in WARNED.items()} | dict.fromkeys(REFUSED)
    for number, text in enumerate(recorded):
        daemon.add(f"job{number}", filled(with_output(text, daemon.folder / str(number))))
    daemon.run_minute(MINUTES[0])
    assert {text: contents(daemon.folder / str(number)) for number, text in enumerate(recorded)} == recorded


def test_cron_runs_a_line_at_the_minutes_of_its_task(daemon):
    counts = SAME_TIMES | {text: count for text, (count, _) in OTHER_TIMES.items()} | dict.fromkeys(REFUSED_TIMES, 0)
    lines = list(dict.fromkeys([*counts, *(same for _, same in OTHER_TIMES.values())]))
    for number, text in enumerate(lines):
        daemon.add(f"job{number}", f"{text} root cd {daemon.folder} && echo $(cat clock)Z >> {number}\n")
    for minute in MINUTES:
        daemon.run_minute(minute)
    stamps = {text: (contents(daemon.folder / str(number)) or "").splitlines() for number, text in enumerate(lines)}
    ran = {text: [datetime.fromisoformat(stamp).replace(second=0) for stamp in stamps[text]] for text in lines}
    assert {text: len(ran[text]) for text in counts} == counts
    for text in SAME_TIMES | OTHER_TIMES:
        same = OTHER_TIMES[text][1] if text in OTHER_TIMES else text
        assert minutes_of_task(imported(f"{text} root true")) == ran[same], text


def test_cron_follows_mailfrom_and_expands_no_address(daemon):
    daemon.add("one", filled("MAILFROM=me@example.com\nMAILTO=a@example.com\nJOB echo hello"))
    daemon.add("three", filled("MAILFROM=cron-$USER@example.com\nMAILTO=b@example.com\nJOB echo hello"))
    daemon.add("two", filled("MAILTO=$LOGNAME@example.com\nJOB echo hello"))
    daemon.run_minute(MINUTES[0])
    assert sorted(re.findall("From: (.*)\nTo: (.*)", "".join(daemon.mails()))) == [
        ("me@example.com", "a@example.com"),
        ("root (Cron Daemon)", "b@example.com"),
    ]


@pytest.mark.parametrize("text", SAME, ids=shortened)
def test_a_task_writes_what_cron_wrote(text):
    assert written_by_task(text) == (SAME[text], [])


@pytest.mark.parametrize("text", WARNED, ids=shortened)
def test_a_line_that_not_every_cron_reads_as_written_gets_a_warning(text):
    _, output, cause = WARNED[text]
    written, (warning,) = written_by_task(text)
    assert (written, warning.line, cause in warning.message) == (output, 1, True)


@pytest.mark.parametrize("text", SAME_TIMES)
def test_a_task_is_due_as_often_as_cron_ran_its_line(text):
    bundle = imported(f"{text} root true")
    assert (len(minutes_of_task(bundle)), bundle.warnings) == (SAME_TIMES[text], [])


@pytest.mark.parametrize("text", OTHER_TIMES)
def test_times_that_debian_reads_otherwise_get_a_warning(text):
    (warning,) = imported(f"{text} root true").warnings
    assert (warning.line, "Debian's cron" in warning.message) == (1, True)


@pytest.mark.parametrize("text", [*REFUSED, *(f"{times} root true" for times in REFUSED_TIMES)])
def test_a_line_that_cron_refuses_and_that_has_no_clear_meaning_is_refused(text):
    assert [problem.line for problem in imported(text).problems] == [1]
