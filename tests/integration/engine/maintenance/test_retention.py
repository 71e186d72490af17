import stat
from datetime import timedelta

import pytest
import sqlalchemy as sa

from duly.engine.maintenance.pruner import Pruner
from duly.errors import BadValue, Forbidden, NotFound, Refused
from duly.model.permissions import Actor
from duly.model.runs.outcome import Part
from duly.store.history import retention
from duly.store.runs import progress, runs
from duly.store.runs.progress import LogRow
from duly.store.tables import runs as tables
from tests.support.world import World


def pruner(world, **settings):
    return Pruner(world.store, world.settings.model_copy(update=settings))


def prune(pruner):
    """How many batches it took."""
    batches = 0
    while pruner.step() < 1:
        batches += 1
    return batches


def make(world, task, *states):
    ids = []
    for state in states:
        ids.append(world.after("1s").run(task).id)
        world.finish(world.claim(), state)
    return ids


def ids(world, task=None):
    return sorted(run.id for run in world.runs(task, limit=10_000))


def count(world, table):
    with world.store.read() as tx:
        return tx.value(sa.select(sa.func.count()).select_from(table))


def test_old_runs_go_failures_later_and_the_last_result_never(world):
    world.save(job={"window": {"start": "*-1d"}}, waiting={"category": "nobody"})
    _, failed, last = make(world, "job", "succeeded", "failed", "succeeded")
    pending, watermark, upkeep = world.run("waiting").id, world.show("job").data_through, pruner(world)
    left = []
    for wait in ("29d", "2d", "60d"):
        world.after(wait)
        prune(upkeep)
        left.append(ids(world))
    assert left == [[1, failed, last, pending], [failed, last, pending], [last, pending]]
    assert world.show("job").data_through == watermark


def test_a_last_result_goes_once_there_is_a_newer_one(world):
    world.save(job={})
    make(world, "job", "succeeded")
    prune(upkeep := pruner(world.after("40d")))
    newer = make(world, "job", "succeeded")
    world.after("1d")
    prune(upkeep)
    assert ids(world) == newer


def test_failures_are_never_kept_for_less_than_other_runs(sqlite_world):
    sqlite_world.save(job={})
    made = make(sqlite_world, "job", "failed", "succeeded")
    prune(pruner(sqlite_world.after("100d"), keep_runs_for=timedelta(days=365)))
    assert ids(sqlite_world) == made


def test_failures_are_counted_apart_and_trends_outlive_their_runs(world):
    world.save(job={})
    failed, fine = make(world, "job", *["failed"] * 3), make(world, "job", *["succeeded"] * 4)
    prune(upkeep := pruner(world.after("1m"), keep_runs=2))
    assert ids(world) == failed[-2:] + fine[-2:]
    fine += make(world, "job", "succeeded")
    world.after("1m")
    prune(upkeep)
    assert ids(world) == failed[-2:] + fine[-2:]
    assert sum(point.runs or 0 for point in world.trends("job").points) == 8
    assert prune(upkeep) == 0


def test_records_of_runs_that_never_started_are_pruned_by_count_too(world):
    world.save(job={})
    for _ in range(4):
        world.cancel(world.after("1s").run("job").id)
    prune(pruner(world.after("1m"), keep_runs=1))
    assert ids(world) == [4]


def test_a_long_history_goes_in_batches_with_all_that_hangs_on_it(world):
    world.save(job={})
    first, second = make(world, "job", "failed", "succeeded")
    world.retry(first)
    world.work()
    with world.store.write() as tx:
        row = runs.get(tx, second)._asdict()
        del row["id"]
        tx.execute(sa.insert(tables.runs), [{**row, "occurrence": row["occurrence"] - n} for n in range(1, 2400)])
        progress.add_lines(tx, [LogRow(first, 9, n, 1, "job", "default", tx.now, "info", "x") for n in range(6000)])
        for run in (first, second):
            progress.save_parts(tx, run, [Part("step", str(n), "succeeded", 1) for n in range(5100)])
        progress.save_note(tx, first, "note", 1)
    last = make(world, "job", "succeeded")
    assert prune(pruner(world.after("1m"), keep_runs=1)) > 6
    assert ids(world) == last
    assert [count(world, table) for table in (tables.logs, tables.parts, tables.notes, tables.attempts)] == [0] * 4


def test_the_runs_of_a_timetable_stay_while_a_period_may_show_them(sqlite_world):
    world = sqlite_world
    world.save(job={})
    make(world, "job", "succeeded", "succeeded")
    with world.store.write() as tx:
        tx.query("UPDATE duly_runs SET origin = 'timetable' WHERE id = (SELECT min(id) FROM duly_runs)")
    assert world.after("34d").purge(keep=0).runs == 0
    assert world.after("2d").purge(keep=0).runs == 1


def test_a_run_that_is_retried_after_it_was_chosen_stays(world):
    world.save(job={})
    failed, _ = make(world, "job", "failed", "succeeded")
    world.retry(failed)
    with world.store.write() as tx:
        assert retention.remove(tx, tx.now, [failed], tx.now) == (0, [])


def test_purge_goes_by_age_count_and_state_and_is_audited(world):
    world.save(a={}, b={})
    old = make(world, "a", "failed", "succeeded", "succeeded")
    new, other = make(world.after("3d"), "a", "succeeded", "succeeded"), make(world, "b", "failed", "succeeded")
    asked = ({}, {"keep": 0}, {"keep": 2}, {"older_than": "1d"}, {"older_than": "1d", "keep": 4})
    assert [world.purge(**rule, dry_run=True).runs for rule in asked] == [0, 5, 3, 3, 1]
    assert world.purge("a", older_than=timedelta(days=1), state="succeeded").runs == 2
    assert ids(world) == old[:1] + new + other
    entry = world.audit()[0]
    assert (entry.action, entry.name, entry.detail) == ("purge", "a", "succeeded runs older than 1d")
    world.delete("b")
    assert world.purge("b", keep=0).runs == 2


def test_purge_keeps_to_roles_and_projects(sqlite_world):
    world = sqlite_world
    world.save(ours={"project": "shop"}, theirs={})
    ours, theirs = (make(world, task, "failed", "failed") for task in ("ours", "theirs"))
    editor = world.acting_as(Actor("ed", "editor", frozenset({"shop"})))
    editor.purge(keep=0)
    assert ids(world) == ours[1:] + theirs
    with pytest.raises(NotFound):
        editor.purge("theirs", keep=0)
    with pytest.raises(Forbidden):
        world.acting_as(Actor("op", "operator")).purge(keep=0)


@pytest.mark.parametrize("bad", [{"keep": -1}, {"older_than": ""}, {"older_than": "soon"}, {"state": "queued"}])
def test_a_purge_that_is_unclear_is_refused(sqlite_world, bad):
    with pytest.raises(BadValue):
        sqlite_world.purge(**bad)


def test_a_backup_is_a_private_store_of_what_was_committed(sqlite_world, tmp_path):
    world, folder = sqlite_world, tmp_path / "backups"
    folder.mkdir()
    world.save(job={})
    made = make(world, "job", "succeeded")
    with world.store.write() as tx:
        tx.query(f"UPDATE duly_runs SET state = 'failed' WHERE id = {made[0]}")
        world.backup(folder / "copy.db")
    assert [(path.name, stat.S_IMODE(path.stat().st_mode)) for path in folder.iterdir()] == [("copy.db", 0o600)]
    restored = World(f"sqlite:///{folder}/copy.db")
    assert [run.state for run in restored.runs()] == ["succeeded"]
    with restored.store.read() as tx:
        assert tx.query("PRAGMA journal_mode") == [("wal",)]
    restored.close()


def test_a_backup_replaces_nothing_and_says_why_it_fails(sqlite_world, tmp_path):
    (tmp_path / "taken").write_text("mine")
    with pytest.raises(Refused, match="exists already"):
        sqlite_world.backup(tmp_path / "taken")
    assert (tmp_path / "taken").read_text() == "mine"
    with pytest.raises(Refused, match="no such file or directory"):
        sqlite_world.backup(tmp_path / "missing" / "copy.db")


def test_postgresql_is_backed_up_with_its_own_tool(postgres_url, tmp_path):
    world = World(postgres_url)
    with pytest.raises(Refused, match="pg_dump"):
        world.backup(tmp_path / "copy.db")
    world.close()


def test_a_tasks_own_count_replaces_the_setting_and_a_pruned_run_names_the_key(world):
    world.save(fewer={"keep_runs": 1}, more={"keep_runs": 5}, plain={})
    made = {task: make(world, task, *["succeeded"] * 5) for task in ("fewer", "more", "plain")}
    prune(pruner(world.after("1h"), keep_runs=2))
    assert {task: len(ids(world, task)) for task in made} == {"fewer": 1, "more": 5, "plain": 2}
    with pytest.raises(NotFound, match=r"it was pruned.*`keep_runs`"):
        world.show_run(made["fewer"][0])


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_tasks_own_age_replaces_the_setting_also_once_it_has_changed(world, by_hand):
    world.save(shorter={"keep_runs_for": "1h"}, longer={"keep_runs_for": "1000d"}, plain={})
    for task in "shorter", "longer", "plain":
        make(world, task, "succeeded", "succeeded")
    upkeep = pruner(world)

    def left_after(wait):
        world.after(wait).purge() if by_hand else (world.after(wait), prune(upkeep))
        return [len(ids(world, task)) for task in ("shorter", "longer", "plain")]

    assert [left_after("2h"), left_after("200d")] == [[1, 2, 2], [1, 2, 1]]
    world.save(longer={})
    assert left_after("1d") == [1, 1, 1]
