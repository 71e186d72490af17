import tarfile
from contextlib import closing

import pytest
import yaml

from duly.engine.maintenance.alert_sender import AlertSender
from duly.engine.maintenance.expectation_monitor import ExpectationMonitor
from tests.support.command_line import Duly
from tests.support.examples import copy_of
from tests.support.receivers import MailServer


@pytest.fixture
def folder(tmp_path):
    return copy_of("crontab", tmp_path)


def test_the_task_file_has_the_crontabs_commands_and_times(folder):
    def jobs(text):
        tasks = yaml.safe_load(text)["tasks"].values()
        return {(task["command"], task["schedule"]["cron"], task["schedule"]["paused"]) for task in tasks}

    imported = Duly(folder)("import", folder / "server.cron", "--output", "-").stdout
    assert jobs(imported) == jobs((folder / "tasks.yaml").read_text())


def test_a_failure_and_a_silence_each_send_one_mail(sqlite_world, folder, monkeypatch):
    world = sqlite_world
    watcher, courier = ExpectationMonitor(world.store, world.settings), AlertSender(world.store, world.settings)

    def mails():
        watcher.step()
        courier.flush()
        return smtp.subjects

    with closing(MailServer()) as smtp:
        monkeypatch.setenv("MAIL_URL", smtp.url)
        world.at("2027-01-10 02:20+01:00").apply(folder / "tasks.yaml")
        world.resume("backup", "drop-old-backups", "usage")
        assert world.at("2027-01-10 02:30+01:00").work(really=True) == ["backup", "usage"]
        with tarfile.open(next((folder / "backups").iterdir())) as archive:
            assert "site/index.html" in archive.getnames()

        (folder / "site").rename(folder / "lost")
        for _ in range(2):
            world.after("15m").work(really=True)
        assert mails() == ["usage failed"]
        assert "du: " in smtp.mails[0].get_content()
        (folder / "lost").rename(folder / "site")
        world.after("15m").work(really=True)
        assert mails() == ["usage failed", "usage has recovered"]

        # No scheduler looks any more, so nothing fails and nothing is recorded as missed.
        world.after("26h")
        assert mails()[2:] == ["backup has not succeeded for 1d2h"]
        assert "drop-old-backups" in world.work(really=True)
        assert [run.state for run in world.runs("backup") + world.runs("drop-old-backups")] == ["succeeded"] * 3
