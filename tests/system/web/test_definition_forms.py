"""The forms of calendars, channels, connections, locks, projects, timetables and a package's steps."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from aiosmtpd.smtp import AuthResult
from playwright.sync_api import expect
from sqlalchemy import make_url

from tests.support.browser import choose, field, open_dialog, press, refused, save, submit
from tests.support.receivers import MailServer, WebServer

NIGHT = {"timezone": "UTC", "entries": [{"task": "early", "at": "20:00"}, {"task": "late", "at": "22:00"}]}


def stored(world, kind):
    return {each.name: each.definition for each in world.definitions(kind)}


def test_a_calendar_is_made_by_picking_a_country_and_clicking_days(world, visit):
    dialog = open_dialog(page := visit("/calendars"), "New calendar")
    year = int(dialog.locator("[data-part=years] b").inner_text()) + 1
    press(dialog, "Next year")
    dialog.get_by_label("Add a country").select_option(label="Germany")
    dialog.get_by_label("Region").select_option("DE-BY")
    epiphany = dialog.get_by_role("button", name=f"{year}-01-06")
    expect(epiphany).to_have_attribute("title", "Epiphany")
    epiphany.click()
    for day in ("Sat", "Sun"):
        dialog.get_by_role("checkbox", name=day).check()
    expect(dialog.locator(".month .closed")).to_have_count(0)
    for date in ("12-24", "12-23", "12-23"):
        press(dialog, f"{year}-{date}")
    field(dialog, "Name").fill("bavaria")
    assert save(page) == "Saved the calendar bavaria."
    days = {"holidays": ["DE-BY"], "closed": [f"{year}-12-24"], "open": [f"{year}-01-06"]}
    assert stored(world, "calendar") == {"bavaria": days}


def test_renaming_a_calendar_takes_what_uses_it_along(world, visit):
    night = {"timezone": "UTC", "entries": [{"task": "job", "at": "22:00", "calendar": "work"}]}
    world.define({"calendars": {"work": {"weekdays": "mon-fri"}}})
    world.save_task("job", "{command: a, schedule: {cron: '0 3 * * *', calendar: work}}", version=None)
    world.import_text(f"timetables: {{night: {night}}}", "yaml")
    field(dialog := open_dialog(page := visit("/calendars"), "Edit"), "Name").fill("office")
    expect(dialog).to_contain_text("This also changes night, job.")
    assert save(page) == "Renamed the calendar work to office."
    assert list(stored(world, "calendar")) == ["office"]
    assert world.show("job").definition["schedule"]["calendar"] == "office"
    assert stored(world, "timetable")["night"]["entries"][0]["calendar"] == "office"

    world.save(other={"schedule": {"cron": "0 3 * * *", "calendar": "office"}})
    field(open_dialog(page, "Edit"), "Name").fill("bureau")
    expect(dialog).to_contain_text(
        "cannot be renamed here, since what uses it would have to change too: other comes from a program"
    )


@pytest.mark.parametrize(
    ("kind", "keys"), [("calendar", {}), ("channel", {"event_log": True}), ("timetable", {"period": "2d"})]
)
def test_new_never_replaces(world, visit, errors, kind, keys):
    world.define({f"{kind}s": {"default": keys}})
    before = world.definitions(kind)
    dialog = open_dialog(visit(f"/{kind}s"), f"New {kind}")
    expect(field(dialog, "Name")).to_have_value("")
    field(dialog, "Name").fill("default")
    press(dialog, "Save")
    expect(dialog.get_by_role("alert")).to_contain_text("Nothing was saved.")
    expect(dialog).to_contain_text(f"Name: There is a {kind} 'default' already. Choose another name.")
    assert world.definitions(kind) == before
    refused(errors, 422)


def test_a_mail_channel_is_tested_before_it_is_saved_and_reopens_in_its_fields(world, visit):
    logins = []

    def accept(server, session, envelope, mechanism, login):
        logins.append((login.login.decode(), login.password.decode()))
        return AuthResult(success=True)

    with ThreadPoolExecutor() as other:  # Playwright has this thread's event loop
        server = other.submit(MailServer, authenticator=accept, auth_require_tls=False).result()
    with closing(server):
        typed = {"Mail server": "127.0.0.1", "Port": str(server.port), "Sender": "duly@example.com"}
        typed |= {
            "User": "ann@example.com",
            "Password": "p@ss/w:rd#1%",
            "Recipients": "ops+db@example.com, bo@example.com",
        }
        dialog = open_dialog(page := visit("/channels"), "New channel")
        dialog.get_by_role("combobox", name="Mail", exact=True).select_option("server")
        dialog.get_by_label("Encryption").select_option("insecure")
        for label, text in typed.items():
            field(dialog, label).fill(text)
        press(dialog, "Send a test")
        expect(dialog.locator(".note.good")).to_contain_text("Mail: Sent")
        assert sorted(server.recipients) == ["bo@example.com", "ops+db@example.com"]
        assert set(logins) == {("ann@example.com", "p@ss/w:rd#1%")} and world.definitions("channel") == []
    press(dialog, "Send a test")
    expect(dialog.locator(".note.bad")).to_contain_text("Connection refused")
    expect(dialog.locator(".note.bad")).not_to_contain_text("Errno")
    submit(dialog)
    open_dialog(page, "Edit")
    assert {label: field(dialog, label).input_value() for label in typed} == typed


def test_a_saved_channels_test_button_sends_a_message_and_its_failure_is_a_sentence(visit):
    with closing(WebServer()) as server:
        dialog = open_dialog(page := visit("/channels"), "New channel")
        field(dialog, "URL").fill(f"json://{server.address}/here")
        submit(dialog)
        press(page, "Test")
        expect(page.locator("#toasts")).to_contain_text("URL: Sent")
        assert [path for _, path, _ in server.requests] == ["/here"]
    page.reload()
    press(page, "Test")
    expect(page.locator("#toasts .bad")).to_contain_text("; Connection refused.")


def test_a_connection_to_postgresql_is_tested_and_saved(world, visit, postgres_url):
    url = make_url(postgres_url)
    dialog = open_dialog(page := visit("/connections"), "New connection")
    options = "&".join(f"{key}={value}" for key, value in url.query.items())
    typed = {"Name": "shop", "Host": url.host, "Port": url.port, "User": url.username, "Options": options}
    for label, text in {**typed, "Password": url.password, "Database": "absent"}.items():
        field(dialog, label).fill(str(text or ""))
    press(dialog, "Test")
    expect(dialog.locator(".note.bad")).to_contain_text('database "absent" does not exist')
    field(dialog, "Database").fill(url.database)
    press(dialog, "Test")
    expect(dialog.locator(".note.good")).to_contain_text("connected to PostgreSQL 1")
    submit(dialog)
    assert make_url(stored(world, "connection")["shop"]["url"]) == url.set(drivername="postgresql")
    press(page, "Test")
    expect(page.locator("#toasts")).to_contain_text("connected to PostgreSQL 1")


def test_testing_a_sqlite_connection_creates_no_file(visit, tmp_path):
    dialog = open_dialog(visit("/connections"), "New connection")
    dialog.get_by_label("Type").select_option("sqlite")
    field(dialog, "File").fill(str(path := tmp_path / "plant.db"))
    press(dialog, "Test")
    expect(dialog.locator(".note.bad")).to_contain_text(f"there is no SQLite database at {path}")
    assert not path.exists()
    sqlite3.connect(path).close()
    press(dialog, "Test")
    expect(dialog.locator(".note.good")).to_contain_text(f"connected to SQLite {sqlite3.sqlite_version}")


def test_a_lock_and_a_project_are_defined_in_the_form_or_in_its_yaml(world, visit):
    world.save(job={"locks": ["db"], "project": "plant"})
    dialog = open_dialog(visit("/locks"), "Define…")
    field(dialog, "Capacity").fill("many")
    expect(field(dialog, "Capacity")).to_have_attribute("aria-invalid", "true")
    press(dialog, "YAML")
    field(dialog, "The lock as YAML").fill("capacity: 3")
    press(dialog, "Form")
    expect(field(dialog, "Capacity")).to_have_value("3")
    submit(dialog)
    open_dialog(visit("/projects"), "Define…").get_by_label("Serial").check()
    submit(dialog)
    assert (stored(world, "lock"), stored(world, "project")) == ({"db": {"capacity": 3}}, {"plant": {"serial": True}})


def test_a_timetable_has_a_row_for_each_entry_and_keeps_what_a_row_does_not_show(world, visit):
    entries = [NIGHT["entries"][0], {**NIGHT["entries"][1], "expect": {"max_runtime": "1h"}}]
    world.save({"timetables": {"night": {**NIGHT, "entries": entries}}}, early={}, late={})
    world.start_timetable("night")
    kept = stored(world, "timetable")["night"]["entries"][1]
    dialog = open_dialog(page := visit("/timetables/night"), "Edit")
    press(field(dialog, "Entry 1"), "Remove")
    field(field(dialog, "Entry 1"), "Start time").fill("22:30")
    press(dialog, "Add entry")
    expect(dialog.locator("[data-part=remarks]")).to_contain_text("Entry 2, Start time: Fill this in.")
    for label, text in {"Task": "erly", "Start time": "23:00", "Name of the entry": "again"}.items():
        field(field(dialog, "Entry 2"), label).fill(text)
    expect(dialog.locator("[data-part=remarks]")).to_contain_text("Entry 2, Task: ")
    field(field(dialog, "Entry 2"), "Task").fill("early")
    field(dialog, "Entry 2").get_by_label("Parameters").fill("region: south")
    submit(dialog)
    again = {"task": "early", "name": "again", "at": "23:00", "params": {"region": "south"}}
    assert stored(world, "timetable")["night"]["entries"] == [{**kept, "at": "22:30"}, again]
    expect(page.locator("#next-period")).to_contain_text("It takes effect at the turnaround")
    changes = ["early is removed.", "late: start time 22:30 in place of 22:00.", "again is added, at 23:00."]
    expect(page.locator("#next-period li")).to_have_text(changes)


def test_a_change_that_was_kept_stays_when_another_entry_is_edited(world, visit):
    world.save({"timetables": {"night": NIGHT}}, early={}, late={})
    world.start_timetable("night")
    field(dialog := open_dialog(page := visit("/timetables/night"), "Change early"), "Start time").fill("20:30")
    dialog.get_by_label("Keep the change").check()
    submit(dialog, "Change")
    field(field(open_dialog(page, "Edit"), "Entry 2"), "Start time").fill("22:30")
    submit(dialog)
    assert [entry["at"] for entry in stored(world, "timetable")["night"]["entries"]] == ["20:30", "22:30"]


def test_a_change_for_one_period_is_shown_and_kept_afterwards(world, visit):
    world.save({"timetables": {"night": NIGHT}}, early={}, late={})
    world.start_timetable("night")
    dialog = open_dialog(page := visit("/timetables/night"), "Change late")
    field(dialog, "Parameters to add").fill("key=${env:HOME}")
    submit(dialog, "Change")
    expect(page.get_by_role("row", name="late")).to_contain_text("key=${env:HOME}")
    submit(open_dialog(page, "Keep…"), "Keep")
    expect(page.locator("#next-period")).to_have_count(0)
    assert stored(world, "timetable")["night"]["entries"][1]["params"] == {"key": "$${env:HOME}"}


def test_a_packages_steps_are_added_moved_and_keep_what_a_row_does_not_show(world, visit):
    first = {"name": "export", "command": "./export.sh", "undo": {"command": "rm out"}}
    world.save(package={"steps": [first]}, publish={})
    press(page := visit("/tasks/package/edit"), "Add step")
    field(page, "Step 2").get_by_role("combobox", name="Action").select_option("task")
    field(field(page, "Step 2"), "Task").fill("publish")
    press(field(page, "Step 2"), "Move up")
    field(page, "Step 2").get_by_role("textbox", name="Command").fill("./export.sh --all")
    save(page, "Save & deploy")
    steps = [{"name": "publish", "task": "publish"}, {**first, "command": "./export.sh --all"}]
    assert world.show("package").definition["steps"] == steps


def test_enter_deploys_nothing_and_a_look_at_another_action_loses_no_step(world, visit):
    world.save(package={"steps": [{"name": "a", "command": "a", "timeout": "1m"}, {"name": "b", "command": "b"}]})
    before = world.show("package").definition
    field(page := visit("/tasks/package/edit"), "Description").fill("typed")
    page.keyboard.press("Enter")
    choose(page, "Command")
    press(page, "YAML")
    expect(field(page, "The task as YAML")).to_be_visible()
    press(page, "Form")
    choose(page, "Steps")
    assert world.show("package").revision == 1
    save(page, "Save & deploy")
    assert world.show("package").definition == {**before, "description": "typed"}


def test_emptying_a_projects_limit_allows_nothing_and_only_unticking_removes_it(world, visit):
    world.define({"projects": {"fin": {"secrets": [], "connections": ["wh"]}}})
    dialog = open_dialog(visit("/projects"), "Edit")
    expect(dialog.get_by_label("Limit the secrets")).to_be_checked()
    expect(dialog.get_by_label("Limit the hosts")).not_to_be_checked()
    field(dialog, "Connections").fill("")
    dialog.get_by_label("Limit the secrets").uncheck()
    dialog.get_by_label("Limit the hosts").check()
    field(dialog, "Hosts").fill("web*")
    submit(dialog)
    assert stored(world, "project") == {"fin": {"connections": [], "hosts": ["web*"]}}


def test_notifying_nobody_is_a_checkbox(world, visit):
    world.save(job={"notify": []})
    for was_ticked, expected in ((True, None), (False, {"to": []})):
        (page := visit("/tasks/job/edit")).get_by_text("When it fails").click()
        if not (box := page.get_by_label("Notify nobody")).is_visible():  # the section was open already
            page.get_by_text("When it fails").click()
        expect(box).to_be_checked(checked=was_ticked)
        expect(field(page, "Alert channels")).to_have_count(0 if was_ticked else 1)
        box.click()
        save(page, "Save & deploy")
        assert world.show("job").definition.get("notify") == expected


def test_inputs_and_parameters_keep_their_order(world, visit):
    inputs = {"user": {"type": "integer"}, "days": {"type": "integer"}}
    world.save(job={"inputs": inputs, "params": {"z": 1, "a": 2}})
    field(page := visit("/tasks/job/edit"), "Description").fill("New")
    save(page, "Save & deploy")
    saved = world.show("job").definition
    assert (list(saved["inputs"]), list(saved["params"])) == (["user", "days"], ["z", "a"])
    assert (text := world.export()).index("user:") < text.index("days:")
    world.save(other={"inputs": inputs})
    world.save(other={"inputs": dict(reversed(inputs.items()))})
    assert list(world.show("other").definition["inputs"]) == ["days", "user"]


def test_with_no_weekday_every_day_is_closed_and_a_click_opens_one(world, visit):
    dialog = open_dialog(page := visit("/calendars"), "New calendar")
    year = dialog.locator("[data-part=years] b").inner_text()
    for day in ("Mon", "Tue", "Wed", "Thu", "Fri"):
        dialog.get_by_role("checkbox", name=day).uncheck()
    expect(dialog.locator(".month [aria-pressed=true]")).to_have_count(365)
    press(dialog, f"{year}-03-02")
    field(dialog, "Name").fill("rare")
    save(page)
    assert stored(world, "calendar") == {"rare": {"weekdays": [], "open": [f"{year}-03-02"]}}


def test_a_steps_new_name_goes_into_what_needs_it(world, visit):
    world.save(job={"steps": [{"name": "a", "command": "x"}, {"name": "b", "command": "y", "needs": ["a"]}]})
    field(field(page := visit("/tasks/job/edit"), "Step 1"), "Name of the step").fill("load")
    page.keyboard.press("Tab")
    save(page, "Save & deploy")
    assert world.show("job").definition["steps"][1]["needs"] == ["load"]
