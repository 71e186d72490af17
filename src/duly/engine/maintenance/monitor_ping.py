"""Pings an outside monitor while the node is healthy, because a dead node cannot send an alert."""

import logging
from collections.abc import Callable

from duly.channels.delivery import call_with_timeout, resolved_url
from duly.model.secrets import Secrets
from duly.model.settings import Settings

log = logging.getLogger(__name__)

_TIMEOUT = 5.0
_RETRY_AFTER = 5.0


class MonitorPing:
    """Fetches `heartbeat_url` at an interval, and logs when that starts or stops failing."""

    def __init__(self, settings: Settings, is_healthy: Callable[[], bool]) -> None:
        self._url = settings.heartbeat_url or ""
        self._interval = settings.heartbeat_every.total_seconds()
        self._is_healthy = is_healthy
        self._past_first_step = False
        self._error: str | None = None

    def step(self) -> float:
        # A node that has only just started looks healthy, even one that fails and is restarted over and over.
        if not self._past_first_step:
            self._past_first_step = True
            return min(self._interval, 1.0)
        return self._interval if self._is_healthy() and self._ping() else min(self._interval, _RETRY_AFTER)

    def _ping(self) -> bool:
        secrets = Secrets()
        try:
            status = call_with_timeout(_TIMEOUT, lambda: _fetch(resolved_url(self._url, secrets)))
            error = None if 200 <= status < 300 else f"it answered with status {status}"
        except Exception as raised:  # a bad URL raises errors that are no HTTPError
            error = secrets.mask(str(raised) or repr(raised))
        if error and error != self._error:
            log.warning("heartbeat_url cannot be fetched, so its monitor may report this node as dead: %s", error)
        elif self._error and not error:
            log.info("heartbeat_url answers again.")
        self._error = error
        return error is None


def _fetch(url: str) -> int:
    import httpx

    from duly.execution.actions.tls import client_context

    # httpx follows no redirect unless asked. Streaming leaves the body unread, however large it is.
    with httpx.stream("GET", url, timeout=_TIMEOUT, follow_redirects=True, verify=client_context()) as response:
        return response.status_code
