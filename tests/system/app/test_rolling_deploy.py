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
