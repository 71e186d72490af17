import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import field
from tests.support.console_pages import after


def node(page, name):
    return page.locator(f'[data-node="{name}"]')


@pytest.mark.parametrize("store_kind", ["sqlite", "postgres"])
def test_tasks_are_coloured_for_the_chosen_date_and_lead_to_their_runs(world, visit):
    world.save(load={"schedule": "0 23 * * *"}, post=after("load"), other={}, follower=after("other"), alone={})
    world.at("23:00").work()
    world.at("2027-01-05 23:00").work("failed")
    world.at("2027-01-06 07:00")
    page = visit("/graph")
    expect(page.locator("#day h2")).to_have_text("Tuesday, 2027-01-05")
    expect(page.locator("#chain-load .state")).to_have_text(["Failed", "No run"])
    expect(page.locator("#single .node")).to_contain_text("alone")
    failed = node(page, "load").evaluate("node => getComputedStyle(node).backgroundColor")

    field(page, "Business date").fill("2027-01-04")
    expect(page.locator("#chain-load .state")).to_have_text(["Succeeded", "Succeeded"])
    assert node(page, "load").evaluate("node => getComputedStyle(node).backgroundColor") != failed
    page.get_by_role("link", name="Show only the chain of post").click()
    expect(page.locator(".node b")).to_have_text(["load", "post"])
    node(page, "post").get_by_role("link").click()
    expect(page.locator("h1")).to_have_text("Run 2 of post")


def test_with_200_tasks_each_name_is_whole_and_the_failure_comes_first(world, visit):
    names = [f"warehouse-nightly-WWW-load-of-the-table-{number:03}" for number in range(200)]
    world.save(**{name: after(names[number - 1]) if number % 10 else {} for number, name in enumerate(names)})
    world.run(names[150])
    world.work("failed")
    page = visit("/graph")
    expect(page.locator(".node")).to_have_count(200)
    expect(page.locator(".node").first).to_have_class(re.compile("failed"))
    assert (
        page.locator(".node b").evaluate_all("all => all.filter(it => it.scrollHeight > it.clientHeight).length") == 0
    )
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    node(page, names[151]).hover()
    expect(page.locator(".edge.lit")).to_have_count(2)


def test_a_runs_steps_are_drawn_and_follow_it_live(world, visit):
    steps = [
        {"name": "open", "command": "echo opened"},
        {"name": "sign", "approve": True, "needs": ["open"]},
        {"name": "send", "command": "echo sent", "needs": ["sign"]},
    ]
    world.save(pay={"steps": steps})
    run = world.run("pay")
    shown = (page := visit(f"/runs/{run.id}")).locator("#graph .state")
    expect(shown).to_have_text(["Waiting"] * 3)
    world.work(really=True)
    expect(shown).to_have_text(["Succeeded", "Needs approval", "Waiting"])
    world.approve(run.id)
    world.work(really=True)
    expect(shown).to_have_text(["Succeeded"] * 3)
    node(page, "send").click()
    expect(page.locator("#log")).to_contain_text("sent")
    expect(page.locator("#log")).not_to_contain_text("opened")
