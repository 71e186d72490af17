from contextlib import contextmanager

import pytest

from duly.app import serve as serving


def test_no_new_schedule_waits_for_the_console_to_be_built(tmp_path, sqlite_store_url, monkeypatch):
    monkeypatch.setattr(serving, "log_to_stderr", lambda: None)
    file = tmp_path / "tasks.yaml"
    file.write_text("tasks: {tick: {command: 'true', schedule: every 1s}}")
    tasks_known = {}

    @contextmanager
    def listen(service):
        tasks_known["listening"] = len(service.tasks())
        raise InterruptedError
        yield

    def build(service, health):
        tasks_known["building"] = len(service.tasks())
        return listen(service)

    with pytest.raises(InterruptedError):
        serving.serve([file], flags={"database_url": sqlite_store_url}, web=build)
    assert tasks_known == {"building": 0, "listening": 1}
