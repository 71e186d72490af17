"""Repairing and answering a run on its page, timed pauses, and the business date."""

from playwright.sync_api import expect

from tests.support.browser import field, open_dialog, press, refused, submit


def package(world, tmp_path, **more):
    commands = {"one": "true", "two": "false", "three": "true"}
    steps = [{"name": name, "command": f"echo {name} >> {tmp_path}/ran; {it}"} for name, it in commands.items()]
    world.save(job={"steps": steps, **more})
    run = world.run("job")
    world.work(really=True)
    return run


def test_a_run_is_retried_from_one_step_and_skips_another(world, visit, tmp_path):
    run = package(world, tmp_path)
    dialog = open_dialog(page := visit(f"/runs/{run.id}"), "Retry with options…")
    expect(dialog.get_by_role("checkbox")).to_have_count(2)
    dialog.get_by_label("two", exact=True).check()
    field(dialog, "Reason").fill("sent by hand")
    submit(dialog, "Retry")
    world.work(really=True)
    expect(page.locator("#overrides")).to_contain_text("sent by hand")
    expect(page.locator("#head .state")).to_have_text("Succeeded")

    open_dialog(page, "Retry from a step…").get_by_label("Begin at").select_option("three")
    submit(dialog, "Retry")
    world.work(really=True)
    assert (tmp_path / "ran").read_text().split() == ["one", "two", "three", "three"]


def test_marking_a_windowed_run_names_the_data_that_is_given_up_and_needs_a_tick(world, visit, errors, tmp_path):
    run = package(world, tmp_path, window={"start": "*-1h"})
    dialog = open_dialog(visit(f"/runs/{run.id}"), "Mark…")
    expect(dialog).to_contain_text("18:00:00 to ")
    field(dialog, "Reason").fill("loaded by hand")
    press(dialog, "Mark")
    expect(dialog.get_by_role("alert")).to_contain_text("To accept that, tick the box that accepts skipping the data.")
    refused(errors)
    field(dialog, "Give up that data").check()
    submit(dialog, "Mark")
    assert world.show("job").data_through == world.now


def test_an_approval_is_rejected_on_the_runs_page(world, visit):
    world.save(pay={"steps": [{"name": "sign", "approve": "Pay <b>them</b>?"}]})
    run = world.run("pay")
    world.work(really=True)
    expect((page := visit(f"/runs/{run.id}")).locator("#approval")).to_contain_text("Pay <b>them</b>?")
    field(dialog := open_dialog(page, "Reject…"), "Reason").fill("wrong totals")
    submit(dialog, "Reject")
    expect(page.locator("#outcome")).to_contain_text("Rejected by ada: wrong totals")


def test_a_pause_is_planned_in_the_tasks_zone_shown_and_cancelled(world, visit):
    world.save(job={"schedule": "every 1h", "timezone": "Europe/Berlin"})
    dialog = open_dialog(page := visit("/tasks/job"), "Pause for a time…")
    for label, text in {"From": "2027-01-04 22:00", "Until": "2027-01-05 02:00", "Reason": "upgrade"}.items():
        field(dialog, label).fill(text)
    submit(dialog, "Pause")
    expect(page.locator("#toasts")).to_contain_text("Paused job from 2027-01-04 22:00 CET until 2027-01-05 02:00 CET.")
    (pause,) = world.timed_pauses()
    assert (pause.begins_at, pause.ends_at) == (world.time("21:00"), world.time("2027-01-05 01:00"))
    expect(page.locator("#pauses")).to_contain_text("06:00:00 until")
    expect(page.locator("#pauses")).to_contain_text("upgrade")
    press(page, "Cancel the planned pause")
    expect(page.locator("#pauses")).to_have_count(0)
    assert world.timed_pauses() == []


def test_a_run_is_started_for_a_date_and_found_by_it_and_by_its_key(world, visit):
    world.save(job={})
    world.run("job", key="other")
    dialog = open_dialog(page := visit("/tasks/job"), "Run now")
    field(dialog, "Business date").fill("2026-12-24")
    field(dialog, "Key").fill("eve")
    press(dialog, "Run")
    expect(page.locator("#facts")).to_contain_text("2026-12-24")
    page.get_by_role("link", name="eve", exact=True).click()
    expect(page.locator("#list tbody a.mono")).to_have_text(["2"])
    field(visit("/runs"), "Business date").fill("2027-01-04")
    expect(page.locator("#list tbody a.mono")).to_have_text(["1"])


def test_a_ping_url_is_shown_once_and_takes_a_report(world, visit, base):
    world.save(far={"external": True})
    expect((page := visit("/tasks/far")).get_by_role("button", name="Run now")).to_have_count(0)
    press(open_dialog(page, "Ping URL…"), "Make the URL")
    expect(page.locator("#question")).to_contain_text("/ping/")
    key = page.locator("#question p").inner_text().rpartition("/")[2]
    assert page.request.get(f"{base}/ping/{key}").ok
    assert [run.state for run in world.runs("far")] == ["succeeded"]
