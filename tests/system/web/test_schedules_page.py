from datetime import datetime, timedelta
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect


def names(page):
    return page.locator(".board .toggle span:first-of-type")


def double_click(page, shape):
    """With the mouse, since plotly lays a transparent sheet over its points."""
    expect(shape).to_be_visible()
    box = shape.bounding_box()
    page.mouse.dblclick(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(page.get_by_role("heading", name="Logs", exact=True)).to_be_visible()
    query = {key: value for key, (value,) in parse_qs(urlsplit(page.url).query).items()}
    return query, datetime.fromisoformat(query["since"]), datetime.fromisoformat(query["until"])


def test_double_clicking_a_point_opens_its_logs_and_back_returns_to_the_row(world, visit):
    world.save(job={"command": 'echo "at $DULY_DUE_AT"; test -z "$DULY_PARAM_FAIL"'}, other={})
    for time, params in (("10:05:30", {}), ("10:30:30", {"fail": "yes"})):
        world.at(time).run("job", params=params)
        world.work(really=True)
    world.at("10:45")
    page = visit("/schedules")
    page.get_by_role("link", name="1h", exact=True).click()
    expect(page.get_by_role("link", name="Errors 1h")).to_be_visible()
    page.get_by_role("link", name="job", exact=True).click()
    expect(page.get_by_role("heading", name="Errors")).to_contain_text("errors alone")
    opened = page.url

    query, since, until = double_click(page, page.locator("[data-chart=errors] .point path").filter(visible=True))
    assert (query["task"], query["levels"]) == ("job", "error")
    assert (since, until) == (world.time("10:25"), world.time("10:36"))
    expect(page.get_by_label("From time")).to_have_value("19:25:00")  # in the browser's zone
    expect(page.locator("[name=levels]:checked")).to_have_count(1)

    page.get_by_role("link", name="Back to schedules").click()
    expect(page.get_by_role("link", name="job", exact=True)).to_have_attribute("aria-expanded", "true")
    assert page.url == opened

    query, since, until = double_click(page, page.locator("[data-chart=duration] .point").first)
    assert query["levels"] == "error,warning,notice,info"
    assert (since, until - since) == (world.time("10:00"), timedelta(minutes=11))


def test_a_refresh_keeps_focus_selection_column_widths_and_the_open_row(world, visit):
    world.save(a={"schedule": "every 1h"}, b={"schedule": "every 1h"})
    page = visit("/schedules?open=b")
    heading = page.get_by_role("columnheader", name="Pipeline")
    width = heading.bounding_box()["width"]
    page.get_by_role("separator", name="Width of Pipeline").press("ArrowRight")
    page.get_by_label("Select b").check()
    world.save(aa={})
    world.pause("b")
    expect(page.locator("#task-b")).to_contain_text("Paused")
    expect(names(page)).to_have_text(["a", "aa", "b"])
    expect(page.get_by_label("Select b")).to_be_checked()
    expect(page.get_by_label("Select b")).to_be_focused()
    expect(page.locator("#opened-b .main-svg").first).to_be_visible()
    assert round(heading.bounding_box()["width"] - width) in (15, 16, 17)


def test_tasks_are_filtered_sorted_paged_and_paused_in_bulk(world, visit):
    world.save(**{f"task-{n:02}": {"schedule": "every 1h"} for n in range(60)})
    page = visit("/schedules")
    expect(page.get_by_text("No scheduler is alive.")).to_be_visible()
    page.get_by_role("link", name="Next", exact=True).click()
    expect(names(page)).to_have_count(10)
    page.keyboard.press("/")
    page.keyboard.type("task-1")
    expect(names(page).first).to_have_text("task-10")
    page.get_by_role("link", name="Name").click()
    expect(names(page).first).to_have_text("task-19")
    page.get_by_label("Select all on this page").check()
    page.locator("#bulk").get_by_role("button", name="Pause").click()
    expect(page.locator("#toasts")).to_have_text("Paused 10 of 10.")
    assert [task.name for task in world.tasks(state="paused")] == [f"task-{n}" for n in range(10, 20)]


def test_resuming_ticked_tasks_asks_about_one_with_its_own_reason(world, visit):
    world.save(a={"schedule": "every 1h"}, b={"schedule": "every 1h"})
    world.pause("a", reason="do <b>not</b> resume")
    world.pause(all=True)
    page = visit("/schedules")
    page.get_by_label("Select all on this page").check()
    page.locator("#bulk").get_by_role("button", name="Resume").click()
    expect(page.get_by_role("dialog")).to_contain_text("a: do <b>not</b> resume")
    page.get_by_role("button", name="Resume only the others").click()
    expect(page.locator("#toasts")).to_have_text("Resumed 1 of 2.")
    assert [task.name for task in world.tasks(state="paused")] == ["a"]
