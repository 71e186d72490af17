"""An alert's link, when the node that delivers it has no console."""

import re
from contextlib import closing
from urllib.request import urlopen

import pytest

from duly import Scheduler
from tests.support.processes import NodeProcess
from tests.support.receivers import MailServer
from tests.support.waiting import wait_for


@pytest.fixture
def smtp():
    with closing(MailServer()) as server:
        yield server


def test_a_worker_links_to_the_console_of_another_node(tmp_path, sqlite_store_url, smtp):
    scheduler = Scheduler(sqlite_store_url)
    scheduler.define({"channels": {"ops": {"mail": smtp.url}}, "tasks": {"job": {"command": "false", "notify": "ops"}}})
    with closing(NodeProcess(sqlite_store_url, tmp_path, "front", roles="web", port=0).start()) as front:
        wait_for(lambda: "Serving" in front.log, timeout=60)
        console = re.search(r"The console is at (\S+)", front.log)[1]
        with closing(NodeProcess(sqlite_store_url, tmp_path, "back", roles="worker").start()):
            run = scheduler.run("job")
            wait_for(lambda: smtp.mails, timeout=60)
        assert f"{console}/runs/{run.id}" in smtp.mails[0].get_content().split()
        with urlopen(f"{console}/runs/{run.id}") as page:
            assert page.status == 200
