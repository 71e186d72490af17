import pytest

WORKDAYS = {"calendars": {"workdays": {"weekdays": "mon-fri"}}}


@pytest.mark.parametrize(
    ("keys", "outside"),
    [
        ({"if_closed": "next", "start": "2027-01-05", "end": "2027-01-10"}, "after the schedule's end"),
        ({"if_closed": "previous", "start": "2027-01-08 19:00"}, "before the schedule's start"),
    ],
)
def test_a_move_that_would_leave_the_schedule_is_recorded_as_skipped(world, keys, outside):
    world.save(WORKDAYS, close={"schedule": {"weekly": "sat", "at": "18:00", "calendar": "workdays", **keys}})
    assert [(run.state, run.reason) for run in world.forecast("7d").runs] == [("skipped", "calendar")]

    assert world.until("2027-01-12T00:00", every="6h") == []

    (run,) = world.runs("close")
    assert (run.due_at, run.state, run.reason) == (world.time("2027-01-09T18:00"), "skipped", "calendar")
    assert run.message == f"The calendar workdays was closed (Saturday), and a move would land {outside}."
    assert outside in world.why("close", at="2027-01-09 18:00").text
    assert world.show("close").state == ("completed" if "end" in keys else "scheduled")
