"""Delivering alerts, outside any transaction. Each way of each channel has a thread, so none waits for another."""

import logging
import threading
from collections.abc import Collection, Sequence
from typing import NamedTuple

from duly.channels import delivery, message
from duly.channels.delivery import Answer
from duly.channels.message import Facts, Message
from duly.errors import StoreUnavailable
from duly.model.alerts.notify import ChannelSpec
from duly.model.settings import Settings
from duly.store.alerts import alert_state, outbox
from duly.store.alerts.outbox import Destination
from duly.store.database import Store
from duly.store.definitions import tasks
from duly.store.transaction import Row, Tx
from duly.timing.instants import HOUR, SECOND, Micros, from_micros, span
from duly.timing.zones import zone
from duly.transitions.alerts import deliveries
from duly.transitions.definitions import catalog

log = logging.getLogger(__name__)

BURST = 20
PACE = 15 * SECOND
"""After a burst, a lane takes one message in this time. What waits beyond its allowance goes as one summary."""
_MOST_IN_SUMMARY = 10_000
_MOST_ENTRIES = 200
_MOST_KEPT = 100_000
_PRUNED_AT_ONCE = 1000


class AlertBatch(NamedTuple):
    lane: Destination
    channel: ChannelSpec | None
    rows: Sequence[Row]
    leased_until: Micros
    messages: list[Message]


class AlertSender:
    def __init__(self, store: Store, settings: Settings, *, timeout: float = delivery.TIMEOUT) -> None:
        self._store = store
        self._settings = settings
        self._timeout = timeout
        self._sending: dict[Destination, threading.Thread] = {}
        self._failing: set[Destination] = set()
        self._rested_at: dict[Destination, Micros] = {}
        """When each lane will have its whole burst again."""
        self._pruned_at: Micros = 0

    def step(self) -> float:
        now = self._dispatch()
        if abs(now - self._pruned_at) >= HOUR and self._prune():
            return 0.05
        return 0.1 if self._sending else self._settings.poll.total_seconds()

    def flush(self) -> None:
        """Try what is due once, and wait for the answers. A lane that fails is not tried with its further alerts."""
        self._failing = set()
        while True:
            self._dispatch(passing_over=self._failing)
            if not self._sending:
                return
            for thread in self._sending.values():
                thread.join()

    def _dispatch(self, passing_over: Collection[Destination] = ()) -> Micros:
        self._sending = {lane: thread for lane, thread in self._sending.items() if thread.is_alive()}
        with self._store.read() as tx:
            waiting = outbox.waiting(tx, tx.now)
        for lane, count in waiting.items():
            if lane in self._sending or lane in passing_over or not (size := self._parcel_size(tx.now, lane, count)):
                continue
            if parcel := self._pack(lane, size):
                self._sending[lane] = threading.Thread(target=self._send, args=[parcel], name="duly-alert", daemon=True)
                self._sending[lane].start()
        return tx.now

    def _parcel_size(self, now: Micros, lane: Destination, waiting: int) -> int:
        if lane.via == "event_log":  # read by programs, which want every entry
            return _MOST_ENTRIES
        owed = min(max(self._rested_at.get(lane, now) - now, 0), BURST * PACE)
        allowance = (BURST * PACE - owed) // PACE
        self._rested_at[lane] = now + owed + (PACE if allowance else 0)
        return 0 if not allowance else 1 if waiting <= allowance else _MOST_IN_SUMMARY

    def _pack(self, lane: Destination, size: int) -> AlertBatch | None:
        with self._store.write() as tx:
            until = tx.now + deliveries.LEASE
            rows = outbox.take(tx, tx.now, lane, size, until)
        if not rows:
            return None
        with self._store.read() as tx:
            channel = catalog.current(tx).channels.get(lane.channel)
            console = message.console_address(self._settings)
            if lane.via == "event_log" or len(rows) == 1:
                messages = [message.about(_full_facts(tx, row), console) for row in rows]
            else:
                facts = [Facts(row.kind, row.subject, row.task, row.cause, "", run_id=row.run_id) for row in rows]
                messages = [message.summary(facts, console)]
        return AlertBatch(lane, channel, rows, until, messages)

    def _send(self, parcel: AlertBatch) -> None:
        lane = parcel.lane
        if parcel.channel and lane.via in parcel.channel.media():
            answer = delivery.deliver(parcel.channel, lane.via, parcel.messages, self._timeout)
        else:
            answer = Answer(False, f"The channel was removed, or no longer has {lane.via!r}.", final=True)
        if not answer.ok:
            self._failing.add(lane)
            log.warning("An alert did not reach the channel %s (%s): %s", *lane, answer.text)
        try:
            with self._store.write() as tx:
                if answer.ok:
                    deliveries.delivered(tx, tx.now, parcel.rows)
                else:
                    deliveries.failed(tx, tx.now, parcel.rows, parcel.leased_until, answer.text, final=answer.final)
        except StoreUnavailable as error:
            log.warning("%s The alert will be sent again once its lease has run out.", error)

    def _prune(self) -> bool:
        """Tells whether there is more to prune."""
        keep, keep_failed = span(self._settings.keep_runs_for), span(self._settings.keep_failures_for)
        with self._store.write() as tx:
            pruned = outbox.prune(tx, tx.now - keep, tx.now - keep_failed, _MOST_KEPT, _PRUNED_AT_ONCE)
            pruned += alert_state.prune(tx, tx.now, _PRUNED_AT_ONCE)
        if pruned < _PRUNED_AT_ONCE:
            self._pruned_at = tx.now
        return pruned >= _PRUNED_AT_ONCE


def _full_facts(tx: Tx, row: Row) -> Facts:
    task = tasks.get(tx, row.task)
    local = zone(task.timezone if task else "UTC")

    def shown(at: Micros) -> str:
        return from_micros(at).astimezone(local).strftime("%Y-%m-%d %H:%M:%S %Z")

    quoted = row.claim and row.via != "event_log"
    tail = outbox.log_tail(tx, row.run_id, row.claim, message.LOG_LINES) if quoted else []
    due = shown(row.due_at) if row.due_at is not None else None
    return Facts(row.kind, row.subject, row.task, row.cause, shown(row.at), due, row.node, row.run_id, tail)
