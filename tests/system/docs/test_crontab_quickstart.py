import re

import httpx

from tests.support.waiting import wait_for

CRONTAB = """#!/bin/sh
cat <<'END'
# Pack the site.
30 2 * * * cd /srv/www && tar -c site | gzip > /srv/backups/site-$(date +\\%F).tar.gz
*/15 * * * * /usr/local/bin/poll-orders >> /var/log/orders.log 2>&1
END
"""


def test_a_crontab_becomes_a_console_with_a_working_alert(read, mail):
    reader = read("crontab-quickstart.md")
    reader.add_program("crontab", CRONTAB)
    reader.set_clock("2027-01-04 12:01")  # so that no job of the crontab comes due
    reader.env["ALERT_URL"] = mail.url
    assert "pipefail" in reader.follow("1. Convert the crontab")
    reader.follow("3. Start Duly")
    link = wait_for(lambda: re.search(r"http://\S+/setup\S+", reader.node.log), "the link to the console")[0]
    assert 'type="password"' in httpx.get(link, trust_env=False).text

    def states():
        return sorted(task.state for task in reader.store().tasks())

    assert states() == ["paused", "paused", "unscheduled"]
    reader.follow("4. Get an alert")
    (alert,) = wait_for(lambda: mail.mails)
    assert (mail.subjects, f"{reader.console}/runs/1" in alert.get_content()) == (["test-alert failed"], True)
    (alerts := reader.folder / "alerts.yaml").write_text(alerts.read_text().partition("tasks:")[0])
    reader.follow("5. Switch over")
    assert states() == ["scheduled", "scheduled"]

    (tasks := reader.folder / "tasks.yaml").write_text(tasks.read_text().replace("30 2 ", "45 2 "))
    assert "02:45" in reader.type("duly apply tasks.yaml")
    assert states() == ["scheduled", "scheduled"], "the file still says `paused: true`, which must not pause again"
    reader.assert_all_typed()
