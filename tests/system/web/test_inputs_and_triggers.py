"""The form that is made from `inputs`, a starter's console, and the editors' triggers, approvals and external jobs."""

from playwright.sync_api import expect

from tests.support.browser import choose, field, open_dialog, press, refused, save, submit
from tests.system.web.conftest import PASSWORD

INPUTS = {
    "user": {"required": True, "pattern": "[a-z]+", "description": "The account to reset"},
    "days": {"type": "integer", "default": 7, "min": 1},
    "region": {"choices": ["north", "south"]},
    "notify": {"type": "boolean", "default": True},
    "since": "date",
    "note": "multiline",
}


def test_a_starter_fills_in_the_inputs_and_sees_only_what_is_needed(world, visit, errors):
    world.save(reset={"inputs": INPUTS, "params": {"fixed": "1"}}, other={})
    world.create_user("sam", PASSWORD, role="starter", tasks=["reset"])
    page = visit("/", user="sam")
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(["Overview", "Runs"])
    expect(page.locator("#startable b")).to_have_text(["reset"])
    dialog = open_dialog(page, "Run reset")
    expect(dialog.locator("[name]")).to_have_count(len(INPUTS))
    dialog.get_by_label("user").fill("Ann!")
    dialog.get_by_label("region").select_option("south")
    dialog.get_by_label("notify").select_option(label="No")
    dialog.get_by_label("since").fill("2027-01-01")
    dialog.get_by_label("note").fill("one\ntwo")
    press(dialog, "Run")
    expect(dialog.get_by_role("alert")).to_contain_text("does not match the pattern")
    expect(dialog.get_by_role("alert")).to_contain_text("reset cannot start.")
    refused(errors, "status of 4")
    dialog.get_by_label("user").fill("ann")
    press(dialog, "Run")
    expect(page.locator("h1")).to_have_text("Run 1 of reset")
    given = {"user": "ann", "days": 7, "region": "south", "notify": False, "since": "2027-01-01", "note": "one\ntwo"}
    assert world.show_run(1).params == {**given, "fixed": "1"}

    submit(open_dialog(page, "Cancel the run…"), "Cancel the run")
    expect(page.locator("#head .state")).to_have_text("Cancelled")
    expect(page.locator("#head").get_by_role("button")).to_have_count(0)


def test_the_schedule_editor_saves_a_file_trigger_a_webhook_and_a_join_by_date(world, visit):
    world.save(job={}, a={}, b={})
    for kind, typed, expected in [
        ("File", {"Files": "in/*.csv", "Unchanged for": "30s"}, {"file": {"glob": "in/*.csv", "stable_for": "30s"}}),
        ("Webhook", {"Secret": "${env:HOOK}"}, {"webhook": {"secret": "${env:HOOK}"}}),
    ]:
        choose(page := visit("/tasks/job/schedule"), kind)
        for label, text in typed.items():
            field(page, label).fill(text)
        save(page)
        assert expected.items() <= world.show("job").definition["schedule"].items()
    choose(visit("/tasks/job/schedule"), "Event")
    field(page, "Tasks").fill("a, b")
    field(page, "Wait until it has happened to each of them").check()
    field(page, "Match only the runs of one business date").check()
    save(page)
    assert world.show("job").definition["schedule"]["event"]["same_date"] is True


def test_the_task_editor_makes_an_external_job_an_approval_inputs_and_exit_codes(world, visit):
    world.save(far={}, job={}, pay={"steps": [{"name": "ask", "command": "true"}]})
    choose(page := visit("/tasks/far/edit"), "External")
    save(page, "Save & deploy")
    assert {"external", "command"} & world.show("far").definition.keys() == {"external"}

    visit("/tasks/pay/edit").locator("[data-row]").get_by_label("Action").first.select_option("approve")
    field(page, "Who may answer").fill("ann, bo")
    save(page, "Save & deploy")
    assert world.show("pay").definition["steps"] == [{"name": "ask", "approve": {"by": ["ann", "bo"]}}]

    visit("/tasks/job/edit").locator("details.card").evaluate_all("all => all.forEach(it => it.open = true)")
    page.get_by_label("Asked for on starting").fill("days: {default: 7}")
    page.get_by_label("Exit codes").fill("24: warning")
    save(page, "Save & deploy")
    saved = world.show("job").definition
    assert (saved["inputs"], saved["exit_codes"]) == ({"days": {"type": "integer", "default": 7}}, {"24": "warning"})
