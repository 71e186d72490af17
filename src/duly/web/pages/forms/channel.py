"""The form of a channel. It shows the mail URL as a server, a login and recipients."""

from functools import partial
from typing import Any
from urllib.parse import unquote

from duly.errors import InvalidDefinition, Problem
from duly.web.pages.forms import urls
from duly.web.pages.forms.field import Field
from duly.web.pages.forms.form import Data, Form

_SECURITY = {
    "starttls": "STARTTLS, usually port 587",
    "ssl": "TLS, usually port 465",
    "insecure": "None, usually port 25",
}
_OWN_OPTIONS = ("to", "from", "mode")
_part = partial(Field, model=None)
_of_server = partial(_part, shown_if="mail.by=server")


class ChannelForm(Form):
    def expand(self, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        log = data.get("event_log")
        log = {"to": "system"} if log in (True, "true") else {"to": "address", "address": log} if log else {}
        return {**data, "mail": _mail_fields(data.get("mail")), "event_log": log, "written": data}

    def collapse(self, data: Data, changed: set[str]) -> Data:
        written, keys = data.pop("written"), {path.partition(".")[0] for path in changed}
        for key, build in (("mail", _mail_url), ("event_log", _event_log)):
            data[key] = build(data.get(key) or {}) if key in keys else written.get(key)
        return {key: value for key, value in data.items() if value is not None}


def _mail_fields(url: object) -> Data:
    if not url:
        return {}
    parts = urls.split(url)
    pairs = [pair for pair in parts["query"].split("&") if pair] if parts else []
    options = {key: unquote(value) for key, _, value in (pair.partition("=") for pair in pairs)}
    # These say in another way what the fields would show as empty.
    if (
        not parts
        or parts["path"]
        or parts["scheme"] not in ("mailto", "mailtos")
        or options.keys() & {"smtp", "user", "pass"}
    ):
        return {"by": "url", "url": url}
    return {
        **parts,
        "by": "server",
        "url": url,
        "security": options.get("mode") or ("starttls" if parts["scheme"] == "mailtos" else "insecure"),
        "to": [each.strip() for each in options.get("to", "").split(",") if each.strip()],
        "from": options.get("from"),
        "others": [pair for pair in pairs if pair.partition("=")[0] not in _OWN_OPTIONS],
    }


def _mail_url(mail: Data) -> str | None:
    if mail.get("by") != "server":
        return _required(mail, "mail", "url", "give the mail URL") if mail.get("by") else None
    _required(mail, "mail", "host", "give the name of the mail server")
    urls.check_address(mail, "mail")
    to = ",".join(_required(mail, "mail", "to", "give at least one address"))
    security = mail.get("security", "starttls")
    options = {"to": to, "from": mail.get("from"), "mode": "ssl" if security == "ssl" else None}
    query = [f"{key}={urls.encoded(value, '@,')}" for key, value in options.items() if value]
    scheme = "mailto" if security == "insecure" else "mailtos"
    return urls.join({**mail, "scheme": scheme, "query": "&".join([*query, *mail.get("others", ())])})


def _event_log(log: Data) -> object:
    if log.get("to") == "address":
        return _required(log, "event_log", "address", "give a socket's path, or a host and port")
    return True if log.get("to") else None


def _required(values: Data, key: str, inner: str, message: str) -> Any:
    if not values.get(inner):
        raise InvalidDefinition([Problem(message, f"{key}.{inner}")])
    return values[inner]


CHANNEL = ChannelForm(
    [
        _part(
            "mail.by",
            "Mail",
            "choice",
            wide=True,
            options={"": "No mail", "server": "Through a mail server", "url": "By a mail URL"},
        ),
        _of_server("mail.host", "Mail server", example="smtp.example.com"),
        _of_server("mail.to", "Recipients", "list", "ops@example.com, ann@example.com"),
        _of_server("mail.security", "Encryption", "choice", options=_SECURITY),
        _of_server("mail.port", "Port", "number", "The usual one"),
        _of_server("mail.user", "User"),
        _of_server(
            "mail.password", "Password", "secret", hint="`${env:NAME}` or `${file:PATH}` keeps it out of the store."
        ),
        _of_server("mail.from", "Sender", example="duly@example.com"),
        _part("mail.url", "Mail URL", example="${env:ALERT_MAIL_URL}", wide=True, shown_if="mail.by=url"),
        _part(
            "url",
            "URL",
            example="json://hooks.example.com/alerts",
            wide=True,
            hint="Any Apprise URL, such as one for Slack, Teams or a webhook.",
        ),
        _part(
            "event_log.to",
            "Event log",
            "choice",
            options={"": "No event log", "system": "The system's own", "address": "A syslog address"},
        ),
        _part("event_log.address", "Syslog address", example="logs.example.com:514", shown_if="event_log.to=address"),
    ]
)
