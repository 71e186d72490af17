"""Talks to Celery workers through its broker and its result backend."""

import math
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import timedelta
from typing import Any

from duly.execution.actions.errors import ActionFailed
from duly.execution.context import Context
from duly.model.actions.base import shown_connection
from duly.model.actions.celery import CelerySpec

# Celery lets these win over the URLs that it is given, at every use.
_OVERRIDES = ("CELERY_BROKER_URL", "CELERY_BROKER_READ_URL", "CELERY_BROKER_WRITE_URL", "CELERY_RESULT_BACKEND")
_SETTINGS = {"redis_socket_connect_timeout": 5, "redis_socket_timeout": 10, "broker_pool_limit": None}
_PACKAGES = ("kombu", "redis", "amqp", "celery")
_INSPECT_TIMEOUT = 2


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
            hint = "Give a result 'backend', other than rpc://, or set 'wait: false'"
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

    def revoke(self, task_id: str, *, terminate: bool = True) -> None:
        with self.connect() as connection:
            self._sender.control.revoke(task_id, terminate=terminate, connection=connection)

    def ask_workers(self, task_id: str, expected: int | None) -> dict[str, bool]:
        """Return, for each worker that answers in time, whether it runs the task or is about to."""
        replies = self._sender.control.inspect(timeout=_INSPECT_TIMEOUT, limit=expected).query_task(task_id) or {}
        return {name: task_id in held and held[task_id][0] in ("active", "reserved") for name, held in replies.items()}

    def count_workers(self) -> int | None:
        """Count the workers that listen for commands, with those too busy to answer. Only Redis reports this."""
        counts: list[int] = []
        with self.connect() as connection:
            if connection.transport.driver_type != "redis":
                return None
            channel = connection.default_channel
            new_client = channel.Client

            def counting_client(**options: Any) -> Any:
                # Redis answers PUBLISH with the number of receivers, which kombu drops.
                client = new_client(**options)
                client.set_response_callback("PUBLISH", lambda count, **_: counts.append(int(count)))
                return client

            channel.Client = counting_client
            exchange = self._sender.control.mailbox.exchange
            to_nobody = {"method": "ping", "arguments": {}, "destination": ["duly"]}
            connection.Producer(channel).publish(to_nobody, exchange=exchange, declare=[exchange])
        return max(counts, default=None)

    @property
    def result_expiry(self) -> float:
        expires = self._results.conf.result_expires
        return expires.total_seconds() if isinstance(expires, timedelta) else expires or math.inf

    def close(self) -> None:
        self._sender.close()
        self._results.close()


@contextmanager
def open_client(spec: CelerySpec, ctx: Context) -> Iterator[CeleryClient]:
    """Open a client, and turn connection errors into ActionFailed."""
    hidden = {name: os.environ.pop(name) for name in _OVERRIDES if name in os.environ}
    try:
        with closing(CeleryClient(spec, ctx)) as client:
            try:
                yield client
            except Exception as error:
                if isinstance(error, OSError) or type(error).__module__.startswith(_PACKAGES):
                    raise ActionFailed(
                        f"cannot use the Celery broker at {client.label}: {error}", "connection"
                    ) from None
                raise
    finally:
        os.environ.update(hidden)
