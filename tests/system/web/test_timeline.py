from datetime import timedelta

import pytest
from playwright.sync_api import expect

on_both_stores = pytest.mark.parametrize("store_kind", ["sqlite", "postgres"])


def lane(page, task):
    return page.locator(".lane").filter(has=page.get_by_role("link", name=task, exact=True))


def marks(world, page, task):
    """Each mark's first word, and its start and end in UTC to the nearest ten minutes, as they are drawn."""

    def time_at(percent):
        at = world.now + timedelta(days=2) * (percent / 100 - 0.5) + timedelta(minutes=5)
        return f"{at:%d %H:%M}"[:-1] + "0"

    read = "all => all.map(it => [it.title, parseFloat(it.style.left), parseFloat(it.style.width)])"
    found = sorted(lane(page, task).locator(".mark").evaluate_all(read), key=lambda each: each[1])
    return [
        (title.partition(" · ")[2].split()[0].rstrip(":"), time_at(left), time_at(left + width))
        for title, left, width in found
    ]


@on_both_stores
def test_it_shows_what_ran_what_was_missed_and_what_is_ahead(world, visit):
    follower = {"schedule": {"event": {"type": "succeeded", "tasks": "load"}}}
    world.save(load={"schedule": "every 6h"}, after=follower)
    world.work()
    world.after("13h").work()
    world.save(poll={"schedule": "every 5s"})
    page = visit("/timeline")
    assert [mark[0] for mark in marks(world, page, "load")] == ["Succeeded", "Missed", "Succeeded", *["Forecast"] * 4]
    assert marks(world, page, "poll") == [("Frequent", "04 23:00", "05 23:00")]
    assert [mark[0] for mark in marks(world, page, "after")] == ["Succeeded"] * 2
    expect(page.locator("#failures")).to_contain_text("No scheduler was there in time")
    expect(lane(visit("/timeline?simulate=true"), "after").locator("[title*='Forecast: After load.']")).to_have_count(4)


def test_an_entry_of_the_next_period_has_a_mark_and_is_the_next_start(world, visit):
    night = {"turnaround": "18:00", "timezone": "UTC", "entries": [{"task": "job", "at": "22:00"}]}
    world.save({"timetables": {"night": night}}, job={})
    world.start_timetable("night")
    assert marks(world, visit("/timeline"), "job")[-1] == ("Forecast", "04 22:00", "04 22:00")
    assert world.timetables()[0].next_start == world.time("22:00")
    expect(visit("/timetables").locator("tbody time")).to_have_attribute("title", "2027-01-05 07:00:00 Asia/Tokyo")


@pytest.mark.parametrize("schedule", ["* 9-17 * * *", "*/5 * 9-17 * * ?"])
def test_a_bar_for_office_hours_leaves_the_night_out(world, visit, schedule):
    world.save(job={"schedule": schedule})
    expected = [("Frequent", "04 10:00", "04 18:00"), ("Frequent", "05 09:00", "05 10:00")]
    assert marks(world, visit("/timeline"), "job") == expected
    assert marks(world, visit("/timeline?simulate=true"), "job") == expected


def test_marks_stand_where_they_fall_across_a_clock_change(world, visit):
    world.at("2027-03-27 07:00").save(job={"schedule": "0 9 * * *", "timezone": "Europe/Berlin"})
    world.at("08:00").work()
    world.at("12:00")
    page = visit("/timeline")
    assert marks(world, page, "job") == [("Succeeded", "27 08:00", "27 08:00"), ("Forecast", "28 07:00", "28 07:00")]


def test_a_run_behind_a_lock_that_is_held_by_hand_is_simulated_as_waiting(world, visit):
    world.save({"locks": {"db": {}}}, job={"schedule": "0 12 * * *", "locks": ["db"]})
    world.hold_lock("db")
    assert marks(world, visit("/timeline?simulate=true"), "job") == [("Waiting", "04 12:00", "05 10:00")]


@on_both_stores
def test_the_failures_of_all_tasks_are_grouped(world, visit):
    world.save(zebra={"schedule": "0 10 * * *"}, often={"schedule": "every 1m"}, **{f"idle{n}": {} for n in range(30)})
    world.run("zebra")
    world.until("10:29", state="failed")
    rows = (page := visit("/timeline")).locator("#failures tbody tr")
    expect(lane(page, "zebra")).to_have_count(0)
    expect(rows.locator("td:first-child")).to_have_text(["often", "zebra"])
    expect(rows.first).to_contain_text("30 times")


@pytest.mark.parametrize("width", [1280, 390])
def test_long_names_are_whole(world, visit, page, width):
    world.save(**{f"warehouse-nightly-load-of-{name}-into-the-lake": {} for name in ("orders", "stock")})
    page.set_viewport_size({"width": width, "height": 800})
    cut = "all => all.map(it => it.scrollWidth > it.clientWidth || it.scrollHeight > it.clientHeight)"
    assert visit("/timeline").locator(".lane > a").evaluate_all(cut) == [False, False]
