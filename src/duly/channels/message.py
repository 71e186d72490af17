"""Builds the text of alerts. It is plain text throughout."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from duly.model.settings import Settings
from duly.text import plural

Severity = Literal["failure", "warning", "success", "info"]

LOG_LINES = 20
_MAX_LINE = 300
_MAX_CAUSE = 2000
_MAX_LISTED = 50
_BY_KIND: dict[str, Severity] = {
    "failure": "failure",
    "reminder": "failure",
    "recovery": "success",
    "success": "success",
}
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]+")


class Message(NamedTuple):
    """An alert as it is sent."""

    subject: str
    body: str
    severity: Severity
    line: str
    """All that matters on one line, for the event log."""


class AlertDetails(NamedTuple):
    """What a message says about one alert, with its instants already formatted."""

    kind: str
    subject: str
    task: str
    cause: str
    raised: str
    due: str | None = None
    node: str | None = None
    run_id: int | None = None
    log: Sequence[str] = ()


def one_line(text: str, longest: int = _MAX_LINE) -> str:
    """Flatten and shorten text, so that a job's output cannot pass for a header or another log entry."""
    line = _CONTROLS.sub(" ", _COLOURS.sub("", text[: 4 * longest])).rstrip()
    return line if len(line) <= longest else f"{line[: longest - 1]}…"


def console_address(settings: Settings) -> str:
    """Return the base URL for links to the console."""
    if settings.public_url:
        return settings.public_url.rstrip("/")
    host = {"0.0.0.0": "127.0.0.1", "": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    return f"http://[{host}]:{settings.port}" if ":" in host else f"http://{host}:{settings.port}"


def for_alert(alert: AlertDetails, console: str) -> Message:
    """Build the message for one alert."""
    link = f"{console}/runs/{alert.run_id}" if alert.run_id else console
    given = {"Task": alert.task, "Due": alert.due, "Cause": alert.cause, "Node": alert.node, "Raised": alert.raised}
    fields = [f"{name}: {one_line(value, _MAX_CAUSE)}" for name, value in given.items() if value]
    parts = ["\n".join(fields), link]
    if lines := [line for entry in alert.log for line in entry.splitlines()][-LOG_LINES:]:
        parts.append("\n".join(["The end of its log:", *(f"  | {one_line(line)}" for line in lines)]))
    subject = one_line(alert.subject)
    line = " | ".join([subject, *map(one_line, fields), link])
    return Message(f"[Duly] {subject}", "\n\n".join(parts), _BY_KIND.get(alert.kind, "warning"), line)


def summary(alerts: Sequence[AlertDetails], console: str) -> Message:
    """Build one message in place of many."""
    kinds = Counter(alert.kind for alert in alerts)
    subject = f"{plural(len(alerts), 'alert')}: {', '.join(f'{count:,} {kind}' for kind, count in kinds.most_common())}"
    severities = {_BY_KIND.get(kind, "warning") for kind in kinds}
    severity: Severity = "failure" if "failure" in severities else "warning" if "warning" in severities else "success"
    bad_first = sorted(alerts, key=lambda alert: _BY_KIND.get(alert.kind) == "success")
    lines = [
        one_line(f"{alert.subject}: {alert.cause}") + (f" {console}/runs/{alert.run_id}" if alert.run_id else "")
        for alert in bad_first[:_MAX_LISTED]
    ]
    if len(alerts) > _MAX_LISTED:
        lines.append(f"And {len(alerts) - _MAX_LISTED:,} more. The console has them all: {console}")
    body = "\n".join(["These came too fast to be sent one by one.", "", *lines])
    return Message(f"[Duly] {subject}", body, severity, subject)


def trial(channel: str, sender: str, machine: str) -> Message:
    """Build the message that tests a channel."""
    line = one_line(f"A test of the channel {channel}, sent by {sender} from {machine}. Alerts will come this way.")
    return Message(f"[Duly] A test of {one_line(channel)}", line, "info", line)
