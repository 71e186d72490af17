"""The home page, and the buttons on it that fix the night."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import field, open_dialog, press, submit
from tests.support.console_pages import after
from tests.system.web.conftest import PASSWORD

on_both_stores = pytest.mark.parametrize("store_kind", ["sqlite", "postgres"])


@pytest.fixture(autouse=True)
def scheduler(world):
    return world.add_worker(["scheduler"])


def test_a_good_morning_is_one_line(world, visit):
    world.save(load={"schedule": "0 1 * * *"}, post=after("load"))
    world.at("2027-01-05 01:00").work()
    page = visit("/")
    expect(page.locator("#verdict h2")).to_have_text("All is well.")
    expect(page.locator("#verdict .tag")).to_have_text(["2 succeeded"])
    expect(page.locator("#attention, #warnings, main .note:visible")).to_have_count(0)


@on_both_stores
def test_a_failure_stands_above_what_it_held_up_and_its_button_fixes_it(world, visit):
    world.save(load={"schedule": "0 1 * * *"}, post=after("load"))
    world.at("2027-01-05 01:00").work("failed")
    page = visit("/")
    expect(page.locator("#verdict h2")).to_have_text("1 thing needs a person.")
    expect(page.locator("#attention li")).to_contain_text("Also held up: post.")
    press(page.locator("#attention"), "Retry")
    expect(page.locator("#toasts")).to_have_text("Run 1 is queued again.")
    claim = world.claim()
    expect(page.locator("#running li")).to_contain_text("load")
    world.finish(claim)
    assert world.work() == ["post"]
    expect(page.locator("#verdict h2")).to_have_text("All is well.")


def test_a_failure_is_marked_from_the_overview_and_then_listed_as_overruled(world, visit):
    world.save(load={"schedule": "0 1 * * *"}, post=after("load"))
    world.at("2027-01-05 01:00").work("failed")
    field(dialog := open_dialog(page := visit("/"), "Mark…"), "Reason").fill("loaded by hand")
    submit(dialog, "Mark")
    expect(page.locator("#overruled")).to_contain_text("loaded by hand")
    assert world.work() == ["post"]


def test_only_those_who_may_answer_an_approval_get_its_buttons(world, visit):
    ask = {"name": "sign", "approve": {"message": "Pay for {business_date}?", "by": ["vic"]}}
    world.save(pay={"steps": [ask, {"name": "send", "command": "true"}]})
    world.create_user("vic", PASSWORD, role="viewer")
    run = world.run("pay")
    world.work(really=True)
    expect((page := visit("/")).locator("#attention li")).to_contain_text("pay waits for vic")
    expect(page.locator("#attention").get_by_role("button")).to_have_count(0)
    expect(dialog := open_dialog(visit("/", user="vic"), "Approve…")).to_contain_text("Pay for 2027-01-04?")
    submit(dialog, "Approve")
    world.work(really=True)
    assert world.show_run(run.id).state == "succeeded"


def test_work_that_was_skipped_for_a_failure_is_started_for_its_own_date(world, visit):
    waits = {"schedule": "0 23 * * *", "when": {"succeeded": "load", "same_date": True}}
    world.save(load={"schedule": "0 22 * * *"}, post=waits)
    world.at("22:00").work("failed")
    world.at("23:00").work(really=True)
    world.at("2027-01-05 07:00").mark(1, "succeeded", reason="by hand")
    dialog = open_dialog(page := visit("/"), "Run now…")
    expect(field(dialog, "Business date")).to_have_value("2027-01-04")
    press(dialog, "Run")
    expect(page.locator("h1")).to_contain_text("of post")
    assert str(world.runs("post")[0].business_date) == "2027-01-04"


@on_both_stores
def test_the_next_deadlines_show_their_predicted_ends_in_the_browsers_zone(world, visit):
    world.save(
        load={"schedule": "0 1 * * *", "expect": {"finish_by": "03:00"}},
        post=after("load", expect={"finish_by": "02:30"}),
        new={"schedule": "0 1 * * *", "expect": {"finish_by": "09:00"}, "project": "other"},
    )
    world.run("load")
    for _ in ("load", "post"):
        claim = world.tick().claim()
        world.after("1h").finish(claim)
    rows = (page := visit("/")).locator("#deadlines li")
    expect(rows.locator("> span")).to_have_text(["Late: ends about 12:00", "Ends about 11:00", "No prediction"])
    expect(rows.first).to_contain_text("post by Tue 11:30")  # in Tokyo
    page.get_by_label("Project").select_option("other")
    expect(rows.locator("> span")).to_have_text(["No prediction"])


def test_links_to_the_schedules_at_the_old_address_still_work(world, visit, base):
    world.save(job={"schedule": "every 1h"})
    page = visit("/?open=job&range=1h")
    expect(page).to_have_url(f"{base}/schedules?open=job&range=1h")
    expect(page.locator("#opened-job")).to_be_visible()


@pytest.mark.parametrize("path", ["/", "/schedules", "/timeline", "/graph", "/timetables", "/timetables/night"])
def test_a_stopped_scheduler_is_named_wherever_coming_work_is_shown(world, visit, scheduler, path):
    world.save({"timetables": {"night": {"entries": [{"task": "job", "at": "22:00"}]}}}, job={})
    world.start_timetable("night")
    expect(visit(path).get_by_text("No scheduler is alive.")).to_have_count(0)
    world.workers.remove(scheduler)
    world.after("10m")
    expect(visit(path).get_by_text("No scheduler is alive.")).to_be_visible()


def test_a_prediction_does_not_quote_a_task_that_the_caller_cannot_see(world, visit):
    world.save(secret={"schedule": "0 11 * * *"}, post=after("secret", expect={"finish_by": "18:00"}))
    world.create_user("lim", PASSWORD, tasks=["post"])
    world.at("11:00").work("failed")
    expect(visit("/").locator("#deadlines")).to_contain_text("secret failed")
    expect((page := visit("/", user="lim")).locator("#deadlines")).to_contain_text("Will miss it")
    expect(page.locator("main")).not_to_contain_text("secret")


def test_whoever_started_a_run_is_not_offered_an_approval_that_needs_another(world, visit):
    world.save(pay={"steps": [{"name": "sign", "approve": {"not_starter": True}}]})
    press(open_dialog(page := visit("/tasks/pay"), "Run now"), "Run")
    expect(page.locator("#head")).to_contain_text("Queued")
    world.work(really=True)
    expect(visit("/").locator("#attention")).to_contain_text("Someone else must approve it.")
    expect(page.get_by_role("button", name="Approve…")).to_have_count(0)
