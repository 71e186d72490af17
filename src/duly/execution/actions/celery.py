"""A Celery fleet, as seen by someone who has none of its code.

The `celery` action: hand a task to a fleet and follow it.

A durable note holds the task's id from before it is sent until it is known to have failed. An attempt that finds
a note follows that task instead of sending another.
"""

import math
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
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
_ANSWER_SECONDS = 2


class Fleet:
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
        self.shown = shown_connection(spec.broker)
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
        """PENDING means only that the backend holds nothing: queued, running, never sent, or expired."""
        meta: dict[str, Any] = self._results.backend.get_task_meta(task_id, cache=False)
        return meta

    def has(self, task_id: str) -> bool:
        """Whether a worker holds the task or the backend knows of it. One that is still queued cannot be seen."""
        answers = self._sender.control.inspect(timeout=_ANSWER_SECONDS).query_task(task_id) or {}
        return any(answers.values()) or self.look_up(task_id)["status"] not in ("PENDING", "REVOKED")

    def revoke(self, task_id: str) -> None:
        with self.connect() as connection:
            self._sender.control.revoke(task_id, terminate=True, connection=connection)

    @property
    def seconds_results_last(self) -> float:
        expires = self._results.conf.result_expires
        return expires.total_seconds() if isinstance(expires, timedelta) else expires or math.inf

    def close(self) -> None:
        self._sender.close()
        self._results.close()


@contextmanager
def reaching(spec: CelerySpec, ctx: Context) -> Iterator[Fleet]:
    hidden = {name: os.environ.pop(name) for name in _OVERRIDES if name in os.environ}
    try:
        fleet = Fleet(spec, ctx)
        try:
            yield fleet
        except Exception as error:
            if type(error).__module__.startswith(("kombu", "redis", "amqp", "celery")) or isinstance(error, OSError):
                raise ActionFailed(f"cannot work with the fleet at {fleet.shown}: {error}", "connection") from None
            raise
        finally:
            fleet.close()
    finally:
        os.environ.update(hidden)


LONGEST_OUTAGE_SECONDS = 60
_NOTE = "celery"


def _keywords(ctx: Context) -> dict[str, Any]:
    keywords = dict(ctx.params)
    if ctx.window:
        keywords["window_start"] = ctx.window.start.astimezone(UTC).isoformat()
        keywords["window_end"] = ctx.window.end.astimezone(UTC).isoformat()
    if ctx.item is not None:
        keywords["item"] = ctx.item
    return keywords


def run(spec: CelerySpec, ctx: Context) -> Any:
    with reaching(spec, ctx) as fleet:
        ending: dict[str, Any]
        try:
            task_id = _pick_up(fleet, spec, ctx)
            if task_id is None:
                with fleet.connect() as connection:
                    task_id = str(uuid.uuid4())
                    if spec.wait:
                        fleet.look_up(task_id)  # a wrong backend should show before the work starts
                    ctx.save_note(_NOTE, {"id": task_id})
                    fleet.send(connection, task_id, spec, _keywords(ctx))
                ctx.save_note(_NOTE, {"id": task_id, "sent_at": time.time()})
                ctx.log.info(f"Sent {spec.task} as {task_id}")
            ending = _follow(fleet, task_id, ctx) if spec.wait else {"status": "SUCCESS", "result": {"id": task_id}}
        except Exception:
            raise  # the task may be running, so the note stays
        except BaseException:
            if note := ctx.note(_NOTE):
                # The write is fenced, so a stale worker gets no further: its successor follows the same task.
                ctx.save_note(_NOTE, note)
                _revoke(fleet, note["id"], ctx)
            raise
    # After an atomic run is undone, its retry must do the work again.
    if ending["status"] != "SUCCESS" or ctx.atomic:
        ctx.save_note(_NOTE, None)
    if ending["status"] == "SUCCESS":
        return as_json(ending["result"])
    if ending.get("traceback"):
        ctx.log.error(ending["traceback"].rstrip())
    how = "was revoked" if ending["status"] == "REVOKED" else f"failed: {ending['result']!r}"
    raise ActionFailed(f"the Celery task {spec.task} ({task_id}) {how}", "celery")


def _pick_up(fleet: Fleet, spec: CelerySpec, ctx: Context) -> str | None:
    """The id of the task that an earlier attempt left with the fleet."""
    if not (note := ctx.note(_NOTE)):
        return None
    task_id: str = note["id"]
    if "sent_at" not in note:
        # Cut short between the note and the send, or just after it. Celery would run one id twice, so we cannot
        # just send it again: whatever may still be queued is revoked.
        if not fleet.has(task_id):
            fleet.revoke(task_id)
            ctx.log.warning(f"The fleet does not know {task_id}, which may never have been sent. It is revoked")
            return None
    elif spec.wait and time.time() - note["sent_at"] > fleet.seconds_results_last and not fleet.has(task_id):
        _revoke(fleet, task_id, ctx)
        hint = "its result may have expired. A retry sends it anew"
        raise ActionFailed(f"the fleet no longer knows the Celery task {task_id}: {hint}", "celery")
    ctx.log.info(f"Following {task_id}, which an earlier attempt sent")
    return task_id


def _follow(fleet: Fleet, task_id: str, ctx: Context) -> dict[str, Any]:
    pause, last_contact, status = 0.02, time.monotonic(), "PENDING"
    while True:
        try:
            meta = fleet.look_up(task_id)
        except Exception as error:  # each backend has error classes of its own
            if isinstance(error, ImportError) or time.monotonic() - last_contact > LONGEST_OUTAGE_SECONDS:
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


def _revoke(fleet: Fleet, task_id: str, ctx: Context) -> None:
    try:
        fleet.revoke(task_id)
    except Exception as error:
        ctx.log.warning(f"{task_id} could not be revoked, and may still run: {error}")
    else:
        ctx.log.info(f"Revoked {task_id}")
        ctx.save_note(_NOTE, None)


def preview(spec: CelerySpec, ctx: Context) -> list[str]:
    arguments = [*map(repr, spec.args), *(f"{name}={value!r}" for name, value in _keywords(ctx).items())]
    return [f"send {spec.task}({', '.join(arguments)}) to the queue {spec.queue} of {shown_connection(spec.broker)}"]
