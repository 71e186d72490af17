from playwright.sync_api import expect

from tests.support.browser import press

PASSWORD = "correct horse"
PAGES = ["/", "/timeline", "/runs", "/logs", "/tasks", "/timetables", "/calendars", "/locks", "/channels", "/nodes"]
PAGES += ["/schedules", "/graph", "/connections", "/projects", "/audit", "/account"]
PAGES_FOR_ADMINS = ["/users", "/tokens", "/new-task", "/import"]
NIGHT = {"period": "1d", "turnaround": "06:00", "timezone": "UTC"}
NIGHT["entries"] = [{"task": "early", "at": "07:00"}, {"task": "late", "at": "22:00"}]
MARKUP = "<img src=x onerror=alert(1)>"
ODD_NAME = "é &lt;b&gt; {id} + a=b"


def fill(world):
    """Something for every page, with markup wherever text may stand. Returns the pages that are about one thing."""
    shared = {"calendars": {"work": {"holidays": "DE"}}, "locks": {"db": {}}, "timetables": {"night": NIGHT}}
    steps = [{"name": "say", "command": f"echo '{MARKUP}'; false", "for_each": [MARKUP]}]
    odd = {"description": MARKUP, "steps": steps, "params": {MARKUP[:4]: MARKUP}, "schedule": "every 1h", "window": {}}
    world.save(shared, early={}, late={"command": f"echo '{MARKUP}'"}, **{ODD_NAME: odd})
    world.after("1h").work(really=True)
    world.start_timetable("night", reason=MARKUP)
    world.hold_lock("db", reason=MARKUP)
    world.pause(ODD_NAME, reason=MARKUP)
    task = f"/tasks/{ODD_NAME}"
    runs = [f"/runs/{run.id}" for run in world.runs()]
    return [*runs, task, f"{task}/history", "/timetables/night"], [f"{task}/edit", f"{task}/schedule"]


def test_every_page_shows_in_an_empty_store(visit):
    for path in PAGES + PAGES_FOR_ADMINS:
        expect(visit(path).locator("h1")).to_be_visible()


def test_every_page_keeps_markup_as_text_and_fits_a_phone(world, visit, page):
    details, editors = fill(world)
    page.set_viewport_size({"width": 390, "height": 800})
    showing = set()
    for path in PAGES + PAGES_FOR_ADMINS + details + editors:
        visit(path)
        assert page.locator("main img").count() == 0, path
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, path
        if MARKUP in page.locator("main").text_content():
            showing.add(path)
    assert showing >= {"/schedules", "/logs", "/tasks", "/locks", "/audit", f"/tasks/{ODD_NAME}"}

    visit("/schedules").get_by_role("link", name=ODD_NAME, exact=True).click()
    page.locator(".opened").get_by_role("link", name="Task").click()
    expect(page.locator("h1")).to_have_text(ODD_NAME)


def test_a_viewer_is_shown_no_control_that_changes_anything(world, visit):
    details, _ = fill(world)
    world.create_user("vic", PASSWORD, role="viewer")
    editors = "[href$='/edit'], [href$='/schedule'], [href*='/schedule?'], [href$='new-task']"
    controls = f"main :is([data-send], [data-dialog], [data-pick], {editors})"
    assert visit("/schedules").locator(controls).count() > 0
    visit("/", user="vic")
    for path in [*PAGES[:-1], *details]:
        assert visit(path).locator(controls).count() == 0, path


def test_a_missed_entry_of_a_timetable_is_reset_and_another_is_moved(world, visit):
    world.save({"timetables": {"night": NIGHT}}, early={}, late={})
    page = visit("/timetables/night")
    press(page, "Start")
    early = page.get_by_role("row", name="early")
    expect(early).to_contain_text("Missed")
    early.get_by_role("button", name="Reset").click()
    expect(early).to_contain_text("Queued")
    assert world.work() == ["early"]
    expect(early).to_contain_text("Succeeded")

    press(page, "Change late")
    page.get_by_role("dialog").get_by_label("Start time").fill("23:00")
    press(page, "Change")
    expect(page.locator("#toasts")).to_contain_text("Changed late.")
    assert world.show_timetable("night").entries[1].due_at == world.time("23:00")
    press(page, "Suspend…")
    press(page, "Suspend")
    expect(page.locator("#suspension")).to_contain_text("Suspended by ada")


def test_a_new_token_is_shown_once_and_works(visit, base):
    page = visit("/tokens")
    press(page, "New token")
    page.get_by_label("Name").fill("metrics")
    page.get_by_label("Projects").fill("plant, finance")
    press(page, "Create")
    expect(page.locator("#question")).to_contain_text("duly_")
    secret = page.locator("#question p").inner_text().split()[-1]
    me = page.request.get(f"{base}/api/v1/me", headers={"Authorization": f"Bearer {secret}"}).json()
    assert (me["role"], me["projects"]) == ("viewer", ["finance", "plant"])


def test_signing_in_leads_to_the_page_that_was_asked_for(page, base, errors):
    page.goto(f"{base}/runs?state=failed")
    page.get_by_label("Name").fill("ada")
    page.get_by_label("Password").fill("wrong")
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_have_text("The name or the password is wrong.")
    assert "401" in errors.pop()
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Sign in")
    expect(page).to_have_url(f"{base}/runs?state=failed")
    press(page, "Sign out")
    expect(page).to_have_url(f"{base}/login")
