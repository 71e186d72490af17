import pytest
from playwright.sync_api import expect

WINDOWED = {"schedule": "every 1h", "window": {"start": "2027-01-04 08:00"}}


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def choose(page, name):
    page.get_by_role("radio", name=name, exact=True).check()


def save(page, button="Save"):
    press(page, button)
    expect(page.locator("#flash")).not_to_be_empty()
    return page.locator("#flash").inner_text()


def test_the_builder_makes_the_expression_and_reopens_it_in_its_preset(world, visit):
    world.save(report={})
    page = visit("/tasks/report/schedule")
    page.get_by_label("Preset").select_option(label="Selected weekdays at a time")
    for day in ("Mon", "Wed", "Fri"):
        page.get_by_role("checkbox", name=day).check()
    page.get_by_label("Time of day", exact=True).fill("06:30")
    expect(page.locator("#cron")).to_have_text("0 30 6 ? * MON,WED,FRI")
    expect(page.locator("#sentence")).to_have_text("Every Mon, Wed, Fri at 06:30")
    expect(page.locator(".times li").first).to_have_text("Wed 2027-01-06 06:30 UTC")

    assert save(page) == "Saved report: Every Mon, Wed, Fri at 06:30."
    assert world.show("report").definition["schedule"] == {"cron": "0 30 6 ? * MON,WED,FRI"}
    visit("/tasks/report/schedule")
    expect(page.get_by_label("Preset")).to_have_value("weekly")
    expect(page.get_by_role("checkbox", name="Wed")).to_be_checked()
    expect(page.get_by_role("checkbox", name="Tue")).not_to_be_checked()


def test_every_kind_of_schedule_is_saved_again_as_it_was(world, visit):
    schedules = [
        {"cron": "30 2 * * *", "misfire": "run_all", "catchup_limit": 5, "jitter": "1m"},
        {"every": "90s", "start": "2027-01-05 06:00", "end": "2027-02-01", "overlap": "queue", "paused": True},
        {"once": True, "start": "2027-03-01 12:00", "timezone": "Europe/Berlin"},
        {"event": {"type": "failed", "tasks": ["a", "b"], "all": True, "within": "1h"}},
        {"daily": {}, "repeat": "30m", "between": "08:00-18:00", "calendar": "work", "if_closed": "next"},
        {"weekly": {"every": 2, "days": ["fri", "sat"]}, "start": "2027-01-08 07:00"},
        {"monthly": {"days": [31, "2nd tue"], "short_months": "last"}, "at": ["06:30", "18:00"]},
        {"monthly": {"weeks": ["first", "third"], "weekdays": ["mon"], "months": ["mar"]}, "at": "06:30"},
    ]
    tasks = {f"task{n}": {"schedule": each} for n, each in enumerate(schedules)}
    world.save({"calendars": {"work": {"weekdays": "mon-fri"}}}, a={}, b={}, **tasks)
    for name in tasks:
        before = world.show(name)
        said = save(
            visit(f"/tasks/{name}/schedule?back=text%3Dnone"), "Save, stay paused" if before.paused_at else "Save"
        )
        assert said.startswith(f"The definition of {name} is unchanged.")
        assert world.show(name) == before


def test_the_review_names_an_error_and_gives_the_warnings(world, visit):
    world.save(report={})
    page = visit("/tasks/report/schedule")
    choose(page, "Monthly")
    page.get_by_label("Days", exact=True).fill("32")
    expect(page.get_by_label("Days", exact=True)).to_have_attribute("aria-invalid", "true")
    page.get_by_label("Days", exact=True).fill("31")
    expect(page.locator("#remarks")).to_contain_text("short_months")


def test_editing_a_live_schedule_offers_to_pause_it_and_resumes_on_saving(world, visit):
    world.save(report={"schedule": "every 1h"})
    page = visit("/")
    page.get_by_role("link", name="Edit the schedule of report").click()
    press(page, "Cancel")
    assert world.show("report").paused_at is None

    page.get_by_role("link", name="Edit the schedule of report").click()
    press(page, "Pause and edit")
    expect(page.locator("#editor footer button").first).to_have_text("Save & resume")
    assert world.show("report").paused_by == "ada"
    page.get_by_label("Every", exact=True).fill("2h")
    assert save(page, "Save & resume") == "Saved report: Every 2h. It is resumed."
    assert world.show("report").state == "scheduled"


def test_a_schedule_that_was_paused_before_stays_paused_first(world, visit):
    world.save(report={"schedule": "every 1h"})
    world.pause("report")
    page = visit("/")
    page.get_by_role("link", name="Edit the schedule of report").click()
    expect(page.locator("#editor footer button")).to_have_text(["Save, stay paused", "Save & resume"])
    page.get_by_label("Every", exact=True).fill("2h")
    assert save(page, "Save, stay paused").endswith("It stays paused.")
    assert world.show("report").state == "paused"


def test_a_stale_form_is_refused_and_keeps_what_was_typed(world, visit, errors):
    world.save(report={"schedule": "every 1h"})
    page = visit("/tasks/report/schedule")
    page.get_by_label("Every", exact=True).fill("2h")
    world.after("1s").save(report={"schedule": "every 3h"})
    press(page, "Save")
    expect(page.locator("#refusal")).to_contain_text("has changed since you opened it")
    expect(page.get_by_label("Every", exact=True)).to_have_value("2h")
    assert world.show("report").schedule == "Every 3h"
    assert "409" in errors.pop()


@pytest.mark.parametrize(("typed", "expected"), [("*-3h", "07:00"), ("2027-01-04 06:15", "06:15")])
def test_a_rewind_moves_the_watermark_and_nothing_else(world, visit, typed, expected):
    world.save(readings=WINDOWED)
    world.work()
    page = visit("/tasks/readings/schedule")
    expect(page.get_by_label("Watermark", exact=True)).to_have_value("2027-01-04 10:00:00 UTC")
    choose(page, "From a specific time")
    page.get_by_label("Read data from").fill(typed)
    assert f"Its data now starts at 2027-01-04 {expected}:00 UTC." in save(page)
    task = world.show("readings")
    assert (task.data_through, task.revision, task.source) == (world.time(expected), 1, "program")


def test_a_move_forward_is_not_made_without_confirming_what_it_skips(world, visit):
    world.save(readings=WINDOWED)
    page = visit("/tasks/readings/schedule")
    expect(page.get_by_label("Watermark", exact=True)).to_have_value("*")
    choose(page, "From a specific time")
    page.get_by_label("Read data from").fill("*-1h")
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text(
        "from 2027-01-04 08:00:00 UTC to 2027-01-04 09:00:00 UTC is skipped for good"
    )
    press(page, "Cancel")
    expect(page.locator("#editor")).not_to_have_attribute("aria-busy", "true")
    assert world.watermark("readings").watermark == world.time("08:00")

    press(page, "Save")
    save(page, "Skip the data for good")
    assert world.watermark("readings").watermark == world.time("09:00")
