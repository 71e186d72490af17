"""The `celery` action: send a task to Celery workers, and follow it to its result.

A durable note holds the task's id from before it is sent until it is known to have failed. An attempt that finds
a note follows that task instead of sending another.
"""

import math
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, timedelta
from typing import Any

from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.templating import as_json
from duly.execution.context import Context
from duly.model.actions.base import shown_connection
from duly.model.actions.celery import CelerySpec

# Celery lets these win over the URLs that it is given, at every use.
_OVERRIDES = ("CELERY_BROKER_URL", "CELERY_BROKER_READ_URL", "CELERY_BROKER_WRITE_URL", "CELERY_RESULT_BACKEND")
_SETTINGS = {"redis_socket_connect_timeout": 5, "redis_socket_timeout": 10, "broker_pool_limit": None}
_PACKAGES = ("kombu", "redis", "amqp", "celery")
_INSPECT_TIMEOUT = 2
MAX_OUTAGE_SECONDS = 60
_NOTE = "celery"


class CeleryClient:
    """Sends, looks up and revokes Celery tasks by name, without any of their code."""

    def __init__(self, spec: CelerySpec, ctx: Context) -> None:
        try:
            from celery import Celery
        except ImportError:
            hint = 'Install Duly with its celery extra: pip install ".[celery]" in a clone'
            raise ActionFailed(f"the celery action needs Celery. {hint}", "could_not_start") from None
        broker = ctx.connection_url(spec.broker)
        backend = ctx.connection_url(spec.backend) if spec.backend else broker
        if spec.wait and (backend.startswith("rpc") or not (spec.backend or broker.startswith("redis"))):
            hint = "Give the fleet's 'backend', other than rpc://, or set 'wait: false'"
            raise ActionFailed(f"the task's result could not be looked up. {hint}", "celery")
        self.label = shown_connection(spec.broker)
        # Two apps: a sender that knew the backend would subscribe to each result, which we never read that way.
        self._sender = Celery("duly", broker=broker, set_as_current=False, fixups=[])
        self._results = Celery("duly", broker=broker, backend=backend, set_as_current=False, fixups=[])
        for app in (self._sender, self._results):
            app.conf.update({**_SETTINGS, **spec.settings})

    def connect(self) -> Any:
        return self._sender.connection_for_write().ensure_connection(max_retries=1, interval_start=0.2)

    def send(self, connection: Any, task_id: str, spec: CelerySpec, keywords: dict[str, Any]) -> None:
        self._sender.send_task(
            spec.task, spec.args, keywords, task_id=task_id, queue=spec.queue, connection=connection, retry=False
        )

    def look_up(self, task_id: str) -> dict[str, Any]:
        """Return a task's state. PENDING means that the backend has nothing: queued, running, unsent or expired."""
        meta: dict[str, Any] = self._results.backend.get_task_meta(task_id, cache=False)
        return meta

    def has(self, task_id: str) -> bool:
        """Return whether a worker holds the task or the backend knows of it. A queued task cannot be seen."""
        replies = self._sender.control.inspect(timeout=_INSPECT_TIMEOUT).query_task(task_id) or {}
        return any(replies.values()) or self.look_up(task_id)["status"] not in ("PENDING", "REVOKED")

    def revoke(self, task_id: str) -> None:
        with self.connect() as connection:
            self._sender.control.revoke(task_id, terminate=True, connection=connection)

    @property
    def result_expiry(self) -> float:
        expires = self._results.conf.result_expires
        return expires.total_seconds() if isinstance(expires, timedelta) else expires or math.inf

    def close(self) -> None:
        self._sender.close()
        self._results.close()


@contextmanager
def _open_client(spec: CelerySpec, ctx: Context) -> Iterator[CeleryClient]:
    """Open a client, and turn connection errors into ActionFailed."""
    hidden = {name: os.environ.pop(name) for name in _OVERRIDES if name in os.environ}
    try:
        with closing(CeleryClient(spec, ctx)) as client:
            try:
                yield client
            except Exception as error:
                if isinstance(error, OSError) or type(error).__module__.startswith(_PACKAGES):
                    raise ActionFailed(f"cannot work with the fleet at {client.label}: {error}", "connection") from None
                raise
    finally:
        os.environ.update(hidden)


def _keywords(ctx: Context) -> dict[str, Any]:
    keywords = dict(ctx.params)
    if ctx.window:
        keywords["window_start"] = ctx.window.start.astimezone(UTC).isoformat()
        keywords["window_end"] = ctx.window.end.astimezone(UTC).isoformat()
    if ctx.item is not None:
        keywords["item"] = ctx.item
    return keywords


def run(spec: CelerySpec, ctx: Context) -> Any:
    with _open_client(spec, ctx) as client:
        final: dict[str, Any]
        try:
            task_id = _earlier_task(client, spec, ctx)
            if task_id is None:
                with client.connect() as connection:
                    task_id = str(uuid.uuid4())
                    if spec.wait:
                        client.look_up(task_id)  # a wrong backend should show before the work starts
                    ctx.save_note(_NOTE, {"id": task_id})
                    client.send(connection, task_id, spec, _keywords(ctx))
                ctx.save_note(_NOTE, {"id": task_id, "sent_at": time.time()})
                ctx.log.info(f"Sent {spec.task} as {task_id}")
            final = _follow(client, task_id, ctx) if spec.wait else {"status": "SUCCESS", "result": {"id": task_id}}
        except Exception:
            raise  # the task may be running, so the note stays
        except BaseException:
            if note := ctx.note(_NOTE):
                # The write is fenced, so a stale worker gets no further: its successor follows the same task.
                ctx.save_note(_NOTE, note)
                _revoke(client, note["id"], ctx)
            raise
    # After an atomic run is undone, its retry must do the work again.
    if final["status"] != "SUCCESS" or ctx.atomic:
        ctx.save_note(_NOTE, None)
    if final["status"] == "SUCCESS":
        return as_json(final["result"])
    if final.get("traceback"):
        ctx.log.error(final["traceback"].rstrip())
    how = "was revoked" if final["status"] == "REVOKED" else f"failed: {final['result']!r}"
    raise ActionFailed(f"the Celery task {spec.task} ({task_id}) {how}", "celery")


def _earlier_task(client: CeleryClient, spec: CelerySpec, ctx: Context) -> str | None:
    """Return the id of the task that an earlier attempt sent, if it can still be followed."""
    if not (note := ctx.note(_NOTE)):
        return None
    task_id: str = note["id"]
    if "sent_at" not in note:
        # Cut short between the note and the send, or just after it. Celery would run one id twice, so we cannot
        # just send it again: whatever may still be queued is revoked.
        if not client.has(task_id):
            client.revoke(task_id)
            ctx.log.warning(f"The fleet does not know {task_id}, which may never have been sent. It is revoked")
            return None
    elif spec.wait and time.time() - note["sent_at"] > client.result_expiry and not client.has(task_id):
        _revoke(client, task_id, ctx)
        hint = "its result may have expired. A retry sends it anew"
        raise ActionFailed(f"the fleet no longer knows the Celery task {task_id}: {hint}", "celery")
    ctx.log.info(f"Following {task_id}, which an earlier attempt sent")
    return task_id


def _follow(client: CeleryClient, task_id: str, ctx: Context) -> dict[str, Any]:
    """Poll until the task has ended, and return its final state."""
    pause, last_contact, status = 0.02, time.monotonic(), "PENDING"
    while True:
        try:
            meta = client.look_up(task_id)
        except Exception as error:  # each backend has error classes of its own
            if isinstance(error, ImportError) or time.monotonic() - last_contact > MAX_OUTAGE_SECONDS:
                raise ActionFailed(f"cannot look up the Celery task {task_id}: {error}", "connection") from None
        else:
            last_contact = time.monotonic()
            if meta["status"] in ("SUCCESS", "FAILURE", "REVOKED"):
                return meta
            if meta["status"] != status:
                status = meta["status"]
                ctx.log.info(f"{task_id} is {status}")
        time.sleep(pause)
        pause = min(pause * 1.5, 1)


def _revoke(client: CeleryClient, task_id: str, ctx: Context) -> None:
    try:
        client.revoke(task_id)
    except Exception as error:
        ctx.log.warning(f"{task_id} could not be revoked, and may still run: {error}")
    else:
        ctx.log.info(f"Revoked {task_id}")
        ctx.save_note(_NOTE, None)


def preview(spec: CelerySpec, ctx: Context) -> list[str]:
    arguments = [*map(repr, spec.args), *(f"{name}={value!r}" for name, value in _keywords(ctx).items())]
    return [f"send {spec.task}({', '.join(arguments)}) to the queue {spec.queue} of {shown_connection(spec.broker)}"]
