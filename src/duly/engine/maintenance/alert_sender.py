"""Sends the alerts in the outbox, outside any transaction. Each destination has a thread, so none waits for another."""

import logging
import threading
from collections.abc import Collection, Sequence
from typing import NamedTuple

from duly.channels import delivery, message
from duly.channels.delivery import DeliveryResult
from duly.channels.message import AlertDetails, Message
from duly.engine.maintenance.console_link import console_url
from duly.errors import StoreUnavailable
from duly.model.alerts.notify import ChannelSpec
from duly.model.settings import Settings
from duly.store.alerts import alert_state, outbox
from duly.store.alerts.outbox import Destination
from duly.store.database import Store
from duly.store.definitions import tasks
from duly.store.tables.alerts import AlertRecord
from duly.store.transaction import Tx
from duly.text import format_instant
from duly.timing.instants import HOUR, SECOND, Micros, span
from duly.transitions.alerts import deliveries
from duly.transitions.definitions import catalog

log = logging.getLogger(__name__)

BURST = 20
PACE = 15 * SECOND
"""After a burst, a destination takes one message in this time. What waits beyond its allowance goes as one summary."""
_MAX_IN_SUMMARY = 10_000
_MAX_LOG_ENTRIES = 200
_MAX_KEPT = 100_000
_PRUNE_BATCH = 1000


class AlertBatch(NamedTuple):
    """Leased outbox rows for one destination, and the messages made from them."""

    destination: Destination
    channel: ChannelSpec | None
    rows: Sequence[AlertRecord]
    leased_until: Micros
    messages: list[Message]


class AlertSender:
    """Leases due alerts from the outbox, delivers them under a rate limit and records the results."""

    def __init__(self, store: Store, settings: Settings, *, timeout: float = delivery.TIMEOUT) -> None:
        self._store = store
        self._settings = settings
        self._timeout = timeout
        self._sending: dict[Destination, threading.Thread] = {}
        self._failing: set[Destination] = set()
        self._refilled_at: dict[Destination, Micros] = {}
        """When each destination will have its whole burst again."""
        self._pruned_at: Micros = 0

    def step(self) -> float:
        now = self._dispatch()
        if abs(now - self._pruned_at) >= HOUR and self._prune():
            return 0.05
        return 0.1 if self._sending else self._settings.poll.total_seconds()

    def flush(self) -> None:
        """Send what is due, once, and wait for the results. A destination that fails gets no further alerts."""
        self._failing = set()
        while True:
            self._dispatch(skip=self._failing)
            if not self._sending:
                return
            for thread in self._sending.values():
                thread.join()

    def _dispatch(self, skip: Collection[Destination] = ()) -> Micros:
        """Start a sending thread for each idle destination that has alerts waiting. Returns the store's time."""
        self._sending = {destination: thread for destination, thread in self._sending.items() if thread.is_alive()}
        with self._store.read() as tx:
            waiting = outbox.waiting(tx, tx.now)
        for destination, count in waiting.items():
            if destination in self._sending or destination in skip:
                continue
            size = self._batch_size(tx.now, destination, count)
            if size and (batch := self._take_batch(destination, size)):
                thread = threading.Thread(target=self._send, args=[batch], name="duly-alert", daemon=True)
                self._sending[destination] = thread
                thread.start()
        return tx.now

    def _batch_size(self, now: Micros, destination: Destination, waiting: int) -> int:
        """Return how many rows to send now, by a token bucket: none, one, or all as a summary."""
        if destination.via == "event_log":  # read by programs, which want every entry
            return _MAX_LOG_ENTRIES
        owed = min(max(self._refilled_at.get(destination, now) - now, 0), BURST * PACE)
        allowance = (BURST * PACE - owed) // PACE
        self._refilled_at[destination] = now + owed + (PACE if allowance else 0)
        return 0 if not allowance else 1 if waiting <= allowance else _MAX_IN_SUMMARY

    def _take_batch(self, destination: Destination, size: int) -> AlertBatch | None:
        with self._store.write() as tx:
            until = tx.now + deliveries.LEASE
            rows = outbox.take(tx, tx.now, destination, size, until)
        if not rows:
            return None
        with self._store.read() as tx:
            channel = catalog.current(tx).channels.get(destination.channel)
            console = console_url(tx, self._settings)
            summed = [row for row in rows if row.kind != "report" and destination.via != "event_log"]
            single = rows if len(summed) < 2 else [row for row in rows if row.kind == "report"]
            messages = [message.for_alert(_details(tx, row), console) for row in single]
            if len(summed) > 1:
                alerts = [AlertDetails(r.kind, r.subject, r.task, r.cause, "", run_id=r.run_id) for r in summed]
                messages.append(message.summary(alerts, console))
        return AlertBatch(destination, channel, rows, until, messages)

    def _send(self, batch: AlertBatch) -> None:
        destination = batch.destination
        if batch.channel and destination.via in batch.channel.media():
            result = delivery.deliver(batch.channel, destination.via, batch.messages, self._timeout)
        else:
            result = DeliveryResult(
                False, f"The channel was removed, or no longer has {destination.via!r}.", final=True
            )
        if not result.ok:
            self._failing.add(destination)
            log.warning("An alert did not reach the channel %s (%s): %s", *destination, result.text)
        try:
            with self._store.write() as tx:
                if result.ok:
                    deliveries.delivered(tx, tx.now, batch.rows)
                else:
                    deliveries.failed(tx, tx.now, batch.rows, batch.leased_until, result.text, final=result.final)
        except StoreUnavailable as error:
            log.warning("%s The alert will be sent again once its lease has run out.", error)

    def _prune(self) -> bool:
        """Delete a batch of old outbox rows and alert state. Returns whether there is more."""
        keep, keep_failed = span(self._settings.keep_runs_for), span(self._settings.keep_failures_for)
        with self._store.write() as tx:
            pruned = outbox.prune(tx, tx.now - keep, tx.now - keep_failed, _MAX_KEPT, _PRUNE_BATCH)
            pruned += alert_state.prune(tx, tx.now, _PRUNE_BATCH)
        if pruned < _PRUNE_BATCH:
            self._pruned_at = tx.now
        return pruned >= _PRUNE_BATCH


def _details(tx: Tx, row: AlertRecord) -> AlertDetails:
    task = tasks.get(tx, row.task)
    timezone = task.timezone if task else "UTC"
    run_id, token = row.run_id, row.fencing_token
    tail = outbox.log_tail(tx, run_id, token, message.LOG_LINES) if run_id and token and row.via != "event_log" else []
    at, due = format_instant(row.at, timezone), format_instant(row.due_at, timezone) or None
    return AlertDetails(row.kind, row.subject, row.task, row.cause, at, due, row.node, row.run_id, tail)
