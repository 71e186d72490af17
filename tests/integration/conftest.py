from contextlib import closing

import pytest

from duly.engine.maintenance.alert_sender import AlertSender
from duly.engine.maintenance.deadline_predictor import DeadlinePredictor
from duly.engine.maintenance.expectation_monitor import ExpectationMonitor
from tests.support.receivers import MailServer, Syslog, WebServer


@pytest.fixture
def smtp():
    with closing(MailServer()) as server:
        yield server


@pytest.fixture
def web():
    with closing(WebServer()) as server:
        yield server


@pytest.fixture
def syslog():
    with closing(Syslog()) as server:
        yield server


class Upkeep:
    """Two nodes that watch and deliver, with a default channel to a real mail server."""

    def __init__(self, world, smtp):
        self.world, self.smtp = world, smtp
        world.save({"channels": {"default": {"mail": smtp.url}}})
        self.restart()

    def restart(self):
        self.watchers = [ExpectationMonitor(self.world.store, self.world.settings) for _ in range(2)]
        self.predictors = [DeadlinePredictor(self.world.store, self.world.settings) for _ in range(2)]
        self.couriers = [AlertSender(self.world.store, self.world.settings) for _ in range(2)]

    def __call__(self):
        """The subjects of all mails so far."""
        for watcher, predictor, courier in zip(self.watchers, self.predictors, self.couriers, strict=True):
            predictor.step()
            while watcher.step() == 0:
                pass
            courier.flush()
        return self.smtp.subjects

    @property
    def text(self):
        return self.smtp.mails[-1].get_content().replace("\r\n", "\n")


@pytest.fixture
def mails(world, smtp):
    return Upkeep(world, smtp)


@pytest.fixture
def sqlite_mails(sqlite_world, smtp):
    return Upkeep(sqlite_world, smtp)
