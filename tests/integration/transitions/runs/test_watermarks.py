from itertools import pairwise

import pytest

from duly.errors import BadValue, InvalidDefinition, NeedsConfirmation, Refused
from duly.timing.instants import to_micros
from tests.support.world import window_of


def hours(world, first, last):
    return world.time(first), world.time(last)


def windows(world, task="job"):
    return [(run.window_start, run.window_end) for run in reversed(world.runs(task, state="succeeded", limit=1000))]


def test_a_failed_window_is_retried_as_it_was_and_then_covered_by_the_next_run(world):
    world.save(job={"window": {}, "schedule": "0 11-12 * * *", "retries": {"count": 1, "delay": "10m"}})
    for time in ("11:00", "11:10"):
        (claim,) = world.at(time).tick().claim()
        assert window_of(claim) == hours(world, "10:00", "11:00")
        world.finish(claim, "failed")
    assert world.show("job").data_through == world.time("10:00")
    world.at("12:00").work()
    assert windows(world) == [hours(world, "10:00", "12:00")]
    assert world.tasks()[0].data_through == world.time("12:00")


def test_retrying_an_old_failure_by_hand_reads_nothing_twice(world):
    world.save(job={"window": {}})
    failed = world.at("11:00").run("job")
    world.work("failed")
    world.at("12:00").run("job")
    world.work()
    world.at("12:30").retry(failed.id)
    world.work()
    assert sorted(windows(world)) == [hours(world, "10:00", "12:00"), hours(world, "12:00", "12:30")]


def test_a_long_gap_is_worked_off_in_chunks_and_once_then_completes(world):
    world.save(job={"window": {"start": "*-60h", "max": "1d", "lag": "1h"}, "schedule": "once"})
    assert world.work() == ["job"] * 3
    spans = windows(world)
    assert (spans[0][0], spans[-1][1]) == (world.time("2027-01-01T22:00"), world.time("09:00"))
    assert all(one[1] == other[0] for one, other in pairwise(spans))
    assert [round(run.catch_up, 2) for run in world.runs("job")] == [1, 0.81, 0.41]
    assert world.show("job").state == "completed"


def test_lookback_reads_again_without_moving_the_watermark_back(world):
    world.save(job={"window": {"lookback": "5m"}, "schedule": "0 11-12 * * *"})
    world.until("12:00", every="1h")
    assert windows(world) == [hours(world, "09:55", "11:00"), hours(world, "10:55", "12:00")]


def test_aligned_windows_end_on_local_days_across_a_clock_change(world):
    window = {"start": "2026-10-24", "align": "1d", "max": "1d"}
    world.at("2026-10-27T09:00").save(job={"window": window, "timezone": "Europe/Berlin", "schedule": "every 1h"})
    world.work()
    assert [(end - start).total_seconds() / 3600 for start, end in windows(world)] == [24, 25, 24]
    world.after("1h").work()
    assert world.runs("job")[0].reason == "empty_window"


def test_applying_again_never_rewinds(world):
    world.save(job={"window": {"start": "*-1h"}, "schedule": "every 1h"})
    world.work()
    world.save(job={"window": {"start": "*-9d"}, "schedule": "every 1h"})
    assert world.watermark("job").watermark == world.now


def test_a_new_data_start_warns_that_it_moves_nothing(sqlite_world):
    assert sqlite_world.save(job={"window": True}).warnings == []
    assert sqlite_world.save(job={"window": {"lag": "1m"}}).warnings == []
    [warning] = sqlite_world.save(job={"window": {"start": "*-9d"}}).warnings
    assert warning.endswith("duly watermark job --set '*-9d'")


def test_windowed_runs_never_overlap_even_by_force(world):
    world.save(job={"window": {"start": "*-1h"}})
    world.run("job")
    world.run("job", force=True)
    assert len(world.claim()) == 1
    with pytest.raises(InvalidDefinition, match="never overlap"):
        world.save(job={"window": {}, "schedule": {"every": "1m", "overlap": "allow"}})


def test_a_run_that_ends_after_a_rewind_cannot_overwrite_it(world):
    world.save(job={"window": {"start": "*-1h"}})
    world.run("job")
    claims = world.claim()
    world.set_watermark("job", "09:00", reason="the same instant, on purpose")
    world.finish(claims, positions={"a": to_micros(world.now)})
    assert (world.watermark("job").watermark, world.watermark("job").positions) == (world.time("09:00"), {})
    assert (world.audit("job")[0].action, world.audit("job")[0].reason) == ("rewind", "the same instant, on purpose")


def test_moving_forward_is_refused_naming_the_span_unless_data_is_to_be_skipped(world):
    world.save(job={"window": {"start": "*-2h"}})
    with pytest.raises(NeedsConfirmation, match="from 2027-01-04 08:00:00 UTC to 2027-01-04 09:00:00 UTC"):
        world.set_watermark("job", "*-1h")
    with pytest.raises(Refused, match="future"):
        world.set_watermark("job", "*+1h", skip_data=True)
    assert world.set_watermark("job", "*-1h", skip_data=True).previous == world.time("08:00")
    assert world.audit("job")[0].action == "skip data"


def test_positions_commit_with_the_result_and_a_rewind_resets_them_all(world):
    world.save(job={"window": {"start": "*-2h"}})
    world.run("job")
    reached = {"a": to_micros(world.time("09:30")), "b": to_micros(world.time("10:00"))}
    world.finish(world.claim(), positions=reached).at("11:00").run("job")
    assert world.claim()[0].positions == reached
    assert set(world.set_watermark("job", "07:00").positions.values()) == {world.time("07:00")}


def test_a_backfill_runs_exactly_its_span_and_leaves_the_watermark(world):
    world.save(
        job={"window": {"lookback": "5m", "lag": "1m"}},
        echo={"schedule": {"event": {"type": "succeeded", "tasks": ["job"]}}},
    )
    world.backfill("job", "06:20", "09:20")
    assert world.work() == ["job"]
    assert windows(world) == [hours(world, "06:20", "09:20")]
    assert world.watermark("job").watermark == world.time("10:00")
    with pytest.raises(BadValue, match="earlier time to a later"):
        world.backfill("job", "09:20", "06:20")


def test_a_backfill_goes_on_where_it_failed_and_takes_turns_with_the_live_schedule(world):
    world.save(job={"window": {}, "schedule": "30 * * * *"})
    world.backfill("job", "06:00", "09:00", chunk="1h")
    first = world.claim()
    world.at("10:30").tick().finish(first)
    live = world.claim()
    assert [claim.run.origin for claim in live] == ["schedule"]
    world.finish(live).work("failed")
    assert world.show("job").backfills[0].reached == world.time("07:00")
    assert world.backfill("job", "06:00", "09:00").resumed
    world.work()
    assert [start.hour for start, _ in sorted(windows(world))] == [6, 7, 8, 10]
    assert world.show("job").backfills == []


def test_a_preview_shows_the_window_and_changes_nothing(world):
    world.save(job={"window": {"start": "*-2d", "max": "1d"}})
    preview = world.preview("job")
    assert (preview.window_end, preview.chunks_until) == (world.time("2027-01-03T10:00"), world.now)
    assert world.runs("job") == []


def test_a_backfill_whose_queued_chunk_was_cancelled_goes_on_by_a_retry_or_by_itself(world):
    world.save(load={"window": {"max": "1h"}})
    span = "2027-01-04 06:00", "2027-01-04 09:00"
    world.backfill("load", *span)
    world.finish(world.claim())
    cancelled = world.cancel(world.runs("load", state="queued")[0].id)
    assert (world.work(), world.show("load").backfills[0].reached) == ([], world.time("07:00"))
    assert world.backfill("load", *span).resumed
    world.retry(cancelled.id)
    world.work()
    assert sorted(run.window_start.hour for run in world.runs("load", state="succeeded")) == [6, 7, 8]
    assert world.show("load").backfills == []


@pytest.mark.parametrize("kind", ["succeeded", "failed", "started_by_hand"])
def test_an_events_cause_carries_its_window(world, kind):
    event = {"tasks": ["plain", "load"], "type": kind, "all": True}
    world.save(load={"window": {"start": "*-1h"}}, plain={}, after={"schedule": {"event": event}})
    for name in "plain", "load":
        world.run(name)
        world.work("failed" if kind == "failed" else "succeeded")
    cause = world.runs("after")[0].cause
    assert tuple(world.time(cause["window"][edge]) for edge in ("start", "end")) == hours(world, "09:00", "10:00")
    assert cause["windows"] == {"load": cause["window"]}
