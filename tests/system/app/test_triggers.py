"""A real node runs the loops and routes behind files, webhooks and pings."""

from contextlib import closing

import httpx

from tests.support.command_line import Duly
from tests.support.postgres import free_port
from tests.support.waiting import wait_for
from tests.system.faults.site import Site


def test_a_node_takes_a_file_a_webhook_and_a_ping_and_notices_silence(store_url, tmp_path):
    (tmp_path / "in").mkdir()
    with closing(Site(store_url, tmp_path)) as site:
        site.save(
            load={"command": 'cat "$DULY_ITEM" > loaded', "schedule": {"file": {"glob": "in/*", "stable_for": "1s"}}},
            hook={"command": "true", "schedule": {"webhook": {"secret": "${env:HOOK}"}}},
            unset={"command": "true", "schedule": {"webhook": {"secret": "${env:NOT_SET}"}}},
            far={"external": {}},
            silent={"external": {"within": "1s"}, "schedule": "every 2s"},
        )
        (tmp_path / "in" / "a.csv").write_text("first")
        node = site.serve(roles="scheduler,worker,web", port=(port := free_port()), env={"HOOK": "s3cret"})
        site.view_of(node)
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
            assert client.post("/hooks/hook", headers={"Authorization": "Bearer s3cret"}).status_code == 202
            url = Duly(tmp_path)("ping-url", "far", "--db", store_url).stdout.strip()
            assert client.get(httpx.URL(url).path).text == "OK"

        assert [site.ended(task).state for task in ("load", "hook", "far")] == ["succeeded"] * 3
        assert site.lines("loaded") == ["first"]
        assert (
            wait_for(lambda: site.runs("silent", state="missed"), "the silence to be noticed")[0].reason == "no_report"
        )
        assert "unset" in next(found.cause for found in site.doctor() if found.check == "bad_trigger")
        node.terminate()
        wait_for(lambda: node.status is not None, "the node to stop")
        assert (node.status, "Traceback" in node.log) == (0, False)
