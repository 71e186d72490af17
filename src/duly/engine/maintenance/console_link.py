"""Chooses the console that an alert links to."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from duly.model.settings import Settings
from duly.store import nodes
from duly.store.transaction import Tx


def console_url(tx: Tx, settings: Settings) -> str | None:
    """Return this node's `public_url`, or else the address of a live console, or None if there is none."""
    if settings.public_url:
        return settings.public_url.rstrip("/")
    ranked = [
        (node.state == "leaving", _is_loopback(url), not url.startswith("https:"), node.host != settings.machine, url)
        for node in nodes.alive(tx, tx.now)
        if (url := node.console_url)
    ]
    return min(ranked)[-1] if ranked else None


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
