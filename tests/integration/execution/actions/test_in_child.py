"""Data actions as a worker runs them: in a warm child, as steps and items."""

import pytest

from tests.integration.execution.actions.copy.test_tables import COPY, fill, ids
from tests.support.rig import WINDOW, Rig
from tests.support.waiting import wait_for


@pytest.mark.slow
@pytest.mark.parametrize("atomic", [False, True])
def test_a_cancel_ends_a_statement_that_would_never_end(plant, tmp_path, atomic):
    plant("create table t (a int)")
    endless = "with recursive n(i) as (select 1 union all select i from n) select count(*) from n"
    statements = ["insert into t values (1)", "select pg_sleep(600)" if plant.is_postgres else endless]
    with Rig(tmp_path, kill_after=600) as rig:  # so it is not KILL that ends it
        run = rig.start(steps=[{"name": "a", "sql": {"connection": plant.url, "run": statements}}], atomic=atomic)
        wait_for(lambda: any(measures.write_time for measures in run.measures))
        assert run.cancel().ending == ("cancelled", "by_hand")
    assert plant("select * from t") == []
    if plant.is_postgres:
        wait_for(lambda: not plant("select 1 from pg_stat_activity where wait_event = 'PgSleep'"))


@pytest.mark.slow
def test_an_atomic_task_takes_back_rows_and_files_and_its_retry_commits_them(rig, connect, warehouse):
    plant = connect("plant", "sqlite")
    fill(plant, "1, '2027-01-01 12:30:00', ''")
    rig.connections |= {"plant": plant.url, "warehouse": warehouse.url}
    inbox = [rig.write(f"in/{name}.csv") for name in "ab"]
    steps = [
        {"name": "rows", "copy": COPY},
        {"name": "move", "files": {"action": "move", "folder": "in", "to": "done"}, "for_each": "in/*.csv"},
        {"name": "log", "sql": {"connection": "warehouse", "run": "insert into log select count(*) from readings"}},
    ]
    run = rig.run({"window": WINDOW}, steps=steps, atomic=True)
    assert run.ending == ("failed", "step_failed")
    assert "log" in run.records["log", ""].message
    assert warehouse.tables() == []
    assert sorted((rig.folder / "in").iterdir()) == inbox
    warehouse("create table log (n int)")
    assert run.again().ending == ("succeeded", None)
    assert ids(warehouse) == warehouse.column("select n from log") == [1]
    assert sorted(path.name for path in rig.folder.glob("[id]*/*")) == ["a.csv", "b.csv"]
    assert not any(path.exists() for path in inbox)
