"""Starting, retrying, purging, deploying, copying and deleting."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import dialog_of, field, open_dialog, press, refused, save, submit

SAY = 'printf "[%s]" "$DULY_PARAM_REGION" "$DULY_PARAM_NOTE" "$DULY_PARAM_KEY" | tr "\\n" "|" > out'


def run_now(world, page, dialog, folder):
    press(dialog, "Run")
    expect(page.locator("#head")).to_contain_text("Queued")
    world.work(really=True)
    return (folder / "out").read_text()


def test_a_parameter_that_is_left_alone_reaches_the_job_as_it_is_defined(world, visit, tmp_path, monkeypatch):
    monkeypatch.setenv("THE_KEY", "sesame")
    params = {"region": "north", "note": "two\nlines", "key": "${env:THE_KEY}"}
    world.save(job={"command": SAY, "cwd": str(tmp_path), "params": params})
    dialog = open_dialog(page := visit("/tasks/job"), "Run now")
    field(dialog, "region").fill("east")
    assert run_now(world, page, dialog, tmp_path) == "[east][two|lines][sesame]"


def test_run_now_shows_the_values_of_the_draft_and_of_what_was_just_deployed(world, visit, tmp_path):
    job = {"command": SAY, "cwd": str(tmp_path)}
    world.save(job={**job, "params": {"region": "south"}})
    world.save(draft=True, job={**job, "params": {"region": "north"}})
    dialog = open_dialog(page := visit("/tasks/job"), "Run now")
    expect(field(dialog, "region")).to_have_value("south")
    dialog.get_by_label("Try the draft").check()
    expect(field(dialog, "region")).to_have_value("north")
    assert run_now(world, page, dialog, tmp_path) == "[north][][]"

    submit(open_dialog(visit("/tasks/job"), "Deploy…"), "Deploy")
    expect(field(open_dialog(page, "Run now"), "region")).to_have_value("north")


def test_two_clicks_on_run_now_in_the_list_make_one_run(world, visit):
    world.save(job={})
    page = visit("/schedules?open=job")
    for count in (1, 2):
        page.evaluate("at => { performance.now = () => at; }", count * 150)
        page.get_by_role("button", name="Run now").dispatch_event("click")
        expect(page.locator("#toasts > *")).to_have_count(count)
        expect(page.locator("[aria-busy]")).to_have_count(0)
    assert len(world.runs()) == 1


def test_purge_takes_the_task_that_is_filtered_now_and_names_it(world, visit):
    world.save(first={}, second={})
    for name in ("first", "second") * 3:
        world.run(name)
        world.work()
    world.after("2d")
    page = visit("/runs?task=first")
    field(page, "Task").fill("second")
    field(dialog := open_dialog(page, "Purge…"), "Older than").fill("1d")
    press(dialog, "Count them")
    expect(page.locator("#question")).to_contain_text("Purge 2 runs?")
    expect(page.locator("#question")).to_contain_text("of the task second")
    press(page, "Purge")
    expect(dialog).to_have_count(0)
    assert (len(world.runs("first")), len(world.runs("second"))) == (3, 1)


def test_deploying_an_old_revision_shows_what_goes_from_the_deployed_one(world, visit):
    world.save(job={"command": "one"})
    world.save(job={"command": "one", "schedule": "0 3 * * *"})
    world.save(draft=True, job={"command": "two", "schedule": "0 3 * * *"})
    world.save(draft=True, job={"command": "three", "schedule": "0 3 * * *"})
    page = visit("/tasks/job/history")
    expect(page.locator("section", has_text="Revision 4").locator("[data-mark='-']")).to_have_text("- command: one")

    dialog = open_dialog(page, "Deploy…", page.locator("section").last)
    expect(dialog.locator("[data-mark='-']")).to_have_text(["- schedule:", "-   cron: 0 3 * * *"])
    expect(dialog).to_contain_text("has no schedule, so this one is removed: Every day at 03:00.")
    expect(dialog).to_contain_text("The draft of job is discarded. It stays in the history as revision 4.")


def test_a_draft_is_discarded(world, visit):
    world.save(job={"command": "one"})
    world.save(draft=True, job={"command": "two"})
    submit(open_dialog(page := visit("/tasks/job"), "Discard…"), "Discard")
    expect(page.locator("#draft")).to_have_count(0)
    assert (world.show("job").draft, world.show("job").pipeline, len(world.history("job"))) == (None, "one", 2)


def test_a_copy_that_is_resumed_is_paused_nowhere(world, visit):
    world.save(job={"schedule": "every 1h"})
    submit(open_dialog(page := visit("/tasks/job"), "Copy…"), "Copy")
    expect(page.locator("h1")).to_have_text("job-copy")
    assert "job-copy" not in world.work()
    press(page, "Resume")
    expect(page.locator("#figures")).to_contain_text("Scheduled")
    assert "paused" not in world.export("job-copy") + page.locator("#below").inner_text()


def test_deleting_warns_of_a_draft_and_of_an_entry_that_use_it(world, visit):
    night = {"timezone": "UTC", "entries": [{"task": "job", "at": "22:00"}]}
    world.save({"calendars": {"work": {}}, "timetables": {"night": night}}, job={})
    world.save(draft=True, job={"schedule": {"cron": "0 3 * * *", "calendar": "work"}})
    world.start_timetable("night")
    world.set_timetable_entry("night", "job", calendar="work")
    dialog = open_dialog(visit("/calendars"), "Delete…")
    expect(dialog).to_contain_text("The draft of job uses the calendar work")
    expect(dialog).to_contain_text("In this period of night, the entry job uses the calendar work")


@pytest.mark.parametrize(("button", "reached"), [("Continue", ["job", "job"]), ("Cancel…", [])])
def test_a_backfill_whose_chunk_fails_shows_as_stopped(world, visit, button, reached):
    world.save(job={"window": {}})
    world.backfill("job", "*-3d", "*", chunk="1d")
    world.finish(world.claim()).finish(world.tick().claim(), "failed")
    page = visit("/tasks/job")
    expect(page.locator("#backfill-1")).to_contain_text("The backfill has stopped")
    press(page, button)
    if button == "Cancel…":
        press(dialog_of(page), "Cancel the backfill")
    expect(page.locator("#backfill-1")).to_have_count(0)
    assert (world.work(), world.show("job").backfills) == (reached, [])


def test_an_imports_preview_shows_commands_and_its_refusal_names_the_control(world, visit, errors):
    world.save(backup={})
    page = visit("/import")
    field(page, "Or paste its text").fill("tasks: {backup: {command: pg_dump shop}, tidy: {command: rm -r old}}")
    press(page, "Preview")
    expect(page.get_by_role("alert")).to_contain_text(
        "To replace it, tick “Replace definitions that come from elsewhere”."
    )
    refused(errors, 422)
    page.get_by_label("Replace definitions").check()
    press(page, "Preview")
    expect(page.locator("#preview code")).to_have_text(["pg_dump shop", "rm -r old"])

    world.save(backup={"command": "changed meanwhile"})
    press(page, "Import")
    expect(page.get_by_role("alert")).to_contain_text("has changed since the preview")
    assert save(page, "Import") == "Imported: 2 changed, 0 unchanged."


def test_the_run_of_a_deleted_task_is_not_retried_under_a_new_task_of_its_name(world, visit, errors):
    world.save(job={"command": "old"})
    run = world.run("job")
    world.work("failed")
    world.delete("job")
    world.after("1s").save(job={"command": "new"})
    press(page := visit(f"/runs/{run.id}"), "Retry")
    expect(page.locator("#toasts")).to_contain_text("belongs to a task job that was deleted")
    assert world.work() == []
    refused(errors)


def test_the_steps_of_a_failed_package_stand_in_their_order(world, visit):
    commands = {"one": "true", "two": "false", "three": "true"}
    world.save(job={"steps": [{"name": name, "command": command} for name, command in commands.items()]})
    run = world.run("job")
    world.work(really=True)
    rows = visit(f"/runs/{run.id}").locator("#steps tbody tr")
    expect(rows.locator("td:first-child")).to_have_text(["one", "two", "three"])
    expect(rows.last).to_contain_text("Not run, since another step failed.")
