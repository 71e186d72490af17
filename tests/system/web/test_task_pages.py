from playwright.sync_api import expect

from tests.support.browser import open_dialog, press, submit


def test_a_task_is_added_by_the_form_and_goes_on_to_its_schedule(world, visit):
    page = visit("/new-task")
    page.get_by_label("Name", exact=True).fill("refresh")
    page.get_by_role("textbox", name="Command").fill("typed before another action was chosen")
    page.get_by_role("radio", name="HTTP").check()
    page.get_by_label("URL").fill("https://bi.example.com/refresh")
    page.get_by_label("Method").select_option("POST")
    press(page, "YAML")
    expect(page.get_by_label("The task as YAML")).to_have_value(
        "http:\n  method: POST\n  url: https://bi.example.com/refresh\n"
    )
    press(page, "Save & deploy")
    expect(page.get_by_role("heading", name="Schedule of refresh")).to_be_visible()
    assert world.show("refresh").pipeline == "POST https://bi.example.com/refresh"


def test_a_draft_keeps_the_keys_that_the_form_does_not_show_and_is_deployed_from_its_diff(world, visit, tmp_path):
    (tmp_path / "tasks.yaml").write_text(
        "tasks:\n  load:\n    command: [echo, a b]\n    params: {id: 12345678901234567890}\n"
        "    when: {file_exists: x}\n    retries: {count: 2, max_delay: 5m}\n    locks: [{name: db, mode: exclusive}]\n"
    )
    world.apply(tmp_path / "tasks.yaml")
    before = world.show("load").definition
    page = visit("/tasks/load/edit")
    expect(page.get_by_text("This task comes from the file")).to_be_visible()
    page.get_by_label("Retries").fill("3")
    page.get_by_label("Locks").fill("db, disk")
    press(page, "Save as draft")
    expect(page.locator("#draft .diff")).to_contain_text("+   count: 3")
    assert world.show("load").definition == before

    submit(open_dialog(page, "Deploy…"), "Deploy")
    expect(page.locator("#draft")).to_have_count(0)
    changed = {"retries": {"count": 3, "max_delay": "5m"}, "locks": [*before["locks"], {"name": "disk"}]}
    assert world.show("load").definition == {**before, **changed}


def test_a_task_is_run_with_parameters_and_its_log_arrives_live(world, visit):
    world.save(greet={"command": 'echo "$DULY_PARAM_WORD $DULY_PARAM_WHO"', "params": {"word": "hello", "who": "all"}})
    page = visit("/tasks/greet")
    press(page, "Run now")
    page.get_by_label("who").fill("Ada")
    press(page, "Run")
    expect(page.locator("#head")).to_contain_text("Queued")
    world.work(really=True)
    expect(page.locator("#log")).to_contain_text("hello Ada")
    expect(page.locator("#head")).to_contain_text("Succeeded")


def test_a_run_is_cancelled_retried_and_purged(world, visit):
    world.save(job={})
    run = world.run("job")
    page = visit(f"/runs/{run.id}")
    press(page, "Cancel the run…")
    page.get_by_role("dialog").get_by_role("button", name="Cancel the run").click()
    press(page, "Retry")
    expect(page.locator("#head")).to_contain_text("Queued")
    world.work()
    latest = world.after("2d").run("job")
    world.work()

    visit("/runs")
    press(page, "Purge…")
    page.get_by_label("Older than").fill("1d")
    press(page, "Count them")
    press(page, "Purge")
    expect(page.locator("#toasts")).to_contain_text("Purged 1 run.")
    assert [each.id for each in world.runs()] == [latest.id]


def test_a_crontab_is_previewed_imported_copied_exported_and_deleted(world, visit):
    page = visit("/import")
    page.get_by_label("File").set_input_files({"name": "crontab", "mimeType": "", "buffer": b"30 2 * * * backup\n"})
    expect(page.locator("#preview")).to_contain_text("Every day at 02:30")
    assert world.tasks() == []
    press(page, "Import")
    page.get_by_role("link", name="backup").click()

    page.get_by_text("More").click()
    press(page, "Copy…")
    press(page, "Copy")
    expect(page.get_by_role("heading", name="backup-copy", exact=True)).to_be_visible()
    page.get_by_text("More").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Export as YAML").click()
    assert download.value.path().read_text() == world.export("backup-copy")

    page.get_by_text("More").click()
    press(page, "Delete…")
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.locator("#flash")).to_have_text("Deleted backup-copy.")
    assert [task.name for task in world.tasks()] == ["backup"]


def test_a_page_is_not_refreshed_while_its_task_is_being_deleted(world, visit):
    world.save(backup={})
    page = visit("/tasks/backup")

    def refresh_before_the_answer(route):
        answer = route.fetch()
        page.evaluate("url => import(url).then((live) => live.refresh())", live)
        route.fulfill(response=answer)

    live = page.evaluate("performance.getEntriesByType('resource').find((it) => it.name.includes('/live.js')).name")
    page.route("**/api/v1/tasks/backup", refresh_before_the_answer)
    page.get_by_text("More").click()
    press(page, "Delete…")
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.locator("#flash")).to_have_text("Deleted backup.")
