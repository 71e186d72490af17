"""Naming the sessions that keep locks in the store."""

from duly.store.dialects.base import OpenTransaction
from duly.store.transaction import Tx
from duly.text import format_micros
from duly.timing.instants import SECOND


def describe(tx: Tx, seconds: float) -> list[str]:
    """Describe the sessions that may have held locks for so long, oldest first."""
    return [_describe(each) for each in tx.dialect.long_transactions(tx.raw, seconds)]


def _describe(session: OpenTransaction) -> str:
    facts = [f"user {session.user}"]
    if session.application:
        facts.append(f"application {session.application}")
    if session.address:
        facts.append(f"from {session.address}")
    if session.seconds is not None:
        facts.append(f"open for {format_micros(round(session.seconds) * SECOND)}")
    return f"the session with pid {session.pid} ({', '.join(facts)})"
