"""Finds a task's `host` or `category` that no worker has served, which is often a typing mistake."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from duly.model.settings import Settings
from duly.model.validation.names import did_you_mean
from duly.store import nodes
from duly.store.transaction import Tx
from duly.text import abridged


class Unserved(NamedTuple):
    """The key that no worker matches, as `the host 'dbl'`, and a sentence that says what is served."""

    key: Literal["host", "category"]
    what: str
    hint: str


class KnownWorkers:
    """The workers on record, alive or not.

    `own` are the settings of a process that saves tasks. It may be about to serve them, so it counts for its host,
    and for its categories if it names some or is the first.
    """

    def __init__(self, tx: Tx, own: Settings | None = None) -> None:
        self._served = [(node.host, node.categories) for node in nodes.past_and_present_workers(tx)]
        self._own = own if own and "worker" in own.roles else None

    def unserved(self, host: str | None, category: str) -> Unserved | None:
        served = [categories for machine, categories in self._served if host in (None, machine)]
        if self._own and host in (None, self._own.machine) and (self._own.categories or not served):
            served.append(list(self._own.categories) or None)
        if host and not served:
            return Unserved("host", f"the host {host!r}", _hint(host, {machine for machine, _ in self._served}))
        if not served or any(categories is None or category in categories for categories in served):
            return None
        what = f"the category {category!r}" + (f" on the host {host!r}" if host else "")
        return Unserved("category", what, _hint(category, {name for names in served for name in names or ()}))


def _hint(wanted: str, known: Collection[str]) -> str:
    return did_you_mean(wanted, known) or (f" Workers have served: {abridged(sorted(known), 5)}." if known else "")
