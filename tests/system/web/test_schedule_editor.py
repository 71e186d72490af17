import pytest
from playwright.sync_api import expect

from tests.support.browser import choose, dialog_of, field, press, save

WINDOWED = {"schedule": "every 1h", "window": {"start": "2027-01-04 08:00"}}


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
    expect(page.locator("#remarks")).to_contain_text("choose “Run on its last day”")


def test_editing_a_live_schedule_offers_to_pause_it_and_resumes_on_saving(world, visit):
    world.save(report={"schedule": "every 1h"})
    page = visit("/schedules")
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
    page = visit("/schedules")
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
        "from 2027-01-04 08:00:00 UTC to 2027-01-04 09:00:00 UTC is skipped permanently"
    )
    press(page, "Cancel")
    expect(page.locator("#editor")).not_to_have_attribute("aria-busy", "true")
    assert world.watermark("readings").watermark == world.time("08:00")

    press(page, "Save")
    save(page, "Skip the data permanently")
    assert world.watermark("readings").watermark == world.time("09:00")


def pause_and_edit(visit, name):
    page = visit("/schedules")
    page.get_by_role("link", name=f"Edit the schedule of {name}").click()
    press(page, "Pause and edit")
    expect(page.locator("#sentence")).not_to_be_empty()
    return page


def test_a_schedules_own_zone_is_shown_and_reads_the_data_start(world, visit):
    world.save(report={"window": {"start": "2027-01-04 08:00"}})
    page = visit("/tasks/report/schedule")
    page.get_by_label("Preset").select_option(label="Selected weekdays at a time")
    for day in ("Mon", "Wed", "Fri"):
        page.get_by_role("checkbox", name=day).check()
    field(page, "Time of day").fill("06:30")
    field(page, "Time zone").fill("Europe/Berlin")
    choose(page, "From a specific time")
    field(page, "Read data from").fill("2027-01-04 07:00")
    expect(page.locator("#data-zone")).to_have_text("Europe/Berlin")
    save(page)
    assert world.show("report").data_through == world.time("2027-01-04T07:00+01:00")
    expect(page.get_by_title("Every Mon, Wed, Fri at 06:30 (Europe/Berlin)")).to_be_visible()
    expect(visit("/tasks/report").locator("#figures")).to_contain_text("at 06:30 Europe/Berlin")


def test_an_interval_that_is_saved_and_resumed_runs_at_once_as_the_review_says(world, visit):
    world.save(report={"schedule": "0 3 * * *"})
    page = pause_and_edit(visit, "report")
    world.after("1m")
    choose(page, "Interval")
    field(page, "Every").fill("1d")
    expect(page.locator("#remarks")).to_contain_text("It is due at once")
    save(page, "Save & resume")
    assert world.work() == ["report"]


@pytest.mark.parametrize(
    ("schedule", "label", "typed", "counts_from", "next_run"),
    [
        ({"weekly": {"every": 2, "days": "fri"}, "at": "06:00"}, "Times of day", "07:00", "", "2027-01-22 07:00"),
        ({"daily": {"every": 3}, "at": "06:00"}, "Times of day", "07:00", "", "2027-01-13 07:00"),
        ({"every": "90m"}, "End", "*+30d", " 10:00", "2027-01-11 11:30"),
    ],
)
def test_changing_only_the_time_or_the_end_keeps_the_cycle(world, visit, schedule, label, typed, counts_from, next_run):
    world.save(report={"schedule": schedule})
    world.at("2027-01-11 10:20").work()
    page = visit("/tasks/report/schedule")
    field(page, label).fill(typed)
    save(page)
    assert world.next_run("report") == world.time(next_run)
    expect(visit("/tasks/report/schedule").locator("#counts-from")).to_have_text(
        f"Counted from Mon 2027-01-04{counts_from}."
    )


def test_one_time_that_passes_while_the_task_stays_paused_leaves_a_skipped_record(world, visit):
    world.save(report={"schedule": "0 3 * * *"})
    page = pause_and_edit(visit, "report")
    choose(page, "One time")
    expect(page.locator("#remarks")).to_contain_text("If it stays paused, that run is skipped.")
    assert "still paused: you left" not in save(page, "Save, stay paused")
    world.after("1m")
    press(page, "Resume report")
    expect(page.locator("#toasts")).to_contain_text("Resumed report.")
    assert world.tick().history_of("report") == [("10:00", "skipped", "paused", 1)]


@pytest.mark.parametrize(
    "leave", [lambda page: page.go_back(), lambda page: page.get_by_text("Back to schedules").click()]
)
def test_leaving_the_editor_says_that_the_task_is_still_paused(world, visit, leave):
    world.save(report={"schedule": "0 3 * * *"})
    leave(page := pause_and_edit(visit, "report"))
    expect(page.locator("#flash")).to_contain_text("report is still paused")
    press(page, "Resume…")
    press(dialog_of(page), "Resume")
    expect(page.locator("#flash")).to_be_empty()
    assert world.show("report").state == "scheduled"


def test_discard_and_resume_saves_nothing_and_resumes(world, visit):
    world.save(report={"schedule": "every 1h"})
    page = pause_and_edit(visit, "report")
    field(page, "Every").fill("2h")
    assert save(page, "Discard & resume") == "Nothing was saved. report is resumed."
    assert (world.show("report").schedule, world.show("report").paused_at) == ("Every 1h", None)


@pytest.mark.parametrize("whom", [{"names": ["report"]}, {"names": [], "all": True}])
def test_discard_and_resume_asks_when_another_has_paused_meanwhile(world, visit, errors, whom):
    world.save(report={"schedule": "every 1h"})
    page = pause_and_edit(visit, "report")
    world.pause(*whom["names"], all="all" in whom, reason="do not resume")
    press(page, "Discard & resume")
    expect(dialog_of(page)).to_contain_text("Paused by tester")
    expect(dialog_of(page)).to_contain_text("do not resume")
    assert world.show("report").state == "paused" and "409" in errors.pop()


def test_save_and_resume_asks_when_another_has_paused_meanwhile(world, visit):
    world.save(report={"schedule": "every 1h"})
    page = pause_and_edit(visit, "report")
    field(page, "Every").fill("2h")
    world.pause("report", reason="do not resume")
    press(page, "Save & resume")
    expect(page.locator("#question")).to_contain_text("do not resume")
    page.locator("#question").get_by_role("button", name="Save, stay paused").click()
    expect(page.locator("#flash")).to_have_text("Saved report: Every 2h. It stays paused.")
    assert world.show("report").pause_reason == "do not resume"


@pytest.mark.parametrize(
    "schedule",
    [
        "{cron: '30 2 * * *', grace: 5m}",
        "{event: {type: succeeded, tasks: [a, b], all: true, same_date: true}, catchup_limit: 7}",
        "{file: {glob: 'in/*.csv', stable_for: 30s}}",
    ],
)
def test_keys_that_the_form_does_not_show_stay_and_an_unchanged_save_takes_nothing_over(
    world, visit, tmp_path, schedule
):
    (tmp_path / "tasks.yaml").write_text(
        f"tasks: {{a: {{command: a}}, b: {{command: b}}, job: {{command: c, schedule: {schedule}}}}}"
    )
    world.apply(tmp_path / "tasks.yaml")
    before = world.show("job")
    assert save(visit("/tasks/job/schedule")) == "The definition of job is unchanged."
    assert save(visit("/tasks/job/edit"), "Save & deploy") == "The definition of job is unchanged."
    assert world.show("job") == before

    field(page := visit("/tasks/job/schedule"), "End").fill("2028-01-01")
    save(page)
    assert world.show("job").definition["schedule"] == {**before.definition["schedule"], "end": "2028-01-01"}


def test_the_last_friday_has_its_own_choice_and_reopens_in_it(world, visit):
    world.save(report={})
    page = visit("/tasks/report/schedule")
    choose(page, "Monthly")
    choose(page, "By weekday")
    save(page)
    assert world.next_run("report") == world.time("2027-01-29 06:00")
    expect(visit("/tasks/report/schedule").get_by_role("radio", name="By weekday")).to_be_checked()


def test_a_relative_start_is_saved_as_the_time_that_it_meant(world, visit):
    world.save(report={})
    page = visit("/tasks/report/schedule")
    choose(page, "One time")
    page.get_by_role("combobox", name="Start", exact=True).select_option("at")
    field(page, "Start time").fill("*+8s")
    assert save(page) == "Saved report: Once at 2027-01-04 10:00:08."


def test_a_schedule_is_saved_across_a_clock_change(world, visit):
    world.at("2027-03-27 12:00").save(report={"schedule": {"daily": {}, "at": "01:00", "timezone": "Europe/Berlin"}})
    page = visit("/tasks/report/schedule")
    field(page, "Times of day").fill("06:30")
    expect(page.locator(".times li").first).to_have_text("Sun 2027-03-28 06:30 CEST")
    save(page)
    assert world.next_run("report") == world.time("2027-03-28T06:30+02:00")
    expect(visit("/tasks/report").locator("#figures")).to_contain_text("13:30")  # in the browser's zone, Tokyo


def test_anothers_timed_pause_is_named_before_a_resume_ends_it(world, visit, errors):
    world.save(report={"schedule": "every 1h"})
    page = pause_and_edit(visit, "report")
    field(page, "Every").fill("2h")
    world.pause("report", duration="2h", reason="maintenance")
    press(page, "Save & resume")
    expect(page.locator("#question h2")).to_have_text("tester has paused report meanwhile")
    expect(page.locator("#question p")).to_have_text("maintenance, until 2027-01-04 21:00:00 Asia/Tokyo")
    press(page.locator("#question"), "Cancel")
    press(page, "Discard & resume")
    expect(dialog_of(page)).to_contain_text("This also ends the pause by tester")
    assert len(world.timed_pauses()) == 1 and "409" in errors.pop()


def test_a_schedule_whose_past_times_are_skipped_does_not_start_now(world):
    schedule = {"cron": "30 6 * * *", "timezone": "UTC", "start": "2026-11-01 00:00"}
    world.save(skips={}, catches_up={})
    for name, misfire, starts in (("skips", "skip", False), ("catches_up", "run_once", True)):
        keys = {**schedule, "misfire": misfire}
        assert world.review_schedule(name, keys).starts_now is starts
        (change,) = world.define({"tasks": {f"new_{name}": {"command": "a", "schedule": keys}}}).changes
        assert change.starts_now is starts
        assert starts or change.next_run == world.time("2027-01-05 06:30")
