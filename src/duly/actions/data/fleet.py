"""A Celery fleet, as seen by someone who has none of its code."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from duly.actions.context import Context
from duly.actions.data.errors import ActionFailed
from duly.model.data_actions import CelerySpec, shown_connection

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
