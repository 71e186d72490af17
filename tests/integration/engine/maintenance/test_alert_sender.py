import logging
import socket
import subprocess
import sys
from contextlib import closing

import pytest

from duly.engine.maintenance.alert_sender import AlertSender
from duly.errors import Forbidden, NotFound, Refused
from duly.model.permissions import Actor
from duly.store.alerts import outbox
from duly.store.alerts.outbox import Destination
from duly.transitions.alerts import deliveries
from tests.support.receivers import Syslog
from tests.support.waiting import wait_for


def fails(world, channel=None, **fields):
    world.save({"channels": {"default": channel}} if channel else {}, job={})
    world.run("job")
    world.finish(world.claim(), "failed", **fields)
    return AlertSender(world.store, world.settings)


def standing(world):
    return {alert.via: alert.state for alert in world.alerts()}


@pytest.fixture
def refusing():
    """An address of our own at which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def test_mail_and_event_log_of_one_channel_are_retried_apart(world, smtp, syslog):
    smtp.refusal = "451 Try later"
    courier = fails(world, {"mail": smtp.url, "event_log": syslog.address})
    courier.flush()
    assert standing(world) == {"mail": "pending", "event_log": "delivered"}
    assert "451" in world.alerts(undelivered=True)[0].error
    smtp.refusal = None
    courier.flush()
    assert smtp.mails == []
    world.after("15s")
    courier.flush()
    assert (smtp.subjects, world.alerts(undelivered=True)) == (["job failed"], [])
    (entry,) = syslog.entries
    assert entry.startswith("<27>duly: job failed | Task: job | Due: ")


@pytest.mark.slow
def test_an_alert_is_given_up_visibly_and_can_be_sent_again_or_dismissed(world, web):
    web.status = 503
    courier = fails(world, {"url": f"json://{web.address}/in"})
    for _ in range(deliveries.MAX_TRIES + 2):
        courier.flush()
        world.after("1h")
    (alert,) = world.alerts(undelivered=True)
    assert (alert.state, alert.tries, len(web.requests)) == ("failed", 30, 30)
    assert any("503" in found.cause for found in world.doctor() if found.check == "undelivered_alerts")
    world.dismiss_alerts(all=True)
    assert "undelivered_alerts" not in [found.check for found in world.doctor()]
    web.status = 200
    world.resend_alerts(alert.id)
    courier.flush()
    assert standing(world) == {"url": "delivered"}
    with pytest.raises(Refused, match="was delivered"):
        world.resend_alerts(alert.id)


@pytest.mark.slow
def test_a_hanging_server_holds_up_no_other_and_is_tried_again(sqlite_world, smtp, web):
    world, web.dripping = sqlite_world, True
    fails(world, {"mail": smtp.url, "url": f"json://{web.address}/in"})
    courier = AlertSender(world.store, world.settings, timeout=4)
    courier.step()
    wait_for(lambda: standing(world)["mail"] == "delivered")
    assert world.alerts(undelivered=True)[0].error is None
    courier.flush()
    assert world.alerts(undelivered=True)[0].error == "No answer within 4s."
    web.dripping = False
    world.after("15s")
    courier.flush()
    assert standing(world) == {"mail": "delivered", "url": "delivered"}


@pytest.mark.slow
def test_a_hanging_server_does_not_keep_the_process_from_ending(web):
    web.dripping = True
    script = f"""
import threading
from duly.channels import delivery, message, services
from duly.model.alerts.notify import ChannelSpec
channel = ChannelSpec(url="json://{web.address}/in")
threading.Thread(target=delivery.deliver, args=(channel, "url", [message.trial("a", "b", "c")]), daemon=True).start()
input()
"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE) as process:
        try:
            wait_for(lambda: web.requests)
            process.communicate(b"\n", timeout=20)
        finally:
            process.kill()
    assert process.returncode == 0


def test_an_alert_that_a_dead_node_had_taken_goes_out_when_its_lease_ends(world, smtp):
    courier = fails(world, {"mail": smtp.url})
    with world.store.write() as tx:
        assert outbox.take(tx, tx.now, Destination("default", "mail"), 1, tx.now + deliveries.LEASE)
    courier.flush()
    assert smtp.mails == []
    world.after("2m")
    courier.flush()
    assert smtp.subjects == ["job failed"]


@pytest.mark.slow
def test_nodes_that_deliver_at_the_same_time_send_each_alert_once(world, smtp):
    world.save({"channels": {"default": {"mail": smtp.url}}}, **{f"job{n}": {"schedule": "every 1h"} for n in range(9)})
    world.work("failed")
    couriers = [AlertSender(world.store, world.settings) for _ in range(3)]
    wait_for(lambda: [courier.step() for courier in couriers] and not world.alerts(undelivered=True))
    assert sorted(smtp.subjects) == [f"job{n} failed" for n in range(9)]


def test_users_text_adds_no_header_no_markup_and_no_log_entry(sqlite_world, smtp, syslog):
    text = "bad\r\nBcc: other@example.com\r\n\r\n<b>bold</b> 100%s \x1b[31mgrün"
    channel = {"mail": smtp.url, "url": f"{smtp.url}&format=html", "event_log": syslog.address}
    fails(sqlite_world, channel, message=text).flush()
    plain, rich = sorted(smtp.mails, key=lambda mail: mail.is_multipart())
    assert (plain.get_content_type(), plain["Bcc"], smtp.recipients) == ("text/plain", None, ["ops@example.com"] * 2)
    assert "Cause: bad Bcc: other@example.com <b>bold</b> 100%s grün" in plain.get_content()
    assert "&lt;b&gt;bold" in rich.get_body(["html"]).get_content()
    assert [entry.count("\n") for entry in syslog.entries] == [0]


def test_the_link_goes_to_the_public_address(sqlite_world, smtp):
    fails(sqlite_world, {"mail": smtp.url})
    settings = sqlite_world.settings.model_copy(update={"public_url": "https://ops.example.com/duly/"})
    AlertSender(sqlite_world.store, settings).flush()
    assert "https://ops.example.com/duly/runs/1" in smtp.mails[0].get_content()


def test_secrets_resolve_on_delivery_and_are_masked_in_errors(sqlite_world, web, monkeypatch, caplog):
    world, web.status = sqlite_world, 404
    caplog.set_level(logging.DEBUG)
    courier = fails(world, {"url": "${env:HOOK_URL}"})
    courier.flush()
    assert "HOOK_URL is not set" in world.alerts()[0].error
    monkeypatch.setenv("HOOK_URL", f"json://{web.address}/hooks/T0pS3cretT0ken99")
    world.after("1m")
    courier.flush()
    assert web.requests[0][1] == "/hooks/T0pS3cretT0ken99"
    assert "nothing at /hooks/***" in world.alerts()[0].error
    assert not [each for each in caplog.records if each.name.startswith(("duly", "apprise")) and "T0p" in each.message]


def test_a_redirect_that_would_drop_the_message_is_no_delivery(sqlite_world, web):
    fails(sqlite_world, {"url": f"json://{web.address}/moved"}).flush()
    assert "302" in sqlite_world.alerts(undelivered=True)[0].error


def test_one_bad_address_is_shown_and_the_others_are_not_mailed_again(sqlite_world, smtp):
    smtp.unknown = {"typo@example.com"}
    courier = fails(sqlite_world, {"mail": f"{smtp.url},typo@example.com"})
    courier.flush()
    sqlite_world.after("1h")
    courier.flush()
    (alert,) = sqlite_world.alerts()
    assert (alert.state, smtp.recipients) == ("failed", ["ops@example.com"])
    assert "No such mailbox" in alert.error


def test_a_channel_test_sends_a_real_message_and_reports_each_answer(sqlite_world, smtp, refusing, tmp_path):
    with closing(Syslog(udp=True)) as udp:
        good = {"mail": smtp.url, "event_log": udp.address}
        bad = {"mail": f"mailto://{refusing}?from=a@example.com", "url": "nosuch://x", "event_log": f"{tmp_path}/log"}
        sqlite_world.save({"channels": {"good": good, "bad": bad}})
        trial = sqlite_world.test_channel("good")
        wait_for(lambda: udp.entries)
    assert (trial.ok, trial.answers[0].answer) == (True, "Sent Email to ops@example.com.")
    assert smtp.subjects == ["A test of good"]
    trial = sqlite_world.test_channel("bad")
    assert not any(answer.ok for answer in (trial, *trial.answers))
    for answer, words in zip(trial.answers, ("refused", "no such service", "Cannot write to"), strict=True):
        assert words in answer.answer
    with pytest.raises(NotFound, match="Did you mean 'good'"):
        sqlite_world.test_channel("god")


def test_people_see_and_change_only_the_alerts_of_their_projects(sqlite_world, smtp):
    fails(sqlite_world, {"mail": smtp.url})
    (alert,) = sqlite_world.alerts("job")
    outsider = sqlite_world.acting_as(Actor("eve", "operator", frozenset({"finance"})))
    assert outsider.alerts() == []
    with pytest.raises(NotFound):
        outsider.dismiss_alerts(alert.id)
    with pytest.raises(Forbidden):
        outsider.test_channel("default")
    with pytest.raises(Forbidden):
        sqlite_world.acting_as(Actor("vic", "viewer")).dismiss_alerts(alert.id)


def test_old_alerts_are_pruned_and_those_given_up_are_kept_longer(world, smtp, syslog):
    courier = fails(world, {"mail": smtp.url, "event_log": syslog.address})
    world.save({"channels": {"default": {"mail": smtp.url}}})
    courier.flush()
    assert standing(world) == {"mail": "delivered", "event_log": "failed"}
    world.after("31d")
    courier.step()
    assert standing(world) == {"event_log": "failed"}
    world.after("60d")
    courier.step()
    assert standing(world) == {}
