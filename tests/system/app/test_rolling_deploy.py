"""Two versions of one program on one store."""

import pytest

from tests.support.user_programs import write


@pytest.fixture
def version(make, sqlite_store_url, tmp_path, monkeypatch):
    """Declares `remind` from a module that only this version has."""

    def version(module, **keys):
        (tmp_path / module).mkdir()
        write(tmp_path / module / f"{module}.py", f"def remind(): return {module!r}")
        scheduler = make(sqlite_store_url)
        with monkeypatch.context() as patch:
            patch.syspath_prepend(tmp_path / module)
            scheduler.task(__import__(module).remind, **keys)
        scheduler.apply_declared()

        def result_of(run):
            with monkeypatch.context() as patch:
                patch.syspath_prepend(tmp_path / module)
                ended = scheduler.wait(run.id, timeout=60)
            return ended.result or ended.message

        return scheduler, result_of

    return version


@pytest.mark.slow
@pytest.mark.parametrize("isolation", ["process", "thread"])
def test_each_process_runs_its_own_function_whichever_version_queued_the_run(version, isolation):
    old, in_old = version(f"jobs_{isolation}")
    queued_by_old = old.run("remind")
    new, in_new = version(f"mail_{isolation}", isolation=isolation)
    queued_by_new = new.run("remind")
    assert (queued_by_old.revision, queued_by_new.revision) == (1, 2)
    assert in_new(queued_by_old) == f"mail_{isolation}"
    assert in_old(queued_by_new) == f"jobs_{isolation}"


def with_report(scheduler, region):
    scheduler.task(lambda: None, name="mail", isolation="thread")
    schedule = {"cron": "0 0 1 1 *", "timezone": "UTC"}
    scheduler.task(
        lambda region: region, name="report", isolation="thread", params={"region": region}, schedule=schedule
    )
    return scheduler


@pytest.mark.parametrize("queued", ["mail", "report"])
def test_queueing_from_an_old_version_does_not_undo_what_a_live_node_runs(store_url, make, caplog, queued):
    with_report(make(store_url), "old").apply_declared()
    new = with_report(make(store_url), "new").start()
    with_report(make(store_url), "old").run(queued)
    assert "declares an earlier revision of report" in caplog.text
    assert new.wait(new.run("report").id, timeout=60).result == "new"
    newest = with_report(make(store_url), "newest")
    assert newest.wait(newest.run("report").id, timeout=60).result == "newest"


def test_a_script_that_is_changed_back_runs_as_it_is_written(make, sqlite_store_url):
    for region in "north", "south", "north":
        script = with_report(make(sqlite_store_url), region)
        assert script.wait(script.run("report").id, timeout=60).result == region


def test_a_run_warns_of_a_parameter_that_only_the_other_version_takes(make, sqlite_store_url):
    old, new = make(sqlite_store_url), make(sqlite_store_url)
    old.task(lambda user: user, name="mail", isolation="thread")
    new.task(lambda user, lang="en": lang, name="mail", isolation="thread")
    run = old.wait(new.run("mail", params={"user": 3, "lang": "fr"}).id, timeout=60)
    assert (run.state, run.reason, run.result) == ("succeeded", "warning", 3)
    assert run.message.endswith("does not take 'lang'")
    assert old.wait(new.run("mail", params={"user": 3}).id, timeout=60).reason is None
