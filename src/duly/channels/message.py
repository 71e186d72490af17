"""Builds the text of alerts. It is plain text throughout."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from duly.text import plural

Severity = Literal["failure", "warning", "success", "info"]

LOG_LINES = 20
_MAX_LINE = 300
_MAX_CAUSE = 2000
_MAX_LISTED = 50
_MAX_SUMMARY = _MAX_CAUSE + LOG_LINES * _MAX_LINE  # no longer than the message that tests a channel
_SHORTEST_CAUSE = 20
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
    abridge: Callable[[int], str] | None = None
    """Writes the body in at most this many characters, leaving out what matters least."""

    def cut(self, longest: int) -> str:
        return self.abridge(longest) if self.abridge else shorten(self.body, longest)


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


def shorten(text: str, longest: int) -> str:
    """Cut text to a length. The mark is ASCII, since any other character halves what an SMS holds."""
    return text if len(text) <= longest else f"{text[: max(longest - 3, 0)]}..."[:longest]


def for_alert(alert: AlertDetails, console: str | None) -> Message:
    """Build the message for one alert. Without a console, a command takes the place of the link."""
    if alert.kind == "report":
        return _for_report(alert, console)
    link = _link(alert.run_id, console)
    given = {"Task": alert.task, "Due": alert.due, "Cause": alert.cause, "Node": alert.node, "Raised": alert.raised}
    fields = [f"{name}: {one_line(value, _MAX_CAUSE)}" for name, value in given.items() if value]
    log = [
        f"  | {one_line(line)}" for line in [line for entry in alert.log for line in entry.splitlines()][-LOG_LINES:]
    ]
    head = "\n".join([*fields, "", link])
    bodies = ["\n".join([head, "", "The end of its log:", *log[first:]]) for first in range(len(log))] + [head]

    def abridge(longest: int) -> str:
        fitting = (body for body in bodies if len(body) <= longest)
        return next(fitting, None) or _with_link(one_line(alert.cause, _MAX_CAUSE), link, longest)

    subject = one_line(alert.subject)
    line = " | ".join([subject, *map(one_line, fields), link])
    return Message(f"[Duly] {subject}", bodies[0], _BY_KIND.get(alert.kind, "warning"), line, abridge)


def _for_report(alert: AlertDetails, console: str | None) -> Message:
    """A report's first line gives the status, and what needs a person follows, so it is cut from its end."""
    lines, link = [one_line(line, _MAX_CAUSE) for line in alert.cause.split("\n")], console or "duly report"
    whole = "\n".join([*lines, "", link])
    shorter = ["\n".join([*lines[:count], "...", link]) for count in range(len(lines) - 1, 0, -1)]

    def abridge(longest: int) -> str:
        return next((body for body in (whole, *shorter) if len(body) <= longest), None) or _with_link(
            lines[0], link, longest
        )

    severity: Severity = "warning" if "Needs a person" in lines else "info"
    line = " | ".join(filter(None, [alert.subject, *lines[1:], link]))
    return Message(f"[Duly] {alert.subject}", abridge(_MAX_SUMMARY), severity, one_line(line, _MAX_CAUSE), abridge)


def summary(alerts: Sequence[AlertDetails], console: str | None) -> Message:
    """Build one message in place of many."""
    kinds = Counter(alert.kind for alert in alerts)
    subject = f"{plural(len(alerts), 'alert')}: {', '.join(f'{count:,} {kind}' for kind, count in kinds.most_common())}"
    severities = {_BY_KIND.get(kind, "warning") for kind in kinds}
    severity: Severity = "failure" if "failure" in severities else "warning" if "warning" in severities else "success"
    listed = sorted(alerts, key=lambda alert: _BY_KIND.get(alert.kind) == "success")[:_MAX_LISTED]
    causes = [one_line(f"{alert.subject}: {alert.cause}") for alert in listed]
    lines = [
        f"{cause} {_link(alert.run_id, console)}" if alert.run_id else cause
        for alert, cause in zip(listed, causes, strict=True)
    ]
    link = _link(None, console)

    def listing(count: int) -> str:
        rest = [f"And {len(alerts) - count:,} more. See them all: {link}"] if count < len(alerts) else []
        return "\n".join(["These came too fast to be sent one by one.", "", *lines[:count], *rest])

    def abridge(longest: int) -> str:
        fitting = (body for body in map(listing, range(len(lines), 0, -1)) if len(body) <= longest)
        return next(fitting, None) or _with_link(causes[0], link, longest)

    return Message(f"[Duly] {subject}", abridge(_MAX_SUMMARY), severity, subject, abridge)


def trial(channel: str, sender: str, machine: str) -> Message:
    """Build the message that tests a channel. It is as long as the longest alert, so that a size limit shows now."""
    line = one_line(
        f"A test of the channel {channel}, sent by {sender} from {machine}. Alerts will arrive like this one."
    )
    filler = [f"  | {'sample log line, ' * 6}{number}" for number in range(1, 91)]
    body = "\n".join([line, "", "What follows makes this message as long as the longest alert.", *filler])
    return Message(f"[Duly] A test of {one_line(channel)}", body, "info", line)


def _link(run_id: int | None, console: str | None) -> str:
    if console:
        return f"{console}/runs/{run_id}" if run_id else console
    return f"duly show --run {run_id}" if run_id else "duly alerts"


def _with_link(cause: str, link: str, longest: int) -> str:
    """Return the start of the cause with the whole link, or the cause alone if the link leaves too little space."""
    space = longest - len(link) - 1
    return f"{shorten(cause, space)} {link}" if space >= min(len(cause), _SHORTEST_CAUSE) else shorten(cause, longest)
