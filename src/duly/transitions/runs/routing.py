"""Which workers may take a run."""

from collections.abc import Iterable

from duly.store import nodes
from duly.store.tables.coordination import NodeRecord
from duly.store.transaction import Tx


def serves(node: NodeRecord, category: str, host: str | None) -> bool:
    """Return whether the node is a worker for this category and host, whatever its state."""
    in_category = node.categories is None or category in node.categories
    return "worker" in node.roles and in_category and host in (None, node.host)


def eligible_workers(
    tx: Tx, alive: Iterable[NodeRecord], category: str, host: str | None, registered_task: str | None
) -> list[NodeRecord]:
    """Return the workers that would claim such a run."""
    found = [it for it in alive if it.state == "active" and it.only_task is None and serves(it, category, host)]
    if found and registered_task:
        registrants = nodes.registrants(tx, registered_task)
        return [node for node in found if node.id in registrants]
    return found
