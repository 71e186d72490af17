from contextlib import closing, contextmanager

import pytest

from duly.app import serve as serving
from tests.support.waiting import wait_for
from tests.system.faults.site import Site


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


def test_a_node_applies_a_folder_with_its_variables_and_prunes_it(tmp_path, sqlite_store_url):
    (jobs := tmp_path / "jobs").mkdir()
    (jobs / "old.yaml").write_text("tasks: {old: {command: 'true'}}")
    (tmp_path / "prod.yaml").write_text("host: db1\nport: 1\n")
    with closing(Site(sqlite_store_url, tmp_path)) as site:
        site.apply(jobs)
        (jobs / "old.yaml").unlink()
        (jobs / "new.yaml").write_text("tasks: {new: {command: 'echo ${var:host} ${var:port}'}}")
        site.serve(jobs, "--prune", "--vars", "prod.yaml", "--var", "port=2", roles="scheduler")
        wait_for(lambda: [task.name for task in site.tasks()] == ["new"], "the folder to be applied")
        assert site.show("new").definition["command"] == "echo db1 2"
