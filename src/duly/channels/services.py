"""Sends mail and messages to every other service, through Apprise."""

import logging
import re
import ssl

import apprise

from duly.channels.apprise_log import captured_log
from duly.channels.message import Message
from duly.channels.size_limits import fit

_SERVER_SAID = ("Socket Exception: ", "Response Details:", "Notification Exception: ")
_MAY_BE_TOO_LONG = re.compile(r"error=4(00|13|14|22)\b|\(552, ")
_ERROR_NUMBER = re.compile(r"\[Errno -?\d+\] ")
_PYTHON_WRAPPING = re.compile(
    r"HTTPS?ConnectionPool\(.*Failed to (?:establish a new connection|resolve .* \()(?:: )?([^'\")]+).*"
)
_SHORT = 480
_UNTRUSTED = "CERTIFICATE_VERIFY_FAILED"


def notify(url: str, message: Message) -> tuple[bool, str, bool]:
    """Send a message. Returns whether it went, the server's reply, and whether only some recipients got it."""
    ok, text, partly = _send(url, message)
    trust = ssl.get_default_verify_paths()
    authorities = None
    # Apprise's HTTP requests trust certifi's list alone, which lacks a company's own authority.
    if not (ok or partly) and _UNTRUSTED in text and (authorities := trust.cafile or trust.capath):
        ok, text, partly = _send(url, message, authorities)
    # Only the server knows the limit of a webhook or a mail relay.
    if not (ok or partly) and _MAY_BE_TOO_LONG.search(text) and len(message.body.encode(errors="replace")) > _SHORT:
        ok, text, partly = _send(url, message, authorities, _SHORT)
        text += " The server refused the full message, so it was shortened." if ok else ""
    if not ok and _UNTRUSTED in text:
        text += " If the server is yours, add its authority to the system's store, or name it in SSL_CERT_FILE."
    if not ok and url.startswith("mailto") and "'ascii' codec can't encode" in text:  # it quotes part of the password
        text = "The mail client can send only ASCII in a user name, password or address. Choose one without accents."
    return ok, text, partly


def _send(
    url: str, message: Message, authorities: str | None = None, most: int | None = None
) -> tuple[bool, str, bool]:
    with captured_log() as records:
        # With a time-out of its own, Apprise sends from a pool whose threads keep the process from ending.
        asset = apprise.AppriseAsset(async_mode=False, service_timeout=0)
        asset.app_id = asset.app_desc = "Duly"
        service = apprise.Apprise.instantiate(url, asset, suppress_exceptions=False)
        if service is None:
            return False, "Apprise cannot read this URL, or knows no such service. Check its scheme and host.", False
        if "redirect=" not in url:  # a redirected POST arrives as an empty GET, and would count as delivered
            service.redirects = False
        if authorities:
            service.verify_certificate = authorities  # type: ignore[assignment]  # handed to requests as `verify`
        splits = service.overflow_mode == apprise.OverflowMode.SPLIT and most is None
        title, body = (message.subject, message.body) if splits else fit(message, service, most)
        sender = apprise.Apprise(service, asset=asset)
        # Declaring the format makes Apprise escape the text for services that read HTML or Markdown.
        ok = bool(sender.notify(body, title, message.severity, body_format=apprise.NotifyFormat.TEXT))
    said = [(record.levelno, record.getMessage()) for record in records]
    sent = [text for level, text in said if level == logging.INFO and text.startswith("Sent ")]
    errors = [
        _ERROR_NUMBER.sub("", text.removeprefix(_SERVER_SAID[0]))
        for level, text in said
        if level >= logging.WARNING or text.startswith(_SERVER_SAID)
    ]
    errors = [_PYTHON_WRAPPING.sub(r"\1", text) for text in errors]
    text = "; ".join(part.rstrip(".") for part in dict.fromkeys(sent if ok else [*errors, *sent]))
    return ok, f"{text or ('Accepted' if ok else 'Refused, with no reason given')}.", bool(sent) and not ok
