import sys
import syslog

from duly.channels import event_log
from duly.channels.message import Message


def test_on_macos_the_c_library_writes_at_levels_that_the_unified_log_keeps(monkeypatch, tmp_path):
    written = []
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(event_log, "LOCAL_SOCKET", str(tmp_path / "absent"))
    monkeypatch.setattr(syslog, "syslog", lambda *entry: written.append(entry))
    answer = event_log.write(None, [Message("", "", "failure", "a failed"), Message("", "", "success", "a is 100%s")])
    assert written == [(27, "duly: a failed"), (29, "duly: a is 100%s")]  # daemon.err and daemon.notice
    assert "does not confirm delivery" in answer
