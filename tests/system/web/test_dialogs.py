"""Every dialog goes through the same three trials: cancel, a stale submit and a double submit."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pytest
from playwright.sync_api import expect

import duly.web
from tests.support.browser import dialog_of, field, open_dialog, press
from tests.system.web.conftest import PASSWORD

NIGHT = {"timezone": "UTC", "entries": [{"task": "late", "at": "22:00"}]}


class Case(NamedTuple):
    template: str
    page: str
    opener: str
    submit: str
    meanwhile: Callable | None
    """Someone else's change, which makes the dialog stale. None for one that shows nothing that could be."""
    typed: dict = {}  # noqa: RUF012
    row: str | None = None
    confirm: str | None = None


def edit_job(world):
    world.save(job={"command": "other", "window": {"start": "*-1d"}, "schedule": "0 3 * * *"})


def move_entry(world):
    world.set_timetable_entry("night", "late", at="21:00")


def defining(kind, name, keys):
    return lambda world: world.define({f"{kind}s": {name: keys}})


WHY = {"Reason": "typed"}
NAMED = {"Name": "fresh"}
CASES = [
    Case("run", "/tasks/job", "Run now", "Run", edit_job, {"Parameters": "a=b"}),
    Case("backfill", "/tasks/job", "Backfill…", "Start", edit_job, {"From": "*-9d", "To": "*-8d"}),
    Case("cancel_backfill", "/tasks/job", "Cancel…", "Cancel the backfill", lambda w: w.cancel_backfill("job", 1), WHY),
    Case("copy", "/tasks/job", "Copy…", "Copy", edit_job, {"Name of the copy": "twin"}),
    Case("deploy", "/tasks/job", "Deploy…", "Deploy", edit_job, WHY),
    Case("discard_draft", "/tasks/job", "Discard…", "Discard", edit_job),
    Case("delete_task", "/tasks/job", "Delete…", "Delete", edit_job),
    Case("resume", "/tasks/held", "Resume", "Resume", lambda w: w.resume("held") and w.pause("held", reason="new")),
    Case("cancel_run", "/runs/1", "Cancel the run…", "Cancel the run", lambda w: w.cancel(1), WHY),
    Case("retry", "/runs/5", "Retry with options…", "Retry", lambda w: w.mark(5, "succeeded", reason="done"), WHY),
    Case("mark", "/runs/5", "Mark…", "Mark", lambda w: w.retry(5), WHY),
    Case("answer", "/runs/6", "Approve…", "Approve", lambda w: w.reject(6), WHY),
    Case("answer", "/runs/6", "Reject…", "Reject", lambda w: w.approve(6), WHY),
    Case("pause", "/tasks/job", "Pause for a time…", "Pause", lambda w: w.pause("job"), {"Until": "*+2h"}),
    Case("ping_url", "/tasks/far", "Ping URL…", "Make the URL", lambda w: w.save(far={"external": {"within": "1h"}})),
    Case("purge", "/runs", "Purge…", "Count them", None, {"Older than": "1s"}, confirm="Purge"),
    Case("suspend", "/timetables/night", "Suspend…", "Suspend", lambda w: w.suspend_timetable("night"), WHY),
    Case("stop", "/timetables/night", "Stop…", "Stop", lambda w: w.suspend_timetable("night"), WHY),
    Case(
        "start_entry",
        "/timetables/night",
        "Start late now",
        "Start now",
        lambda w: w.run_timetable_entry("night", "late"),
        WHY,
    ),
    Case("change_entry", "/timetables/night", "Change late", "Change", move_entry, {"Start time": "23:30"}),
    Case("keep_entry", "/timetables/night", "Keep…", "Keep", move_entry, WHY),
    Case("hold_lock", "/locks", "Hold…", "Hold", lambda w: w.hold_lock("db"), WHY, "db"),
    Case("free_lock", "/locks", "Free…", "Free", lambda w: w.free_lock("disk"), WHY, "disk"),
    Case("drain", "/nodes", "Drain…", "Drain", None),
    Case(
        "new_user",
        "/users",
        "New user",
        "Create",
        lambda w: w.create_user("fresh", PASSWORD),
        {**NAMED, "Password": PASSWORD},
    ),
    Case(
        "edit_user",
        "/users",
        "Edit",
        "Save",
        lambda w: w.update_user("vic", role="viewer"),
        {"New password": "another one"},
        "vic",
    ),
    Case("delete_user", "/users", "Delete…", "Delete", lambda w: w.update_user("vic", role="viewer"), row="vic"),
    Case("new_token", "/tokens", "New token", "Create", lambda w: w.create_token("fresh"), NAMED),
    Case("revoke_token", "/tokens", "Revoke…", "Revoke", lambda w: w.revoke_token("old") and w.create_token("old")),
    Case("definition", "/calendars", "New calendar", "Save", defining("calendar", "fresh", {}), NAMED),
    Case("definition", "/timetables", "New timetable", "Save", defining("timetable", "fresh", NIGHT), NAMED),
    Case(
        "definition",
        "/channels",
        "New channel",
        "Save",
        defining("channel", "fresh", {"url": "json://b"}),
        {**NAMED, "URL": "json://a"},
    ),
    Case(
        "definition",
        "/calendars",
        "Edit",
        "Save",
        defining("calendar", "work", {"holidays": "FR"}),
        {"Closed dates": "2027-05-05"},
    ),
    Case(
        "definition",
        "/timetables/night",
        "Edit",
        "Save",
        defining("timetable", "night", {**NIGHT, "grace": "5m"}),
        {"Description": "typed"},
    ),
    Case("definition", "/connections", "Edit", "Save", defining("connection", "shop", "sqlite:///b"), {"File": "/c"}),
    Case("definition", "/locks", "Edit", "Save", defining("lock", "db", {"capacity": 3}), {"Capacity": "2"}, "db"),
    Case("definition", "/projects", "Define…", "Save", defining("project", "default", {}), {"Description": "typed"}),
    Case("delete_definition", "/calendars", "Delete…", "Delete", defining("calendar", "work", {"holidays": "FR"})),
]
each_dialog = pytest.mark.parametrize(
    "case", CASES, ids=[f"{each.template}{each.page}-{each.opener}" for each in CASES]
)


@pytest.fixture(autouse=True)
def furnished(world):
    shared = {"calendars": {"work": {}}, "locks": {"db": {}, "disk": {}}, "timetables": {"night": NIGHT}}
    job = {"window": {"start": "*-1d"}, "schedule": "0 3 * * *"}
    world.save({**shared, "connections": {"shop": "sqlite:///a"}}, job=job, late={}, held={"schedule": "0 3 * * *"})
    world.save(draft=True, job={**job, "description": "A draft."})
    world.run("late", due="*+1d")
    world.cancel(world.backfill("job", "*-20d", "*-19d").run.id)
    world.pause("held", reason="do not resume")
    world.start_timetable("night")
    world.set_timetable_entry("night", "late", at="23:00")
    world.hold_lock("disk")
    world.create_user("vic", PASSWORD, role="editor")
    world.create_token("old")
    for _ in range(2):
        world.run("held")
        world.work()
    world.save(far={"external": True}, asks={"steps": [{"name": "ask", "approve": True}]})
    world.run("held")
    world.work("failed")
    world.run("asks")
    world.work(really=True)
    world.after("1m")


def opened(page, case):
    return open_dialog(page, case.opener, case.row and page.get_by_role("row", name=case.row))


def type_in(dialog, case):
    for label, text in case.typed.items():
        field(dialog, label).fill(text)


def texts(dialog, case):
    return {label: field(dialog, label).input_value() for label in case.typed}


def changes(world):
    return [each for each in world.audit() if each.action != "login"]


def test_no_dialog_is_left_out():
    templates = (Path(duly.web.__file__).parent / "templates/dialogs").iterdir()
    assert {each.stem for each in templates if 'extends "dialog.html"' in each.read_text()} == {
        it.template for it in CASES
    }


@each_dialog
@pytest.mark.parametrize("store_kind", ["postgres"])
def test_cancel_discards_and_a_stale_submit_is_refused(world, visit, errors, case):
    page = visit(case.page)
    before, dialog = changes(world), opened(page, case)
    loaded = texts(dialog, case)
    type_in(dialog, case)
    dialog.locator("[data-close]").click()
    expect(dialog).to_have_count(0)
    assert texts(opened(page, case), case) == loaded and changes(world) == before
    if case.meanwhile is None:
        return

    type_in(dialog, case)
    case.meanwhile(world.after("1s"))
    before = changes(world)
    press(dialog, case.submit)
    expect(dialog.get_by_role("alert")).not_to_be_empty()
    assert texts(dialog, case) == case.typed and changes(world) == before
    assert "status of 4" in errors.pop()


@each_dialog
def test_a_double_submit_and_a_retry_after_a_lost_answer_make_one_change(world, visit, errors, case):
    page = visit(case.page)
    type_in(dialog := opened(page, case), case)
    sent = []

    def lose_the_first_answer(route):
        if "idempotency-key" not in route.request.headers:
            return route.continue_()
        answer = route.fetch()
        sent.append(
            (route.request.headers["idempotency-key"], answer.headers.get("idempotent-replayed"), changes(world))
        )
        return route.fulfill(response=answer) if len(sent) > 1 else route.abort()

    def confirm():
        if case.confirm:
            press(page.locator("#question"), case.confirm)

    before = changes(world)
    page.route("**/api/v1/**", lose_the_first_answer)
    dialog.get_by_role("button", name=case.submit, exact=True).evaluate("button => { button.click(); button.click(); }")
    confirm()
    expect(dialog.get_by_role("alert")).to_contain_text("Duly does not answer")
    assert len(sent) == 1 and "ERR_FAILED" in errors.pop()
    press(dialog, case.submit)
    if case.template in ("new_token", "ping_url"):  # its secret is in no store, so the answer cannot be given again
        expect(dialog.get_by_role("alert")).to_contain_text("has made this change already")
        assert "409" in errors.pop()
    elif case.template == "purge":  # it counts again first
        expect(dialog.get_by_role("alert")).to_contain_text("There are no ended runs older than 1s")
    else:
        expect(dialog_of(page)).to_have_count(0)
        assert sent[1][:2] == (sent[0][0], "true")
    assert changes(world) == sent[0][2] != before


def test_leaving_unsaved_work_asks_first(world, visit):
    page = visit("/calendars")
    field(dialog := open_dialog(page, "Edit"), "Closed dates").fill("2027-05-05")
    page.keyboard.press("Escape")
    press(page, "Keep editing")
    expect(field(dialog, "Closed dates")).to_have_value("2027-05-05")
    page.keyboard.press("Escape")
    press(page, "Discard")
    expect(dialog).to_have_count(0)

    field(visit("/tasks/late/edit"), "Description").click()
    page.keyboard.type("typed")
    with page.expect_event("dialog") as asked:
        page.evaluate("setTimeout(() => location.reload())")
    assert asked.value.type == "beforeunload"
    asked.value.dismiss()
    page.get_by_role("link", name="Runs").click()
    press(page, "Keep editing")
    expect(field(page, "Description")).to_have_value("typed")
    page.get_by_role("link", name="Cancel").click()
    expect(page.locator("h1")).to_have_text("late")
    assert world.show("late").description is None


def test_a_stale_dialog_names_who_was_first_and_starts_again_with_their_values(world, visit, errors):
    page = visit("/users")
    dialog = open_dialog(page, "Edit", page.get_by_role("row", name="vic"))
    field(dialog, "Projects").fill("finance")
    world.update_user("vic", role="viewer")
    press(dialog, "Save")
    expect(dialog).to_contain_text(
        "The user vic has changed since you opened it. The latest action on it is “update”, by tester."
    )
    press(dialog, "Start again")
    press(page, "Discard")
    expect(dialog.get_by_label("Role")).to_have_value("viewer")
    assert "409" in errors.pop()
