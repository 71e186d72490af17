import json
import threading
from datetime import UTC, datetime
from textwrap import dedent

import pytest

from duly.errors import BadValue, NeedsConfirmation, Refused
from tests.support.waiting import wait_for

COUNT = """
def job(ctx):
    seen = ctx.position("id", 0, scoped=True)
    ctx.set_position("id", seen + 10, scoped=True)
    assert not (ctx.folder / f"fail-{ctx.item}").exists()
    return seen
"""


@pytest.fixture
def save(world, tmp_path):
    def save(code=COUNT, **keys):
        (tmp_path / "jobs.py").write_text(dedent(code))
        world.save(job={"folder": str(tmp_path), **({} if "steps" in keys else {"python": "jobs:job"}), **keys})

    return save


def run(world, **options):
    started = world.run("job", **options)
    world.work(really=True)
    return world.show_run(started.id)


def positions(world):
    return world.show("job").positions


def test_any_json_value_comes_back_exactly_and_survives_a_run_that_reads_nothing(world, save):
    values = {"big": 2**200 + 1, "float": 0.1, "text": "007\0é", "null": None, "nested": {"a": [1, False]}, "zero": 0}
    save(f"""
        def job(ctx):
            values = {values!r}
            if ctx.position("big") is None:
                for key, value in values.items():
                    ctx.set_position(key, value)
                ctx.set_position("time", ctx.due_at)
            assert repr({{key: ctx.position(key, "new") for key in values}}) == repr(values)
            assert ctx.position("time") == ctx.due_at
    """)
    assert [run(world).state for _ in range(3)] == ["succeeded"] * 3
    shown = json.loads(world.watermark("job").model_dump_json())
    assert (shown["watermark"], shown["positions"]) == (None, {**values, "time": "2027-01-04T10:00:00.000000+00:00"})


@pytest.mark.parametrize("value", ["{1: 2}", "float('nan')", "b'x'", "'x' * 70_000", "ctx.due_at.replace(tzinfo=None)"])
def test_a_value_that_would_not_come_back_is_refused(sqlite_world, tmp_path, value):
    (tmp_path / "jobs.py").write_text(f"def job(ctx): ctx.set_position('id', {value})")
    sqlite_world.save(job={"python": "jobs:job", "folder": str(tmp_path)})
    assert "the position of 'id' must be a JSON value" in run(sqlite_world).message


def test_failed_draft_and_backfill_runs_move_nothing(world, save, tmp_path):
    save(window={"start": "*-1h"})
    run(world)
    world.after("1h").backfill("job", "06:00", "07:00")
    world.work(really=True)
    world.save(job={"python": "jobs:job", "folder": str(tmp_path), "priority": 1}, draft=True)
    assert run(world, draft=True).result == 10
    (tmp_path / "fail-None").touch()
    assert run(world).state == "failed"
    assert positions(world) == {"id": 10}


def test_each_step_and_item_has_its_own_and_a_retry_counts_each_once(world, save, tmp_path):
    save(steps=[{"name": "one", "python": "jobs:job"}, {"name": "two", "python": "jobs:job", "for_each": ["a", "b"]}])
    (tmp_path / "fail-b").touch()
    failed = run(world)
    assert positions(world) == {"two/a/id": 10}
    (tmp_path / "fail-b").unlink()
    world.retry(failed.id)
    world.work(really=True)
    assert positions(world) == {"one/id": 10, "two/a/id": 10, "two/b/id": 10}


TWO_ITEMS = {"items": ["a", "b"], "parallel": 1}
WINDOW = {"window": {"start": "*-1h"}}


@pytest.mark.parametrize(
    ("value", "keys"),
    [("1", {}), ("ctx.due_at", {}), ("ctx.window.end if ctx.item == 'a' else ctx.window.start", WINDOW)],
)
def test_two_items_may_not_set_one_key(world, save, value, keys):
    save(f"def job(ctx): ctx.set_position('id', {value})", for_each=TWO_ITEMS, **keys)
    assert "the items a and b both set the position 'id'" in run(world).message


def test_the_items_of_a_window_may_agree_on_one_time(world, save):
    save("def job(ctx): ctx.set_position('id', ctx.window.end)", for_each=TWO_ITEMS, **WINDOW)
    assert (run(world).state, positions(world)["id"]) == ("succeeded", world.time("10:00"))


@pytest.mark.parametrize(
    ("before", "forward", "back"), [("00100", "100", "00099"), ("00100", "99", "00010"), ("99", "100", "9")]
)
def test_text_goes_forward_if_it_does_as_a_number_or_as_padded_text(world, save, before, forward, back):
    save(f"def job(ctx): ctx.set_position('id', {before!r})")
    run(world)
    with pytest.raises(NeedsConfirmation):
        world.set_watermark("job", forward)
    assert world.set_watermark("job", back).positions == {"id": back}


def test_a_task_with_no_position_yet_is_told_when_one_appears(world, save):
    save()
    with pytest.raises(Refused, match="A position appears once a run that sets it has succeeded"):
        world.watermark("job")


def test_retrying_an_old_run_does_not_rewind_what_later_runs_have_read(world, save, tmp_path):
    save(steps=[{"name": "one", "python": "jobs:job"}, {"name": "two", "command": "test -e ok"}])
    failed = run(world)
    (tmp_path / "ok").touch()
    run(world), run(world)
    world.retry(failed.id)
    world.work(really=True)
    assert (world.show_run(failed.id).state, positions(world)) == ("succeeded", {"one/id": 20})


HELD = """
def job(ctx):
    seen = ctx.position("id", 0)
    (ctx.folder / f"read-{ctx.run_id}").touch()
    while (ctx.folder / "hold").exists() and not ctx.sleep(0.02):
        pass
    ctx.set_position("id", seen + 10)
    return seen
"""


def start(world, claim):
    thread = threading.Thread(target=world.perform, args=(claim,))
    thread.start()
    return thread


def test_a_second_run_waits_for_the_first_and_goes_on_from_there(world, save, tmp_path):
    save(HELD)
    (tmp_path / "hold").touch()
    ids = [world.run("job", force=True).id for _ in range(3)]
    threads = [start(world, claim) for claim in world.claim()]
    wait_for(lambda: list(tmp_path.glob("read-*")))
    (tmp_path / "hold").unlink()
    for thread in threads:
        thread.join()
    assert (sorted(world.show_run(each).result for each in ids), positions(world)) == ([0, 10, 20], {"id": 30})


def test_a_run_that_is_under_way_cannot_undo_a_rewind(world, save, tmp_path):
    save(HELD)
    run(world)
    (tmp_path / "hold").touch()
    started = world.run("job")
    thread = start(world, *world.claim())
    wait_for((tmp_path / f"read-{started.id}").exists)
    world.set_watermark("job", 10)
    (tmp_path / "hold").unlink()
    thread.join()
    assert positions(world) == {"id": 10}


def test_a_position_is_rewound_and_reset_but_goes_forward_only_with_skip_data(world, save):
    save()
    with pytest.raises(Refused, match="no watermark"):
        world.set_watermark("job", "5")
    run(world)
    assert world.set_watermark("job", "5", reason="again").previous_positions == {"id": 10}
    assert (world.audit("job")[0].action, world.audit("job")[0].detail) == ("rewind", "id from 10 to 5")
    with pytest.raises(NeedsConfirmation, match="id from 5 to 6"):
        world.set_watermark("job", 6)
    with pytest.raises(NeedsConfirmation, match="Did you mean 'id'"):
        world.set_watermark("job", 1, position="idd")
    with pytest.raises(BadValue, match="holds a number"):
        world.set_watermark("job", "*-2d")
    assert run(world).result == 5
    assert world.reset_positions("job").positions == {}
    assert run(world).result == 0
    world.delete("job")
    save()
    assert positions(world) == {}


def test_a_rewind_of_the_watermark_moves_the_times_and_leaves_other_values(world, save):
    save("def job(ctx): ctx.set_position('a', ctx.window.end); ctx.set_position('id', 7)", window={"start": "*-1h"})
    run(world)
    assert world.set_watermark("job", "08:00").positions == {"a": datetime(2027, 1, 4, 8, tzinfo=UTC), "id": 7}
    assert world.set_watermark("job", "07:00", position="a").positions["a"] == world.time("07:00")
    assert world.watermark("job").watermark == world.time("08:00")
