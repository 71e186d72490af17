"""Sends messages by one transport of a channel, under a hard timeout."""

import re
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import NamedTuple, TypeVar

from duly.channels.message import Message, one_line
from duly.model.alerts.notify import ChannelSpec
from duly.model.secrets import Secrets
from duly.text import error_words, format_elapsed

T = TypeVar("T")
TIMEOUT = 30.0
_TOKEN = re.compile(r"(?<=[/=:@])[\w%~+-]{12,}(?=[/?&#:@]|$)")


class DeliveryResult(NamedTuple):
    """Whether a delivery succeeded, and what the server said."""

    ok: bool
    text: str
    final: bool = False
    """Trying again would do harm."""


def deliver(channel: ChannelSpec, via: str, messages: Sequence[Message], timeout: float = TIMEOUT) -> DeliveryResult:
    """Send the messages. It never raises, and the result has its secrets masked."""
    secrets = Secrets()
    try:
        result = call_with_timeout(timeout, lambda: _send(getattr(channel, via), via, messages, secrets))
    except Exception as error:  # any of Apprise's many services may raise anything
        result = DeliveryResult(False, f"{error_words(error)}.")
    hint = f" {secrets.login_hint}." if secrets.login_hint and not result.ok else ""
    return result._replace(text=one_line(secrets.mask(result.text), 1000) + hint)


def _send(address: str | bool, via: str, messages: Sequence[Message], secrets: Secrets) -> DeliveryResult:
    if via == "event_log":
        from duly.channels import event_log

        place = secrets.resolve(address) if isinstance(address, str) else None
        return DeliveryResult(True, event_log.write(place, messages))
    from duly.channels import services

    (message,) = messages
    return DeliveryResult(*services.notify(resolved_url(str(address), secrets), message))


def resolved_url(written: str, secrets: Secrets) -> str:
    """Resolve a URL's secrets and mask its tokens, which errors quote without the rest of the URL."""
    url = secrets.resolve_url(written).strip()
    secrets.remember_password(url)
    for token in _TOKEN.findall(url):
        secrets.remember(token)
    return url


def call_with_timeout(seconds: float, work: Callable[[], T]) -> T:
    """Call `work` in a daemon thread, which unlike a pool's does not keep the process from ending.

    A socket's timeout covers one read and no name look-up, so a very slow server could block the call forever.
    """
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    thread = threading.Thread(target=run, name="duly-send", daemon=True)
    thread.start()
    thread.join(seconds)
    if not future.done():
        raise TimeoutError(f"No answer within {format_elapsed(seconds)}.")
    return future.result()
