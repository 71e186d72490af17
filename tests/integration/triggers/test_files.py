"""The `file` trigger, on real folders."""

import errno
import os
import shutil
import threading
from pathlib import Path

import pytest

from duly.engine.files import watch
from duly.errors import InvalidDefinition, Refused
from tests.support.triggers import Watcher, alerted, monitor
from tests.support.waiting import wait_for

RECORD = 'cat "$DULY_ITEM" >> loaded'


class Inbox:
    def __init__(self, world, folder):
        self.world, self.base, self.path = world, folder, folder / "in"
        self.path.mkdir()
        self.look = Watcher(world)

    def save(self, file=None, schedule=None, shared=None, draft=False, **keys):
        schedule = {"file": {"glob": "in/*.csv", "stable_for": "30s", **(file or {})}, **(schedule or {})}
        keys = keys if "steps" in keys else {"command": RECORD, **keys}
        return self.world.save(shared, draft=draft, load={"schedule": schedule, "folder": str(self.base), **keys})

    def put(self, name, text="x\n", modified=None):
        (path := self.path / name).parent.mkdir(exist_ok=True)
        path.write_text(text)
        if modified:
            os.utime(path, (modified, modified))
        return path

    @property
    def runs(self):
        """The files' names, in the order of their runs."""
        return [Path(run.cause["path"]).name for run in reversed(self.world.runs("load", limit=1000))]

    @property
    def loaded(self):
        return (self.base / "loaded").read_text()

    @property
    def remembered(self):
        with self.world.store.read() as tx:
            return tx.query("SELECT count(*) FROM duly_seen_files")[0][0]


@pytest.fixture
def inbox(world, tmp_path):
    return Inbox(world, tmp_path)


@pytest.fixture
def box(sqlite_world, tmp_path):
    return Inbox(sqlite_world, tmp_path)


def test_a_file_runs_once_it_has_stopped_changing(inbox):
    inbox.save()
    path = inbox.put("a.csv", "1\n2\n")
    inbox.look()
    path.write_text("1\n2\n3\n4\n5\n6\n")
    inbox.look("29s")("29s")
    assert inbox.runs == []
    assert "1 file is not complete: a.csv has not been unchanged" in inbox.world.why("load").text

    inbox.look("1s").world.work(really=True)
    inbox.look.settle().world.work(really=True)
    assert inbox.loaded == "1\n2\n3\n4\n5\n6\n"
    (run,) = inbox.world.runs()
    assert (run.origin, run.cause["path"], run.cause["size"]) == ("file", str(path), 12)
    assert inbox.world.why("load").cause == "waiting_for_file"


def test_an_edit_of_the_task_does_not_restart_the_wait_for_a_stable_file(inbox):
    inbox.save()
    inbox.put("a.csv")
    inbox.look()
    for edition, runs in enumerate([[], ["a.csv"]]):
        inbox.save(params={"edition": edition})
        inbox.look("15s")
        assert inbox.runs == runs


def test_a_restart_and_a_second_node_double_nothing(inbox):
    world = inbox.world
    inbox.save()
    second = Watcher(world, world.add_worker(machine="there"))
    inbox.put("a.csv")
    for look in (inbox.look, second, inbox.look, second, Watcher(world), Watcher(world).settle):
        look()
    assert inbox.runs == ["a.csv"]
    assert not second.watches

    world.workers.remove(world.worker)
    inbox.put("b.csv")
    second.settle()
    assert inbox.runs == ["a.csv", "b.csv"]


def test_a_frozen_watcher_that_wakes_after_a_takeover_writes_nothing(inbox):
    world = inbox.world
    inbox.save()
    inbox.put("a.csv")
    frozen = inbox.look().watches["load"]
    world.workers.remove(world.worker)
    Watcher(world, world.add_worker())()
    world.after("1m")
    frozen.step()
    assert inbox.runs == []


def test_new_contents_count_anew_and_the_same_contents_do_not(inbox):
    inbox.save()
    path = inbox.put("a.csv", "old\n", modified=1000)
    inbox.look.settle().world.work(really=True)
    path.chmod(0o600)
    inbox.put("a.csv", "old\n")
    inbox.look.settle().world.work(really=True)
    assert inbox.loaded == "old\n"

    os.utime(path, (1000, 1000))
    inbox.look.settle()
    inbox.put("a.csv", "new\n", modified=1000)  # of the same size and time, as `cp -p` may leave it
    inbox.look.settle().world.work(really=True)
    assert inbox.loaded == "old\nnew\n"


def test_an_empty_file_counts_each_time_it_is_touched(box):
    box.save()
    for modified in 1000, 1000, 2000:
        box.put("ready.csv", "", modified)
        box.look.settle().world.work()
    assert box.runs == ["ready.csv"] * 2


def test_files_of_a_pause_are_picked_up_oldest_first(inbox):
    inbox.save()
    inbox.look().world.pause("load")
    for name, modified in ("a.csv", 3000), ("b.csv", 1000), ("c.csv", 2000):
        inbox.put(name, name, modified)
    inbox.look.settle()
    assert inbox.runs == []
    inbox.world.resume("load")
    inbox.look.settle().world.work(really=True)
    assert inbox.loaded == "b.csvc.csva.csv"


def test_a_file_that_comes_while_another_runs_waits_its_turn(inbox):
    world = inbox.world
    inbox.save()
    inbox.put("a.csv")
    running = inbox.look.settle().world.claim()
    inbox.put("b.csv")
    inbox.look.settle()
    assert world.claim() == []
    assert world.finish(running).work() == ["load"]


def test_a_file_that_overlap_skips_has_a_record_that_can_be_retried(box):
    world = box.world
    assert "are not processed" in box.save(schedule={"overlap": "skip"}).warnings[0]
    box.put("a.csv")
    running = box.look.settle().world.claim()
    box.put("b.csv", "b\n", 1000), box.put("c.csv", "c\n", 2000)
    box.look.settle().world.finish(running)
    c, b, _ = world.runs("load")
    assert [(run.state, run.reason, run.count) for run in (b, c)] == [("skipped", "overlap", 1)] * 2
    world.retry(b.id)
    world.work(really=True)
    assert box.loaded == "b\n"


def test_past_max_queued_files_wait_in_the_folder(inbox):
    inbox.save(schedule={"max_queued": 2})
    names = [inbox.put(f"{n}.csv", modified=1000 + n).name for n in range(5)]
    inbox.look.settle()
    assert inbox.runs == names[:2]
    for _ in range(2):
        inbox.world.work()
        inbox.look("0s")
    assert inbox.runs == names
    assert inbox.world.runs(state="skipped") == []


def test_files_wait_for_an_open_day(box):
    box.save(schedule={"calendar": "late"}, shared={"calendars": {"late": {"weekdays": "tue-fri"}}})
    box.put("a.csv")
    box.look.settle()
    assert (box.runs, box.world.why("load").cause) == ([], "calendar")
    box.look("1d")
    assert box.runs == ["a.csv"]


@pytest.mark.parametrize("done_file, done", [("{item}.done", "a.csv.done"), ("{stem}.ok", "a.ok"), ("_END", "_END")])
def test_a_done_file_releases_a_file_and_gets_no_run_itself(box, done_file, done):
    box.save({"glob": "in/*", "done_file": done_file, "stable_for": None})
    box.put("a.csv")
    box.look.settle()
    assert f"a.csv has no {done} yet" in box.world.why("load").text
    box.put(done, "")
    box.look()
    assert box.runs == ["a.csv"]
    box.look.settle().world.work()
    assert box.runs == ["a.csv"] and "not complete" not in box.world.why("load").text


def test_a_done_file_that_is_left_over_releases_nothing(box):
    box.save({"done_file": "{item}.done", "stable_for": None})
    done = box.put("a.csv.done", "")
    wait_for(lambda: box.put("a.csv", "half").stat().st_mtime_ns > done.stat().st_ctime_ns)
    box.look.settle()
    assert "a.csv is newer than its a.csv.done" in box.world.why("load").text
    done.touch()
    box.look()
    assert box.runs == ["a.csv"]


def test_what_is_gone_is_forgotten_and_runs_again_when_it_is_put_back(inbox):
    inbox.save()
    path = inbox.put("a.csv")
    inbox.look.settle().world.work()
    moved = path.rename(inbox.base / "a.csv")
    inbox.look()
    assert inbox.remembered == 0
    moved.rename(path)
    inbox.look.settle()
    assert inbox.runs == ["a.csv"] * 2


def test_the_same_file_delivered_just_after_it_was_archived_runs_again(inbox):
    inbox.save(command=f'{RECORD}; rm "$DULY_ITEM"')
    for _ in range(2):
        inbox.put("a.csv", "same\n")
        inbox.look.settle().world.work(really=True)
    assert inbox.loaded == "same\nsame\n"


def test_a_file_that_a_failing_job_moves_and_puts_back_does_not_loop(inbox):
    inbox.save()
    path = inbox.put("a.csv")
    running = inbox.look.settle().world.claim()
    taken = path.rename(inbox.base / "working")
    inbox.look()
    taken.rename(path)
    inbox.world.finish(running, "failed")
    inbox.look.settle()
    assert inbox.runs == ["a.csv"]


def test_a_node_that_does_not_see_the_files_forgets_nothing(inbox):
    world = inbox.world
    inbox.save()
    path = inbox.put("a.csv")
    inbox.look.settle().world.work()
    world.workers.remove(world.worker)
    hidden = path.rename(inbox.base / "hidden")
    blind = Watcher(world, world.add_worker(machine="there")).settle()
    hidden.rename(path)
    blind.settle()
    assert inbox.runs == ["a.csv"]


def test_a_share_that_is_not_mounted_is_forgotten_only_after_thirty_days(box, monkeypatch):
    box.save()
    path = box.put("a.csv")
    box.look.settle().world.work()
    path.unlink()
    monkeypatch.setattr(watch, "list_folder", lambda *_: watch.Listing([], {box.path.stat().st_dev + 1}, []))
    box.look()("29d")
    assert box.remembered == 1
    box.look("2d")
    assert box.remembered == 0


def test_an_edit_or_a_mistyped_glob_doubles_nothing(inbox):
    inbox.put("a.csv")
    for glob in "in/*.csv", "in/*.cvs", "in/**/*.csv", f"{inbox.path}/a.csv":
        inbox.save({"glob": glob})
        inbox.look.settle().world.work()
    assert inbox.runs == ["a.csv"]


def test_a_deleted_task_starts_from_scratch_and_its_files_are_pruned(inbox):
    inbox.save()
    inbox.put("a.csv")
    inbox.look.settle().world.work()
    inbox.world.delete("load")
    inbox.save()
    inbox.look.settle()
    assert (inbox.runs, inbox.remembered) == (["a.csv"] * 2, 2)
    monitor(inbox.world)
    assert inbox.remembered == 1


def test_a_task_that_loses_its_trigger_keeps_its_files_for_thirty_days(inbox):
    inbox.save()
    inbox.put("a.csv")
    inbox.look.settle().world.save(load={})
    monitor(monitor(inbox.world).after("29d"))
    assert inbox.remembered == 1
    monitor(inbox.world.after("2d"))
    assert inbox.remembered == 0


def test_a_file_that_is_replaced_before_its_run_starts_is_loaded_once(inbox):
    inbox.save()
    inbox.put("a.csv", "first\n")
    inbox.look.settle()
    inbox.put("a.csv", "sec")
    inbox.world.work(really=True)
    inbox.put("a.csv", "first\n")
    inbox.look.settle().world.work(really=True)
    assert inbox.loaded == "first\n"
    assert [run.reason for run in inbox.world.runs()] == [None, "file_changed"]


def test_a_retry_never_loads_a_newer_file(box):
    box.save(command=f"test -e fixed && {RECORD}")
    box.put("a.csv", "bad\n")
    box.look.settle().world.work(really=True)
    (box.base / "fixed").touch()
    box.put("a.csv", "good\n")
    box.world.retry(1)
    box.look.settle().world.work(really=True)
    assert box.loaded == "good\n"
    assert [(run.state, run.reason) for run in box.world.runs()] == [("succeeded", None), ("failed", "file_changed")]


def test_a_retry_goes_on_after_a_step_has_moved_the_file(box):
    move = {"name": "move", "files": {"action": "move", "folder": "in", "to": "done"}}
    box.save(steps=[move, {"name": "tell", "command": "test -e fixed"}])
    box.put("a.csv")
    box.look.settle()
    box.put("late.csv")
    box.world.work(really=True)
    (box.base / "fixed").touch()
    box.world.retry(1)
    box.world.work(really=True)
    assert box.world.show_run(1).state == "succeeded"
    assert sorted(str(path.relative_to(box.base)) for path in box.base.glob("*/*.csv")) == ["done/a.csv", "in/late.csv"]


def test_a_file_that_is_gone_before_its_run_fails_it(box):
    box.save()
    path = box.put("a.csv")
    box.look.settle()
    path.unlink()
    box.world.work(really=True)
    assert box.world.show_run(1).reason == "file_gone"


def test_any_name_reaches_the_job_as_it_is(inbox):
    inbox.save({"glob": "in/**/*.csv"})
    names = ["-rf $(touch pwned).csv", "${env:HOME}.csv", "line\nbreak.csv", os.fsdecode(b"caf\xe9.csv"), "d/[a].csv"]
    for n, name in enumerate(names):
        inbox.put(name, str(n), 1000 + n)
    inbox.put(".partial.csv")
    (inbox.path / "link.csv").symlink_to(inbox.put("other.txt"))
    os.mkfifo(inbox.path / "pipe.csv")
    inbox.look.settle().world.work(really=True)
    assert inbox.loaded == "01234"
    assert all(run.model_dump_json() for run in inbox.world.runs())


def test_a_secret_in_the_glob_is_not_stored(box, monkeypatch):
    monkeypatch.setenv("INBOX", str(box.path))
    box.save({"glob": "${env:INBOX}/*.csv"})
    box.put("a.csv")
    box.look.settle().world.work(really=True)
    with box.world.store.read() as tx:
        assert str(box.path) not in tx.query("SELECT options FROM duly_runs")[0][0]
    assert box.loaded == "x\n"


def test_a_missing_folder_shows_and_alerts_once(inbox):
    world = inbox.world
    inbox.save()
    inbox.put("a.csv")
    inbox.look.settle().world.work()
    away = inbox.path.rename(inbox.base / "away")
    monitor(inbox.look().world)
    assert alerted(world) == []
    for _ in range(2):
        monitor(inbox.look().world)
    why = world.why("load")
    assert why.cause == "bad_trigger" and f"{inbox.path}: No such file or directory" in why.text
    assert [str(inbox.path) in each.cause for each in world.doctor() if each.check == "bad_trigger"] == [True]

    away.rename(inbox.path)
    inbox.look.settle()
    assert alerted(world) == ["The trigger of load does not work", "The trigger of load works again"]
    assert inbox.runs == ["a.csv"]


def test_an_unreadable_file_is_reported_and_holds_up_no_other(box, monkeypatch):
    def read_version(path, access, read=watch.read_version):
        if path.endswith("a.csv"):  # root may read anything
            raise PermissionError(errno.EACCES, "Permission denied")
        return read(path, access)

    box.save()
    box.put("a.csv", modified=1000), box.put("b.csv")
    with monkeypatch.context() as patch:
        patch.setattr(watch, "read_version", read_version)
        box.look.settle().world.work()
    assert "a.csv: Permission denied" in box.world.why("load").text
    box.look().world.work()
    assert (box.runs, box.world.why("load").cause) == (["b.csv", "a.csv"], "waiting_for_file")


def test_a_folder_that_hangs_is_reported_and_holds_up_no_other(box, monkeypatch):
    entered, release = threading.Event(), threading.Event()

    def list_folder(location, done_file, access, real=watch.list_folder):
        if location.folder.endswith("nfs"):
            entered.set()
            release.wait()
        return real(location, done_file, access)

    monkeypatch.setattr(watch, "list_folder", list_folder)
    box.save({"stable_for": "0s"})
    box.world.save(hung={"schedule": {"file": f"{box.base}/nfs/*"}})
    box.put("a.csv")
    try:
        box.look.step()
        wait_for(lambda: entered.is_set() and box.runs)
        box.world.after("61s")
        box.look.step()
        assert "does not answer" in box.world.why("hung").text
    finally:
        release.set()
        box.look.close()


def test_only_a_worker_of_the_tasks_host_looks_and_its_absence_alerts(inbox):
    world = inbox.world
    inbox.save(host="edge")
    inbox.put("a.csv")
    monitor(monitor(inbox.look.settle().world).after("1m"))
    assert (inbox.runs, world.why("load").cause) == ([], "no_worker")
    assert "No live worker watches for the files of: load." in [each.cause for each in world.doctor()]
    Watcher(world, world.add_worker(machine="edge")).settle()
    assert inbox.runs == ["a.csv"]
    assert alerted(world) == ["The trigger of load has no worker", "The trigger of load works again"]


def test_a_draft_watches_nothing_and_a_run_by_hand_names_its_file(box):
    box.save(draft=True)
    box.put("a.csv")
    assert not box.look.settle().watches
    with pytest.raises(Refused, match="-p item=PATH"):
        box.world.run("load", draft=True)
    box.world.run("load", draft=True, params={"item": "in/a.csv"})
    box.world.work(really=True)
    assert box.loaded == "x\n"


def test_the_forecast_has_the_files_that_are_queued(box):
    box.save()
    box.put("a.csv")
    box.look.settle()
    assert [(run.origin, run.state, run.after) for run in box.world.forecast().runs] == [("file", "runs", None)]


@pytest.mark.slow
def test_a_large_folder_is_compared_and_pruned_in_batches(box, monkeypatch):
    monkeypatch.setattr(watch, "_ROWS_AT_ONCE", 70)
    box.save(schedule={"max_queued": 1000, "overlap": "allow"})
    for n in range(300):
        box.put(f"{n}.csv")
    box.look.settle().world.work()
    Watcher(box.world).settle()
    assert len(box.runs) == len(set(box.runs)) == 300
    shutil.rmtree(box.path), box.path.mkdir()
    box.look.settle()
    assert box.remembered == 0


@pytest.mark.parametrize(
    "keys, words",
    [
        ({"file": {"glob": "in/"}}, "names a folder"),
        ({"file": {"glob": "s3://bucket/*.csv"}}, "Mount the share"),
        ({"file": {"done_file": "{name}.done"}}, "does not name a done file"),
        ({"for_each": [1, 2]}, "would hide it"),
    ],
)
def test_a_mistake_is_refused_on_saving(box, keys, words):
    with pytest.raises(InvalidDefinition, match=words):
        box.save(**keys)


@pytest.mark.parametrize("repair", ["retry", "mark", "replace", "by hand"])
def test_each_failed_file_alerts_and_no_other_files_success_is_a_recovery(inbox, repair):
    world = inbox.world
    inbox.save({"glob": "in/*/a.csv"})
    for folder, state in ("north", "failed"), ("south", "failed"), ("west", "succeeded"):
        inbox.put(f"{folder}/a.csv")
        inbox.look.settle().world.work(state)
    assert alerted(world) == ["load failed"] * 2
    assert world.alerts()[0].cause.startswith(f"{inbox.path}/south/a.csv: ")
    assert "2 failed runs have not been repaired: run 1, run 2." in world.why("load").text
    assert "load failed 2 times" in world.report().model_dump_json()

    for run, folder in (1, "north"), (2, "south"):
        assert alerted(world) == ["load failed"] * 2
        if repair == "retry":
            world.retry(run)
        elif repair == "mark":
            world.mark(run, "succeeded", reason="loaded by hand")
        elif repair == "replace":
            inbox.put(f"{folder}/a.csv", "corrected")
        else:
            world.run("load", params={"item": f"in/{folder}/a.csv"})
        inbox.look.settle().world.work()
    assert alerted(world)[2:] == ["load has recovered"]
    assert "repaired" not in world.why("load").text


def test_the_report_keeps_a_failed_file_whose_namesake_in_another_folder_was_run_by_hand(inbox):
    world = inbox.world
    inbox.save({"glob": "in/*/a.csv"})
    for folder in "north", "south":
        inbox.put(f"{folder}/a.csv")
        inbox.look.settle().world.work("failed")
    for folder, undone in ("south", [1]), ("north", []):
        world.run("load", params={"item": f"in/{folder}/a.csv"})
        world.work()
        assert [item.run_id for item in world.report().needs_attention if item.kind == "failed"] == undone


def test_why_counts_the_files_that_have_a_run_already(box):
    box.save()
    box.put("a.csv")
    box.look.settle().world.work()
    assert "1 file there has a run already." in box.look().world.why("load").text


def test_braces_in_a_glob_get_a_warning(box):
    assert "{csv,xml} in a glob matches only that very text" in box.save({"glob": "in/*.{csv,xml}"}).warnings[0]
