"""What the lists count, order and offer."""

from playwright.sync_api import expect

from tests.support.browser import field, open_dialog, press, submit
from tests.system.web.conftest import PASSWORD


def test_the_error_tab_counts_the_rows_that_it_shows(world, visit):
    world.save(**{f"job{n}": {"schedule": "every 1h"} for n in range(6)})
    world.work("failed")
    world.pause("job0", "job1")
    world.run("job2")
    world.claim()
    page = visit("/schedules?state=error")
    expect(page.locator("#state-error .number")).to_have_text("6")
    expect(page.locator("#rows tbody tr")).to_have_count(6)


def test_ticks_stay_across_pages(world, visit):
    world.save(**{f"job{n:02}": {"schedule": "0 3 * * *"} for n in range(51)})
    field(page := visit("/schedules"), "Select job00").check()
    page.get_by_role("link", name="Next", exact=True).click()
    field(page, "Select job50").check()
    expect(page.locator("#bulk")).to_contain_text("2 selected, 1 not on this page")
    press(page.locator("#bulk"), "Pause")
    expect(page.locator("#toasts")).to_have_text("Paused 2 of 2.")
    assert [task.name for task in world.tasks(state="paused")] == ["job00", "job50"]


def test_a_lock_that_is_only_named_is_held_and_its_waiters_stand_in_the_order_in_which_they_go(world, visit):
    world.save(low={"locks": ["db"]}, high={"locks": ["db"], "priority": 5})
    submit(open_dialog(page := visit("/locks"), "Hold…"), "Hold")
    world.run("low")
    world.run("high")
    assert world.work() == []
    expect(page.locator("#lock-db td:nth-child(4) a")).to_have_text(["high", "low"])
    submit(open_dialog(page, "Free…"), "Free")
    assert world.work() == ["high", "low"]


def test_a_cancelled_choice_of_role_is_not_saved_with_the_next_edit(world, visit):
    world.create_user("vic", PASSWORD)
    row = (page := visit("/users")).get_by_role("row", name="vic")
    (dialog := open_dialog(page, "Edit", row)).get_by_label("Role").select_option("admin")
    submit(dialog, "Cancel")
    field(open_dialog(page, "Edit", row), "New password").fill("another one")
    with page.expect_request("**/users/vic") as sent:
        submit(dialog)
    assert sent.value.post_data_json == {"password": "another one"}
    assert {user.name: user.role for user in world.users()}["vic"] == "viewer"


def test_the_audit_trail_is_filtered_by_who_acted(world, visit):
    world.save(job={"schedule": "every 1h"})
    press(page := visit("/schedules"), "Pause job")
    expect(page.locator("#toasts")).to_have_text("Paused job.")
    field(visit("/audit?name=job"), "Who acted").fill("ada")
    expect(page.locator("tbody .tag")).to_have_text(["pause"])


def test_an_expired_token_is_marked(world, visit):
    world.create_token("brief", expires_in="1h")
    world.create_token("long", expires_in="1d")
    world.after("2h")
    expect(visit("/tokens").locator("tbody td:first-child")).to_have_text(["brief expired", "long"])


def test_a_dismissed_alert_is_sent_again(world, visit):
    world.save({"channels": {"default": {"url": "json://never.invalid"}}}, job={"schedule": "every 1h"})
    world.work("failed")
    world.dismiss_alerts(world.alerts()[0].id)
    press(page := visit("/channels"), "Resend")
    expect(page.locator("#toasts")).to_have_text("It is being sent again.")
    assert world.alerts()[0].state == "pending"


def test_why_ends_a_jobs_own_message_before_its_next_sentence(world, visit):
    world.save(job={"schedule": "every 1h"})
    world.finish(world.tick().claim(), "failed", message="disk full")
    expect(visit("/tasks/job").locator(".insight")).to_contain_text("disk full. ")


def test_clearing_a_users_projects_leaves_their_tasks_and_gives_no_more(world, visit):
    world.save(job={})
    world.create_user("vic", PASSWORD, projects=["plant"], tasks=["job"])
    page = visit("/users")
    field(dialog := open_dialog(page, "Edit", page.get_by_role("row", name="vic")), "Projects").fill("")
    submit(dialog)
    assert [(user.projects, user.tasks) for user in world.users() if user.name == "vic"] == [([], ["job"])]
