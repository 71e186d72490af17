"""Receiving webhooks. It is not a public API: the sender has no account, only the task's secret."""

import json
import unicodedata
from typing import NamedTuple

from duly.errors import BadValue
from duly.execution.project_access import access_of
from duly.model.schedules.triggers import WebhookSpec
from duly.service.auth.authenticate import NotSignedIn
from duly.service.auth.credentials import digest, new_secret
from duly.service.runs.idempotency import KeyReused
from duly.service.runs.queries import RunView
from duly.service.transactions import retry
from duly.service.triggers.deliveries import Delivery
from duly.service.triggers.rate_limit import check_rate
from duly.store.database import Store
from duly.store.definitions import tasks
from duly.store.runs import idempotency, runs
from duly.store.tables.definitions import TaskRecord
from duly.store.transaction import Tx
from duly.timing.instants import DAY
from duly.transitions.definitions import catalog, parsed
from duly.transitions.triggers import webhook

REMEMBER_IDS = 30 * DAY
_REFUSAL = "No task of this name has a webhook with this secret. `duly why TASK` shows whether it can receive one."


class Receipt(NamedTuple):
    run: RunView | None
    """None for GitHub's ping, and for a repeat whose run has been pruned."""
    is_repeat: bool = False


def receive(store: Store, name: str, delivery: Delivery) -> Receipt:
    """Check a delivery, and commit its run. Whatever the sender may not know gets the same refusal."""
    name = unicodedata.normalize("NFC", name)
    spec = _authenticate(store, name, delivery)
    if delivery.is_ping:
        return Receipt(None)
    body, request = delivery.data(), delivery.fingerprint or "webhook"

    def commit() -> Receipt:
        with store.write(lock_timeout=2.0) as tx:
            task = tasks.named(tx, [name], lock=True).get(name)
            if task is None or _secret_of(task) != spec:
                raise NotSignedIn(_REFUSAL)
            key = delivery.identity and digest(json.dumps(["webhook", task.project, name, delivery.identity]))
            if key and (earlier := idempotency.find(tx, key)):
                if earlier.request != request:
                    raise KeyReused("This Idempotency-Key was used for another body. Send a new key with each one.")
                return Receipt(_view(tx, earlier.run_id), is_repeat=True)
            check_rate(tx, name, "webhook")
            run_id = webhook.deliver(tx, tx.now, task, body, delivery.event, delivery.id)
            if key:
                idempotency.remember(tx, key, request, run_id, tx.now + REMEMBER_IDS)
            return Receipt(_view(tx, run_id))

    return retry(store, commit)


def _authenticate(store: Store, name: str, delivery: Delivery) -> WebhookSpec:
    with store.read() as tx:
        task = tasks.get(tx, name) if name.isprintable() else None
        spec = task and _secret_of(task)
        folder = webhook.folder_of(tx, task) if task and spec else None
        limits = catalog.current(tx).limits.get(task.project if task else "")
    try:
        secret = spec.resolve(folder, access_of(limits)) if spec else None
    except BadValue:  # the node reports that by itself, and the sender must not learn of it
        secret = None
    # The signature is computed for an unknown task too, or the time taken would reveal the difference.
    if not delivery.knows(secret or new_secret(), tx.now) or not spec:
        raise NotSignedIn(_REFUSAL)
    return spec


def _secret_of(task: TaskRecord) -> WebhookSpec | None:
    return parsed.schedule_of(task).webhook if task.kind == "webhook" else None


def _view(tx: Tx, run_id: int) -> RunView | None:
    return RunView.from_run(run) if (run := runs.get(tx, run_id)) else None
