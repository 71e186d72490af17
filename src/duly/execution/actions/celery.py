"""The `celery` action: send a task to Celery workers, and follow it to its result.

A durable note holds the task's id from before it is sent until it is known to have failed. An attempt that finds
a note follows that task instead of sending another. If the task was revoked, it waits for its end first: the pools
`threads` and `solo` cannot stop a task, and the backend may say REVOKED of one that runs on.
"""

import time
import uuid
from collections.abc import Iterator
from datetime import UTC
from typing import Any

from duly.execution.actions.celery_client import CeleryClient, open_client
from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.templating import as_json
from duly.execution.context import Context
from duly.model.actions.base import shown_connection
from duly.model.actions.celery import CelerySpec

MAX_OUTAGE_SECONDS = 60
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
    with open_client(spec, ctx) as client:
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
            if (note := ctx.note(_NOTE)) and not note.get("revoked"):
                _revoke(client, note, spec, ctx)
            raise
    if final["status"] == "REVOKED":
        ctx.save_note(_NOTE, {"id": task_id, "revoked": True})
    elif final["status"] != "SUCCESS" or ctx.atomic:  # after an undo, the retry must do the work again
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
    if note.get("revoked"):
        _wait_for_end(client, task_id, spec, ctx)
        return None
    if "sent_at" not in note:
        # Cut short between the note and the send, or just after it. Celery would run one id twice, so we cannot
        # just send it again: whatever may still be queued is revoked.
        if not client.has(task_id):
            ctx.log.warning(f"Celery does not know {task_id}, which may never have been sent. It is revoked")
            ctx.save_note(_NOTE, {"id": task_id, "revoked": True})
            _wait_for_end(client, task_id, spec, ctx)
            return None
    elif spec.wait and time.time() - note["sent_at"] > client.result_expiry and not client.has(task_id):
        _revoke(client, note, spec, ctx)
        hint = "its result may have expired. A retry sends it again"
        raise ActionFailed(f"the result backend no longer knows the Celery task {task_id}: {hint}", "celery")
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


def _revoke(client: CeleryClient, note: dict[str, Any], spec: CelerySpec, ctx: Context) -> None:
    task_id = note["id"]
    # The write is fenced, so a stale worker gets no further: its successor follows the same task.
    ctx.save_note(_NOTE, {"id": task_id, "revoked": True})
    try:
        why = next(_reasons_to_wait(client, task_id, spec), None)
    except Exception as error:
        ctx.log.warning(f"{task_id} could not be revoked, and may still run: {error}")
        return
    if why:
        ctx.log.warning(f"Revoked {task_id}, but {why}. A retry will wait for its end")
    else:
        ctx.log.info(f"Revoked {task_id}")
        ctx.save_note(_NOTE, None)


def _wait_for_end(client: CeleryClient, task_id: str, spec: CelerySpec, ctx: Context) -> None:
    """Wait until a revoked task cannot be running any more, so that the next one does not overlap it."""
    pause, said = 0.1, None
    for why in _reasons_to_wait(client, task_id, spec):
        if why != said:
            ctx.log.notice(
                f"Waiting for the end of {task_id} before sending {spec.task} again. It was revoked, but {why}"
            )
            said = why
        time.sleep(pause)
        pause = min(pause * 1.5, 3)
    ctx.save_note(_NOTE, None)


def _reasons_to_wait(client: CeleryClient, task_id: str, spec: CelerySpec) -> Iterator[str]:
    """Revoke a task. Then yield, at each poll, why it may still be running; and stop once it has ended."""
    workers = client.count_workers()
    answers: dict[str, bool] = {}
    asked_to_stop: set[str] = set()
    client.revoke(task_id)
    while not (spec.wait and _has_ended(client.look_up(task_id))):
        # A solo worker answers only between two tasks, so the answers are gathered over many polls.
        answers |= (latest := client.ask_workers(task_id, workers))
        holders = {name for name, holds in latest.items() if holds}
        answers = {name: holds for name, holds in answers.items() if name in holders or not holds}
        if holders:
            yield f"{min(holders)} still has it: a Celery worker with the pool 'threads' cannot stop a task"
        elif len(answers) >= (workers or 1):
            return
        elif workers == 0:
            yield "no Celery worker is running to receive the revoke"
        else:
            yield "a Celery worker does not answer, as one with the pool 'solo' does not while it runs a task"
        if (count := client.count_workers()) != workers:  # one that has answered may be gone
            workers, answers = count, {}
        client.revoke(task_id, terminate=bool(holders - asked_to_stop))  # for a worker that has come up since
        asked_to_stop |= holders


def _has_ended(meta: dict[str, Any]) -> bool:
    """Any worker may mark a task as revoked, but only the one that has stopped it marks it as terminated."""
    return meta["status"] in ("SUCCESS", "FAILURE") or (meta["status"], str(meta["result"])) == (
        "REVOKED",
        "terminated",
    )


def preview(spec: CelerySpec, ctx: Context) -> list[str]:
    arguments = [*map(repr, spec.args), *(f"{name}={value!r}" for name, value in _keywords(ctx).items())]
    return [f"send {spec.task}({', '.join(arguments)}) to the queue {spec.queue} of {shown_connection(spec.broker)}"]
