"""Listing, resending and dismissing alerts, and testing a channel."""

from collections.abc import Sequence
from typing import Literal, get_args

from duly.errors import BadValue, NotFound, Refused
from duly.model.alerts.notify import AlertKind, ChannelSpec, Medium
from duly.model.validation.names import did_you_mean
from duly.service.context import TopicService, checked_page, one_of, storable
from duly.service.transactions import retried
from duly.service.views import Instant, View
from duly.store.admin.audit import AuditEvent
from duly.store.alerts import outbox
from duly.store.tables.alerts import AlertRecord
from duly.store.transaction import Tx
from duly.transitions.definitions import catalog

AlertState = Literal["pending", "delivered", "failed", "dismissed", "no_channel"]
ALERT_STATES: tuple[AlertState, ...] = get_args(AlertState)
_UNDELIVERED = ("pending", "failed")


class AlertView(View):
    """One alert on one transport of one channel."""

    id: int
    at: Instant
    kind: AlertKind
    task: str
    project: str
    run_id: int | None
    subject: str
    cause: str
    channel: str | None
    via: Medium | None
    state: AlertState
    """`pending` is still being tried, `failed` was given up, and `no_channel` had nowhere to go."""
    tries: int
    error: str | None
    """Why the last try failed."""
    next_try_at: Instant | None
    delivered_at: Instant | None


class ChannelAnswer(View):
    """What one transport's server answered to a test message."""

    via: Medium
    ok: bool
    answer: str
    """What the server said, with secrets masked."""


class ChannelTrial(View):
    """The result of testing a channel."""

    channel: str
    ok: bool
    """Whether each of the channel's transports took the message."""
    answers: list[ChannelAnswer]


class AlertService(TopicService):
    @retried
    def test_channel(self, name: str) -> ChannelTrial:
        """Send a real message from this process by each of the channel's transports, and report the answers."""
        self.ctx.actor.require_all_projects()
        name = storable(name, "The channel's name")
        with self.ctx.write("operator") as tx:
            channels = catalog.current(tx).channels
            if name not in channels:
                hint = did_you_mean(name, channels) or " Define one under `channels:` in a task file."
                raise NotFound(f"There is no channel {name!r}.{hint}")
            self.ctx.audit(tx, "test", "channel", name)
        return self.send_test(name, channels[name])

    def send_test(self, name: str, channel: ChannelSpec) -> ChannelTrial:
        from duly.channels import delivery, message

        trial = [message.trial(name, self.ctx.actor.name, self.ctx.settings.machine)]
        results = {via: delivery.deliver(channel, via, trial) for via in channel.media()}
        answers = [ChannelAnswer(via=via, ok=answer.ok, answer=answer.text) for via, answer in results.items()]
        return ChannelTrial(channel=name, ok=all(answer.ok for answer in answers), answers=answers)

    def alerts(
        self,
        task: str | None = None,
        *,
        state: str | None = None,
        undelivered: bool = False,
        limit: int = 50,
        offset: int = 0,
    ) -> list[AlertView]:
        """List alerts, newest first. `undelivered` keeps those that are still being tried or were given up."""
        checked_page(limit, offset)
        states: Sequence[str] | None = [one_of(state, ALERT_STATES, "state of an alert")] if state else None
        if undelivered:
            states = [each for each in states or _UNDELIVERED if each in _UNDELIVERED]
        task = task and storable(task, "The task's name")
        with self.ctx.read() as tx:
            rows = outbox.search(
                tx, visible=self.ctx.visibility(), task=task, states=states, limit=limit, offset=offset
            )
            if task and not rows:
                self.ctx.task(tx, task)
        return [AlertView.of(row) for row in rows]

    @retried
    def resend_alerts(self, *ids: int, all: bool = False) -> list[AlertView]:
        """Try undelivered alerts again now, with a fresh count of tries. `all` takes each one that has an error."""
        with self.ctx.write("operator") as tx:
            rows = self._chosen_alerts(tx, ids, all, (*_UNDELIVERED, "dismissed"))
            tx.signal("outbox")
            return self._update(tx, rows, "resend", state="pending", tries=0, next_try_at=tx.now)

    @retried
    def dismiss_alerts(self, *ids: int, all: bool = False) -> list[AlertView]:
        """Stop trying undelivered alerts, and stop `doctor` from counting them. They stay in the list."""
        with self.ctx.write("operator") as tx:
            rows = self._chosen_alerts(tx, ids, all, _UNDELIVERED)
            return self._update(tx, rows, "dismiss", state="dismissed", next_try_at=None)

    def _chosen_alerts(
        self, tx: Tx, ids: Sequence[int], everything: bool, states: Sequence[str]
    ) -> Sequence[AlertRecord]:
        if bool(ids) == everything:
            raise BadValue("Name some alerts by their ids, or ask for all: one of the two.")
        if everything:
            undelivered = outbox.search(tx, visible=self.ctx.visibility(), states=_UNDELIVERED, lock=True)
            return [row for row in undelivered if row.error]
        possible = [each for each in ids if 0 < each < 2**63]
        rows = {row.id: row for row in outbox.search(tx, visible=self.ctx.visibility(), ids=possible, lock=True)}
        for each in ids:
            if each not in rows:
                raise NotFound(f"There is no alert {each}; it may have been pruned.")
            if rows[each].state not in states:
                what = "had no channel to go to" if rows[each].state == "no_channel" else f"was {rows[each].state}"
                raise Refused(f"Alert {each} {what}. Choose one that is pending or has failed.")
        return list(rows.values())

    def _update(self, tx: Tx, rows: Sequence[AlertRecord], action: str, **values: object) -> list[AlertView]:
        outbox.update(tx, [row.id for row in rows], leased_until=None, **values)
        self.ctx.audit_all(tx, [AuditEvent(action, "task", row.task, row.project, f"alert {row.id}") for row in rows])
        return [AlertView.of(row, **values) for row in rows]
