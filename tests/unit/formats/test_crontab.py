import apprise
import pytest

from duly.formats.crontab.reader import read_crontab
from tests.support.bundles import SAMPLES, data_of, faults, tasks_of

CRONTAB = (SAMPLES / "crontab.txt").read_text()
AS_CRON = {"misfire": "skip", "overlap": "allow", "paused": True}


def read(text, system=False):
    return read_crontab(text.encode(), label="crontab", system=system)


def test_a_whole_crontab_becomes_paused_tasks():
    tasks = tasks_of(read(CRONTAB))
    assert list(tasks) == ["poll", "pg_dump-shop", "mail", "manage-runworker", "poll-shop"]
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


@pytest.mark.parametrize("sender", ["cron-$USER@example.com", "cron-${LOGNAME}@$DOMAIN"])
def test_addresses_are_expanded_for_the_user_of_each_line(sender):
    text = f"DOMAIN=example.com\nMAILFROM={sender}\nMAILTO=ops@$DOMAIN\n@daily ann x\n@daily bo y\n"
    data = data_of(read(text, system=True))
    urls = {name: data["channel"][task["notify"]["to"][0]]["mail"] for name, task in data["task"].items()}
    mails = {name: apprise.Apprise.instantiate(url) for name, url in urls.items()}
    assert {name: (mail.from_addr[1], mail.targets[0][1]) for name, mail in mails.items()} == {
        "x": ("cron-ann@example.com", "ops@example.com"),
        "y": ("cron-bo@example.com", "ops@example.com"),
    }


@pytest.mark.parametrize(("sender", "used"), [("cron-$USER@a.org", "cron-cy@a.org"), ("me@$UNSET", "duly@localhost")])
def test_a_users_crontab_is_told_which_sender_it_gets(sender, used, monkeypatch):
    monkeypatch.setenv("LOGNAME", "cy")
    bundle = read(f"MAILFROM={sender}\nMAILTO=ops\n@daily x\n")
    assert data_of(bundle)["channel"]["mail-ops-localhost"]["mail"].endswith(f"from={used}")
    assert bundle.warnings[0].line == 1


@pytest.mark.parametrize(
    ("times", "field", "values"),
    [
        ("0~30 * * * *", 0, range(31)),
        ("~5 * * * *", 0, range(6)),
        ("0 20~ * * *", 1, range(20, 24)),
        ("0 0 ~ * *", 2, range(1, 29)),
        ("0 0 * * mon~FRI", 4, range(1, 6)),
        ("0~2,45 * * * *", 0, ["0,45", "1,45", "2,45"]),
        ("0~59/3 * * * *", 0, ["0-59/3", "1-59/3", "2-59/3"]),
    ],
)
def test_a_random_range_spreads_jobs_over_its_values_and_is_the_same_on_each_import(times, field, values):
    text = "".join(f"{times} job{number}\n" for number in range(400))
    tasks = tasks_of(read(text))
    assert {task["schedule"]["cron"].split()[field] for task in tasks.values()} == set(map(str, values))
    assert tasks == tasks_of(read(text))


@pytest.mark.parametrize(
    "jobs",
    [
        {
            "shop-artisan-schedule-run": "cd /srv/shop && php artisan schedule:run >> /dev/null 2>&1",
            "blog-artisan-schedule-run": "cd /var/www/blog/current && /usr/bin/php8.2 artisan schedule:run",
            "crm-artisan-schedule-run": "php /srv/crm/artisan schedule:run",
        },
        {"mail-run": "/srv/mail/run.sh", "news-run": "/srv/news/bin/run", "wiki-run": "cd /srv/wiki; ./run"},
        {"api-npm-run-build-eu": "cd /eu/api && npm run build", "api-npm-run-build-us": "cd /us/api && npm run build"},
        {"etl-main": "source /srv/etl/venv/bin/activate && python main.py", "nightly": "source /opt/nightly.sh"},
        {"sync-photos": ". $HOME/.profile; $HOME/bin/sync.sh photos", "cloud-cron": "sudo -u web php /cloud/cron.php"},
        {
            "backup": "flock -n /tmp/l nice -n 19 timeout 1h /opt/b/backup.sh",
            "sync": "flock -w 5 /tmp/s -c '/opt/sync.sh --all'",
            "dump": "timeout -s KILL 1h sudo -iu postgres /opt/dump.sh",
            "report": "su - ann -c 'bash -lc \"/opt/report.sh --all\"'",
            "rotate": "runuser -u ann -- env -u HOME systemd-cat -t logs rotate",
        },
        {
            "my-shop-artisan-schedule-run": 'cd "/srv/my shop/current"; php artisan schedule:run',
            "my-blog-run": "/srv/my\\ blog/run.sh",
            "night-job": "'/opt/old jobs/night job.sh'",
        },
        {
            "nextcloud-cron": "docker exec -u www-data nextcloud php cron.php",
            "web-manage-clean": "docker compose -f /srv/a.yml exec -T web python manage.py clean",
            "certbot-renew": "podman run --rm -v /etc/ssl:/ssl example/certbot:2 renew",
            "watchtower": "docker run --rm example/watchtower",
            "docker-system": "docker system prune -f",
        },
        {"backup": "backup >/dev/null 2>&1", "backup-full": "backup --full"},
        {"manage-clean-shop": "python /srv/shop/manage.py clean", "manage-clean-blog": "/srv/blog/manage.py clean"},
        {"dump-shop": "dump -psesame --quick shop", "dump-blog": "dump --password other --quick blog"},
        {"curl-eu": "curl https://u:pw@a.org/xKqPzWvB/eu?k=one", "curl-us": "curl https://v:x@a.org/9f3e77ab1c/us"},
    ],
    ids=lambda jobs: next(iter(jobs)),
)
def test_names_tell_jobs_apart_and_hold_no_credential(jobs):
    tasks = tasks_of(read("".join(f"@daily {command}\n" for command in jobs.values())))
    assert {name: task["command"] for name, task in tasks.items()} == jobs


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("@daily ann sync\n@daily bo sync", ["sync-ann", "sync-bo"]),
        ("SITE=eu\n@daily ann sync\nSITE=us\n@daily ann sync", ["sync-eu", "sync-us"]),
        ("@reboot ann sync\n30 2 * * * ann sync", ["sync-reboot", "sync-every-day-at-0230"]),
        ("@daily ann sync\n@daily ann sync", ["sync", "sync-2"]),
    ],
)
def test_jobs_with_one_command_are_named_after_what_else_differs(text, names):
    assert list(tasks_of(read(text, system=True))) == names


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
        ("MAILTO=ops@$DOMAIN", False, "'$DOMAIN' is not set"),
        ("30~10 * * * * x", False, "Write 10~30"),
        ("0~60 * * * * x", False, "not a valid minute"),
        ("1~2~3 * * * * x", False, "not a random minute"),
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
