"""What an alert says. It is plain text throughout."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from duly.model.settings import Settings

Tone = Literal["failure", "warning", "success", "info"]

LOG_LINES = 20
_LONGEST_LINE = 300
_LONGEST_CAUSE = 2000
_MOST_LISTED = 50
_TONES: dict[str, Tone] = {"failure": "failure", "reminder": "failure", "recovery": "success", "success": "success"}
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]+")


class Message(NamedTuple):
    subject: str
    body: str
    tone: Tone
    line: str
    """All that matters on one line, for the event log."""


class Facts(NamedTuple):
    kind: str
    subject: str
    task: str
    cause: str
    raised: str
    due: str | None = None
    node: str | None = None
    run_id: int | None = None
    log: Sequence[str] = ()


def one_line(text: str, longest: int = _LONGEST_LINE) -> str:
    """So that a job's output can pass neither for a header nor for another entry of the log."""
    line = _CONTROLS.sub(" ", _COLOURS.sub("", text[: 4 * longest])).rstrip()
    return line if len(line) <= longest else f"{line[: longest - 1]}…"


def console_address(settings: Settings) -> str:
    if settings.public_url:
        return settings.public_url.rstrip("/")
    host = {"0.0.0.0": "127.0.0.1", "": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    return f"http://[{host}]:{settings.port}" if ":" in host else f"http://{host}:{settings.port}"


def about(facts: Facts, console: str) -> Message:
    link = f"{console}/runs/{facts.run_id}" if facts.run_id else console
    given = {"Task": facts.task, "Due": facts.due, "Cause": facts.cause, "Node": facts.node, "Raised": facts.raised}
    fields = [f"{name}: {one_line(value, _LONGEST_CAUSE)}" for name, value in given.items() if value]
    parts = ["\n".join(fields), link]
    if lines := [line for entry in facts.log for line in entry.splitlines()][-LOG_LINES:]:
        parts.append("\n".join(["The end of its log:", *(f"  | {one_line(line)}" for line in lines)]))
    subject = one_line(facts.subject)
    line = " | ".join([subject, *map(one_line, fields), link])
    return Message(f"[Duly] {subject}", "\n\n".join(parts), _TONES.get(facts.kind, "warning"), line)


def summary(all_facts: Sequence[Facts], console: str) -> Message:
    """One message in place of many."""
    kinds = Counter(facts.kind for facts in all_facts)
    subject = f"{len(all_facts):,} alerts: {', '.join(f'{count:,} {kind}' for kind, count in kinds.most_common())}"
    tones = {_TONES.get(kind, "warning") for kind in kinds}
    tone: Tone = "failure" if "failure" in tones else "warning" if "warning" in tones else "success"
    bad_first = sorted(all_facts, key=lambda facts: _TONES.get(facts.kind) == "success")
    lines = [
        one_line(f"{facts.subject}: {facts.cause}") + (f" {console}/runs/{facts.run_id}" if facts.run_id else "")
        for facts in bad_first[:_MOST_LISTED]
    ]
    if len(all_facts) > _MOST_LISTED:
        lines.append(f"And {len(all_facts) - _MOST_LISTED:,} more. The console has them all: {console}")
    body = "\n".join(["These came too fast to be sent one by one.", "", *lines])
    return Message(f"[Duly] {subject}", body, tone, subject)


def trial(channel: str, sender: str, machine: str) -> Message:
    line = one_line(f"A test of the channel {channel}, sent by {sender} from {machine}. Alerts will come this way.")
    return Message(f"[Duly] A test of {one_line(channel)}", line, "info", line)
