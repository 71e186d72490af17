import os
import signal
import subprocess
import sys

from playwright.sync_api import expect


def test_the_demo_signs_in_by_its_link_runs_its_jobs_and_leaves_nothing_behind(page, tmp_path):
    environment = {**os.environ, "TMPDIR": str(tmp_path), "DULY_DATABASE_URL": f"sqlite:///{tmp_path}/real.db"}
    command = [sys.executable, "-m", "duly", "demo", "--port", "0"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as demo:
        try:
            page.goto(next(line.strip() for line in demo.stdout if "/login?" in line))
            night = page.locator("#attention li")
            expect(night.filter(has_text="ledger failed")).to_contain_text("Also held up: statements", timeout=60_000)
            expect(night.filter(has_text="payments waits")).to_contain_text("Send the 214 payments")
            night.filter(has_text="ledger failed").get_by_role("button", name="Retry").click()
            page.get_by_role("link", name="Graph").click()
            expect(page.locator("[data-node=statements]")).to_contain_text("Succeeded", timeout=60_000)
            page.get_by_role("link", name="Schedules").click()
            page.get_by_role("link", name="readings", exact=True).click()
            expect(page.locator("#opened-readings .main-svg").first).to_be_visible()
            expect(page.locator("#task-supplier-prices .tag.error")).to_be_visible()
            expect(page.locator("#task-limits time")).to_be_visible(timeout=90_000)  # the end of the chain of events
            page.get_by_role("link", name="Timetables").click()
            expect(page.get_by_role("row", name="batch")).to_contain_text("Active")
            page.goto("about:blank")
        finally:
            demo.send_signal(signal.SIGTERM)
    assert demo.returncode == 0
    assert list(tmp_path.iterdir()) == []
