import logging
import subprocess
import sys
from contextlib import closing

import apprise
import pytest

from duly.channels.apprise_log import captured_log
from tests.support.receivers import WebServer

PROGRAM = """
import logging.config, sys
from duly.channels.message import Message
from duly.channels.services import notify
{configure}
print(notify(sys.argv[1], Message("Subject", "Body", "info", "Line"))[1])
"""


@pytest.mark.parametrize(
    "configure",
    ["logging.config.dictConfig({'version': 1})", "logging.getLogger('apprise').setLevel(50)", "logging.disable()"],
)
def test_the_servers_reply_is_found_however_the_program_sets_up_logging(configure):
    def send(url):
        command = [sys.executable, "-c", PROGRAM.format(configure=configure), url]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    with closing(WebServer()) as server:
        assert send(url := f"json://{server.address}/here").startswith("Sent ")
    assert "Connection refused" in send(url)


def test_the_programs_own_use_of_apprise_logs_as_it_chose(caplog):
    with caplog.at_level(logging.INFO, "apprise"):
        with captured_log() as records:
            apprise.logger.warning("ours")
        apprise.logger.debug("too low")
        apprise.logger.info("theirs")
    assert ([record.msg for record in records], caplog.messages) == (["ours"], ["theirs"])
