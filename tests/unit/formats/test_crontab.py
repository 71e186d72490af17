import apprise
import pytest

from duly.formats.crontab import read_crontab
from tests.support.bundles import SAMPLES, data_of, faults, tasks_of

CRONTAB = (SAMPLES / "crontab.txt").read_text()
AS_CRON = {"misfire": "skip", "overlap": "allow", "paused": True}


def read(text, system=False):
    return read_crontab(text.encode(), label="crontab", system=system)


def test_a_whole_crontab_becomes_paused_tasks():
    tasks = tasks_of(read(CRONTAB))
    assert list(tasks) == ["poll", "pg_dump-shop", "mail", "manage-runworker", "poll-2"]
    assert tasks["poll"] == {
        "command": "/usr/local/bin/poll.sh >/dev/null 2>&1",
        "cwd": "~",
        "schedule": {"cron": "*/5 * * * *", **AS_CRON},
    }
    assert tasks["pg_dump-shop"] == {
        "description": "Dump the shop before the morning",
        "command": "cd db && nice -n 10 pg_dump shop > shop-$(date +%F).sql",
        "env": {"SHELL": "/bin/bash", "GREETING": " bonjour, société ", "HOME": "/srv/shop"},
        "cwd": "/srv/shop",
        "timezone": "Europe/Berlin",
        "schedule": {"cron": "30 2 * * mon-fri", **AS_CRON},
        "notify": {"to": ["mail-ops-example.com"]},
    }
    assert (tasks["mail"]["command"], tasks["mail"]["stdin"]) == ("mail -s Reminder ops", "Dear all,\n100% done\n")
    assert "description" not in tasks["mail"]
    assert tasks["manage-runworker"]["schedule"] == {"at_startup": True, "paused": True}
    assert tasks["manage-runworker"]["notify"] == {"to": []}


def test_mailto_becomes_a_channel_to_its_recipients():
    (channel,) = data_of(read("MAILFROM=cron@example.com\nMAILTO=a+b@example.com, root\n@daily x\n@daily y"))[
        "channel"
    ].values()
    mail = apprise.Apprise.instantiate(channel["mail"])
    assert sorted(address for _, address in mail.targets) == ["a+b@example.com", "root@localhost"]
    assert mail.from_addr[1] == "cron@example.com"


def test_a_crontab_saved_on_windows_gives_the_same_tasks():
    assert data_of(read("\ufeff" + CRONTAB.replace("\n", " \r\n  "))) == data_of(read(CRONTAB))


def test_a_system_crontab_names_the_user():
    text = (
        "# *  *  *  *  * user-name command to be executed\n"
        "17 *\t* * *\troot\tcd / && run-parts --report /etc/cron.hourly\n"
        "25 6\t* * *\troot\ttest -x /usr/sbin/anacron || { cd / && run-parts --report /etc/cron.daily; }\n"
        "RANDOM_DELAY=5\n"
        "@weekly www-data [ -x /usr/lib/php/sessionclean ] && /usr/lib/php/sessionclean\n"
    )
    tasks = tasks_of(read(text, system=True))
    assert {name: (task["user"], task["cwd"]) for name, task in tasks.items()} == {
        "cron-hourly": ("root", "~root"),
        "cron-daily": ("root", "~root"),
        "sessionclean": ("www-data", "~www-data"),
    }
    assert tasks["sessionclean"]["schedule"]["jitter"] == "5m"
    assert "description" not in tasks["cron-hourly"]


@pytest.mark.parametrize(
    ("line", "system", "cause"),
    [
        ("61 * * * * x", False, "not a valid minute"),
        ("0 * * * * * x", False, "five time fields"),
        ("0 * * * *", False, "neither NAME=value nor a job"),
        ("export A=1", False, "Remove the word 'export'"),
        ("A='open", False, "quote"),
        ("CRON_TZ=Europe/Berln", False, "Did you mean 'Europe/Berlin'?"),
        ("MAILTO=<ops>", False, "not a mail address"),
        ("0 * * * * root backup", False, "--format system-crontab"),
        ("0 * * * * /bin/backup now", True, "--format crontab"),
    ],
)
def test_what_cannot_be_carried_over_is_named_by_line(line, system, cause):
    (fault,) = faults(read(f"# first\n{line}\n@daily ops good\n", system))
    assert fault.startswith("crontab:2: ")
    assert cause in fault


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("PATH=$PATH:/opt/bin", "does not expand"),
        ("A=1 # one", "part of A"),
        ("CONTENT_TYPE=text/html", "no counterpart"),
        ("MAILTO=ops", "mails failures"),
        ("@daily tar cf $(date +%F).tar .", "write \\%"),
        ("-0 * * * * x", "cron's log"),
        ("0 * * * * -n x", "'-n'"),
        ("@daily echo ${file:start}", "secret"),
    ],
)
def test_what_may_surprise_is_a_warning(line, cause):
    bundle = read(f"# first\n{line}\n@daily good\n")
    (warning,) = bundle.warnings
    assert (bundle.problems, warning.line, cause in warning.message) == ([], 2, True)
