"""Putting a report into the outbox, on request or once a day for each channel that has a `report`."""

from typing import NamedTuple

from duly.model.alerts.notify import ReportSpec
from duly.store.alerts import alert_state
from duly.store.definitions import shared_definitions
from duly.store.transaction import Tx
from duly.text import format_instant
from duly.timing.instants import Micros
from duly.transitions.alerts import alerts, limits
from duly.transitions.alerts.alerts import Alert
from duly.transitions.definitions import catalog
from duly.transitions.report import text
from duly.transitions.report.items import Findings


class DueReport(NamedTuple):
    channel: str
    spec: ReportSpec
    since: Micros
    due_at: Micros


def post(tx: Tx, now: Micros, channel: str, findings: Findings, timezone: str | None) -> None:
    since, until = (format_instant(at, timezone, short=True) for at in (findings.since, findings.until))
    headline = text.headline(len(findings.needs_attention), len(findings.warnings))
    lines = [f"{headline}. From {since} to {until}."]
    lines += text.body(findings.needs_attention, findings.warnings, findings.overruled)
    lines += ["", text.counts_line(findings.counts, complete=findings.counts_complete)]
    alerts.post(tx, now, [Alert("report", "", "", f"Report: {headline}", "\n".join(lines), None, [channel])])


def due(tx: Tx, now: Micros) -> list[DueReport]:
    """Return the daily reports whose time has come. After an outage, one report covers all of it."""
    specs = {name: channel.report for name, channel in catalog.current(tx).channels.items() if channel.report}
    known = alert_state.cooldowns(tx, "report", specs)
    found = []
    for name, spec in specs.items():
        due_at, last_sent = _last_until(spec, now), known.get(name)
        # The state holds when the last report was made. The first is the first whose time comes after the saving.
        if due_at > (last_sent or shared_definitions.changed_at(tx, "channel", name) or now):
            found.append(DueReport(name, spec, min(last_sent or due_at, _last_until(spec, due_at - 1)), due_at))
    return found


def post_daily(tx: Tx, now: Micros, report: DueReport, findings: Findings) -> None:
    """Post a daily report, unless another node has."""
    if alert_state.advance(tx, "report", report.channel, report.due_at, findings.until):
        post(tx, now, report.channel, findings, report.spec.timezone)


def _last_until(spec: ReportSpec, at: Micros) -> Micros:
    return limits.last_deadline(at, spec.at, spec.timezone or "UTC")
