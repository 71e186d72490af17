"""Builds the environment variables of a job's process."""

import json
import os
import re
from collections.abc import Mapping
from typing import Any

from duly.execution.process.posix import Account
from duly.execution.scope import Scope
from duly.model.node_store import NodeStore
from duly.timing.instants import iso

_CONFINED_PATH = "/usr/local/bin:/usr/bin:/bin"
_NOT_IN_A_NAME = re.compile(r"\W")


class InheritedEnvironment:
    """The worker's own variables, without Duly's settings and without any that holds the store's URL."""

    def __init__(self, store_url: str | None, node_store: NodeStore | None = None) -> None:
        self._node_store = node_store
        self._store_url = os.fsencode(store_url) if store_url else None
        self._cached: tuple[dict[bytes, bytes], dict[bytes, bytes]] = ({}, {})

    def for_account(self, account: Account | None, own: Mapping[str, str]) -> dict[bytes, bytes]:
        """Return the variables of a process of this account. A confined one inherits none."""
        own = {**account.variables, **own} if account else own
        return _encoded({"PATH": _CONFINED_PATH, **own}) if account and account.is_confined else self.plus(own)

    def plus(self, own: Mapping[str, str], *, keep_store_url: bool = False) -> dict[bytes, bytes]:
        """Return the inherited variables with the job's own on top."""
        # Reading os.environ by its public interface would add a tenth to the time of a spawn.
        current: dict[bytes, bytes] = os.environ._data  # type: ignore[attr-defined]
        if keep_store_url:
            kept = current.copy()  # the program's own module is imported there, and must find the same store
            if self._node_store:
                own = {**own, **self._node_store.inheriting().as_variable()}
        else:
            seen, kept = self._cached
            if seen != current:
                seen = current.copy()
                url = self._store_url
                kept = {name: value for name, value in seen.items() if not name.startswith(b"DULY_") and value != url}
                if self._node_store:
                    kept |= {name.encode(): value.encode() for name, value in self._node_store.as_variable().items()}
                self._cached = seen, kept
        return kept | _encoded(own)


def _encoded(variables: Mapping[str, str]) -> dict[bytes, bytes]:
    return {os.fsencode(name): os.fsencode(value) for name, value in variables.items()}


def run_variables(scope: Scope) -> dict[str, str]:
    """Return the `DULY_` variables that describe the run."""
    job = scope.attempt.job
    due_at = iso(job.due_at)
    variables = {
        "DULY_TASK": job.task,
        "DULY_RUN_ID": str(job.run_id),
        "DULY_ATTEMPT": str(job.attempt),
        "DULY_DUE_AT": due_at,
        "DULY_NOMINAL_AT": due_at if job.nominal_at == job.due_at else iso(job.nominal_at),
        "DULY_BUSINESS_DATE": job.business_date,
    }
    if scope.window:
        variables["DULY_WINDOW_START"], variables["DULY_WINDOW_END"] = map(iso, scope.window)
    if scope.step:
        variables["DULY_STEP"] = scope.step
    if scope.item is not None or scope.item_key is not None:
        variables["DULY_ITEM"] = as_text(scope.item)
    for name, value in scope.params.items():
        variables[f"DULY_PARAM_{_NOT_IN_A_NAME.sub('_', name.upper())}"] = as_text(scope.resolve_all(value))
    return variables


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)
