"""The filters of the Logs page. The browser is in Tokyo, nine hours ahead of the store."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import field


def lines(page):
    return page.locator("#lines li")


@pytest.fixture
def failures(world):
    """One error line for each time."""
    world.save(job={})
    for time in ("2027-01-04 14:59:59.400", "2027-01-04 15:00:00.400", "2027-01-05 14:59:59.400", "2027-01-05 15:30"):
        world.at(time).run("job")
        world.work("failed")


def test_a_date_without_a_time_is_that_whole_day(failures, visit):
    expect(lines(page := visit("/logs?levels=error"))).to_have_count(4)
    field(page, "From date").fill("2027-01-05")
    expect(lines(page)).to_have_count(3)
    field(page, "To date").fill("2027-01-05")
    expect(lines(page)).to_have_count(2)
    page.reload()
    expect(field(page, "To date")).to_have_value("2027-01-05")
    expect(field(page, "To time")).to_have_value("")


def test_from_equal_to_to_is_that_second(failures, visit):
    page = visit("/logs?levels=error")
    for end in ("From", "To"):
        field(page, f"{end} date").fill("2027-01-05")
        field(page, f"{end} time").fill("23:59:59")
    expect(lines(page)).to_have_count(1)


def test_no_level_ticked_shows_no_line(failures, visit):
    (page := visit("/logs?levels=error")).get_by_label("Error", exact=True).uncheck()
    expect(page.locator("#list")).to_contain_text("No level is ticked")
    page.reload()
    expect(page.locator("[name=levels]:checked")).to_have_count(0)


def test_the_errors_badge_opens_the_errors_that_it_counts(failures, visit):
    (badge := visit("/schedules?range=1h").get_by_role("link", name="2 errors")).click()
    expect(lines(badge.page)).to_have_count(2)


def test_back_from_the_logs_scrolls_to_the_open_row(world, visit):
    world.save(**{f"job{number:02}": {} for number in range(50)})
    page = visit("/schedules?open=job45")
    page.locator(".opened").get_by_role("link", name="Logs").click()
    page.get_by_role("link", name="Back to schedules").click()
    expect(page.locator("#task-job45")).to_be_in_viewport()
