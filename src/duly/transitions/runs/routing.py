from collections.abc import Iterable

from duly.store import nodes
from duly.store.transaction import Row, Tx


def eligible_workers(
    tx: Tx, alive: Iterable[Row], category: str, host: str | None, registered_task: str | None
) -> list[Row]:
    """The workers that would claim such a run."""
    found = [
        node
        for node in alive
        if "worker" in node.roles
        and node.state == "active"
        and node.only_task is None
        and (node.categories is None or category in node.categories)
        and host in (None, node.host)
    ]
    if found and registered_task:
        registrants = nodes.registrants(tx, registered_task)
        return [node for node in found if node.id in registrants]
    return found
