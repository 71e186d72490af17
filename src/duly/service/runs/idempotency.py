"""Starting a run so that a repeated request starts no second one."""

import json
from collections.abc import Mapping
from typing import Any

from duly.errors import Refused
from duly.service.auth.credentials import digest
from duly.service.facade import Service, context_of
from duly.service.runs.start import RunKeys, StartedRun, start_run
from duly.service.transactions import retry
from duly.store.runs import idempotency
from duly.timing.instants import SECOND

KEY_SECONDS = 86_400


class KeyReused(Refused):
    """The key was used for another request."""


def start_once(
    service: Service,
    request_key: str,
    task: str,
    *,
    params: Mapping[str, Any] | None,
    due: str | None,
    force: bool,
    draft: bool,
    business_date: str | None = None,
    key: str | None = None,
    replace: bool = False,
) -> tuple[StartedRun, bool]:
    """Start a run, or find it again. Also returns whether an earlier request with this caller's key had started it."""
    ctx = context_of(service)
    name = digest(json.dumps([service.actor.name, request_key]))
    optional = filter(None, [business_date, key and [key, replace]])  # left out, as in the digests of older versions
    request = digest(json.dumps([task, params, due, force, draft, *optional], sort_keys=True))
    wanted = RunKeys(params=params, due=due, key=key, business_date=business_date)

    def start() -> tuple[StartedRun, bool]:
        with ctx.write("editor" if draft else "starter") as tx:
            tx.lock(f"idempotency {name}")
            if earlier := idempotency.find(tx, name):
                if earlier.request != request:
                    raise KeyReused("This Idempotency-Key was used for another request. Send a new key with each one.")
                return StartedRun.from_run(ctx.run(tx, earlier.run_id), notes=[]), True
            started = start_run(ctx, tx, task, wanted, force=force, draft=draft, replace=replace)
            idempotency.remember(tx, name, request, started.id, tx.now + KEY_SECONDS * SECOND)
            return started, False

    return retry(ctx.store, start)
