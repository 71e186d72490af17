import sqlite3
from contextlib import closing

import pytest

from duly.timing.instants import HOUR, MINUTE
from tests.support.declared import IN_THREAD, program_with
from tests.support.rig import NOON, WINDOW, Rig
from tests.support.waiting import wait_for

UNLESS_BROKEN = 'echo "$DULY_ITEM" >> trail; test ! -e "broken-$DULY_ITEM"'


def test_failed_items_are_named_and_a_retry_takes_only_those(rig):
    broken = rig.write("broken-b")
    run = rig.run(command=UNLESS_BROKEN, for_each=["a", "b", "c"])
    assert (*run.ending, run.outcome.message) == ("failed", "items_failed", "1 of 3 items failed: b (b: exit code 1)")
    assert run.states == {"a": "succeeded", "b": "failed", "c": "succeeded"}
    broken.unlink()
    assert run.again().result is None
    assert sorted(rig.words("trail")) == ["a", "b", "b", "c"]


def test_a_rollout_stops_at_max_failures_and_each_retry_goes_on_from_there(rig):
    broken = {name: rig.write(f"broken-{name}") for name in "bd"}
    run = rig.run(command=UNLESS_BROKEN, for_each={"items": list("ebadc"), "parallel": 1, "max_failures": 1})
    assert run.outcome.message == "1 of 5 items failed: b; 3 not started (b: exit code 1)"
    assert run.states == {"e": "succeeded", "b": "failed", "a": "skipped", "d": "skipped", "c": "skipped"}
    assert (run.again().ending, "".join(rig.words("trail"))) == (("failed", "items_failed"), "ebb")
    broken["b"].unlink()
    assert (run.again().ending, "".join(rig.words("trail"))) == (("failed", "items_failed"), "ebbbad")
    broken["d"].unlink()
    assert (run.again().result, "".join(rig.words("trail"))) == (None, "ebbbaddc")


def test_items_that_run_when_max_failures_is_reached_finish(rig):
    command = 'test "$DULY_ITEM" = slow && until [ -e go ]; do sleep 0.02; done'
    run = rig.start(command=command, for_each={"items": ["slow", "a", "b", "c"], "parallel": 2, "max_failures": 2})
    wait_for(lambda: run.states.get("b") == "failed")
    rig.write("go")
    assert run.wait().states == {"slow": "succeeded", "a": "failed", "b": "failed", "c": "skipped"}


def test_each_item_has_its_result_even_where_two_are_alike(rig):
    rig.write("jobs.py", "def job(ctx, item):\n ctx.count(read=1)\n return [item, ctx.item]")
    run = rig.run(python="jobs:job", for_each=[1, "1", {"a": 2}, ""])
    assert run.result == {"1": [1, 1], "1 (2)": ["1", "1"], '{"a": 2}': [{"a": 2}] * 2, '""': ["", ""]}
    assert (run.outcome.measures.rows_read, run.outcome.measures.progress) == (4, 1)


def test_a_retry_takes_the_files_of_the_first_listing(rig):
    rig.write("a.csv")
    broken = rig.write("broken-a.csv")
    run = rig.run(command=UNLESS_BROKEN, for_each="?.csv")
    broken.unlink()
    rig.write("b.csv")
    assert (run.again().result, rig.words("trail")) == (None, ["a.csv", "a.csv"])


def test_a_secret_in_a_glob_is_not_recorded_with_its_items(rig, monkeypatch):
    monkeypatch.setenv("PLACE", "hidden-folder")
    rig.write("hidden-folder/${env:PLACE}.csv", "found")
    run = rig.run(command='cat "$DULY_ITEM"', for_each="${env:PLACE}/*.csv")
    assert run.texts == ["found"]
    assert "hidden-folder" not in repr(run.records)


def test_no_items_is_a_success(rig):
    assert rig.run(command="false", for_each="*.csv").ending == ("succeeded", None)


@pytest.mark.parametrize(("pattern", "missing"), [("in/*.csv", "folder {}/in"), ("a.csv", "file {}/a.csv")])
def test_a_glob_on_what_is_missing_succeeds_with_a_warning(rig, pattern, missing):
    run = rig.run(command="false", for_each=pattern)
    assert run.ending == ("succeeded", "warning")
    assert run.outcome.message == f"for_each: there is no {missing.format(rig.folder)}"


@pytest.mark.slow
def test_a_querys_rows_are_items(rig):
    with closing(sqlite3.connect(rig.folder / "plant.db")) as plant:
        plant.executescript("create table sites (name); insert into sites values ('north'), ('south')")
    rig.connections["plant"] = "sqlite:///plant.db"
    run = rig.run(command="echo $DULY_ITEM", for_each={"connection": "plant", "query": "select name from sites"})
    assert sorted((line.item, line.text) for line in run.lines) == [("north", "north"), ("south", "south")]
    run = rig.run(command="true", for_each={"connection": "plant", "query": "select * from missing"})
    assert "no such table" in run.outcome.message


def test_a_cancel_starts_no_further_items(rig):
    run = rig.start(command="echo x >> trail; sleep 600", for_each={"items": [1, 2, 3], "parallel": 2})
    wait_for(lambda: len(rig.words("trail")) == 2)
    assert run.cancel().ending == ("cancelled", "by_hand")
    assert (set(run.states.values()), len(rig.words("trail"))) == ({"cancelled"}, 2)


def test_items_are_recorded_in_batches(tmp_path):
    with Rig(tmp_path, program=program_with(lambda: None)) as rig:
        run = rig.run(**IN_THREAD, for_each=list(range(2000)))
    assert list(run.states.values()) == ["succeeded"] * 2000
    assert run.writes < 200


def test_each_item_reads_from_its_own_position_which_moves_though_the_run_fails(rig):
    rig.write("broken-c")
    facts = {"window": (WINDOW[0] - MINUTE, NOON), "lookback": MINUTE, "positions": {"a": NOON - 3 * HOUR}}
    run = rig.run(facts, command=f"echo $DULY_WINDOW_START; {UNLESS_BROKEN}", for_each=["a", "b", "c"])
    starts = {line.item: line.text[11:16] for line in run.lines if line.level == "info"}
    assert starts == {"a": "08:59", "b": "10:59", "c": "10:59"}
    assert (run.outcome.state, run.outcome.positions) == ("failed", {"a": NOON, "b": NOON})


def test_an_item_whose_position_was_lost_with_its_worker_is_read_again(rig):
    run = rig.run({"window": WINDOW}, command=UNLESS_BROKEN, for_each=["a", "b"])
    assert run.again(positions={"a": NOON}).outcome.positions == {"a": NOON, "b": NOON}
    assert sorted(rig.words("trail")) == ["a", "b", "b"]


def test_a_forgiven_item_does_not_move_on_with_the_watermark(rig):
    rig.write("broken-b")
    steps = [{"name": "read", "command": UNLESS_BROKEN, "for_each": ["a", "b"], "continue_on_error": True}]
    run = rig.run({"window": WINDOW}, steps=steps)
    assert (run.result, run.outcome.positions) == (None, {"read/a": NOON, "read/b": WINDOW[0]})
