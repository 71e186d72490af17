"""Alert channels, and the settings that choose which events go to them."""

import re
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, model_validator

from duly.errors import BadValue
from duly.model.schedules.fields import one_of
from duly.model.validation.fields import Definition, TimeOfDay, ZoneName, one_or_many, or_just
from duly.model.validation.names import Name

Event = Literal[
    "failure", "every_failure", "reminder", "recovery", "success", "warning", "cancelled", "missed", "unserved",
]  # fmt: skip
AlertKind = Literal[
    "failure", "reminder", "recovery", "success", "cancelled", "missed", "unserved", "breach", "prediction",
    "warning", "approval", "report",
]  # fmt: skip
Medium = Literal["mail", "url", "event_log"]

_Events = Annotated[tuple[Annotated[Event, one_of(*get_args(Event))], ...], one_or_many(Event)]
_HOST_AND_PORT = re.compile(r"\[?([\w.:-]+?)\]?:([0-9]{1,5})")


class Notify(Definition):
    """Which channels get alerts, and for which events."""

    to: Annotated[tuple[Name, ...], one_or_many(str)] = ("default",)
    """The channels. An empty list notifies nobody."""
    on: _Events = ("failure", "reminder", "recovery", "missed", "unserved")
    """The events that raise an alert. An expectation's own `notify` needs no entry here."""


NotifyField = Annotated[Notify, or_just("to", Notify | str | list[str])]


# These messages never quote the value: it may hold a password.
def _mail_url(text: str) -> str:
    if not text.strip().lower().startswith(("mailto://", "mailtos://", "${")):
        raise BadValue("this must be a mail URL, such as mailtos://user:password@smtp.example.com?to=ops@example.com")
    return text.strip()


def _any_url(text: str) -> str:
    if not re.match(r"\s*([\w+.-]+://|\$\{)", text):
        raise BadValue("this must be an Apprise URL, such as json://localhost:9000/alerts")
    return text.strip()


def syslog_address(text: str) -> str | tuple[str, int]:
    """Parse a socket's path or `host:port` into the address that SysLogHandler takes."""
    if text.startswith("/") and "\0" not in text:
        return text
    if (found := _HOST_AND_PORT.fullmatch(text)) and 0 < int(found[2]) < 2**16:
        return found[1], int(found[2])
    raise BadValue("event_log must be true, false, a socket's path such as /dev/log, or a host and port: logs:514")


def _event_log(value: bool | str) -> bool | str:
    if isinstance(value, str) and "${" not in value:
        syslog_address(value)
    return value


class ReportSpec(Definition):
    """The daily report of a channel. It is also sent when all is well."""

    at: TimeOfDay
    """The local time at which it is sent. It covers the time since the last one."""
    timezone: ZoneName | None = None
    """The time zone of `at`. By default the zone of the machine on which the channel is saved."""
    projects: Annotated[tuple[Name, ...], one_or_many(str)] = ()
    """Report on these projects only."""


class ChannelSpec(Definition):
    """Where alerts go. Each delivery method is tried and retried separately."""

    mail: Annotated[str, AfterValidator(_mail_url)] | None = None
    """A mail server and recipients, as `mailtos://user:password@smtp.example.com?to=ops@example.com`."""
    url: Annotated[str, AfterValidator(_any_url)] | None = None
    """Any Apprise URL."""
    event_log: Annotated[bool | str, AfterValidator(_event_log)] = False
    """True for the system's own log; or a syslog socket's path, or `host:port` for UDP."""
    report: Annotated[ReportSpec, or_just("at", ReportSpec | str)] | None = None
    """Send the report here every day. A text is the time of day."""

    @model_validator(mode="after")
    def _check_any_transport(self) -> Self:
        if not self.media():
            raise BadValue("a channel needs 'mail', 'url' or 'event_log'")
        return self

    def media(self) -> list[Medium]:
        return [medium for medium in get_args(Medium) if getattr(self, medium)]
