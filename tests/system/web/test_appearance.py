"""Every page in both themes and on both sizes of screen: accessible, and with what matters in view."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.browser import open_dialog
from tests.support.console_pages import EVERY_PAGE, LISTS, LONG_NAME, a_night
from tests.system.web.conftest import PASSWORD

PHONE, LAPTOP = {"width": 390, "height": 800}, {"width": 1280, "height": 800}
DIALOGS = {
    "/": ["Approve…", "Mark…"],
    "/runs/{failed}": ["Retry with options…"],
    "/tasks/load": ["Run now", "Pause for a time…", "Delete…"],
    "/calendars": ["Edit"],
    "/channels": ["Edit"],
    "/connections": ["Edit"],
    "/timetables/night": ["Edit"],
    "/users": ["New user"],
}


def violations(page):
    found = Axe().run(page).response["violations"]
    serious = (each for each in found if each["impact"] in ("serious", "critical"))
    return [(page.url, each["id"], node["html"][:160]) for each in serious for node in each["nodes"][:3]]


@pytest.mark.timeout(900)
@pytest.mark.parametrize(("theme", "screen"), [("light", LAPTOP), ("dark", LAPTOP), ("light", PHONE)])
def test_axe_finds_nothing_serious(world, visit, page, base, theme, screen):
    page.emulate_media(color_scheme=theme)
    page.set_viewport_size(screen)
    page.goto(f"{base}/login")
    found = violations(page)
    for path in LISTS if screen == LAPTOP else ():
        found += violations(visit(path))
    runs = a_night(world)
    for path in EVERY_PAGE:
        found += violations(visit(path.format(**runs)))
        for button in DIALOGS.get(path, ()):
            dialog = open_dialog(page, button)
            found += violations(page)
            dialog.locator("[data-close]").click()
    world.create_user("sam", PASSWORD, role="starter")
    assert [*found, *violations(visit("/", user="sam"))] == []


def test_axe_does_find_a_fault(visit):
    (page := visit("/")).locator("h1").evaluate("heading => heading.style.color = '#eee'")
    assert [rule for _, rule, _ in violations(page)] == ["color-contrast"]


def test_a_phone_shows_the_column_that_matters(world, visit, page):
    a_night(world)
    page.set_viewport_size(PHONE)
    for path, text in {
        "/locks": "backup",
        "/audit": "tester",
        "/timetables/night": "22:00",
        "/channels": "default event log",
        "/timeline": "step rates failed",
        "/nodes": "scheduler",
        "/runs": "step rates failed",
    }.items():
        cell = visit(path).locator("main tbody td").filter(has_text=text).first
        expect(cell).to_be_visible()
        assert cell.bounding_box()["x"] + cell.bounding_box()["width"] <= PHONE["width"], path


def test_at_1280_pixels_no_schedule_is_cut_off_and_a_long_name_hides_no_control(world, visit, page):
    a_night(world)
    page.set_viewport_size(LAPTOP)
    is_cut = "it => it.scrollHeight > it.clientHeight + 1 || it.scrollWidth > it.clientWidth"
    cut = f"all => all.filter({is_cut}).map(it => it.textContent)"
    expect(visit("/schedules").locator("#rows")).to_contain_text("Mon, Wed, Fri")
    assert page.locator("#rows, #rows .whole").evaluate_all(cut) == []
    for path in ("/runs", "/audit", "/tasks"):
        assert visit(path).locator("main .scroll").evaluate_all(cut) == [], path
    expect(page.get_by_role("row", name=LONG_NAME).get_by_role("link", name="Edit")).to_be_in_viewport(ratio=1)
